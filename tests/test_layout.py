"""Imports point one way, as docs/development.md says. Those inside functions count too."""

import ast
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]

# Each may import only those before it. A module belongs to the longest name that it begins with.
LAYERS = """
    errors choices context runtime backend graph
    io.arguments io.source io.id_counter io.indices io.totals io.matrices io.table.names
    io.networks io.table io.text io.by_node io.formats io.labels io.node_weights io.write io.files
    io.edge_index io.objects io
    datasets samples partition partition.sized partition.nested spectral settings verdict pipeline
    mca points results features linear_operator api nested estimators tl report
    gpumod cli __main__ networkx_backend
""".split()  # noqa: SIM905


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def layer_of(module):
    name = module.removeprefix("gpumod.")
    if name.startswith("io.") and name.count(".") == 1:  # its own files are each named
        return name if name in LAYERS else None
    return max((x for x in LAYERS if f"{name}.".startswith(f"{x}.")), key=len, default=None)


@pytest.fixture(scope="module")
def imports():
    paths = {name_of(path): path for path in (ROOT / "gpumod").rglob("*.py")}
    graph = nx.empty_graph(paths, nx.DiGraph)
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph.add_edges_from((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                graph.add_edges_from((module, x if x in paths else node.module) for x in names)
    return graph.subgraph(paths)


def test_there_is_no_import_cycle(imports):
    assert [group for group in nx.strongly_connected_components(imports) if len(group) > 1] == []


def test_every_module_has_a_layer_and_every_layer_a_module(imports):
    assert [module for module in imports if not layer_of(module)] == []
    assert {*map(layer_of, imports)} == {*LAYERS}


def test_no_module_imports_a_later_layer(imports):
    heights = {module: LAYERS.index(layer_of(module)) for module in imports}
    assert [edge for edge in imports.edges if heights[edge[0]] < heights[edge[1]]] == []
