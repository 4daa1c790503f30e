"""Print each lower bound in pyproject.toml as a pin, for pip's --constraint."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in group:
        name, _, least = requirement.partition(">=")
        if least:
            print(f"{name.partition('[')[0]}=={least.partition(',')[0]}")
