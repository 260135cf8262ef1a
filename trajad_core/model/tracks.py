"""The tracks that a model keeps of its training traffic, so that a later trajad can learn from them again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from trajad_core import ragged
from trajad_core.ais.trajectories import SHIP_COLUMNS, Trajectories, as_times
from trajad_core.detectors.contract import SHIP_KEY
from trajad_core.detectors.fixes import durations_s, thinned

KEPT_INTERVAL_S = 60.0
MOST_KEPT_FIXES = 1_000_000  # 20 MB
FEWEST_KEPT = 200  # trajectories: where so many do not fit, their fixes are kept farther apart
KEPT_COLUMNS = ("mmsi", "ship_type", "rounding_deg", SHIP_KEY)
MEASURES = ("lat", "lon", "sog_kn", "cog_deg")


def kept_of(traffic: Trajectories, seed: int) -> Trajectories:
    """About a fix a minute, of all trajectories or of as many as fit, drawn at random."""
    order = np.random.default_rng(seed).permutation(len(traffic))
    duration_s = durations_s(traffic)[order]
    sizes = np.minimum(np.diff(traffic.offsets)[order], duration_s / KEPT_INTERVAL_S + 2)
    count = max(int(np.searchsorted(np.cumsum(sizes), MOST_KEPT_FIXES)), FEWEST_KEPT)
    too_long = sizes[:count].sum() > MOST_KEPT_FIXES
    interval_s = duration_s[:count].sum() / MOST_KEPT_FIXES if too_long else KEPT_INTERVAL_S
    return thinned(
        traffic if count >= len(traffic) else traffic.take(np.sort(order[:count])), interval_s, slack=1
    )


def packed(tracks: Trajectories) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """As JSON values and arrays. Names, destinations and other particulars are left out."""
    start_s = tracks.time_s[tracks.offsets[:-1]]
    elapsed_s = tracks.time_s - np.repeat(start_s, np.diff(tracks.offsets))
    arrays = {name: getattr(tracks, name).astype(np.float32) for name in MEASURES}
    arrays |= {"offsets": tracks.offsets, "start_s": start_s, "elapsed_s": elapsed_s.astype(np.float32)}
    columns = {name: tracks.table[name].to_list() for name in KEPT_COLUMNS if name in tracks.table.columns}
    return {"timed": tracks.timed, "columns": columns}, arrays


def unpacked(described: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Trajectories:
    offsets = arrays["offsets"]
    # In a voyage of months, 32 bits may not tell two fixes apart, and their times must still rise.
    time_s = (
        np.repeat(arrays["start_s"], np.diff(offsets)) + arrays["elapsed_s"] + ragged.places(offsets) * 1e-6
    )
    table = pl.DataFrame(described["columns"], schema_overrides={"ship_type": pl.String})
    table = table.with_columns(
        *(pl.lit(None, kind).alias(name) for name, kind in SHIP_COLUMNS.items() if name not in table.columns),
        trajectory_id=pl.format("kept-{}", pl.int_range(pl.len())),
        start=as_times(time_s[offsets[:-1]]),
        end=as_times(time_s[offsets[1:] - 1]),
    )
    lat, lon = arrays["lat"].astype(np.float64), arrays["lon"].astype(np.float64)
    return Trajectories(
        table, offsets, time_s, lat, lon, arrays["sog_kn"], arrays["cog_deg"], described["timed"]
    )
