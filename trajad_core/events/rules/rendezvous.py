"""Two slow ships stay close together, away from the shore, berths and anchorages."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.events.fixes import Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings
from trajad_core.geo import METRES_PER_NM
from trajad_core.words import distance_text, duration_text

TICKS = 15  # ships are compared this often within the shortest rendezvous
BREAK_TICKS = 20
CROWD = 12  # this many slow ships together are a fleet, a regatta or a queue, and have countless pairs
SAME_GROUP_S = 30 * 60  # ships join and leave a group within this of each other
# Skylight's 250 m for 30 minutes and Global Fishing Watch's 500 m for two hours are both a meeting.
FARTHER, LONGER = 2, 4


def _tick_s_and_close_nm(settings: EventSettings) -> tuple[float, float]:
    return settings.rendezvous_minutes * 60 / TICKS, settings.rendezvous_m / METRES_PER_NM


def pairs(scene: Scene) -> pl.DataFrame:
    """One row for each tick at which two lingering ships are within reach of each other."""
    fixes = scene.fixes.thinned
    tick_s, close_nm = _tick_s_and_close_nm(scene.settings)

    # Put the lingering ships on one clock. With the tick as a fourth axis, a KD-tree pairs only neighbours.
    step = np.flatnonzero(scene.lingering)
    first_tick, next_tick = (np.ceil(fixes.time_s[at] / tick_s).astype(np.int64) for at in (step, step + 1))
    tick, owner = Stretches(first_tick, next_tick - 1).fixes()
    step = step[owner]
    share = (tick * tick_s - fixes.time_s[step]) / fixes.step_s[step]
    points = fixes.points_nm(step) + share[:, None] * (fixes.points_nm(step + 1) - fixes.points_nm(step))
    reach_nm = FARTHER * close_nm
    keys = np.column_stack([points, tick * 2.0 * reach_nm])
    tree = KDTree(keys, balanced_tree=False)
    apart = np.flatnonzero(np.isinf(tree.query(keys, [CROWD], distance_upper_bound=reach_nm, workers=-1)[0]))
    one, other = apart[
        KDTree(keys[apart], balanced_tree=False).query_pairs(reach_nm, output_type="ndarray").T
    ]

    columns = {
        "ship": fixes.ship[step[one]],
        "other_ship": fixes.ship[step[other]],
        "tick": tick[one],
        "fix": step[one],
        "other_fix": step[other],
        "apart_nm": np.linalg.norm(points[one] - points[other], axis=1),
    }
    return pl.DataFrame(columns).filter(pl.col("ship") != pl.col("other_ship"))


def without_implied(events: pl.DataFrame) -> pl.DataFrame:
    """Of ships that lie in one group, only the first one's meetings: ten ships make 9 events and not 45."""
    meetings = events.with_row_index("at").filter(kind="rendezvous")
    meetings = meetings.select("at", "mmsi", "other_mmsi", "start", "end")
    slack = pl.duration(seconds=SAME_GROUP_S)
    # Through the day as well, so that ships that meet daily for years are not compared across all of them.
    days = pl.date_ranges((pl.col("start") - slack).dt.date(), (pl.col("end") + slack).dt.date())
    outer = meetings.select(hub="mmsi", ship="other_mmsi", since="start", until="end", day=days).explode(
        "day"
    )
    ends = meetings.unpivot(["mmsi", "other_mmsi"], index=["at", "start", "end"], value_name="ship")
    implied = (
        ends.with_columns(day=pl.col("start").dt.date())
        .join(outer, ["ship", "day"])
        .filter(pl.col("since") - slack <= pl.col("start"), pl.col("end") <= pl.col("until") + slack)
        .group_by("at", "hub")
        .agg(both=pl.col("ship").n_unique() == 2)
        .filter("both")
    )
    return events.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(implied["at"].implode()))


def find(scene: Scene) -> list[Event]:
    fixes, settings = scene.fixes.thinned, scene.settings
    if fixes.ship[-1] == 0:
        raise RuleOff("It takes two ships, and the data has one.")
    tick_s, close_nm = _tick_s_and_close_nm(settings)
    close = pl.col("apart_nm") <= close_nm
    parted = (pl.col("tick").diff() > BREAK_TICKS).fill_null(False).cum_sum()
    meetings = (
        pairs(scene)
        .sort("ship", "other_ship", "tick")
        .group_by("ship", "other_ship", parted.alias("meeting"), maintain_order=True)
        .agg(
            pl.col("fix", "other_fix").get(pl.len() // 2),
            pl.col("apart_nm").median(),
            start_s=pl.col("tick").min() * tick_s,
            end_s=pl.col("tick").max() * tick_s,
            met=(close.sum() >= TICKS - 1) | (pl.len() >= LONGER * TICKS - 1),
        )
        .filter("met")
    )
    return [
        Event(
            fixes.row[fix],
            start_s,
            end_s,
            f"Stayed about {distance_text(apart_nm)} from {fixes.ship_label(other_fix)} "
            f"for {duration_text(end_s - start_s)}, both under {settings.slow_kn:g} kn "
            "and away from any known berth or anchorage.",
            other_row=fixes.row[other_fix],
            ships=2,
        )
        for fix, other_fix, apart_nm, start_s, end_s in meetings.select(
            "fix", "other_fix", "apart_nm", "start_s", "end_s"
        ).rows()
    ]
