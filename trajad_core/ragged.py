"""Flat arrays cut into runs by offsets: run i is `offsets[i]:offsets[i + 1]`, and no run is empty."""

import numpy as np


def offsets_of(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def owners(offsets: np.ndarray) -> np.ndarray:
    """The run that each element belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def places(offsets: np.ndarray) -> np.ndarray:
    """Each element's position inside its run."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def gather(offsets: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Element indices and new offsets for the chosen runs, in the order given."""
    counts = offsets[runs + 1] - offsets[runs]
    chosen = offsets_of(counts)
    return np.arange(chosen[-1]) + np.repeat(offsets[runs] - chosen[:-1], counts), chosen


def argmax(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The flat index of each run's first highest value."""
    highest = np.repeat(np.maximum.reduceat(values, offsets[:-1]), np.diff(offsets))
    at = np.flatnonzero(values == highest)
    return at[np.searchsorted(at, offsets[:-1])]


def peak_stretch(values: np.ndarray, offsets: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """First and last flat index of the unbroken stretch round each run's peak that reaches `share` of it."""
    peak = argmax(values, offsets)
    low = np.flatnonzero(values < share * np.repeat(values[peak], np.diff(offsets)))
    low = np.concatenate([[-1], low, [len(values)]])
    after = np.searchsorted(low, peak)
    return np.maximum(low[after - 1] + 1, offsets[:-1]), np.minimum(low[after], offsets[1:]) - 1


def between(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices from each `first` to its `last`, and their offsets."""
    offsets = offsets_of(last - first + 1)
    return first[owners(offsets)] + places(offsets), offsets
