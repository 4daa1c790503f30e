"""From representatives to clusters: k-means, refinement and scores."""
