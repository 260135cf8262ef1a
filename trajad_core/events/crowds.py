"""Many ships do one thing at one place and time, far more than usual.

A deed is a row with `mmsi, start_s, end_s, lat, lon`. It may say where the ship was at its end (`to_lat`,
`to_lon`) and where it falsely appeared (`seen_lat`, `seen_lon`). Each deed looks back at those that began
just before it, so a feed knows a crowd at the same report as a file does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core import ragged
from trajad_core.geo import Grid, points_nm
from trajad_core.motion.fixes import groups
from trajad_core.yardsticks import BRIEF_S

CHANCE = 1e-5  # a busy day asks some thousand times, so chance makes a crowd about once a season
REACH_NM, PAUSE_S = 30.0, 2 * 3600  # a crowd holds together over a VHF horizon, and until the next ship comes
SPOT_NM, SAME_SPOT_S = 3.0, 12 * 3600  # and for far longer where its ships appear on one spot
SLOT_S = 1800
NEAREST = 64  # deeds that are counted round each: so many are a crowd, or the usual state of the place


class Look(NamedTuple):
    """For each deed: the `ships` that began one near it within some time, and when the first of them did."""

    ships: np.ndarray
    since_s: np.ndarray

    def alarm(self, chance: np.ndarray, least: float) -> np.ndarray:
        """`since_s` where that is at least so many, with hardly any `chance` of as many. Otherwise NaN."""
        return np.where((self.ships >= least) & (chance < CHANCE), self.since_s, np.nan)


def look_back(deeds: pl.DataFrame, within_nm: float, within_s: float, place: str = "") -> Look:
    """A deed with a `weight` counts as so much of a ship. With `place` "seen_", by where they appeared."""
    start_s, ship = deeds["start_s"].to_numpy(), deeds["mmsi"].rank("dense").to_numpy()
    at = np.flatnonzero(deeds[f"{place}lat"].is_not_null())
    look = Look(np.zeros(len(deeds)), start_s.copy())
    if not len(at):
        return look
    key = np.column_stack([_points(deeds[at], place) / within_nm, start_s[at] / (within_s / 2)])
    apart, found = KDTree(key).query(key - [0, 0, 0, 1], NEAREST, p=np.inf, distance_upper_bound=1 + 1e-6)
    one, rank = np.nonzero(np.isfinite(apart))
    # The deed itself lies on the edge of its window, so a full window would crowd it out.
    one, other = np.append(at[one], at), np.append(at[found[one, rank]], at)
    weight = deeds["weight"].to_numpy()[other] if "weight" in deeds.columns else 1.0
    pairs = pl.DataFrame({"one": one, "ship": ship[other], "weight": weight, "start_s": start_s[other]})
    ships = pairs.group_by("one", "ship").agg(pl.max("weight"), pl.min("start_s"))
    counts = ships.group_by("one").agg(pl.sum("weight").round(6).floor(), pl.min("start_s"))
    look.ships[counts["one"]], look.since_s[counts["one"]] = counts["weight"], counts["start_s"]
    return look


def in_crowds(deeds: pl.DataFrame, alarms: Sequence[np.ndarray]) -> np.ndarray:
    """For each deed the number of its crowd, or -1. `alarms` are from `Look.alarm`, the shortest look first.

    A crowd begins with the deeds that raised its first alarm, and takes in all that follow on from them.
    """
    crowd, looks = np.full(len(deeds), -1), [f"since_{number}" for number in range(len(alarms))]
    if np.isnan(alarms).all():
        return crowd
    rows = deeds.hstack(pl.DataFrame(dict(zip(looks, alarms, strict=True)), nan_to_null=True))
    rows = rows.with_columns(row=np.arange(len(deeds))).sort("start_s", maintain_order=True)
    for _ in range(2):  # again, as a deed from before the first alarm may be all that linked another
        rows = rows.with_columns(crowd=linked(rows))
        own = [
            pl.when(pl.col(look) >= pl.min("start_s")).then(look) for look in looks
        ]  # not the last crowd's
        first_s = pl.col("start_s").filter(pl.coalesce(own).is_not_null()).first()
        soon = (each.filter(pl.col("start_s") <= first_s + BRIEF_S).drop_nulls().first() for each in own)
        began = rows.group_by("crowd").agg(began_s=pl.coalesce(soon))
        rows = rows.join(began, "crowd", maintain_order="left").filter(pl.col("start_s") >= pl.col("began_s"))
        rows = rows.drop("began_s")
    crowd[rows["row"]] = rows["crowd"]
    return crowd


def linked(deeds: pl.DataFrame) -> np.ndarray:
    """A number for each deed, shared by those that follow on from each other at one place."""
    deeds = deeds.with_columns(row=np.arange(len(deeds)))
    count, ones, others = len(deeds), [], []
    for places, reach_nm, pause_s in ((("", "to_"), REACH_NM, PAUSE_S), (("seen_",), SPOT_NM, SAME_SPOT_S)):
        ends = [
            deeds.select("row", "start_s", "end_s", lat=f"{place}lat", lon=f"{place}lon").drop_nulls()
            for place in places
            if f"{place}lat" in deeds.columns
        ]
        if not ends or (stays := pl.concat(ends)).is_empty():
            continue
        # Squares and half hours stand for their deeds, or a crowd of thousands would make millions of pairs.
        grid, first = Grid(reach_nm / 10), (stays["start_s"] // SLOT_S).cast(pl.Int64).to_numpy()
        offsets = ragged.offsets_of(
            ((stays["end_s"] + pause_s) // SLOT_S).cast(pl.Int64).to_numpy() - first + 1
        )
        stay = ragged.owners(offsets)
        held = [
            grid.cells(stays["lat"].to_numpy(), stays["lon"].to_numpy())[stay],
            first[stay] + ragged.places(offsets),
        ]
        (cell, slot), node = np.unique(held, axis=1, return_inverse=True)
        key = np.column_stack([points_nm(*grid.centres(cell)), (slot - slot.min()) * 2 * reach_nm])
        pairs = KDTree(key).query_pairs(reach_nm, output_type="ndarray")
        ones += [stays["row"].to_numpy()[stay], count + pairs[:, 0]]
        others += [count + node.ravel(), count + pairs[:, 1]]
        count += len(cell)
    return (
        groups(count, np.concatenate(ones), np.concatenate(others))[: len(deeds)]
        if ones
        else np.zeros(0, int)
    )


def _points(deeds: pl.DataFrame, place: str) -> np.ndarray:
    return points_nm(deeds[f"{place}lat"].to_numpy(), deeds[f"{place}lon"].to_numpy())
