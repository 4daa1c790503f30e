"""A caller's matrix of samples by features, which `mca`, `points` and `features` all take."""
