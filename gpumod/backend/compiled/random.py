"""SplitMix64 for compiled code."""

from gpumod.backend.compiled.jit import helper
from gpumod.backend.reference import random

word = helper(random.word)
