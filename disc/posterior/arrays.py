"""Stacks of small symmetric matrices, and the blocks in which large arrays are worked on.

A symmetric K x K matrix is *packed* as its upper triangle, so that a weighted sum of many is one matrix product.
"""

from collections.abc import Callable
from functools import cache
from math import isqrt
from typing import TypeVar

import numpy as np

from disc.run.threads import ordered_map

Result = TypeVar("Result")

THREADS = 8  # beyond this, they mostly wait for the interpreter's lock

_BLOCK_ENTRIES = 2**17  # half a megabyte an array, which stays in the processor's cache
_FEWEST_ROWS = 48  # a thinner matrix product spends its time on reading the other matrix
_LONGEST_STEP = 2


def blocks(rows: int, width: int) -> list[slice]:
    number = max(round(rows / max(_BLOCK_ENTRIES // max(width, 1), _FEWEST_ROWS)), 1)
    return [slice(rows * block // number, rows * (block + 1) // number) for block in range(number)]


def map_blocks(function: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
    """The blocks do not depend on the number of cores, so neither does the rounding."""
    return list(ordered_map(function, blocks(shape[0], shape[1]), THREADS))


def pack(matrices: np.ndarray) -> np.ndarray:
    size = matrices.shape[1]
    return np.take(matrices.reshape(len(matrices), size * size), _upper(size), axis=1)


def unpack(packed: np.ndarray) -> np.ndarray:
    return np.take(packed, _positions(isqrt(2 * packed.shape[-1])), axis=-1)


def second_moments(means: np.ndarray) -> np.ndarray:
    """Each row's outer product with itself, packed."""
    first, second = np.divmod(_upper(means.shape[1]), means.shape[1])
    return np.take(means, first, axis=1) * np.take(means, second, axis=1)


def traces(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The trace of the product of every packed matrix of `left` with every one of `right`."""
    return (left * _multiplicity(isqrt(2 * left.shape[1]))) @ right.T


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times its own vector."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


def step_lengths(changes: np.ndarray) -> np.ndarray:
    """(rows, 1): the share of its Newton step that a row may take, given how that would change its log means."""
    return _LONGEST_STEP / np.maximum(np.abs(changes).max(axis=1, keepdims=True), _LONGEST_STEP)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Of each row. The floor keeps out denormal numbers, on which arithmetic is very slow."""
    weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -40))
    return weights / weights.sum(axis=1, keepdims=True)


@cache
def _upper(size: int) -> np.ndarray:
    return np.flatnonzero(np.tri(size).T)


@cache
def _positions(size: int) -> np.ndarray:
    positions = np.zeros((size, size), np.intp)
    positions.flat[_upper(size)] = np.arange(len(_upper(size)))
    return np.maximum(positions, positions.T)


@cache
def _multiplicity(size: int) -> np.ndarray:
    return np.bincount(_positions(size).ravel()).astype(np.float32)
