import re
import sys
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import networkx as nx
import numpy as np
import pytest

import gpumod
from gpumod.backend import select_backend
from gpumod.io import Outputs
from gpumod.report import check_report_extra, page, render_report, write_report

KARATE = nx.Graph(nx.karate_club_graph().edges)
DAVIS = nx.davis_southern_women_graph()
NOISE = nx.gnm_random_graph(200, 1200, seed=1)


class Page(HTMLParser):
    """A page as a browser would take it: its tags, and the text that follows each."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self._open = [], {}, ()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        self._open = (tag, attributes.get("id"), attributes.get("class"))

    def handle_endtag(self, tag):
        self._open = ()

    def handle_data(self, text):
        for name in self._open:
            self.texts.setdefault(name, []).append(text)

    def __getitem__(self, name):
        return self.texts.get(name, [])

    @property
    def images(self):
        return [attributes["src"] for tag, attributes in self.tags if tag == "img"]


@pytest.fixture
def no_plots(monkeypatch):
    """For tests of the words, which need not wait for Matplotlib."""
    monkeypatch.setattr(page, "_figure", lambda plot, source: "data:,")


def report(*arguments, **settings):
    return Page(render_report(gpumod.cluster(*arguments, **settings)))


def test_the_page_is_self_contained_whatever_the_matplotlib_settings():
    result = gpumod.cluster(KARATE)
    html = render_report(result)
    with matplotlib.rc_context({"text.usetex": True, "svg.image_inline": False}):
        assert render_report(result) == html
    parsed = Page(html)
    assert len(parsed.images) == 4
    assert "script" not in {tag for tag, _ in parsed.tags}
    for text in (html, *(b64decode(image.split(",")[1]).decode() for image in parsed.images)):
        assert not re.search(r'(src|href)="(?!data:|#)|url\((?!#)|@import', text)


@pytest.mark.parametrize("k", [2, 4])
def test_a_graph_that_lives_on_the_device_gives_a_whole_page(k, device):
    ends = select_backend(device).asarray(np.array(KARATE.edges).T)
    graph = gpumod.Graph.from_edges(ends[0], ends[1], n_nodes=35)
    parsed = report(graph, k, device=device)
    assert len(set(parsed.images)) == 4
    assert {"0", "33"} <= set(parsed["bdi"])
    assert parsed["li"] == ["1 node with no edge: in no cluster, labelled -1"]


@pytest.mark.parametrize(
    ("network", "settings", "headline", "caution"),
    [
        (KARATE, {}, "The graph has 2 communities.", None),
        (DAVIS, {}, "The graph has 2 anticommunities.", None),
        (NOISE, {}, "The graph looks random.", None),
        (nx.grid_2d_graph(20, 20), {}, "The graph has mixed structure", None),
        (KARATE, {"structure": "anticommunity"}, "The graph has no anticommunities", None),
        (KARATE, {"k": 1}, "One cluster, as you asked.", None),
        (KARATE, {"k": 3, "structure": "blocks"}, "3 blocks, as you asked.", None),
        (NOISE, {"k": 3}, "3 communities, as you asked.", "may be noise"),
        (DAVIS, {"k": 2}, "2 communities, as you asked.", "structure set to anticommunity"),
    ],
)
def test_the_headline_and_its_cautions(no_plots, network, settings, headline, caution):
    parsed = report(network, **settings)
    assert parsed["h1"][0].startswith(headline)
    assert ("You chose k" in parsed["lead"][0]) == ("k" in settings)
    assert [caution in text for text in parsed["caution"]] == [True] * bool(caution)


def test_a_solve_that_fell_short_is_said_first():
    with pytest.warns(gpumod.ConvergenceWarning):
        result = gpumod.cluster(NOISE, 2, solver="lobpcg", max_products=2)
    parsed = Page(render_report(result))
    assert "did not converge" in parsed["caution"][0]
    assert "not converged" in parsed["td"]


@pytest.mark.parametrize(("network", "state"), [(KARATE, "holds"), (NOISE, "fails")])
def test_the_consistency_condition(no_plots, network, state):
    assert state in report(network, 2 if state == "holds" else 8)["td"]


@pytest.mark.parametrize("network", [nx.path_graph(2), nx.star_graph(5), nx.complete_graph(5)])
def test_a_graph_with_no_positive_eigenvalue_is_drawn(network):
    assert len(report(network, min(4, len(network))).images) == 4


def test_names_title_and_command_stay_text(no_plots):
    names = ["<script>1</script>", '"><img src=x>', "{{ 7*7 }} &amp;", r"$\frac{$", "a\u202eb\0"]
    result = gpumod.cluster(nx.complete_graph(names), 1)
    parsed = Page(render_report(result, title="</title><b>", command=["gpumod", "<i> x.tsv"]))
    assert parsed["bdi"] == ["</title><b>", *names[:4], r"a\u202eb\x00"]
    assert parsed["command"] == ["gpumod '<i> x.tsv'"]
    assert not {"script", "b"} & {tag for tag, _ in parsed.tags}
    assert len(parsed.images) == 1


def test_the_call_on_the_page_repeats_the_run(no_plots):
    result = gpumod.cluster(NOISE, 5, method="normalized", seed=7)
    (call,) = Page(render_report(result))["call"]
    again = eval(call, {"gpumod": gpumod, "graph": NOISE})
    np.testing.assert_array_equal(again.labels, result.labels)
    assert again.settings == result.settings


def test_a_million_long_names_in_1024_clusters_stay_under_2_mb():
    """The partition and the embedding are noise, which is what compresses worst."""
    size, k, random = 2**20, 1024, np.random.default_rng(0)
    ends = np.arange(size), random.permutation(size)
    graph = gpumod.Graph.from_edges(*ends, random.lognormal(0, 3, size), n_nodes=size)
    labels = np.where(graph.adjacency.counts > 0, random.integers(k, size=size), -1)
    linked = labels >= 0
    result = replace(
        gpumod.cluster(KARATE),
        graph=replace(graph, nodes=np.full(size, "'" * 1000, object)),
        k=k,
        labels=labels,
        scores=gpumod.score(graph, labels),
        linked_embedding=random.random((linked.sum(), 4), np.float32),
    )
    html = render_report(result)
    assert len(html.encode()) < 2_000_000
    assert len(Page(html)["bdi"]) == 2 * k


def test_the_file_appears_only_with_the_other_outputs(no_plots, tmp_path):
    result, path = gpumod.cluster(KARATE), tmp_path / "report.html"
    with Outputs() as outputs:
        write_report(result, path, outputs=outputs, title="Zoë")
        assert not path.exists()
    assert path.read_text("utf-8") == render_report(result, title="Zoë")
    write_report(result, path)
    assert path.read_text("utf-8") == render_report(result)


def test_a_file_of_another_kind_is_not_overwritten(tmp_path):
    (path := tmp_path / "edges.tsv").write_text("1\t2\n")
    with pytest.raises(gpumod.InputError, match=r"must end in \.html"):
        write_report(gpumod.cluster(path, 1), path)
    assert path.read_text() == "1\t2\n"


@pytest.mark.parametrize("module", ["jinja2", "matplotlib"])
def test_a_missing_extra_is_named(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=re.escape('pip install ".[report]"')):
        check_report_extra()
