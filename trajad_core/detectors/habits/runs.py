"""Arithmetic on flat arrays: sums and extremes along each trajectory, and counting by whole-number keys."""

import numpy as np

from trajad_core import ragged
from trajad_core.ais.steps import changes

# Running totals pass through every trajectory of a batch. Kept in whole ticks they are exact, so a
# score cannot depend on what else is in the file.
TICKS = 2.0**24


def _ticks(values: np.ndarray) -> np.ndarray:
    return (values * np.float32(TICKS)).astype(np.int64)


class Runs:
    def __init__(self, offsets: np.ndarray) -> None:
        self.offsets, self.counts = offsets, np.diff(offsets)
        self.index = np.arange(offsets[-1])
        self.first, self.last = self.spread(offsets[:-1]), self.spread(offsets[1:] - 1)
        self._windows: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def spread(self, per_run: np.ndarray) -> np.ndarray:
        return np.repeat(per_run, self.counts)

    def window(self, half: int) -> tuple[np.ndarray, np.ndarray]:
        """The elements `half` before and after each one, or the run's ends if those come first."""
        if half not in self._windows:
            before, after = self.index - half, self.index + half
            self._windows[half] = np.maximum(before, self.first), np.minimum(after, self.last)
        return self._windows[half]

    def sum_between(self, values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        total = np.zeros((len(values) + 1, *values.shape[1:]), np.int64)
        np.cumsum(_ticks(values), axis=0, out=total[1:])
        return (total[1:].take(last, axis=0) - total.take(first, axis=0)).astype(np.float32) / TICKS

    def reach(self, lengths: np.ndarray, at: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The elements `wanted` before and after those `at`, or the run's ends if those come first.

        Each of `lengths` is the distance from the element before.
        """
        total = np.cumsum(_ticks(lengths))
        before = np.searchsorted(total, total[at] - _ticks(wanted), side="right") - 1
        after = np.searchsorted(total, total[at] + _ticks(wanted))
        return np.maximum(before, self.first[at]), np.minimum(after, self.last[at])

    def sum_around(self, values: np.ndarray, half: int) -> np.ndarray:
        return self.sum_between(values, *self.window(half))

    def mean_around(self, values: np.ndarray, half: int, at: np.ndarray | None = None) -> np.ndarray:
        """Around every element, or only around those `at`. `values` may have several columns."""
        if at is None:
            first, last = self.window(half)
        else:
            first, last = np.maximum(at - half, self.first[at]), np.minimum(at + half, self.last[at])
        return (self.sum_between(values, first, last).T / (last - first + 1).astype(np.float32)).T

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(_ticks(values), self.offsets[:-1]) / TICKS

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / self.counts

    def max(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.offsets[:-1])

    def _stacked(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ticks, each run lifted clear above the one before, and the lift."""
        ticks = _ticks(values)
        lift = self.spread(np.arange(len(self.counts)) * (np.ptp(ticks) + 1))
        return ticks + lift, lift

    def held_before_and_after(self, values: np.ndarray, unfinished: np.ndarray) -> np.ndarray:
        """The lower of the highest value before each element and the highest after it.

        In a run that is marked `unfinished`, what comes after is not known yet, and only the first counts.
        """
        stacked, lift = self._stacked(values)
        before = np.maximum.accumulate(stacked) - lift
        after = np.maximum.accumulate((stacked - 2 * lift)[::-1])[::-1] + lift
        return np.where(self.spread(unfinished), before, np.minimum(before, after)).astype(np.float32) / TICKS

    def sorted(self, values: np.ndarray) -> np.ndarray:
        stacked, lift = self._stacked(values)
        return (np.sort(stacked) - lift).astype(np.float32) / TICKS

    def self_weighted_median(self, values: np.ndarray) -> np.ndarray:
        """Of speeds: the one below which half of the distance is sailed."""
        rising = self.sorted(values)
        total = ragged.offsets_of(_ticks(rising) + 1)
        start, end = total[self.offsets[:-1]], total[self.offsets[1:]]
        at = np.searchsorted(total, (start + end) // 2, side="right") - 1
        return rising[at]

    def best_stretch(
        self, gains: np.ndarray, through: np.ndarray, reach: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Both ends of the stretch with the highest sum within `reach` of each run's `through`."""
        ticks, offset = _ticks(gains), self.index - self.spread(through)
        total, barred = np.cumsum(ticks), np.iinfo(np.int64).min
        first = ragged.argmax(
            np.where((offset <= 0) & (offset >= -reach), ticks - total, barred), self.offsets
        )
        return first, ragged.argmax(np.where((offset >= 0) & (offset <= reach), total, barred), self.offsets)


def batches_of(rows: np.ndarray, sizes: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """The rows, in pieces whose sizes add up to about `batch_size`."""
    return np.split(rows, np.flatnonzero(np.diff(np.cumsum(sizes) // batch_size)) + 1)


def mixed(*parts: np.ndarray) -> np.ndarray:
    """One well-scattered key for several whole numbers."""
    key = np.zeros(len(parts[0]), np.int64)
    for part in parts:
        key = (key + part) * 0x5851F42D4C957F2D
        key ^= key >> 29
    return key


def grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that brings equal `mixed` keys together, and where in it each group begins."""
    # Sorting plain numbers is many times faster than a stable argsort, so the index is kept in the low bits.
    bits = len(keys).bit_length()
    packed = np.sort(keys >> bits << bits | np.arange(len(keys)))
    return packed & ((1 << bits) - 1), changes(packed >> bits)


def times_seen(keys: np.ndarray) -> np.ndarray:
    """How many earlier elements have the same `mixed` key."""
    (order, begins), index = grouped(keys), np.arange(len(keys))
    seen = np.empty_like(index)
    seen[order] = index - np.maximum.accumulate(index * begins)
    return seen


def find(rising: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted key lies among sorted ones, or -1."""
    if not len(rising):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(rising, wanted), len(rising) - 1)
    return np.where(rising[at] == wanted, at, -1)
