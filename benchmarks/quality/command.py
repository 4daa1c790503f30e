"""How right the default answers are, beside scikit-learn, Leiden and Infomap.

    python -m benchmarks quality [SECTION ...] [--device cuda] [--seeds 3] [--no-peers]

Prints a Markdown table for each section, and exits with status 1 if a target is missed, unless
benchmarks/misses.py has that miss on record and it has not grown.
"""

import argparse
import os
from collections.abc import Sequence

from benchmarks.quality import (
    ablation,
    agreement,
    engine,
    faults,
    features,
    nightly,
    points,
    potts,
    real,
    trust,
)
from benchmarks.quality.tables import Options, print_sections
from gpumod.backend.host import WAIT

SECTIONS = {
    section.__name__: section
    for module in (
        agreement,
        points,
        features,
        real,
        potts,
        faults,
        engine,
        nightly,
        trust,
        ablation,
    )
    for section in module.SECTIONS
}


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks quality", description=__doc__.splitlines()[0]
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")
    os.environ[WAIT] = "1"  # so that no figure depends on what has been compiled
    return print_sections(
        [SECTIONS[name] for name in options.sections or SECTIONS],
        Options(options.device, options.seeds, options.peers),
    )
