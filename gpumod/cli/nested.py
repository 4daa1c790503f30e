"""The command that nests a graph's communities."""

import sys
from typing import Annotated

import gpumod
from gpumod.cli.options import Device, GraphFile, Quiet, Seed, Summary, general, writing
from gpumod.cli.paths import check_init
from gpumod.cli.publishing import SUMMARY_SUFFIXES, community_table, json_file, publish
from gpumod.cli.terminal import aligned, progress, tell
from gpumod.errors import InputError
from gpumod.io import check_outputs
from gpumod.io.arguments import to_be_clustered
from gpumod.io.source import STANDARD
from gpumod.nested import checked_settings
from gpumod.results.earlier_tree import EarlierTree
from gpumod.results.nested import TREE_SUFFIXES
from gpumod.runtime.progress import Phases
from gpumod.settings import Settings


def nest(
    *,
    file: GraphFile,
    output: Annotated[
        str, writing("Write the communities, as .parquet.", "--output", "-o", metavar="FILE")
    ],
    max_size: Annotated[
        int | None, general("The most nodes in a leaf; 10, or as in --init.", metavar="N")
    ] = None,
    max_children: Annotated[
        int | None, general("The most children of a community; 20, or as in --init.", metavar="N")
    ] = None,
    resolution: Annotated[
        float | None, general("Leiden's resolution at the top; 1, or as in --init.", metavar="G")
    ] = None,
    init: Annotated[
        str | None,
        general("Update this table, and keep its ids. -o may replace it.", metavar="TABLE"),
    ] = None,
    summary: Summary = None,
    device: Device = Settings.device,
    seed: Seed = Settings.seed,
    quiet: Quiet = False,
) -> None:
    """Cut a graph into a tree of small communities, and write a row for each.

    With --init, communities keep their ids, and the column changed marks those with other members.
    """
    checked_settings(max_size, max_children, resolution, seed, device)
    outputs = [(output, TREE_SUFFIXES), (summary, SUMMARY_SUFFIXES)]
    check_outputs(outputs, [file.path])
    if output == STANDARD and sys.stdout.isatty():
        raise InputError("Parquet cannot be shown on a terminal: give -o a file, or use a pipe")
    earlier = None
    if init is not None:
        check_init(init, file.path, outputs)
        earlier = EarlierTree.read(init)

    with progress(quiet) as listener:
        with to_be_clustered(device):
            graph = file.read(Phases(listener))
        tree = gpumod.nest(
            graph,
            max_size,
            max_children,
            resolution=resolution,
            init=earlier,
            device=device,
            seed=seed,
            progress=listener or False,
        )
    written = publish((output, community_table(tree)), (summary, json_file(tree.summary())))
    reading = {"input": "; ".join(graph.changes.describe())}
    tell(quiet, repr(tree).split("\n") + aligned(reading | written))
