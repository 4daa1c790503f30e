"""Text: its lines, their delimiters, and the layout of a table."""
