"""What the public calls return, and what is computed from it on first use."""
