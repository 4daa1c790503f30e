"""Tables of any origin: their cells, the plan that says what they hold, and their graphs."""
