"""What NetworkX learns of gpumod's backend. Every `import networkx` loads this module.

So it stands outside the package `gpumod`, and imports nothing.
"""

_NOTES = (
    "Communities are connected at every level. A seed gives other communities than in NetworkX.\n"
    "Directed graphs, negative weights and negative resolutions are declined."
)
_DEVICE = 'Where to run: "auto" (the default), "cpu", "cuda" or "cuda:N".'


def backend_info() -> dict[str, object]:
    """The functions that the backend has, and what NetworkX adds to their docstrings."""
    names = ("louvain_communities", "louvain_partitions", "leiden_communities", "leiden_partitions")
    docs = {"additional_docs": _NOTES, "additional_parameters": {"device : str, optional": _DEVICE}}
    return {
        "backend_name": "gpumod",
        "project": "gpumod-cluster",
        "package": "gpumod",
        "short_summary": "Communities of large sparse graphs, on a GPU or a CPU.",
        "functions": dict.fromkeys(names, docs),
    }
