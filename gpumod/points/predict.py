"""The clusters of new points, by a vote of their nearest labelled ones."""

from typing import Any

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.backend.memory import frees_on_shortage, memory_guard
from gpumod.points.copies import Copies, fingerprints
from gpumod.points.gaps import dissimilar
from gpumod.points.recipe import Recipe
from gpumod.points.rows import Form
from gpumod.points.search import search
from gpumod.runtime.progress import Phases
from gpumod.samples.arrays import as_rectangular
from gpumod.samples.data import REMEDY


@frees_on_shortage
def predict(points: Any, labels: Array, new: Any, recipe: Recipe) -> Array:
    """A label for each new row, on its device; under cosine, −1 if no point is similar to it.

    A row that equals a labelled point takes that point's label.
    """
    points, new = as_rectangular(points), as_rectangular(new)
    form = Form.of(points, recipe.backend_for(points), recipe.metric)
    backend, predicted = form.backend, np.full(new.shape[0], -1, np.int32)
    with memory_guard(backend, remedy=REMEDY):
        (rows, numbers), (queries, asked) = form.rows(points, 0), form.rows(new, recipe.count)
        if len(asked):
            is_first = Copies.of(backend, rows).earlier == 0
            rows, numbers = form.chosen(rows, is_first), CPU.asarray(numbers[is_first])
            count = min(recipe.count, len(numbers))
            found = search(backend, rows, queries, count, recipe.seed, Phases()).rows
            is_known = fingerprints(backend, queries) == fingerprints(backend, rows[found[:, 0]])
            votes = CPU.asarray(labels)[numbers[CPU.asarray(found)]]
            is_cosine = recipe.metric == "cosine"
            if is_cosine and (unlike := dissimilar(backend, rows, queries, found)) is not None:
                votes[CPU.asarray(unlike)] = -1
            winners = np.where(CPU.asarray(is_known), votes[:, 0], _majority(votes))
            predicted[CPU.asarray(asked)] = winners
    return new.backend.asarray(predicted)


def _majority(votes: np.ndarray) -> np.ndarray:
    """Each row's commonest label other than −1, and on a tie the nearest."""
    support = np.stack([(votes == vote[:, None]).sum(axis=1) * (vote >= 0) for vote in votes.T])
    return votes[np.arange(len(votes)), support.argmax(axis=0)]
