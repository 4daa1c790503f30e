"""The steps of k-means."""

from gpumod.backend.reference.kmeans import ReferenceKMeans


class CompiledKMeans(ReferenceKMeans):
    pass
