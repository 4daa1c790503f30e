"""Time gpumod beside whichever peers are installed. benchmarks/README.md describes the method."""

import argparse
import shlex
import sys
from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path

from benchmarks import judging, report, runner, targets
from benchmarks.measure import Options
from benchmarks.model import Workload, is_ours
from benchmarks.workloads import QUICK, QUICK_SCALE, WORKLOADS, select, under

PEERS = sorted({who for each in WORKLOADS.values() for who in each.programs if not is_ours(who)})

_PEERS_HELP = "names, all, or none if bare (default: all; on the CPU, those that the targets name)"
_SURVEY_SECONDS = 300


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"Workloads: {', '.join(WORKLOADS)}. Peers: {', '.join(PEERS)}.",
    )
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help="default: all; on the CPU, those with a target",
    )
    add("--peers", nargs="*", choices=["all", *PEERS], metavar="PEER", help=_PEERS_HELP)
    add("--device", help="auto, cpu, cuda or cuda:N (default: auto, or cpu if --quick)")
    add("--quick", action="store_true", help="a tiny run of each kind, to check the harness")
    add("--scale", type=float, help="multiplies the size of generated inputs (default: 1)")
    add("--repeats", type=int, help=f"timed samples after warm-up (default: {Options.repeats})")
    add("--timeout", type=float, default=Options.timeout, help="seconds a step (default: 300)")
    add("-o", "--output", type=Path, default=Path("benchmark-results"), metavar="DIR")
    return parser


def plan(
    named: Sequence[str], peers: Collection[str] | None, by_cpu_targets: bool
) -> tuple[dict[str, Workload], dict[str, Collection[str]]]:
    """The workloads to run, and the peers of each."""
    wanted = targets.cpu_peers() if by_cpu_targets else {}
    usual = {name: each for name, each in WORKLOADS.items() if name in wanted or not wanted}
    workloads = select(named) or usual
    if peers is None:
        return workloads, {name: wanted.get(name, PEERS) for name in workloads}
    return workloads, dict.fromkeys(workloads, PEERS if "all" in peers else peers)


def main(words: Sequence[str]) -> int:
    """Status 1 means that a row of ours failed or a target was missed."""
    parser = _parser()
    asked = parser.parse_args(words)
    if unknown := [name for name in asked.workloads if not under(name)]:
        parser.error(f"there is no workload {unknown[0]!r}; choose from {', '.join(WORKLOADS)}")
    for name in ("scale", "repeats", "timeout"):
        if (value := getattr(asked, name)) is not None and not 0 < value < 1e6:
            parser.error(f"--{name} must be above 0 and below a million")
    usual = Options("cpu", QUICK_SCALE, repeats=2) if asked.quick else Options("auto")
    scale, repeats = asked.scale or usual.scale, asked.repeats or usual.repeats
    found = runner.isolated(
        runner.survey, asked.device or usual.device, scale, timeout=_SURVEY_SECONDS
    )
    if found["status"] != "ok":
        parser.error(found["reason"])
    options = Options(found["device"], scale, repeats, asked.timeout)
    named = asked.workloads or (QUICK if asked.quick else ())
    workloads, peers = plan(named, asked.peers, options.device == "cpu" and not asked.quick)

    asked.output.mkdir(parents=True, exist_ok=True)
    rows = []
    results = {
        "command": f"{parser.prog} {shlex.join(words)}".strip(),
        "date": date.today().isoformat(),
        **asdict(options),
        "copy_bandwidth": found["copy_bandwidth"],
        "rows": rows,
    }
    for row in runner.run(workloads, peers, options):
        if row.get("floor_bytes") and "seconds" in row:
            row["floor_seconds"] = row["floor_bytes"] / found["copy_bandwidth"]
            row["over_floor"] = row["seconds"] / row["floor_seconds"]
        rows.append(row)
        results["targets"] = judging.judge(rows, options.device, scale)
        results["faults"] = judging.faults(rows, results["targets"])
        report.write(results, asked.output)  # after every row, so that Ctrl-C loses none
        news = f"{row['status']}: {row['reason']}" if "reason" in row else None
        news = news or report.duration(row["seconds"])
        print(f"{row['workload']:<26}{row['program']:<18}{news}", file=sys.stderr)
    report.plot(rows, asked.output / "results.png")
    print(report.markdown(results), end="")
    return int(bool(results["faults"]))
