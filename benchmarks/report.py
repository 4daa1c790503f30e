"""A run's results as JSON, as Markdown and as a plot."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from os.path import commonpath
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.model import Row, is_ours


def write(results: Row, folder: Path) -> None:
    """Each file is replaced whole, since a run may be killed at any time."""
    for suffix, text in (
        (".json", json.dumps(results, indent=1) + "\n"),
        (".md", markdown(results)),
    ):
        part = folder / "results.part"
        part.write_text(text, "utf-8")
        part.replace(part.with_suffix(suffix))


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _median(row: Row) -> str:
    if "over_seconds" in row:
        return f"> {duration(row['over_seconds'])}"
    return duration(row["seconds"])


def _note(row: Row) -> str:
    notes = [f"{key}={value}" for key, value in row.get("setting", {}).items()]
    notes += ["**short of the tolerance**"] * (not row.get("accurate", True))
    if row["status"] != "ok":
        notes.append(f"**{row['status']}**: `{row['reason'][:200].replace('`', '')}`")
    return ", ".join(notes)


# A cell is blank if the row lacks its field, and a column that is all blank is dropped.
_COLUMNS: dict[str, Callable[[Row], str]] = {
    "program": "{0[program]}".format,
    "on": "{0[device]}".format,
    "median": _median,
    "range": lambda row: f"{duration(min(row['times']))} – {duration(max(row['times']))}",
    "floor": lambda row: duration(row["floor_seconds"]),
    "over floor": "{0[over_floor]:.1f}×".format,
    "peak memory": lambda row: f"{row['peak_bytes'] / 1e6:,.0f} MB",
    "operations": "{0[operations]:,} ({0[launches]:,} ours)".format,
    "host waits": "{0[waits]:,}".format,
    "on one thread": "{0[one_thread]:.0%}".format,
    "outside a GPU's steps": lambda row: duration(row["outside_steps"]),
    "k": "{0[k]}".format,
    "NMI": "{0[nmi]:.4f}".format,
    "AMI": "{0[ami]:.4f}".format,
    "recall": "{0[recall]:.3f}".format,
    "Q": "{0[q]:.4f}".format,
    "ids changed": "{0[ids_changed]:.2%}".format,
    "residual": "{0[residual]:.1e}".format,
    "Σβ": "{0[eigenvalue_sum]:.4f}".format,
    "error": "{0[error]:.1e}".format,
    "phases": lambda row: ", ".join(f"{name} {duration(t)}" for name, t in row["phases"].items()),
    "notes": _note,
}


def _bound(target: Row) -> str:
    if target["least"] == target["most"]:
        return f"= {target['least']:g}"
    return f"≥ {target['least']:g}" if target["most"] is None else f"≤ {target['most']:g}"


_TARGET_COLUMNS: dict[str, Callable[[Row], str]] = {
    "workload": lambda target: commonpath(target["workloads"]),
    "measure": "{0[claim]}".format,
    "target": _bound,
    "found": lambda target: "" if target["figure"] is None else f"{target['figure']:.4g}",
    "outcome": "{0[outcome]}".format,
}


def _table(columns: dict[str, Callable[[Row], str]], rows: Sequence[Row]) -> str:
    def cell(spell: Callable[[Row], str], row: Row) -> str:
        try:
            return spell(row).replace("|", r"\|")
        except KeyError:
            return ""

    cells = {title: [cell(spell, row) for row in rows] for title, spell in columns.items()}
    kept = [[title, "---", *column] for title, column in cells.items() if any(column)]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*kept, strict=True))


def _grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def markdown(results: Row) -> str:
    ran = [row for row in results["rows"] if row["status"] != "left out"]
    started = [row for row in ran if "size" in row]
    versions = {name: number for row in started for name, number in row["versions"].items()}
    facts = [
        f"`{results['command']}`, on {results['date']}, at scale {results['scale']:g}",
        *dict.fromkeys(f"{row['device']}: {row['hardware']}" for row in started),
        f"Copy bandwidth of {results['device']}: {results['copy_bandwidth'] / 1e9:,.1f} GB/s",
        ", ".join(f"{name} {number}" for name, number in versions.items()),
    ]
    parts = ["# Benchmark results", "\n".join(f"- {fact}" for fact in facts if fact)]

    if results["targets"]:
        parts += ["## Targets", _table(_TARGET_COLUMNS, results["targets"])]
    for name, rows in _grouped(ran, lambda row: row["workload"]).items():
        parts.append(f"## {name}")
        sized = [row for row in rows if "size" in row]
        parts += [f"{row['size']}; {row['input_bytes'] / 1e6:,.1f} MB." for row in sized[:1]]
        parts.append(_table(_COLUMNS, rows))

    absent = [row for row in results["rows"] if row["status"] == "left out"]
    if reasons := _grouped(absent, "{0[program]} {0[reason]}".format):
        lines = [
            f"- {rows[0]['program']}, from {', '.join(row['workload'] for row in rows)}: "
            f"{rows[0]['reason']}."
            for rows in reasons.values()
        ]
        parts += ["## Left out", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def plot(rows: Sequence[Row], path: Path) -> None:
    """A dot for each median, on a line for its range."""
    rows = [row for row in rows if "times" in row]
    figure = Figure((9, 1.2 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for at, row in enumerate(rows):
        colour = "tab:blue" if is_ours(row["program"]) else "tab:gray"
        fill = colour if row["accurate"] else "white"
        axes.plot([min(row["times"]), max(row["times"])], [at, at], color=colour)
        axes.plot(row["seconds"], at, "o", color=colour, markerfacecolor=fill)
        if "floor_seconds" in row:
            axes.plot(row["floor_seconds"], at, "|", color="black")
        if at and row["workload"] != rows[at - 1]["workload"]:
            axes.axhline(at - 0.5, color="0.8", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [f"{row['workload']}: {row['program']}" for row in rows])
    axes.set(xscale="log", ylim=(max(len(rows), 1) - 0.5, -0.5), xlabel="seconds")
    axes.set_title(
        "Median and range. A tick is a floor; a hollow dot missed the tolerance.", size=10
    )
    axes.grid(axis="x", color="0.92")
    figure.savefig(path, dpi=120)
