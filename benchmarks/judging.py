"""Whether a run met its targets, and which of its failures are not on record."""

from collections.abc import Sequence

from benchmarks.misses import SPEED_MISSES, SPEED_NOISE
from benchmarks.model import Row, is_ours
from benchmarks.targets import CPU_CORES, CPU_TARGETS, GPU_TARGETS, Rows, Target
from benchmarks.workloads import WORKLOADS


def judge(rows: Sequence[Row], device: str, scale: float) -> list[Row]:
    """Each target of this device that the rows bear on. It is met or missed only at full size."""
    table: dict[str, Rows] = {}
    for row in rows:
        table.setdefault(row["workload"], {})[row["program"]] = row
    on_cpu = [t for t in CPU_TARGETS if device == "cpu" or WORKLOADS[t.workloads[0]].on_cpu]
    outcomes = []
    for target in on_cpu if device == "cpu" else GPU_TARGETS + on_cpu:
        if not table.keys() & target.workloads:
            continue
        each = [table.get(name, {}) for name in target.workloads]
        ours = [row for rows in each for who, row in rows.items() if who == "gpumod"]
        figure, outcome = _outcome(target, each)
        if any(has_failed(row) for row in ours):
            outcome = "missed"
        if scale != 1:
            outcome = "not judged: it is for full size"
        elif target in on_cpu and any(row.get("cores", CPU_CORES) != CPU_CORES for row in ours):
            outcome = f"not judged: it is for {CPU_CORES} cores"
        if target.aim:
            outcome = f"an aim, {outcome}"
        outcomes.append(
            {"workloads": list(target.workloads), "claim": target.claim}
            | {"least": target.least, "most": target.most, "figure": figure, "outcome": outcome}
        )
    return outcomes


def _outcome(target: Target, each: Sequence[Rows]) -> tuple[float | None, str]:
    figure = None
    try:
        figure = float(target.figure(*each))
        if not target.provided(*each):
            return figure, "missed on quality"
    except LookupError:
        return figure, "not measured"
    low = target.least is not None and figure < target.least
    high = target.most is not None and figure > target.most
    if not (low or high):
        return figure, "met"
    known = SPEED_MISSES.get((target.workloads[0], target.claim))
    is_known = known and (figure * SPEED_NOISE >= known if low else figure <= known * SPEED_NOISE)
    return figure, f"a known miss, at {known:g} on record" if is_known else "missed"


def faults(rows: Sequence[Row], outcomes: Sequence[Row]) -> list[str]:
    """The rows of ours that failed, and the targets that were missed and are not on record."""
    failed = [row for row in rows if is_ours(row["program"]) and has_failed(row)]
    missed = [each for each in outcomes if each["outcome"].startswith("missed")]
    return [f"{row['program']} failed on {row['workload']}" for row in failed] + [
        f"{each['workloads'][0]} missed its {each['claim']}" for each in missed
    ]


def has_failed(row: Row) -> bool:
    return row["status"] in ("failed", "overlong") or not row.get("accurate", True)
