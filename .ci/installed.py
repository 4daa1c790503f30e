"""Check an installed gpumod that has no extras. Run it with that Python, in an empty folder."""

import filecmp
import json
import subprocess
import sys
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import gpumod
from gpumod.backend.cuda import catalogue

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGE = Path(gpumod.__file__).parent


def command(line, status=0):
    arguments = [Path(sys.executable).with_name("gpumod"), *line.split()]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


assert PACKAGE.is_relative_to(sys.prefix), PACKAGE
for extra in ("cupy", "faiss", "jinja2", "matplotlib", "networkx", "pandas", "sklearn"):
    assert find_spec(extra) is None, f"{extra} came with the plain install"

assert catalogue.folder() == PACKAGE / "kernels"
assert catalogue.kernels()
for shipped, original in (("kernels", "kernels"), ("report/templates", "gpumod/report/templates")):
    assert not filecmp.dircmp(CHECKOUT / original, PACKAGE / shipped).left_only, shipped

# What NetworkX would load, once it is installed.
info = entry_points(group="networkx.backend_info")["gpumod"].load()()
backend = entry_points(group="networkx.backends")["gpumod"].load()
assert info["functions"] and all(hasattr(backend, name) for name in info["functions"]), info

# Too small for the compiler, which read_only.py waits for once.
command("generate -n 800 -k 4 --mixing 0.1 -o edges.tsv.gz --truth truth.csv")
command("cluster edges.tsv.gz -o labels.csv --summary summary.json")
summary = json.loads(Path("summary.json").read_text())
planted = json.loads(command("score edges.tsv.gz truth.csv --json").stdout)
assert summary["converged"] and summary["k"] == 4, summary
assert summary["modularity"] > planted["modularity"] - 0.005, summary
assert len(Path("labels.csv").read_text().splitlines()) == summary["nodes"] + 1

refusal = command("cluster edges.tsv.gz --report report.html", status=1).stderr
assert refusal.count("\n") == 1 and '".[report]"' in refusal, refusal
print(f"{len(catalogue.kernels())} kernels found; Q = {summary['modularity']:.4f}")
