"""A program that follows the docs of a release still runs, and its files open."""

import csv
import inspect
import json
import re
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import typer

import gpumod
from gpumod import cli
from gpumod.io import read_data_matrix, read_labels
from tests.data import data_file
from tests.test_docs import examples, follow

PAGES = {
    f"{file.stem}/{name}": text
    for file in sorted(Path(__file__).with_name("released").glob("*.md"))
    for name, text in re.findall(
        r"^## (\S+)$(.*?)(?=^## |\Z)", file.read_text("utf-8"), re.M | re.S
    )
}

# What 0.1.0, 0.2.0, 0.3.0 and 0.4.0 wrote
FOLDERS = ("released", "released/e31aa39", "released/e522be5", "released/30fe1f2")

SETTINGS = "method structure refine solver device seed tol dtype dimensions regularization max_k"
COLUMNS = "source target weight ignore_weights log_weights bipartite ids"
LAYOUT = "header delimiter decimal comments skip_lines ignore_quotes"
SCORES = (
    "modularity balanced_modularity normalized_modularity consistent sizes volumes conductances"
)

# What those docs show: each name with its parameters, of which those before a * go in that order.
NAMES = {
    "cluster": f"""graph k * {SETTINGS} max_products progress resolution init min_size max_size
        density imbalance node_weights""",
    "with_features": "graph X * id_column drop device seed progress",
    "from_labels": "graph labels * partial",
    "Result.describe": "self top",
    "Result.write_graph": "self path",
    "neighbors": "X n_neighbors metric * id_column drop device seed progress",
    "tl.cluster": """adata k key_added restrict_to neighbors_key * obsp adjacency use_weights
        random_state copy features""",
    "Result.stability": "self runs",
    "Result.summary": "self stability",
    **dict.fromkeys(["Result.subgraph", "Result.cluster_graph", "SpectralModularity.predict"], ""),
    "sweep": "graph",
    "diagnose": "graph * max_k device seed",
    "spectrum": "graph * count method solver",
    "score": "graph labels",
    "as_graph": f"* {COLUMNS} geometric device",
    "read_graph": f"* {COLUMNS} format {LAYOUT}",
    "Graph.from_edges": "source target weight * n_nodes bipartite",
    "ModularityOperator": "graph method",
    "weighted_kmeans": "points k weights * init restarts max_iter tol device seed",
    "datasets.planted_partition": "* mean_degree mixing seed structure sizes exponent device",
    "SpectralModularity": """n_clusters * affinity n_neighbors gamma degree coef0 kernel_params
        n_jobs random_state eigen_tol verbose eigen_solver dimensions method structure refine
        regularization max_k device metric resolution min_size max_size density""",
    "MCA": "n_components * scale tol max_products device random_state",
    "mca.analyze": "* n_components scale tol max_products device seed progress",
    "mca.modularity_eigenpairs": "eigenvalues eigenvectors count",
    "io.write_labels": "path nodes labels * outputs unused_id",
    "io.write_table": "path columns",
    "io.write_edges": "graph path",
    "io.read_labels": "path graph * partial",
    "io.read_data_matrix": "path * id_column drop",
    "report.render_report": "result * title command verdict progress stability",
    "report.write_report": "result",
    **{
        f"report.plot_{name}": "* ax"
        for name in ("spectrum", "density", "embedding", "sizes", "hierarchy", "graph")
    },
    "Hierarchy.cut": "self k * resolution",
    **dict.fromkeys(
        ["mca.plot_scores", "mca.ZeroMeanWarning", "io.check_outputs", "io.Outputs"], ""
    ),
    **dict.fromkeys(["Scores", "Verdict", "Result", "InputError", "InsufficientMemory"], ""),
    "ConvergenceWarning": "",
}

READING = f"format {COLUMNS} {LAYOUT} no_header no_bipartite"
OPTIONS = {
    "cluster": f"""k o output summary report {SETTINGS} no_refine max_products q quiet {READING}
        resolution init levels confidence min_size max_size stability points neighbors metric
        geometric id_column drop density imbalance features scheduler v verbose graph""",
    "diagnose": f"max_k json device seed quiet {READING}",
    "score": f"partial json device quiet {READING}",
    "mca": f"n n_components k scale o summary plot id_column drop tol max_products seed {LAYOUT}",
    "generate": "n nodes k mean_degree mixing structure exponent even_degrees o output truth",
    "demo": "nodes",
    "info": "check device",
}


@pytest.fixture
def karate():
    return data_file("graphs/karate.edges.tsv.gz")


def stored_summary(folder):
    return json.loads(data_file(f"{folder}/summary.json").read_text("utf-8"))


def stored_labels(folder):
    """The columns `node` and `cluster`, as rows of text."""
    return [row[:2] for row in csv.reader(data_file(f"{folder}/labels.csv").read_text().split())]


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["gpumod", *map(str, words), "--device", "cpu"])
        with pytest.raises(SystemExit) as stopped:
            cli.run()
        out, err = capsys.readouterr()
        assert stopped.value.code == 0, err
        return out

    return run


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert examples(PAGES[page])
    follow(PAGES[page], page, monkeypatch)


@pytest.mark.parametrize("name", NAMES)
def test_each_name_resolves_and_takes_its_parameters(name):
    found = resolve_name(f"gpumod.{name}")
    ordered, _, named = (part.split() for part in NAMES[name].partition("*"))
    if ordered or named:
        signature = inspect.signature(found)
        assert list(signature.bind_partial(*ordered).arguments) == ordered
        assert set(named) <= signature.parameters.keys()


def test_what_the_calls_return_has_its_fields(tmp_path):
    graph = gpumod.Graph.from_edges([0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5])
    data, result = np.random.default_rng(0).random((12, 3)), gpumod.cluster(graph, 2)
    np.save(tmp_path / "data.npy", data)
    model = gpumod.SpectralModularity(2, affinity="precomputed").fit(graph)
    fitted = "components eigenvalues mean feature_weights is_pca converged"
    shown = [
        (graph, "nodes changes to to_scipy sides ids"),
        (graph.changes, "describe directed"),
        (result, f"{SCORES} labels nodes k structure verdict scores unrefined objective bound gap"),
        (result, "k_variance eigenvalues residuals converged products embedding settings graph"),
        (result, "device timings communities to_frame summary"),
        (result, "basis clusters ranks small_components disconnected confidence sides ids"),
        (result, "contracted unused_id trail edge_cut imbalance balance names spectrum_consulted"),
        (result.trail[0], "name nodes k criterion score outcome figure"),
        (gpumod.cluster(graph, 2, imbalance=0).balance, "loads cap"),
        (result.stability(2), "clusters nodes mean at_chance"),
        (result.hierarchy, "levels finest linkage resolutions"),
        (changes := gpumod.cluster(graph, init=result).changes, "nodes_new nodes_gone nodes_moved"),
        (changes, "born ended split merged step criterion shortfall cold_basis names"),
        (changes, "kind earlier_kind kind_changed"),
        (result.scores, "nats_saved potts"),
        (result.scores, f"{SCORES} penalized_modularity normalized_cut ratio_cut edge_cut"),
        (verdict := gpumod.diagnose(graph), "structure k reason saturated positive negative"),
        (verdict, "upper_threshold lower_threshold largest_gap borderline"),
        (ends := gpumod.spectrum(graph), "positive positive_vectors positive_residuals converged"),
        (ends, "negative negative_vectors negative_residuals"),
        (gpumod.weighted_kmeans(data, 2), "labels centers inertia iterations"),
        (model, "labels_ n_clusters_ affinity_matrix_ result_"),
        (analysis := gpumod.mca.analyze(data), f"{fitted} scores feature_names device timings"),
        (analysis, "products notes cluster transform"),
        (gpumod.MCA().fit(data), " ".join(f"{name}_" for name in fitted.split())),
        (read_data_matrix(tmp_path / "data.npy"), "values columns ids"),
    ]
    assert [name for x, names in shown for name in names.split() if not hasattr(x, name)] == []


@pytest.mark.parametrize("name", OPTIONS)
def test_each_command_has_its_options(name):
    options = typer.main.get_command(cli.app).commands[name].params
    flags = {flag.lstrip("-") for p in options for flag in (*p.opts, *p.secondary_opts)}
    assert set(OPTIONS[name].replace("_", "-").split()) <= flags


def test_the_commands_run(command, tmp_path, monkeypatch):
    """Those of cli.md and jobs.md, on a smaller graph."""
    monkeypatch.chdir(tmp_path)
    for line in (
        "generate -n 600 -k 4 -o edges.tsv.gz --truth truth.csv",
        "cluster edges.tsv.gz --levels --confidence -o labels.csv",
        "cluster edges.tsv.gz --init labels.csv -o labels.csv --summary summary.json",
        "cluster edges.tsv.gz -k 8 --imbalance 0.03 -o parts.csv --graph parts.graphml -v",
        "cluster edges.tsv.gz --density 0.02 --stability -o dense.csv",
        "cluster edges.tsv.gz -o labels.parquet",
        "cluster edges.tsv.gz --init labels.parquet -o labels.parquet --confidence",
    ):
        command(*line.split())
    summary = json.loads(Path("summary.json").read_text("utf-8"))
    assert (summary["k"], summary["changes"]["nodes_moved"]) == (4, 0)
    scores = json.loads(command("score", "edges.tsv.gz", "labels.csv", "--json", "-q"))
    assert scores["modularity"] == pytest.approx(summary["modularity"])


@pytest.mark.parametrize(
    ("folder", "suffix"),
    [(folder, suffix) for folder in FOLDERS for suffix in ("csv", "parquet")]
    + [(FOLDERS[0], "tsv.gz")],
)
def test_the_labels_are_scored_and_start_a_run(folder, suffix, command, karate):
    labels, summary = data_file(f"{folder}/labels.{suffix}"), stored_summary(folder)
    _, *rows = stored = stored_labels(folder)
    read = read_labels(labels, gpumod.read_graph(karate))
    assert read.tolist() == [int(cluster) for _, cluster in rows]
    scores = json.loads(command("score", karate, labels, "--json"))
    assert scores["modularity"] == pytest.approx(summary["modularity"], abs=1e-12)
    assert sorted(scores["sizes"]) == sorted(summary["sizes"])
    assert list(csv.reader(command("cluster", karate, "--init", labels).split())) == stored


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_summarys_settings_repeat_its_run(folder, karate):
    summary, (_, *rows) = stored_summary(folder), stored_labels(folder)
    init = data_file(f"{folder}/labels.csv") if summary.get("changes") else None
    result = gpumod.cluster(karate, init=init, **summary["settings"])
    np.testing.assert_array_equal(np.c_[result.nodes, result.labels], np.array(rows, int))
    today = result.summary()
    assert summary.keys() <= today.keys()
    for part in ("unrefined", "verdict", "changes", "input", "settings"):
        assert set(summary.get(part) or ()) <= set(today[part] or ()), part


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("folder", FOLDERS[2:])
def test_the_counter_of_ids_is_read(folder, suffix, karate):
    stored = json.loads(data_file(f"{folder}/labels.csv.ids.json").read_text("utf-8"))
    result = gpumod.cluster(karate, init=data_file(f"{folder}/labels.{suffix}"))
    assert result.unused_id == stored["unused_id"] > result.labels.max() + 1
