"""A forest of communities with bounded leaves and a bounded number of children."""
