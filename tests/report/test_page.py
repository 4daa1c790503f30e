import re
import sys
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import networkx as nx
import numpy as np
import pytest

import gpumod
from gpumod.backend import select_backend
from gpumod.choices import Basis
from gpumod.io import Outputs
from gpumod.report import check_report_extra, page, render_report, write_report

KARATE = nx.Graph(nx.karate_club_graph().edges)
DAVIS = nx.davis_southern_women_graph()
NOISE = nx.gnm_random_graph(200, 1200, seed=1)
RING = nx.ring_of_cliques(6, 8)
STRAYS = nx.disjoint_union_all([nx.ring_of_cliques(3, 20), nx.path_graph(2), nx.path_graph(3)])


class Page(HTMLParser):
    """A page as a browser would take it: its tags, and the text that follows each."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.texts, self._open = html, [], {}, ()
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


def picture_texts(parsed):
    picture = ElementTree.fromstring(b64decode(parsed.images[0].split(",")[1]))
    return {element.text for element in picture.iterfind(".//{*}text")}


def test_the_page_is_self_contained_whatever_the_matplotlib_settings():
    result = gpumod.cluster(KARATE)
    html = render_report(result)
    with matplotlib.rc_context({"text.usetex": True, "svg.image_inline": False}):
        assert render_report(result) == html
    parsed = Page(html)
    assert len(parsed.images) == 6
    assert "script" not in {tag for tag, _ in parsed.tags}
    for text in (html, *(b64decode(image.split(",")[1]).decode() for image in parsed.images)):
        assert not re.search(r'(src|href)="(?!data:|#)|url\((?!#)|@import', text)


@pytest.mark.parametrize("k", [2, 4])
def test_a_graph_that_lives_on_the_device_gives_a_whole_page(k, device):
    ends = select_backend(device).asarray(np.array(KARATE.edges).T)
    graph = gpumod.Graph.from_edges(ends[0], ends[1], n_nodes=35)
    parsed = report(graph, k, device=device)
    assert len(set(parsed.images)) == 6
    assert {"0", "33"} <= set(parsed["bdi"])  # the club's two leaders
    assert parsed["li"] == ["1 node with no edge: in no cluster, labelled -1"]


@pytest.mark.parametrize(
    ("network", "settings", "headline", "caution"),
    [
        (RING, {}, "The graph has 6 communities.", None),
        (nx.complete_bipartite_graph(5, 7), {}, "The graph has 2 anticommunities.", None),
        (RING, {"max_k": 3}, "3 communities, the most that you allowed.", None),
        (RING, {"resolution": 0.5}, "6 communities at resolution 0.5.", None),
        (STRAYS, {"resolution": 1}, "3 communities and 2 small components at", None),
        (STRAYS, {"k": 3}, "3 communities, as you asked.", "in pieces"),
        (nx.disjoint_union(NOISE, nx.path_graph(2)), {}, "The graph has 2 components, and", None),
        (NOISE, {}, "The graph looks random.", None),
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
    assert caution in parsed["caution"][0] if caution else not parsed["caution"]


def test_only_a_gap_says_that_the_graph_has_so_many(no_plots):
    result = gpumod.cluster(KARATE, 5)
    assert result.gap < 0.3
    headlines = {}
    for basis in Basis:
        settings = result.settings | {"density" if basis is Basis.DENSITY else "resolution": 2.0}
        page = render_report(replace(result, basis=basis, settings=settings))
        headlines[basis] = Page(page)["h1"][0]
    assert [basis for basis, text in headlines.items() if "graph has" in text] == [Basis.GAP]
    assert headlines[Basis.MODULARITY] == "5 communities: one good cut of many."
    assert len(set(headlines.values())) == len(Basis)


def test_a_borderline_count_is_not_called_plainly_random(no_plots):
    result = gpumod.cluster(NOISE)
    needed = replace(result.needed, verdict=replace(result.verdict, borderline=True))
    parsed = Page(render_report(replace(result, needed=needed)))
    assert parsed["h1"] == ["The graph looks random, but only just."]
    assert "borderline" in parsed["caution"][0]


def test_a_warm_start_shows_what_changed_under_the_lasting_ids(no_plots):
    network = nx.disjoint_union_all(map(nx.complete_graph, (14, 13, 12)))
    earlier = {node: 40 if node < 14 else 7 for node in range(27)} | {100: 55, 101: 55}
    parsed = report(network, init=earlier)
    cells = parsed["td"]
    assert parsed["h1"] == ["3 communities, from a warm start."]
    assert cells[:9] == ["12", "2", "0", "1", "56", "1", "55", "0", "0"]
    assert re.findall(r"</i>(\d+)</td><td>(\d+)<", parsed.html) == [
        ("40", "14"),
        ("7", "13"),
        ("56", "12"),
    ]
    assert any("moving single nodes was enough" in text for text in parsed["p"])
    assert parsed["call"][0].endswith("init=earlier)")


def test_the_objective_is_shown_before_and_after(no_plots):
    result = gpumod.cluster(RING)
    assert result.objective == "nats_saved"
    assert Page(render_report(result))["td"].count(f"{result.scores.nats_saved:,.0f}") == 2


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
    assert len(report(network, min(4, len(network))).images) == 6


def test_names_title_and_command_stay_text(no_plots):
    names = ["<script>1</script>", '"><img src=x>', "{{ 7*7 }} &amp;", r"$\frac{$", "a\u202eb\0"]
    result = gpumod.cluster(nx.complete_graph(names), 1)
    parsed = Page(render_report(result, title="</title><b>", command=["gpumod", "<i> x.tsv"]))
    assert parsed["bdi"] == ["</title><b>", *names[:4], r"a\u202eb\x00"]
    assert parsed["command"] == ["gpumod '<i> x.tsv'"]
    assert not {"script", "b"} & {tag for tag, _ in parsed.tags}
    assert len(parsed.images) == 2


def test_the_picture_leads_and_the_table_has_the_members_of_describe():
    result = gpumod.cluster(nx.les_miserables_graph())
    parsed = Page(render_report(result))
    assert parsed["h2"][0] == "The graph"
    assert "Valjean" in picture_texts(parsed)
    assert parsed["bdi"] == [name for names in result.describe()["members"] for name in names]


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_picture():
    names = ["</text><script>", r"$\frac{$", "東京 &amp;", "a\u202eb\0"]
    parsed = report(nx.cycle_graph(names), 1)
    assert picture_texts(parsed) == {*names[:3], r"a\u202eb\x00"}


def test_given_labels_are_not_called_a_finding(no_plots):
    sides = {node: "<b>" if node < 24 else "rest" for node in RING}
    result = gpumod.from_labels(RING, sides)
    parsed = Page(render_report(result, stability=result.stability(1)))
    assert parsed["h1"] == ["2 clusters, from your labels."]
    assert "</i>&lt;b&gt;</td>" in parsed.html
    assert any("reruns assume" in note for note in parsed["note"])
    again = eval(parsed["call"][0], {"gpumod": gpumod, "graph": RING, "labels": sides})
    np.testing.assert_array_equal(again.labels, result.labels)


def test_the_call_on_the_page_repeats_the_run(no_plots):
    result = gpumod.cluster(NOISE, 5, method="normalized", seed=7)
    (call,) = Page(render_report(result))["call"]
    again = eval(call, {"gpumod": gpumod, "graph": NOISE})
    np.testing.assert_array_equal(again.labels, result.labels)
    assert again.settings == result.settings


def test_long_names_in_50000_clusters_make_a_small_page():
    ends = np.arange(50_000) * 2
    graph = gpumod.Graph.from_edges(ends, ends + 1)
    result = gpumod.cluster(
        replace(graph, nodes=np.full(100_000, "'" * 1000, object)), resolution=1
    )
    parsed = Page(render_report(result, verdict=gpumod.diagnose(RING)))
    assert len(parsed.html.encode()) < 600_000
    assert (len(parsed.images), len(parsed["bdi"])) == (5, 2 * 250)
    assert parsed["rest"] == ["Not listed: 49,750 more, of up to 2 nodes each and 99,500 in all."]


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


@pytest.mark.parametrize("module", ["jinja2", "matplotlib", "networkx"])
def test_a_missing_extra_is_named(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=re.escape('pip install ".[report]"')):
        check_report_extra()
