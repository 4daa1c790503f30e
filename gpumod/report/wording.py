"""The report's sentences: what was found, and what should make a reader doubt it."""

from collections.abc import Sequence

from gpumod.choices import Basis, Structure
from gpumod.context import Thresholds
from gpumod.report.branches import MOST_TIPS, branches
from gpumod.report.drawing import drawn_clusters, shows_nodes
from gpumod.report.evidence import MOST_CELLS, main_clusters
from gpumod.results.quoting import shortened
from gpumod.results.result import Result
from gpumod.results.stability import Stability
from gpumod.results.turnover import Turnover
from gpumod.results.wording import NAME_LENGTH
from gpumod.verdict import Verdict
from gpumod.verdict.evidence import TO_FORCE
from gpumod.verdict.reasons import rests_on_closeness

_GROUPS = {"community": "communities", "anticommunity": "anticommunities", "blocks": "blocks"}
_READINGS = _GROUPS | {"mixed": "both communities and anticommunities", "random": "only noise"}

# For each basis, the headline and why there are so many clusters. Only a gap earns "has".
_CLAIMS = {
    Basis.GIVEN: ("{found}, as you asked.", "You chose k = {k:,}, so it is not a finding."),
    Basis.RESOLUTION: (
        "{found} at resolution {resolution:g}.",
        "You chose the resolution, and the number of clusters follows from it.",
    ),
    Basis.DENSITY: (
        "{found} at density {density:g}.",
        "You chose the density, and the number of clusters follows from it.",
    ),
    Basis.BOUNDS: (
        "{found}, within your size bounds.",
        "Clusters were split or joined to meet the bounds, so their number is not a finding.",
    ),
    Basis.INIT: (
        "{found}, from a warm start.",
        "The earlier clusters kept their ids, and changed until they were as good as a cold run’s.",
    ),
    Basis.LABELS: (
        "{found}, from your labels.",
        "The partition is scored as you gave it, and no node was moved.",
    ),
    Basis.MAX_K: (
        "{found}, the most that you allowed.",
        "The graph has more, and max_k held them to {k:,}.",
    ),
    Basis.GAP: ("The graph has {found}.", "A clear gap sets this level apart from the others."),
    Basis.DESCRIPTION: (
        "{found}: the best fit found.",
        "Of the partitions tried, this describes the graph most briefly, and the links between its "
        "clusters look like noise. Their number rests on that, and not on a gap.",
    ),
    Basis.MODULARITY: (
        "{found}: one good cut of many.",
        "No level of the tree stands out, so this one was chosen for its modularity. "
        "A coarser or a finer one may serve you as well.",
    ),
    Basis.COUNT: (
        "The spectrum suggests {found}.",
        "That rests on a count of eigenvalues, and not on a clear gap.",
    ),
    Basis.COMPONENTS: ("{found}.", "The clusters are just the connected components."),
}

# Closeness alone shortens the description, and lifts eigenvalues out of the noise.
_GEOMETRIC_CLAIM = (
    "{found}: one way to divide the points.",
    "No clear gap sets these clusters apart, and even a single blob of points can be so divided.",
)

_OBJECTIVES = {
    "modularity": "Modularity Q",
    "balanced_modularity": "Balanced modularity Q_B",
    "normalized_modularity": "Normalized modularity Q_N",
    "penalized_modularity": "Penalized modularity Q_τ",
    "potts": "Constant Potts model",
    "nats_saved": "Description shortened by, in nats",
}
_ALWAYS_SCORED = ("modularity", "balanced_modularity", "normalized_modularity")

_MOST_LISTED = 20

# Past this gain on k-means' modularity, the final clusters no longer follow the embedding.
_REFINED_MUCH = 1.25


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def headline(result: Result) -> str:
    """What was found in a sentence, no stronger than what decided it."""
    if result.verdict and result.structure is Structure.RANDOM and result.kind is Structure.RANDOM:
        sought = Structure(result.settings["structure"])
        if sought in (Structure.COMMUNITY, Structure.ANTICOMMUNITY):
            return f"The graph has no {_GROUPS[sought]} that stand out from noise."
        doubt = ", but only just" * result.verdict.borderline
        if result.k > 1:
            return f"The graph has {result.k:,} components, and otherwise looks random{doubt}."
        return f"The graph looks random{doubt}."
    text = _claims(result)[0].format(found=_found(result), **result.settings)
    return text[0].upper() + text[1:]


def _claims(result: Result) -> tuple[str, str]:
    """A clear gap in the spectrum bears clusters out, even if it did not choose them."""
    is_fit = result.basis in (Basis.DESCRIPTION, Basis.COUNT, Basis.COMPONENTS)
    if is_fit and (result.gap or 0) > Thresholds.clear_gap:
        return _CLAIMS[Basis.GAP]
    if result.graph.geometric and result.basis in (Basis.DESCRIPTION, Basis.COUNT):
        return _GEOMETRIC_CLAIM
    return _CLAIMS[result.basis]


def _found(result: Result) -> str:
    """Small components are no finding, so they are counted apart unless k was asked for."""
    small = 0 if result.basis in (Basis.GIVEN, Basis.MAX_K) else result.small_components
    count, groups = result.k - small, _GROUPS.get(result.structure, "communities")
    if result.cold_basis in (Basis.BOUNDS, Basis.LABELS):  # these need not give communities
        groups = "clusters"
    text = f"{count:,} {groups}" if count > 1 else "one cluster"
    return f"{text} and {counted(small, 'small component')}" if small else text


def explanation(result: Result, verdict: Verdict) -> str:
    """What decided the number of clusters, and what the spectrum says."""
    why, sought = _claims(result)[1].format(k=result.k), result.settings["structure"]
    is_random = verdict.structure is Structure.RANDOM
    if not result.verdict:
        if rests_on_closeness(verdict.structure, result.graph):
            return f"{why} {verdict.reason}"
        reading = f"{why} On its own, the spectrum shows {_READINGS[verdict.structure]}."
        return reading if is_random else f"{reading} {verdict.reason}"
    sentences = [] if is_random and result.k == 1 else [why]
    if one_end := sought in ("community", "anticommunity"):
        sentences.append(
            f"You asked for {_GROUPS[sought]}, so only that end of the spectrum counted."
        )
    if is_random and result.kind is not Structure.RANDOM:
        sentences.append("On its own, the spectrum shows only noise.")
    elif not (one_end and is_random):
        sentences.append(f"{verdict.reason} {TO_FORCE}" if is_random else verdict.reason)
    agrees = verdict.k in (result.k, result.k - result.small_components)
    if not (is_random or verdict.saturated or agrees or result.graph.geometric):
        sentences.append(f"The spectrum alone would give {counted(verdict.k, 'cluster')}.")
    return " ".join(sentences)


def cautions(result: Result, verdict: Verdict, stability: Stability | None = None) -> list[str]:
    """Reasons not to take the clusters as they are, the gravest first."""
    found = []
    if not result.converged:
        found.append(
            f"The eigensolver did not converge: its residual was {result.residuals.max():.1e} "
            f"after {counted(result.products, 'product')}. The clusters may be poor. "
            "Raise max_products, or try another solver."
        )
    if stability and stability.warning:
        found.append(stability.warning)
    if result.changes and result.changes.kind_changed:
        found.append(f"Since the earlier run, {result.changes.describe_kind()}.")
    if result.k > 1 and result.kind is not Structure.RANDOM:
        if verdict.structure == "random":
            found.append("These clusters may be noise: even a random graph can be split.")
        elif {verdict.structure, result.structure} == {"community", "anticommunity"}:
            found.append(
                f"The run looked for {_GROUPS[result.structure]}, but the spectrum shows "
                f"{_GROUPS[verdict.structure]}. Try it with structure set to {verdict.structure}."
            )
    if verdict.borderline and not rests_on_closeness(verdict.structure, result.graph):
        found.append(
            "The spectrum’s count is borderline: one more eigenvalue only just misses the edge of "
            "the noise, so a slightly different graph could show one more cluster."
        )
    if result.k > 1 and result.structure.sign > 0 and (count := result.disconnected):
        why = "The default connects them all if k and max_k are left out."
        if result.basis is Basis.LABELS:
            why = "The labels given put those pieces together."
        elif result.settings["min_size"]:
            why = "No connected clusters were found that meet the size bounds: widen them."
        found.append(
            f"{counted(count, 'cluster')} {'is' if count == 1 else 'are'} in pieces that no edge "
            f"of the cluster joins. {why}"
        )
    return found


def turnover_rows(changes: Turnover) -> list[tuple[str, int, str]]:
    """Each kind of change since `init`: how many, and which clusters."""
    split = [f"{_listed(news)} from {old}" for old, news in changes.split.items()]
    merged = [f"{old} into {new}" for old, new in changes.merged.items()]
    return [
        ("New nodes", changes.nodes_new, ""),
        ("Nodes gone", changes.nodes_gone, ""),
        ("Nodes moved", changes.nodes_moved, ""),
        ("Clusters born", len(changes.born), _listed(changes.born)),
        ("Clusters ended", len(changes.ended), _listed(changes.ended)),
        ("Clusters split", len(split), _listed(split, "; ")),
        ("Clusters merged", len(merged), _listed(merged, "; ")),
    ]


def warm_start_notes(changes: Turnover) -> list[str]:
    """Which step answered, and the ids that stand for names."""
    names = [f"{shortened(name, NAME_LENGTH)} is {id}" for name, id in changes.names.items()]
    notes = [f"To follow the graph, {changes.describe_step()}."]
    return notes + [f"The earlier labels were names: {_listed(names, '; ')}."] * bool(names)


def _listed(items: Sequence[object], mark: str = ", ") -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" * (len(items) > _MOST_LISTED)
    return mark.join(map(str, items[:_MOST_LISTED])) + more


def input_summary(result: Result) -> list[str]:
    """What was changed on the way in, and what was left out of the clusters."""
    graph = result.graph
    phrases = graph.changes.describe()
    if isolated := graph.n_nodes - int(result.sizes.sum()):
        phrases.append(f"{counted(isolated, 'node')} with no edge: in no cluster, labelled -1")
    return phrases


def score_rows(result: Result) -> list[tuple[str, str]]:
    """The scores, and the solve that they came from."""
    rows = []
    for name, title in _OBJECTIVES.items():
        form = "z,.0f" if name == "nats_saved" else "z.4g"
        if name in (*_ALWAYS_SCORED, result.objective):
            rows.append((title, f"{getattr(result.scores, name):{form}}"))
        if name == result.objective:
            rows.append(("… before refinement", f"{getattr(result.unrefined, name):{form}}"))
    rows.append(("Normalized cut", f"{result.scores.normalized_cut:z.4g}"))
    if result.bound is not None:
        title = "Q_B" if result.settings["method"] == "balanced" else "Q_N"
        rows.append((f"Spectral bound on {title}", f"{result.bound:z.4g}"))
    if result.structure in ("community", "mixed"):  # the condition asks for heavy insides
        state = "holds" if result.consistent else "fails"
        rows.append(("Bolla’s consistency condition", state))
    rows.append(("Eigenpairs of", f"the {'contracted' if result.contracted else 'whole'} graph"))
    if result.gap is not None:
        rows.append(("Gap after the last eigenvalue", f"{result.gap:z.3f}"))
    rows.append(("Eigensolver", "converged" if result.converged else "not converged"))
    rows.append(("Largest residual", f"{result.residuals.max(initial=0):.1e}"))
    return rows


def graph_caption(result: Result) -> str:
    """How to read `plot_graph` for this result."""
    if not shows_nodes(result):
        text = (
            "The graph is too large to draw node by node, so each disc is a cluster, with its id "
            "and its leading member. Its area shows its size, and the lines are its heaviest links."
        )
        if len(drawn := drawn_clusters(result)) < len(main_clusters(result)):
            return f"{text} Only the {len(drawn)} largest are drawn."
        return text + _left_out(result)
    text = (
        "A node has its cluster’s colour, and its size grows with its degree. A name in bold is "
        "that of a cluster’s leading member, which has a dark rim."
    )
    text += " The nodes of the right side are diamonds." * result.graph.bipartite
    text += " Nodes with no edge are left out." * bool(result.isolated_nodes)
    return text + " The layout is guided by the clusters, so it is no evidence for them."


def hierarchy_caption(result: Result) -> str:
    """How to read `plot_hierarchy` for this result."""
    levels, tree = result.hierarchy.levels, result.hierarchy
    text = (
        "The dashed line marks the level returned. A long branch is a cluster that holds over a "
        "wide range of resolutions."
    )
    if len(levels) > 1:
        text += f" The levels worth a look have {_listed([f'{k:,}' for k in levels])} clusters."
    drawn = branches(result)
    if drawn.pruned:
        text += (
            f" Of {len(tree.resolutions) + 1:,} leaves, only those of {MOST_TIPS} evenly spread "
            "nodes are drawn."
        )
    if not tree.resolutions[drawn.merges].all():
        text += " No edge links the sides of a dotted join."
    return text + _left_out(result)


def spectrum_caption(result: Result, verdict: Verdict) -> str:
    text = "A random graph with these degrees stays inside the grey band. "
    if result.graph.geometric:
        text += "A geometric graph has points above it whether or not it has clusters."
    else:
        text += (
            "Each filled point above it is evidence of communities, and each below it of "
            "anticommunities."
        )
    if verdict.saturated:
        text += (
            " Here they were too many to count: the points are only the first few, or estimates "
            "that each stand for many."
        )
    if not result.needed.verdict:
        text += " This was computed for the report, and played no part in the clustering."
    return text


def density_caption(result: Result) -> str:
    text = (
        "Red is more weight than the degrees predict, and blue is less. Communities make a red "
        "diagonal; anticommunities make a blue one."
    )
    if len(main_clusters(result)) > MOST_CELLS:
        return f"{text} Only the {MOST_CELLS} largest clusters are drawn."
    return text + _left_out(result)


def _left_out(result: Result) -> str:
    return " Small components are left out." * (len(main_clusters(result)) < result.k)


def embedding_caption(result: Result, most_points: int, featured: int) -> str:
    """How to read `plot_embedding` for this result."""
    columns = result.points.shape[1]
    if columns == 1:
        text = "One eigenvector gives each node one coordinate. A step marks a clean split."
    elif min(columns, result.k) <= 2:
        text = "Each node at its first two coordinates, in the colour of its final cluster."
    else:
        spread, rest = "the clusters", "What it cannot tell apart falls"
        if result.k > featured:
            spread, rest = f"the {featured} largest clusters", "The others are grey, and fall"
        text = (
            f"The {columns:,} coordinates of each node, in the linear view that best spreads "
            f"{spread} around a circle. {rest} in the middle."
        )
    if result.modularity > _REFINED_MUCH * result.unrefined.modularity > 0:
        text += " Here refinement did much of the work, so the colours mix."
    if result.sizes.sum() > most_points:
        text += f" About {most_points:,} nodes are drawn."
    return text
