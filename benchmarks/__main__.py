"""python -m benchmarks [COMMAND] [ARGUMENT ...]. benchmarks/README.md describes the method."""

import sys
from collections.abc import Sequence
from importlib import import_module

# Each command's module, which is imported only when it runs, and what the command is for.
COMMANDS = {
    "speed": ("speed", "time workloads beside their peers; the default"),
    "quality": ("quality.command", "how right the default answers are"),
    "parts": ("parts", "parts of equal size, beside METIS and KaMinPar"),
    "nested": ("nested", "nested levels, beside graspologic-native"),
    "networkx": ("networkx_backend", "NetworkX's Louvain with and without our backend"),
    "calls": ("calls", "the time of every public call and command"),
    "floors": ("floors", "where the default's time goes on real graphs"),
    "sharded": ("sharded", "traffic and memory on Dask"),
    "profiling": ("profiling", "a GPU's time by kernel"),
    "warming": ("warming", "compile every kernel and step into its cache"),
}


def main(words: Sequence[str]) -> int:
    if words and words[0] in ("-h", "--help"):
        print("usage: python -m benchmarks [COMMAND] [ARGUMENT ...]\n")
        for name, (_, purpose) in COMMANDS.items():
            print(f"  {name:<11}{purpose}")
        print("\nCOMMAND --help lists a command's arguments.")
        return 0
    name, *arguments = words if words and words[0] in COMMANDS else ("speed", *words)
    return import_module(f"benchmarks.{COMMANDS[name][0]}").main(arguments)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
