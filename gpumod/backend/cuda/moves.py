"""The launches of kernels/moves.cu."""

from typing import Any

import numpy as np

from gpumod.backend.base import MOVE_MARGIN
from gpumod.backend.cuda.card import Card
from gpumod.backend.cuda.catalogue import constant
from gpumod.backend.structures import Array, Csr, Level, Objective, Totals


def best_moves(
    card: Card,
    level: Level,
    labels: Array,
    totals: Totals,
    awake: Array,
    objective: Objective,
    anywhere: bool,
) -> Array:
    labels, k = card.dense(labels, np.int32), len(totals.size)
    wishes = labels.copy()
    _each_node(
        card,
        "best_moves",
        level,
        *_columns(card, totals),
        *(k, labels, card.dense(awake), anywhere, level.total),
        *(objective.constant, objective.per_volume, objective.per_node, objective.sign),
        *(MOVE_MARGIN, *_spare_slots(card, level.links, k), wishes),
    )
    return wishes


def apply_moves(
    card: Card, level: Level, before: Array, after: Array, totals: Totals
) -> tuple[Totals, Array]:
    shifted = [column.copy() for column in _columns(card, totals)]
    before, after = card.dense(before, np.int32), card.dense(after, np.int32)
    woken = card.xp.zeros(len(before), bool)
    _each_node(card, "apply_moves", level, *shifted, before, after, woken)
    return Totals(*shifted), woken


def _each_node(card: Card, kernel: str, level: Level, *arguments: Any) -> None:
    links = level.links
    graph = (links.indices, links.weights, *_columns(card, level))
    card.each_row(kernel, links.offsets, links.entries, *graph, *arguments)


def _columns(card: Card, of: Level | Totals) -> list[Array]:
    return [card.dense(column, np.float64) for column in (of.inner, of.volume, of.size)]


def _spare_slots(card: Card, links: Csr, k: int) -> tuple[Array, Array, Array]:
    """Room for the tables that outgrow shared memory, and the count of slots claimed."""
    xp, shared = card.xp, constant("moves.cu", "BLOCK_SLOTS")
    if k > shared and "hub entries" not in links.plans:
        links.plans["hub entries"] = int((links.counts * (links.counts > shared // 2)).sum())
    slots = 2 * links.plans["hub entries"] if k > shared else 0
    if not slots:
        return None, None, None
    return xp.empty(slots, np.int32), xp.empty(slots), xp.zeros(1, np.uint64)
