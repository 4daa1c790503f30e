"""The modularity operator, its eigensolvers, the embedding and the diagnosis."""
