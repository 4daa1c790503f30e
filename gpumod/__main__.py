"""`python -m gpumod` is the `gpumod` command."""

from gpumod.cli import main

main()
