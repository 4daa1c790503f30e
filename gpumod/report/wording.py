"""The report's sentences: what was found, and what should make a reader doubt it."""

from gpumod.result import Result
from gpumod.spectral.verdict import Verdict

_GROUPS = {"community": "communities", "anticommunity": "anticommunities", "blocks": "blocks"}
_READINGS = _GROUPS | {"mixed": "both communities and anticommunities", "random": "only noise"}

_OBJECTIVES = {
    "modularity": "Modularity Q",
    "balanced_modularity": "Balanced modularity Q_B",
    "normalized_modularity": "Normalized modularity Q_N",
    "penalized_modularity": "Penalized modularity Q_τ",
}

# Past this gain on k-means' modularity, the final clusters no longer follow the embedding.
_REFINED_MUCH = 1.25


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def headline(result: Result) -> str:
    """The verdict in a sentence, or that there was none."""
    k, structure, sought = result.k, result.structure, result.settings["structure"]
    if not result.verdict:
        found = f"{k:,} {_GROUPS[structure]}" if k > 1 else "One cluster"
        return f"{found}, as you asked."
    if structure == "random":
        if sought in ("community", "anticommunity"):
            return f"The graph has no {_GROUPS[sought]} that stand out from noise."
        return "The graph looks random."
    if structure == "mixed":
        return f"The graph has mixed structure, and was split into {k:,} communities."
    return f"The graph has {k:,} {_GROUPS[structure]}."


def explanation(result: Result, verdict: Verdict) -> str:
    """What the spectrum says, and how that bears on the result."""
    if not result.verdict:
        reason = "" if verdict.structure == "random" else f" {verdict.reason}"
        return (
            f"You chose k = {result.k:,}, so it is not a finding. "
            f"On its own, the spectrum shows {_READINGS[verdict.structure]}.{reason}"
        )
    sought = result.settings["structure"]
    if sought in ("community", "anticommunity"):
        reason = "" if verdict.structure == "random" else f" {verdict.reason}"
        text = f"You asked for {_GROUPS[sought]}, so only that end of the spectrum counted.{reason}"
    else:
        text = verdict.reason
    if verdict.k != result.k:
        text += f" Refinement started from {verdict.k:,} clusters and ended with {result.k:,}."
    return text


def cautions(result: Result, verdict: Verdict) -> list[str]:
    """Reasons not to take the clusters as they are, the gravest first."""
    found = []
    if not result.converged:
        found.append(
            f"The eigensolver did not converge: its residual was {result.residuals.max():.1e} "
            f"after {counted(result.products, 'product')}. The clusters may be poor. "
            "Raise max_products, or try another solver."
        )
    if not result.verdict and result.k > 1:
        if verdict.structure == "random":
            found.append("These clusters may be noise: even a random graph can be split.")
        elif {verdict.structure, result.structure} == {"community", "anticommunity"}:
            found.append(
                f"The run looked for {_GROUPS[result.structure]}, but the spectrum shows "
                f"{_GROUPS[verdict.structure]}. Try it with structure set to {verdict.structure}."
            )
    return found


def input_account(result: Result) -> list[str]:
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
        if name != "penalized_modularity" or name == result.objective:
            rows.append((title, f"{getattr(result.scores, name):z.4g}"))
        if name == result.objective:
            rows.append(("… before refinement", f"{getattr(result.unrefined, name):z.4g}"))
    rows.append(("Normalized cut", f"{result.scores.normalized_cut:z.4g}"))
    if result.bound is not None:
        title = "Q_B" if result.settings["method"] == "balanced" else "Q_N"
        rows.append((f"Spectral bound on {title}", f"{result.bound:z.4g}"))
    if result.structure in ("community", "mixed"):  # the condition asks for heavy insides
        state = "holds" if result.consistent else "fails"
        rows.append(("Bolla’s consistency condition", state))
    rows.append(("Eigensolver", "converged" if result.converged else "not converged"))
    rows.append(("Largest residual", f"{result.residuals.max():.1e}"))
    return rows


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
