"""What kind of structure a graph has, and how many clusters its spectrum shows."""

from gpumod.verdict.deciding import Diagnosis, find_verdict
from gpumod.verdict.ends import Glance, Inquiry
from gpumod.verdict.evidence import Verdict
from gpumod.verdict.gap import largest_gap

__all__ = ["Diagnosis", "Glance", "Inquiry", "Verdict", "find_verdict", "largest_gap"]
