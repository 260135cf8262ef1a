"""Finding, thinning and rounding the fixes of trajectories."""

from dataclasses import replace

import numpy as np
import polars as pl

from trajad_core.ais.steps import changes, unrounded
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories


def first_fix_from(
    trajectories: Trajectories, time_s: np.ndarray, rows: np.ndarray | slice = np.s_[:]
) -> np.ndarray:
    """For each of the `rows`, the index of its first fix at or after its `time_s`, or else of its last."""
    low, high = trajectories.offsets[:-1][rows], trajectories.offsets[1:][rows] - 1
    while (searching := low < high).any():
        middle = (low + high) // 2
        too_early = searching & (trajectories.time_s[middle] < time_s)
        low, high = np.where(too_early, middle + 1, low), np.where(too_early, high, middle)
    return low


def durations_s(trajectories: Trajectories) -> np.ndarray:
    return trajectories.time_s[trajectories.offsets[1:] - 1] - trajectories.time_s[trajectories.offsets[:-1]]


def intervals_s(trajectories: Trajectories) -> np.ndarray:
    """The mean time between each trajectory's reports."""
    return durations_s(trajectories) / (np.diff(trajectories.offsets) - 1)


def thinned(trajectories: Trajectories, interval_s: float, slack: float = 1.5) -> Trajectories:
    """As if heard once in each `interval_s`, and at both ends, unless heard only `slack` times as often."""
    heard_often = intervals_s(trajectories) < interval_s / slack
    if not heard_often.any():
        return trajectories
    starts, counts = trajectories.offsets[:-1], np.diff(trajectories.offsets)
    elapsed_s = trajectories.time_s - np.repeat(trajectories.time_s[starts], counts)
    kept = changes(np.floor(elapsed_s / interval_s)) | np.repeat(~heard_often, counts)
    kept[starts] = kept[starts + counts - 1] = True
    at = np.flatnonzero(kept)
    arrays = {name: getattr(trajectories, name)[at] for name in FIX_ARRAYS}
    return replace(trajectories, offsets=np.searchsorted(at, trajectories.offsets), **arrays)


def rounded(trajectories: Trajectories, cell_deg: float) -> Trajectories:
    """As if read from a file that rounds positions to this grid, unless they came from a coarser one."""
    finer = trajectories.table["rounding_deg"].to_numpy() < cell_deg
    if not finer.any():
        return trajectories
    given = np.array([trajectories.lat, trajectories.lon])
    lat, lon = np.rint(given / cell_deg) * cell_deg
    smoothed = unrounded(replace(trajectories.steps(), lat=lat, lon=lon))
    lat, lon = np.where(finer[trajectories.owner], smoothed, given)
    table = trajectories.table.with_columns(pl.col("rounding_deg").clip(cell_deg))
    return replace(trajectories, table=table, lat=lat, lon=lon)


def between(trajectories: Trajectories, first: int, end: int) -> Trajectories:
    """As `take` for rows that follow each other, without copying their fixes."""
    offsets = trajectories.offsets[first : end + 1]
    arrays = {name: getattr(trajectories, name)[offsets[0] : offsets[-1]] for name in FIX_ARRAYS}
    return replace(trajectories, table=trajectories.table[first:end], offsets=offsets - offsets[0], **arrays)
