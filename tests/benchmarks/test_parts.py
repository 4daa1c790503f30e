"""The benchmark of equal parts."""

import networkx as nx

import gpumod
from benchmarks import parts
from tests.optional import optional


def test_the_league_is_judged_beside_both_peers(monkeypatch, capsys):
    optional("pymetis"), optional("kaminpar")
    grid = gpumod.as_graph(nx.grid_2d_graph(12, 12))
    monkeypatch.setattr(parts, "read", lambda name, **options: grid)
    monkeypatch.setitem(parts.TARGETS, "meshes and roads", (0.1, 0))
    assert parts.main(["league", "--graphs", "mesh-grid", "-k", "4", "100", "--seeds", "1"]) == 1
    said = capsys.readouterr().out
    (row,) = (line.split("|")[2:-1] for line in said.splitlines() if "mesh-grid" in line)
    assert int(row[0]) == 4 and all(0.5 < float(row[cut]) < 2 for cut in (4, 6))
    assert "MISSED: the cut over METIS's on meshes" in said
    assert "Not measured: the cut over METIS's on networks" in said
    assert "Met: no part is empty or over the cap" in said
