"""Tools for AnnData, in the manner of Scanpy's `tl`."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from gpumod import api
from gpumod.backend import CPU
from gpumod.errors import InputError, require_extra
from gpumod.features import with_features
from gpumod.io import as_graph
from gpumod.io.arguments import listed
from gpumod.io.indices import check_indices
from gpumod.samples.arrays import in_memory

__all__ = ["cluster"]

_KEY = "gpumod"

_OPTIONS = [
    name
    for name, parameter in inspect.signature(api.cluster).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
]


def cluster(
    adata: Any,
    k: int | None = None,
    key_added: str = _KEY,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    neighbors_key: str | None = None,
    *,
    obsp: str | None = None,
    adjacency: Any = None,
    use_weights: bool = True,
    features: Any = None,
    random_state: int | None = None,
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster cells by their stored neighbours, as `scanpy.tl.leiden` does.

    Writes the categorical column `adata.obs[key_added]`, whose clusters are "0", "1" and so on from
    the largest, and the settings and modularity to `adata.uns[key_added]`. A cell with no neighbour
    gets a missing value.

    Args:
        adata: An AnnData on which `scanpy.pp.neighbors` has run.
        k: The number of clusters, 2 or more. Left out, the graph or `resolution` decides it.
            Scanpy has `resolution` in this place; here it is passed by name.
        key_added: The name to write under. With `restrict_to`, the default becomes "gpumod_R".
        restrict_to: A column of `obs` and some of its categories. Only those cells are clustered,
            as "3,0", "3,1" and so on, and the others keep their category.
        neighbors_key: The `key_added` of `scanpy.pp.neighbors`, if it had one.
        obsp, adjacency: In its place, the graph's key in `adata.obsp`, or the matrix itself.
        use_weights: False counts every edge once.
        features: "X", a key of `adata.obsm` or `adata.layers`, or a matrix with a row for each
            cell. Cells that are alike in it are linked too, as by `gpumod.with_features`. It is
            for a spatial graph, which by itself says nothing of expression.
        random_state: Scanpy's name for `seed`.
        copy: True returns a changed copy, and leaves `adata` as it was.
        options: Those of `gpumod.cluster`. `init` may also name a column of `obs`. It is matched
            by `obs_names`, and its clusters keep their names.

    Examples:
        >>> import anndata, gpumod, numpy as np
        >>> points = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [8, 8], [8, 9], [9, 8.0]])
        >>> adata = anndata.AnnData(points)
        >>> adata.obsp["connectivities"] = gpumod.neighbors(points, 2).to_scipy()
        >>> gpumod.tl.cluster(adata, resolution=1)
        >>> adata.obs["gpumod"].tolist()
        ['0', '0', '0', '0', '1', '1', '1']
    """
    pandas = require_extra("pandas", "pandas")
    _refuse_scanpys_arguments(k, options)
    if random_state is not None and options.setdefault("seed", random_state) != random_state:
        raise InputError("random_state is another name for seed: give only one of them")
    matrix, names = _stored_graph(adata, neighbors_key, obsp, adjacency), adata.obs_names
    check_indices(matrix)
    if adata.isbacked and (copy or adata.is_view):
        raise InputError(
            "a backed AnnData cannot be copied, nor a view of one changed: pass adata.to_memory(), "
            "or the whole of adata with no copy=True"
        )
    rows = None if features is None else _stored_features(adata, features)
    if restrict_to is not None:
        column, categories, cells = _restriction(adata, restrict_to)
        rows = None if rows is None else rows[cells]
        matrix = matrix.tocsr() if hasattr(matrix, "tocsr") else matrix
        matrix, names = matrix[cells][:, cells], names[cells]
    if options.get("init") is not None:
        if not names.is_unique:
            raise InputError("init is matched by cell name: call adata.obs_names_make_unique()")
        options["init"] = _earlier(adata, options["init"], names)

    graph = as_graph(matrix, ignore_weights=not use_weights)
    graph = replace(graph, nodes=names.to_numpy(object), home=CPU)
    if rows is not None:
        shared = {name: options[name] for name in ("device", "seed", "progress") if name in options}
        graph = with_features(graph, rows, **shared)
    result = api.cluster(graph, k, **options)
    labels = result.labels.astype(str).astype(object)
    for name, number in ((result.changes and result.changes.names) or {}).items():
        labels[result.labels == number] = name

    # An .h5ad file holds no tuple, and older readers cannot open one that holds None.
    params = {name: value for name, value in result.settings.items() if value is not None}
    params |= {"random_state": params["seed"], "use_weights": bool(use_weights)}
    if rows is not None:
        params["features"] = "; ".join(graph.changes.notes)
    if restrict_to is None:
        labels[result.labels < 0] = None
    else:
        inside, linked = "-".join(categories) + "," + labels, result.labels >= 0
        labels = _as_text(adata.obs[column])
        labels[cells[linked]] = inside[linked]
        params["restrict_to"] = {"key": column, "categories": categories}
        key_added += "_R" * (key_added == _KEY)

    adata = adata.copy() if copy else adata
    in_order = sorted(set(labels) - {None}, key=_natural)
    adata.obs[key_added] = pandas.Categorical(labels, pandas.Index(in_order, object))
    adata.uns[key_added] = {"params": params, "modularity": result.modularity}
    return adata if copy else None


def _refuse_scanpys_arguments(k: Any, options: dict[str, Any]) -> None:
    if isinstance(k, Real) and (k == 1 or not isinstance(k, Integral)):
        raise InputError(
            f"the second argument is k, the number of clusters, and not Scanpy's resolution: write "
            f"gpumod.tl.cluster(adata, resolution={k}), or give a whole k of 2 or more"
        )
    if foreign := [name for name in options if name not in _OPTIONS]:
        raise InputError(
            f"gpumod.tl.cluster does not take {listed(foreign)}: leave that out, as in "
            f"gpumod.tl.cluster(adata, resolution=1). Its options are {', '.join(_OPTIONS)}"
        )


def _earlier(adata: Any, init: Any, names: Any) -> Any:
    """A cell with a missing value had no cluster."""
    if isinstance(init, str) and init in adata.obs:
        init = adata.obs[init][adata.obs_names.isin(names)]
    elif isinstance(init, str) and not Path(init).exists():
        raise InputError(
            f"init={init!r} is no file, and no column of adata.obs, which has "
            f"{listed([*adata.obs]) or 'none'}"
        )
    return init.dropna() if hasattr(init, "dropna") else init


def _stored_graph(adata: Any, neighbors_key: str | None, obsp: str | None, adjacency: Any) -> Any:
    if isinstance(adata, str | Path):
        raise InputError(f"expected an AnnData: pass anndata.read_h5ad({str(adata)!r})")
    if not hasattr(adata, "obsp"):
        raise InputError(f"expected an AnnData; for a {type(adata).__name__}, use gpumod.cluster")
    if sum(source is not None for source in (neighbors_key, obsp, adjacency)) > 1:
        raise InputError("give only one of neighbors_key, obsp and adjacency")
    if adjacency is not None:
        if getattr(adjacency, "shape", None) != (adata.n_obs, adata.n_obs):
            raise InputError(f"adjacency must be a square matrix of the {adata.n_obs:,} cells")
        return adjacency
    if obsp is None:
        usual = f"{neighbors_key}_" * (neighbors_key not in (None, "neighbors")) + "connectivities"
        obsp = adata.uns.get(neighbors_key or "neighbors", {}).get("connectivities_key", usual)
    if obsp not in adata.obsp:
        held = f", only {listed([*adata.obsp])}" * bool(adata.obsp)
        raise InputError(
            f"adata.obsp has no {obsp!r}{held}: run scanpy.pp.neighbors first, or name the graph "
            "with neighbors_key or obsp"
        )
    return adata.obsp[obsp]


def _stored_features(adata: Any, features: Any) -> Any:
    """A matrix whose rows can be chosen."""
    if isinstance(features, str):
        stored = {"X": adata.X, **adata.layers, **adata.obsm}
        if stored.get(features) is None:
            held = listed([name for name, matrix in stored.items() if matrix is not None])
            raise InputError(f"adata has no features {features!r}: give one of {held or 'its own'}")
        features = stored[features]
    check_indices(features := in_memory(features))
    if np.shape(features)[:1] != (adata.n_obs,):
        raise InputError(f"features must have a row for each of the {adata.n_obs:,} cells")
    if hasattr(features, "iloc"):
        return features.to_numpy()
    return features.tocsr() if hasattr(features, "tocsr") else features


def _restriction(adata: Any, restrict_to: Any) -> tuple[str, list[str], np.ndarray]:
    """The column, its chosen categories as text, and the positions of their cells."""
    if not isinstance(restrict_to, tuple | list) or len(restrict_to) != 2:
        raise InputError("restrict_to must be a column and its categories, as in ('gpumod', ['0'])")
    column, chosen = restrict_to
    if column not in adata.obs:
        raise InputError(f"adata.obs has no column {column!r}; it has {listed([*adata.obs])}")
    categories = [*map(str, [chosen] if np.isscalar(chosen) else chosen)]
    labels = _as_text(adata.obs[column])
    present = set(labels) - {None}
    if not categories or not present.issuperset(categories):
        choices = listed(sorted(present, key=_natural))
        raise InputError(f"restrict_to must name some of {column!r}: {choices}; got {categories}")
    return column, categories, np.flatnonzero(np.isin(labels, categories))


def _as_text(column: Any) -> np.ndarray:
    text = np.array([*map(str, column)], object)
    text[column.isna().to_numpy()] = None
    return text


def _natural(label: str) -> list[Any]:
    """A key that puts "2" before "2,0", and "2,9" before "2,10"."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", label))]
