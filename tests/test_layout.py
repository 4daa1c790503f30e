"""Imports point one way, as docs/development.md says. Those inside functions count too."""

import ast
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]

# Each may import only those before it.
LAYERS = "backend graph io partition spectral verdict pipeline results api report cli"


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def imports():
    paths = {name_of(path): path for path in (ROOT / "gpumod").rglob("*.py")}
    graph = nx.DiGraph()
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph.add_edges_from((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                graph.add_edges_from((module, x if x in paths else node.module) for x in names)
    return graph.subgraph(paths)


def test_there_is_no_import_cycle(imports):
    assert [group for group in nx.strongly_connected_components(imports) if len(group) > 1] == []


def test_no_layer_reaches_a_later_one(imports):
    heights = {
        module: height
        for height, layer in enumerate(LAYERS.split())
        for module in imports
        if module.split(".")[1:2] == [layer]
    }
    assert len(set(heights.values())) == len(LAYERS.split())
    assert not [
        (module, reached)
        for module, height in heights.items()
        for reached in nx.descendants(imports, module)
        if heights.get(reached, 0) > height
    ]
