"""cluster, diagnose and score."""

import csv
import inspect
import json
import os
import sys
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import typer

import gpumod
from gpumod import cli
from gpumod.io import read_data_matrix

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs links or named pipes")

LABELS = "node,cluster\na,0\nb,0\nc,0\nd,0\ne,0\nw,1\nx,1\ny,1\nz,1\n"
Q = 16 / 17 - (21 / 34) ** 2 - (13 / 34) ** 2


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_labels_go_to_standard_output_and_the_account_to_standard_error(command):
    done = command("cluster cliques.csv -k 2")
    assert done.out == LABELS
    assert "] read" in done.err
    assert "2 clusters of 9 nodes and 17 edges" in done.err
    assert command("cluster cliques.csv -k 2 --quiet") == (0, LABELS, "")


def test_a_graph_on_standard_input(command, monkeypatch):
    with Path("cliques.csv").open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert command("cluster - -k 2").out == LABELS


def test_the_device_comes_from_the_environment_unless_it_is_named(command, device, monkeypatch):
    monkeypatch.setenv("GPUMOD_DEVICE", device)
    assert command("cluster cliques.csv -k 2 --summary s.json").out == LABELS
    assert strict_json(Path("s.json").read_text())["device"].startswith(device)
    assert " on cpu" in command("cluster cliques.csv -k 2 --device cpu").err


def test_all_three_outputs(command):
    done = command("cluster cliques.csv -k 2 -o l.csv --summary s.json --report r.html")
    summary = strict_json(Path("s.json").read_text())
    assert (done.out, Path("l.csv").read_text()) == ("", LABELS)
    assert (summary["nodes"], summary["edges"], summary["k"]) == (9, 17, 2)
    assert summary["modularity"] == pytest.approx(Q)
    assert summary["converged"] is True
    assert "read" in summary["timings"]
    assert "gpumod cluster cliques.csv -k 2 -o l.csv" in Path("r.html").read_text("utf-8")


def test_the_log_names_the_leading_members(command):
    log = command("cluster cliques.csv -k 2").err.splitlines()
    assert {"  cluster 0   e, a, b, c, d", "  cluster 1   w, x, y, z"} <= set(log)


@pytest.mark.parametrize(("method", "symbol"), [("balanced", "Q_B"), ("normalized", "Q_N")])
def test_the_log_has_a_methods_own_score_and_bound(command, method, symbol):
    log = command(f"cluster cliques.csv -k 2 --method {method} --summary s.json").err
    summary = strict_json(Path("s.json").read_text())
    score, bound = summary[f"{method}_modularity"], summary["bound"]
    assert f"  {symbol}         {score:.4g}; the spectrum's upper bound is {bound:.4g}\n" in log


@pytest.mark.parametrize(
    ("path", "read"), [("g.graphml", nx.read_graphml), ("g.gexf", nx.read_gexf)]
)
def test_the_graph_is_written_with_its_clusters(command, path, read):
    assert f"wrote       {path}" in command(f"cluster cliques.csv -k 2 --graph {path}").err
    network = read(path)
    assert dict(network.nodes(data="cluster")) == dict.fromkeys("abcde", 0) | dict.fromkeys(
        "wxyz", 1
    )
    assert network.size() == 17


def test_the_graph_replaces_no_input_and_a_bad_name_costs_no_file(command, folder):
    nx.write_graphml(nx.path_graph(4), "in.graphml")
    Path("bell.csv").write_text("source,target\na,b\a\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert "same file" in command("cluster in.graphml --graph in.graphml", status=2).err
    assert "must end in" in command("cluster in.graphml --graph cliques.csv", status=2).err
    assert "XML" in command("cluster bell.csv -o cliques.csv --graph in.graphml", status=2).err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("k", [1, 9])
def test_the_summary_is_strict_json_at_either_extreme_of_k(command, k):
    assert strict_json(command(f"cluster cliques.csv -k {k} -o l.csv --summary -").out)["k"] == k


@pytest.mark.parametrize(
    ("name", "function", "absent"),
    [
        ("cluster", gpumod.cluster, {"graph", "progress", "node_weights"}),
        ("cluster", gpumod.read_graph, set()),
        ("diagnose", gpumod.diagnose, {"graph", "progress"}),
        ("mca", gpumod.mca.analyze, {"data", "progress", "n_components"}),
        ("mca", read_data_matrix, {"drop"}),
        ("generate", gpumod.datasets.planted_partition, {"n", "sizes", "device"}),
    ],
)
def test_each_setting_in_python_is_an_option_with_the_same_default(name, function, absent):
    options = {p.name: p for p in typer.main.get_command(cli.app).commands[name].params}
    for setting in inspect.signature(function).parameters.values():
        if setting.name not in absent:
            assert setting.default in (setting.empty, options[setting.name].default), setting.name


def test_the_manual_names_every_option():
    """As a flag, or by the Python name that it shares."""
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    manual = (
        "".join(page.read_text("utf-8") for page in pages).replace("_", "-").replace("`--", "`")
    )
    commands = typer.main.get_command(cli.app).commands.values()
    flags = {flag for c in commands for p in c.params for flag in p.opts if flag.startswith("-")}
    assert [flag for flag in flags if f"`{flag.removeprefix('--')}" not in manual] == []


def test_options_reach_the_solver_and_the_reader(command):
    line = "cluster cliques.csv -k 3 -o l.csv --summary - --method balanced --refine --seed 5"
    more = "--solver lobpcg --tol 1e-3 --dtype float32 --dimensions 1 --source 2 --target source"
    summary = strict_json(command(f"{line} {more}").out)
    asked = {"method": "balanced", "refine": True, "seed": 5, "tol": 1e-3, "dimensions": 1}
    assert summary["settings"].items() >= (asked | {"dtype": "float32"}).items()
    assert "source 'target', target 'source'" in summary["input"]["notes"][0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cluster absent.csv", "cannot read absent.csv"),
        ("cluster cliques.csv -k 10", "more than the 9 nodes"),
        ("cluster cliques.csv --weight cost", "'cost'"),
        ("score - -", "standard input"),
        # These come before the reading, which would fail too.
        ("cluster absent.csv -k 0", "at least 1"),
        ("cluster absent.csv -k 5000 --method balanced", "limit of 1,024"),
        ("cluster absent.csv -k 2 --resolution 1", "only one of them"),
        ("cluster absent.csv --resolution nan", "finite number above 0"),
        ("cluster absent.csv --init gone.csv", "cannot read gone.csv"),
        ("cluster absent.csv --init gone.csv -o gone.csv", "cannot read gone.csv"),
        ("cluster absent.csv --init cliques.csv/l.csv", "cannot read cliques.csv/l.csv"),
        ("cluster absent.csv --init cliques.csv --method balanced", "leave out method"),
        ("cluster - --init -", "standard input"),
        ("cluster cliques.csv --init cliques.csv -o cliques.csv", "same file as the input"),
        ("cluster absent.csv --method best", "regularized, normalized, balanced"),
        ("cluster absent.csv --device cuda:99", "cannot use device cuda:99"),
        ("score absent.csv l.csv --device gpu", "auto, cpu, cuda"),
        ("cluster absent.csv -o nowhere/l.csv", "does not exist"),
        ("cluster absent.csv --report r.pdf", "must end in .html"),
        ("cluster absent.csv --summary -", "same file as the output"),
        ("cluster cliques.csv -o cliques.csv", "same file as the input"),
        ("diagnose absent.csv --max-k 1", "at least 2"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(command, folder, line, cause):
    done = command(f"{line} -q", status=2)
    assert done.err.startswith("gpumod: error: ")
    assert cause in done.err
    assert (done.err.count("\n"), done.out, names_in(folder)) == (1, "", ["cliques.csv"])


@pytest.mark.parametrize("line", ["", "cluster", "cluster cliques.csv -k two", "clusters"])
def test_bad_usage_is_status_2(command, line):
    done = command(line, status=2)
    assert "Usage" in done.out + done.err


def test_a_missing_extra_is_named_before_the_reading(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert '".[report]"' in command("cluster absent.csv --report r.html", status=1).err


def test_a_job_that_does_not_fit_says_what_is_free(command, stand_in, folder):
    command("generate -n 2000 -o big.tsv --device cpu")
    stand_in.limit = 400_000
    done = command("cluster big.tsv -k 16 --no-refine -q --device cuda -o l.csv", status=1)
    assert done.err.startswith("gpumod: error: not enough memory on cuda:0")
    assert "l.csv" not in names_in(folder)


@pytest.mark.filterwarnings("default::gpumod.errors.ConvergenceWarning")
def test_an_unconverged_run_leaves_only_a_summary_and_replaces_nothing(command, folder):
    nx.write_edgelist(nx.path_graph(1500), "path.txt", data=False)
    line = "cluster path.txt -k 4 --solver lobpcg --max-products 2 -q --summary s.json"
    done = command(f"{line} --report r.html", status=3)
    assert done.out == ""
    assert "did not converge" in done.err
    assert strict_json(Path("s.json").read_text())["converged"] is False
    assert names_in(folder) == ["cliques.csv", "path.txt", "s.json"]

    command("cluster cliques.csv -k 2 -o l.csv --summary s.json")
    assert "s.unconverged.json" in command(f"{line} -o l.csv", status=3).err
    assert Path("l.csv").read_text() == LABELS
    assert strict_json(Path("s.json").read_text())["nodes"] == 9
    assert strict_json(Path("s.unconverged.json").read_text())["converged"] is False


@pytest.mark.parametrize(("labels", "escaped"), [("l.csv", 2), ("l.tsv", 0), ("l.parquet", 0)])
def test_formulas_are_counted_and_score_reads_them_back(command, labels, escaped):
    text = Path("cliques.csv").read_text()
    Path("names.csv").write_text(text.replace("b", "=B1").replace("z", "@z"))
    log = command(f"cluster names.csv -k 2 -o {labels}").err
    assert ("escaped     2 names" in log) == bool(escaped)
    scores = strict_json(command(f"score names.csv {labels} --json").out)
    assert (scores["modularity"], scores["sizes"]) == (pytest.approx(Q), [5, 4])


def test_control_characters_and_markup_stay_text_on_a_terminal(command, monkeypatch):
    name = "[red]\x1b[2J\x07"
    Path("odd.csv").write_text(Path("cliques.csv").read_text().replace("z", name))
    assert f"{name},1\n" in command("cluster odd.csv -k 2").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "[red]\\x1b[2J\\x07,1\n" in command("cluster odd.csv -k 2").out
    assert "cannot read [/red]\\x1b[2J\\n:" in command("cluster", "[/red]\x1b[2J\n", status=2).err


def test_resolution_and_max_k(command):
    nx.write_edgelist(nx.ring_of_cliques(12, 5), "ring.txt", data=False)
    line = "cluster ring.txt -o l.csv --summary -"
    free, low, held = (
        strict_json(command(f"{line} {more}").out) for more in ("", "--resolution 0.1", "--max-k 5")
    )
    assert (free["k"], free["settings"]["max_k"]) == (12, None)
    assert (low["basis"], low["settings"]["resolution"]) == ("resolution", 0.1)
    assert 1 < low["k"] < 12
    assert (held["basis"], held["k"]) == ("max_k", 5)


def test_levels_and_confidence_are_columns_with_their_own_timings(command, device):
    nx.write_edgelist(nx.ring_of_cliques(6, 6), "ring.txt", data=False)
    line = f"cluster ring.txt -k 2 --device {device} -o l.csv --summary -"
    assert not {"hierarchy", "confidence"} & strict_json(command(line).out)["timings"].keys()
    done = command(f"{line} --levels --confidence")
    header, *rows = csv.reader(Path("l.csv").read_text().splitlines())

    result = gpumod.cluster("ring.txt", 2, device=device)
    levels = {f"level_{k}": result.hierarchy.cut(k) for k in result.hierarchy.levels}
    assert header == ["node", "cluster", *levels, "confidence"]
    assert {"level_6", "level_2"} <= levels.keys()
    expected = [result.nodes, result.labels, *levels.values(), result.confidence]
    np.testing.assert_allclose(np.array(rows, float).T, expected)
    timings = strict_json(done.out)["timings"]
    assert min(timings["read"], timings["hierarchy"], timings["confidence"]) > 0
    assert ", ".join(header) in done.err
    assert strict_json(command("score ring.txt l.csv --json").out)["k"] == 2


@pytest.fixture
def earlier(folder):
    """Ids with gaps. Since then z has come, and q has gone with its cluster."""
    rows = LABELS.replace(",0", ",7").replace(",1", ",3").replace("z,3", "q,9")
    (path := folder / "l.csv").write_text(rows)
    return path


@on_posix
@pytest.mark.parametrize("output", ["l.csv", "./sub/../l.csv", "link.csv"])
def test_the_new_labels_may_replace_init(command, earlier, output):
    Path("sub").mkdir()
    Path("link.csv").symlink_to("l.csv")
    done = command(f"cluster cliques.csv --init l.csv -o {output} --summary -")
    assert earlier.read_text() == LABELS.replace(",0", ",7").replace(",1", ",3")
    assert Path("link.csv").is_symlink()
    summary = strict_json(done.out)
    assert (summary["clusters"], summary["changes"]["ended"]) == ([7, 3], [9])
    assert "match" in summary["timings"]
    assert "1 new, 1 gone, 0 moved" in done.err


@pytest.mark.parametrize("name", ["l.csv", "l.tsv.gz", "l.parquet"])
def test_labels_with_added_columns_start_the_next_night(command, name):
    command(f"cluster cliques.csv -k 2 --levels --confidence -o {name}")
    assert command(f"cluster cliques.csv --init {name}").out == LABELS


@pytest.mark.parametrize("name", ["l.csv", "l.tsv.gz", "l.parquet"])
def test_an_id_that_has_ended_never_comes_back(command, name):
    def night(*cliques):
        pairs = [pair for clique in cliques for pair in combinations(clique, 2)]
        Path("night.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in pairs))
        init = f"--init {name}" * Path(name).exists()
        return strict_json(command(f"cluster night.csv {init} -o {name} --summary -").out)

    assert night("abcdef", "ghijk", "lmno")["clusters"] == [0, 1, 2]
    assert not Path(f"{name}.ids.json").exists()
    assert night("abcdef", "ghijk")["changes"]["ended"] == [2]
    assert night("abcdef", "ghijk")["clusters"] == [0, 1]
    assert night("abcdef", "ghijk", "wxyz")["changes"]["born"] == [3]


def test_a_damaged_id_counter_is_refused(command, earlier):
    Path("l.csv.ids.json").write_text("{")
    assert "l.csv.ids.json is damaged" in command("cluster cliques.csv --init l.csv", status=2).err


def test_geometric_is_declared_by_its_option(command):
    summary = strict_json(command("cluster cliques.csv --geometric -o l.csv --summary -").out)
    assert summary["geometric"] and "evidence" in summary["timings"]


@on_posix
def test_init_from_a_pipe_is_read_once(command):
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "w") as stream:
        stream.write(LABELS)
        stream.close()
        assert command(f"cluster cliques.csv --init /dev/fd/{reader}").out == LABELS


@on_posix
@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--summary link.json", "same file as the input l.csv"),
        ("--report link.html", "same file as the input l.csv"),
        ("-o l.csv -k 5", "cannot keep their ids"),
        ("-o l.csv --weight cost", "'cost'"),
    ],
)
def test_a_refused_run_leaves_init_as_it_was(command, earlier, more, cause):
    before = earlier.read_text()
    Path("link.json").symlink_to("l.csv")
    Path("link.html").hardlink_to("l.csv")
    assert cause in command(f"cluster cliques.csv --init l.csv {more}", status=2).err
    assert earlier.read_text() == before


def test_diagnose(command):
    nx.write_edgelist(nx.complete_multipartite_graph(5, 6, 7), "parts.txt", data=False)
    done = command("diagnose parts.txt")
    assert done.out.startswith("anticommunity, k = 3.")
    assert "18 nodes and 107 edges" in done.err
    verdict = strict_json(command("diagnose parts.txt --json").out)
    assert (verdict["structure"], verdict["k"], verdict["nodes"]) == ("anticommunity", 3, 18)


def test_score_prints_a_name_and_a_value_on_each_line(command):
    Path("l.csv").write_text(LABELS)
    scores = dict(map(str.split, command("score cliques.csv l.csv").out.splitlines()))
    assert float(scores["modularity"]) == pytest.approx(Q, abs=1e-9)
    assert (scores["k"], scores["edge_cut"]) == ("2", "1")


def test_score_takes_partial_labels_only_when_asked(command):
    Path("some.csv").write_text("".join(f"{node},0\n" for node in "abcde"))
    assert "--partial" in command("score cliques.csv some.csv", status=2).err
    scored = json.loads(command("score cliques.csv some.csv --partial --json").out)
    assert scored["sizes"] == [5, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("option", "is_asked"), [("", False), ("-v", True), ("--summary s.json", True)]
)
def test_the_verdict_is_computed_only_if_it_is_asked_for(command, option, is_asked):
    nx.write_edgelist(nx.ring_of_cliques(30, 5), "ring.txt", data=False)
    log = command(f"cluster ring.txt -k 6 {option}").err
    assert ("] evidence" in log) == is_asked
    assert ("candidate" in log) == (option == "-v")
    if "summary" in option:
        summary = strict_json(Path("s.json").read_text())
        assert summary["eigenvalues"] and summary["trail"]
