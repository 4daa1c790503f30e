"""The manual's recipe, on tables with GraphRAG's columns."""

import re
from pathlib import Path

import networkx as nx
import pandas as pd

PAGE = Path(__file__).parents[2] / "docs/recipes.md"

COMMUNITY_COLUMNS = {
    "id", "human_readable_id", "community", "level", "parent", "children", "title", "entity_ids",
    "relationship_ids", "text_unit_ids", "period", "size",
}  # fmt: skip


def communities_of(network):
    entities = pd.DataFrame({"id": [f"e-{node}" for node in network], "title": list(network)})
    entities.to_parquet("entities.parquet")
    relationships = [
        {
            "id": f"{source}/{target}",
            "human_readable_id": row,
            "source": source,
            "target": target,
            "description": "knows",
            "weight": float(weight),
            "combined_degree": network.degree[source] + network.degree[target],
            "text_unit_ids": [f"t-{source}", f"t-{target}"],
        }
        for row, (source, target, weight) in enumerate(network.edges(data="weight", default=1))
    ]
    pd.DataFrame(relationships).to_parquet("relationships.parquet")
    (code,) = re.findall(r"## GraphRAG.*?```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)
    exec(code, {})
    return pd.read_parquet("communities.parquet")


def test_the_recipe_makes_graphrag_s_table_and_keeps_its_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = nx.les_miserables_graph()
    network.add_edges_from(("007", f"AGENT {number}") for number in range(25))
    network.add_edge("NULL", "Myriel")
    first = communities_of(network)
    network.add_edge("Javert", "Myriel")
    table = communities_of(network)

    assert set(table) == COMMUNITY_COLUMNS | {"summary_key"}
    assert table["summary_key"].tolist() == first["summary_key"].tolist()
    assert table["community"].tolist() == first["community"].tolist()
    assert len(table) < len(pd.read_parquet("tree.parquet"))  # the star's tips have no inner edge
    assert table["size"][table["level"] == 0].sum() == len(network)
    for row in table.itertuples():
        inside = network.subgraph(id.removeprefix("e-") for id in row.entity_ids)
        assert len(inside) == row.size
        pairs = [frozenset(id.split("/")) for id in row.relationship_ids]
        assert len(pairs) == len(inside.edges) > 0
        assert set(pairs) == set(map(frozenset, inside.edges))
        assert set(row.text_unit_ids) == {f"t-{node}" for pair in pairs for node in pair}
        assert set(row.children) == set(table["community"][table["parent"] == row.community])


def test_a_key_is_new_just_where_a_summary_is_needed_even_after_a_retry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = nx.relabel_nodes(nx.ring_of_cliques(6, 5), str)
    first = communities_of(network)
    network.add_edge("new", "2")
    for _ in range(2):
        table = communities_of(network)
        is_new = ~table["summary_key"].isin(first["summary_key"])
        assert is_new.tolist() == ["e-new" in ids for ids in table["entity_ids"]]
