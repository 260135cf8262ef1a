"""A position moves faster than any ship can. Many ships jumping together is suspected GNSS interference."""

from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.events.rule import Measure, Rule, Scene
from trajad_core.geo import points_nm
from trajad_core.motion.fixes import CITED, Stretches, groups
from trajad_core.motion.settings import JUMPS, Setting
from trajad_core.waters import Waters
from trajad_core.words import distance_text, duration_text, ship_label

SAME_TROUBLE_S = 30 * 60
TOGETHER_S = 10 * 60
TOGETHER_NM = 50
NEIGHBOURS = 16
MOST_NAMED = 12
LASTING_S = 10 * 60  # a position that stays false this long is no slip of a receiver's clock
SETTINGS = (
    *JUMPS,
    Setting("interference_ships", 3, (2, 100), "Ships for GNSS interference",
            "This many ships jumping together make one event."),
)  # fmt: skip


def follow(scene: Scene) -> pl.DataFrame:
    """Each jump, and each wild fix that the import dropped, from the last fix before it."""
    fixes, at = scene.fixes, np.append(scene.jumps, scene.before_wild_fixes)
    lasting = np.arange(len(at)) < len(scene.jumps)
    return fixes.spans(Stretches(at, at + lasting)).with_columns(
        track=fixes.take(at).numbers("track"),
        lasting=lasting,
        comes_back=np.isin(at, scene.displaced.last),
        jump_nm=fixes.step_nm[at],
        jump_s=fixes.step_s[at],
        speed_kn=fixes.step_kn[at],
    )


def conclude(jumps: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    jumps = jumps.sort(~pl.col("lasting"), "mmsi", "track", "start_s")
    # A ship's jumps are one episode if they follow closely, or if the second undoes the first.
    soon = (pl.struct("mmsi", "track").rle_id().diff() == 0) & (pl.col("start_s").diff() <= SAME_TROUBLE_S)
    follows = jumps.select(pl.col("lasting") & (soon.fill_null(False) | pl.col("comes_back"))).to_series()
    group, together = _groups(jumps, np.flatnonzero(follows) - 1, waters.settings.interference_ships)
    jumps = jumps.with_columns(episode=(~follows).cum_sum(), group=group)
    interference = map(_interference, jumps.filter(together).partition_by("group"))
    return pl.concat([_episodes(jumps.filter(~together, "lasting")), *interference], how="diagonal_relaxed")


def _groups(jumps: pl.DataFrame, followed: np.ndarray, least_ships: float) -> tuple[np.ndarray, np.ndarray]:
    """A group number for each jump, and whether enough ships jumped together in that group."""
    ship = jumps["mmsi"].rank("dense").to_numpy().astype(np.int64)
    key = np.column_stack([_points(jumps) / TOGETHER_NM, jumps["start_s"] / TOGETHER_S])
    # One jump for each ship and few minutes, so that a ship's own do not crowd out its neighbours'.
    slot = ship << 32 | (2 * key[:, 3]).astype(np.int64) % 2**32
    _, chosen, stand_in = np.unique(slot, return_index=True, return_inverse=True)
    apart, neighbour = KDTree(key[chosen]).query(key[chosen], NEIGHBOURS, p=np.inf, distance_upper_bound=1)
    near = np.sort(np.append(ship[chosen], -1)[neighbour], axis=1)
    ships = (np.diff(near, axis=1, prepend=-1) != 0).sum(axis=1)
    # Lone wild fixes are common, so it takes more ships if that is all there is.
    lasting = np.append(jumps["lasting"].to_numpy()[chosen], False)[neighbour].sum(axis=1)
    crowded = ships >= least_ships + 2 * (lasting < 2)
    one, rank = np.nonzero(crowded[:, None] & np.isfinite(apart))
    group = groups(
        len(jumps),
        np.concatenate([chosen[one], followed, np.arange(len(jumps))]),
        np.concatenate([chosen[neighbour[one, rank]], followed + 1, chosen[stand_in]]),
    )
    return group, np.isin(group, group[chosen[crowded]])


def _points(jumps: pl.DataFrame) -> np.ndarray:
    return points_nm(jumps["lat"].to_numpy(), jumps["lon"].to_numpy())


def _episodes(jumps: pl.DataFrame) -> pl.DataFrame:
    lasted = (pl.len() > 1) & (pl.last("start_s") - pl.first("end_s") >= LASTING_S)
    return jumps.group_by("episode").agg(
        pl.first(*CITED, "start_s"),
        pl.last("end_s"),
        pl.col("jump_nm", "jump_s", "speed_kn").get(pl.col("jump_nm").arg_max()),
        jumps=pl.len(),
        ships=1,
        measure=pl.when(lasted).then(pl.lit("false position")).otherwise(pl.lit("jump")),
        size=pl.max("jump_nm"),
    )


def _interference(jumps: pl.DataFrame) -> pl.DataFrame:
    # Each ship's first jump starts from where it truly was.
    firsts = jumps.sort("start_s", maintain_order=True).unique("mmsi", keep="first", maintain_order=True)
    points = _points(firsts)
    central = int(np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin())
    named = ", ".join(ship_label(*each) for each in firsts["name", "mmsi"].head(MOST_NAMED).rows())
    whole = jumps.select(
        pl.min("start_s"),
        pl.max("end_s"),
        pl.col("jump_nm").filter("lasting").median(),
        jumps=pl.sum("lasting"),
    )
    return firsts[central].select(
        *CITED,
        *whole,
        ships=len(firsts),
        named=pl.lit(named),
        measure=pl.lit("interference"),
        size=pl.lit(len(firsts), pl.Float64),
    )


def wording(jump: Any) -> str:
    if jump.ships > 1:
        how_far = f", typically by {distance_text(jump.jump_nm)}" if jump.jumps else ""
        more = f" and {jump.ships - MOST_NAMED} more" if jump.ships > MOST_NAMED else ""
        return (
            f"Suspected GNSS interference: the positions of {jump.ships} ships jumped within "
            f"{duration_text(jump.duration_s)}{how_far}. The ships: {jump.named}{more}."
        )
    return (
        f"Its position jumped {distance_text(jump.jump_nm)} in {duration_text(jump.jump_s)}, "
        f"which would take {jump.speed_kn:,.0f} kn."
        + (f" It jumped {jump.jumps} times in {duration_text(jump.duration_s)}." if jump.jumps > 1 else "")
    )


RULE = Rule(
    kind="jump",
    label="Jump",
    colour=(204, 121, 167),
    meaning="A position moves faster than any ship can.",
    look_back_s=SAME_TROUBLE_S,
    figures=("duration_s", "ships", "jumps", "jump_nm", "jump_s", "speed_kn"),
    measures={
        "jump": Measure("miles", is_harmless=True),
        "false position": Measure("miles"),
        "interference": Measure("ships"),
    },
    wording=wording,
    settings=SETTINGS,
    follow=follow,
    conclude=conclude,
)
