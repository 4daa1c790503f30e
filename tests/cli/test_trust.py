"""Size bounds and stability in the command."""

import json
from pathlib import Path

import pandas


def test_stability_joins_the_labels_the_summary_and_the_report(command):
    done = command("cluster cliques.csv --stability -o a.csv --summary s.json --report r.html")
    labels, summary = pandas.read_csv("a.csv"), json.loads(Path("s.json").read_text())
    assert list(labels) == ["node", "cluster", "stability"]
    assert labels.stability.between(0.5, 1).all()
    assert len(summary["stability"]["clusters"]) == summary["k"] == 2
    assert f"{summary['stability']['mean']:.2f} on average, over 8 reruns" in done.err
    assert "<th>Stability</th>" in Path("r.html").read_text("utf-8")

    command("cluster cliques.csv --init a.csv -o b.csv")
    assert pandas.read_csv("b.csv").cluster.equals(labels.cluster)


def test_size_bounds(command):
    command("cluster cliques.csv --min-size 3 --max-size 3 -o a.csv")
    assert pandas.read_csv("a.csv").cluster.value_counts().tolist() == [3, 3, 3]
    assert "cannot go with k" in command("cluster cliques.csv -k 2 --max-size 3", status=2).err
    assert "both be met" in command("cluster cliques.csv --min-size 5 --max-size 5", status=2).err


def test_parts_of_equal_size(command):
    done = command("cluster cliques.csv -k 3 --imbalance 0 -o a.csv --summary s.json")
    assert pandas.read_csv("a.csv").cluster.value_counts().tolist() == [3, 3, 3]
    summary = json.loads(Path("s.json").read_text())
    assert (summary["imbalance"], summary["loads"]) == (0, [3, 3, 3])
    assert "at an imbalance of 0.0000" in done.err
    assert "give k too" in command("cluster cliques.csv --imbalance 0.03", status=2).err


def test_node_weights_come_from_a_table_or_from_a_metis_file(command):
    Path("path.csv").write_text("from,to\na,b\nb,c\nc,d\n")
    Path("loads.csv").write_text("node,weight\nd,1\nc,1\nb,9\na,9\n")
    Path("path.graph").write_text("4 3 010\n9 2\n9 1 3\n1 2 4\n1 3\n")
    for given in ("path.csv --node-weights loads.csv", "path.graph"):
        command(f"cluster {given} -k 2 --imbalance 0.03 -o a.csv --summary s.json")
        assert json.loads(Path("s.json").read_text())["loads"] == [10, 10]

    line = "cluster path.csv -k 2 --node-weights loads.csv"
    assert "imbalance" in command(line, status=2).err
    assert "loads.csv" in command(f"{line} --imbalance 0.03 -o loads.csv", status=2).err
