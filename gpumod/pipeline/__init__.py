"""The decisions: one straight function for each kind of call, over the thresholds in one file."""
