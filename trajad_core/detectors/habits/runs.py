"""Sums and extremes along each trajectory of a flat array."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from trajad_core import ragged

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
        total = np.zeros(len(values) + 1, np.int64)
        np.cumsum(_ticks(values), out=total[1:])
        return (total[1:][last] - total[first]).astype(np.float32) / TICKS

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

    def mean_around(self, values: np.ndarray, half: int) -> np.ndarray:
        first, last = self.window(half)
        return self.sum_between(values, first, last) / (last - first + 1).astype(np.float32)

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

    def self_weighted_quantile(self, values: np.ndarray, share: float) -> np.ndarray:
        """Of speeds: the one below which `share` of the distance is sailed."""
        rising = self.sorted(values)
        total = ragged.offsets_of(_ticks(rising) + 1)
        start, end = total[self.offsets[:-1]], total[self.offsets[1:]]
        at = np.searchsorted(total, start + (share * (end - start)).astype(np.int64), side="right") - 1
        return rising[at]

    def best_sum(self, gains: np.ndarray, longest: int) -> np.ndarray:
        """The highest sum of any unbroken stretch of each run, of at most `longest` elements."""
        ticks = _ticks(gains)
        total = np.cumsum(ticks)
        total -= self.spread((total - ticks)[self.offsets[:-1]])
        before = total - ticks
        drop = self.spread(np.arange(len(self.counts)) * (np.ptp(before) + 1))
        lowest = minimum_filter1d(before - drop, longest, origin=(longest - 1) // 2, mode="nearest")
        return self.max(total - lowest - drop) / TICKS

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
