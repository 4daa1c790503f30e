"""The readers, with one file for each family of formats."""
