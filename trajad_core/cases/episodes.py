"""Which signs are one episode, and which episodes are repeats of one another."""

import numpy as np
import polars as pl

from trajad_core import geo, ragged

SAME_EPISODE_S = 30 * 60  # rules differ by about this much on when a manoeuvre begins
SAME_EPISODE_NM = 5.0
DRIFT_KN = 2.0  # two signs of one long drift may be placed at its two ends
# A ship that comes back to a spot misses it by about this much: by the shore, and in open water.
SHELTERED_SPOT_NM, OPEN_SPOT_NM = 0.3, 1.0


def leaders(signs: pl.DataFrame) -> np.ndarray:
    """For signs in order of precedence, the row of the one that leads the episode of each.

    A sign follows only the first that it overlaps, so a long, vague one cannot chain two episodes together.
    """
    parts = (
        signs.with_row_index("sign")
        .unpivot(["mmsi", "other_mmsi"], index=["sign", "start", "end"], value_name="ship")
        .drop_nulls("ship")
        .sort("ship", "start")
    )
    sign = parts["sign"].to_numpy().astype(np.int64)
    # All ships on one clock, each in an age of its own.
    age_s = parts["ship"].rle_id().to_numpy().astype(np.int64) << 36
    start_s, end_s = (parts[column].dt.epoch("s").to_numpy() + age_s for column in ("start", "end"))
    later = np.arange(len(parts)) + 1
    offsets = ragged.offsets_of(np.searchsorted(start_s, end_s + SAME_EPISODE_S, "right") - later)
    one = ragged.owners(offsets)
    other = later[one] + ragged.places(offsets)

    hours = (end_s - start_s) / 3600
    reach_nm = SAME_EPISODE_NM + DRIFT_KN * np.maximum(hours[one], hours[other])
    one, other = sign[one], sign[other]
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    near = geo.distance_nm(lat[one], lon[one], lat[other], lon[other]) <= reach_nm

    leader = np.arange(len(signs))
    np.minimum.at(leader, np.maximum(one, other)[near], np.minimum(one, other)[near])
    while (leader[leader] != leader).any():
        leader = leader[leader]
    return leader


def first_of_repeats(episodes: pl.DataFrame) -> np.ndarray:
    """For episodes in order of precedence, the row of the first in which that ship did that at that spot."""
    alike = (
        episodes.with_row_index("row").group_by("mmsi", "other_mmsi", "kind", "zone", "set_aside").agg("row")
    )
    points = geo.points_nm(episodes["lat"].to_numpy(), episodes["lon"].to_numpy())
    spot_nm = np.where(episodes["sheltered"].to_numpy(), SHELTERED_SPOT_NM, OPEN_SPOT_NM)
    first = np.arange(len(episodes))
    offsets = ragged.offsets_of(alike["row"].list.len().to_numpy())
    waiting, group = alike["row"].explode().drop_nulls().to_numpy(), ragged.owners(offsets)
    # In each round, the first that is left of every group takes those at its spot.
    while len(waiting):
        head = waiting[np.searchsorted(group, group)]
        taken = np.linalg.norm(points[waiting] - points[head], axis=1) <= spot_nm[head]
        first[waiting[taken]] = head[taken]
        waiting, group = waiting[~taken], group[~taken]
    return first
