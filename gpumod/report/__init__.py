"""A result to look at: one self-contained page, and its plots as Matplotlib functions."""

from gpumod.report.drawing import plot_graph
from gpumod.report.page import (
    REPORT_SUFFIXES,
    check_report_extra,
    render_report,
    write_report,
)
from gpumod.report.plots import (
    plot_density,
    plot_embedding,
    plot_hierarchy,
    plot_sizes,
    plot_spectrum,
)

__all__ = [
    "REPORT_SUFFIXES",
    "check_report_extra",
    "plot_density",
    "plot_embedding",
    "plot_graph",
    "plot_hierarchy",
    "plot_sizes",
    "plot_spectrum",
    "render_report",
    "write_report",
]
