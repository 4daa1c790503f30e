"""The kernels as their sources declare them: the one list that is launched, compiled and tested."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

# With no contraction a kernel rounds as it is written, and so as the reference does.
OPTIONS = ("--std=c++17", "--fmad=false")

DTYPES: dict[str, np.dtype] = {
    "bool": np.dtype(np.bool_),
    "int": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "u64": np.dtype(np.uint64),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}

# What a template parameter of each name may be.
CHOICES = {
    "Real": ("float", "double"),
    "Offset": ("int", "i64"),
    "Rank": ("int", "i64"),
    "PACKED": ("false", "true"),
}

_KERNEL = re.compile(
    r"(?:template <([^>]*)>\s*)?__global__ void __launch_bounds__\((\w+)[^)]*\)\s*(\w+)\(([^)]*)\)"
)
_PARAMETER = re.compile(r"(NULLABLE )?(const )?(\w+)(\*)?(?: __restrict__)? (\w+)")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # a key of DTYPES or of CHOICES
    pointer: bool
    written: bool
    nullable: bool


@dataclass(frozen=True)
class Kernel:
    name: str
    file: str
    threads: int  # in a block
    template: tuple[str, ...]
    parameters: tuple[Parameter, ...]

    def expression(self, choices: tuple[str, ...]) -> str:
        """The C++ name of one instantiation."""
        return f"{self.name}<{', '.join(choices)}>" if choices else self.name

    def instantiations(self) -> list[tuple[str, ...]]:
        return list(product(*(CHOICES[name] for name in self.template)))


def folder() -> Path:
    """kernels/ is inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[2]
    return package / "kernels" if (package / "kernels").is_dir() else package.parent / "kernels"


@cache
def source(file: str) -> str:
    """A file with its headers written in: CuPy's cache would not see a change to an include."""
    included: set[str] = set()

    def text(name: str) -> str:
        if name in included:
            return ""
        included.add(name)
        code = (folder() / name).read_text("ascii").replace("#pragma once\n", "")
        return re.sub(r'#include "(.+)"', lambda match: text(match[1]), code)

    return text(file)


@cache
def constant(file: str, name: str) -> int:
    """A size that a source defines and that its launch depends on."""
    (digits,) = re.findall(rf"constexpr int {name} = (\d+);", source(file))
    return int(digits)


@cache
def kernels() -> dict[str, Kernel]:
    found = {}
    for path in sorted(folder().glob("*.cu")):
        for template, threads, name, parameters in _KERNEL.findall(source(path.name)):
            found[name] = Kernel(
                name,
                path.name,
                constant(path.name, threads),
                tuple(re.findall(r"\w+ (\w+)", template)),
                tuple(_parameter(text) for text in parameters.split(",")),
            )
    return found


def _parameter(text: str) -> Parameter:
    match = _PARAMETER.fullmatch(" ".join(text.split()))
    if match is None:
        raise SyntaxError(f"cannot read the kernel parameter {text.strip()!r}")
    nullable, const, kind, star, name = match.groups()
    return Parameter(name, kind, bool(star), bool(star and not const), bool(nullable))
