"""Two slow ships stay close together, away from the shore, berths and anchorages."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings
from trajad_core.geo import METRES_PER_NM, points_nm
from trajad_core.words import distance_text, duration_text

TICKS = 15  # ships are compared this often within the shortest rendezvous
RARITY = 0.7
CROWD = 12  # this many slow ships together are a fleet, a regatta or a queue, and have countless pairs
SAME_GROUP_S = 30 * 60  # ships join and leave a group within this of each other
# Skylight's 250 m for 30 minutes and Global Fishing Watch's 500 m for two hours are both a meeting.
FARTHER, LONGER = 2, 4


def _tick_s_and_close_nm(settings: EventSettings) -> tuple[float, float]:
    return settings.rendezvous_minutes * 60 / TICKS, settings.rendezvous_m / METRES_PER_NM


def idling(scene: Scene) -> np.ndarray:
    """The thinned steps in which a ship could be in a meeting: its lingering, with short bursts of engine."""
    idle = np.zeros(len(scene.lingering), bool)
    idle[scene.with_bursts(scene.lingering).steps()] = True
    return idle


def pairs(scene: Scene, idle: np.ndarray) -> pl.DataFrame:
    """One row for each tick at which two `idling` ships are within reach of each other."""
    fixes = scene.fixes.thinned
    tick_s, close_nm = _tick_s_and_close_nm(scene.settings)

    # Put the ships on one clock. With the tick as a fourth axis, a KD-tree pairs only neighbours.
    step, tick, lat, lon = fixes.on_clock(np.flatnonzero(idle), tick_s)
    points = points_nm(lat, lon)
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
    if why := why_off(scene.fixes.tracks_heard_every(scene.settings.bridge_minutes * 60), scene.settings):
        raise RuleOff(why)
    return described(scene, idling(scene))


def why_off(tracks_heard_often: int, settings: EventSettings) -> str | None:
    if tracks_heard_often >= 2:
        return None
    return f"It takes two ships that report at least every {settings.bridge_minutes:g} min."


def described(scene: Scene, idle: np.ndarray) -> list[Event]:
    """A meeting ends as soon as the ships part, or one of them makes off."""
    fixes = scene.fixes.thinned
    tick_s, close_nm = _tick_s_and_close_nm(scene.settings)
    ticks = pairs(scene, idle).sort("ship", "other_ship", "tick")
    one, other = ticks["fix"].to_numpy(), ticks["other_fix"].to_numpy()
    ticks = ticks.with_columns(
        heard=~scene.silent[one] & ~scene.silent[other],
        knots=np.maximum(fixes.step_kn[one], fixes.step_kn[other]),
    )
    seen = pl.col("heard") & (pl.col("knots") < scene.settings.slow_kn)
    parted = (pl.col("tick").diff() > 1).fill_null(False).cum_sum()
    meetings = ticks.group_by("ship", "other_ship", parted.alias("meeting"), maintain_order=True).agg(
        pl.col("fix", "other_fix").get(pl.len() // 2),
        pl.median("apart_nm"),
        pl.mean("knots"),
        start_s=pl.min("tick") * tick_s,
        end_s=pl.max("tick") * tick_s,
        silent_s=(~pl.col("heard")).sum() * tick_s,
        met=((seen & (pl.col("apart_nm") <= close_nm)).sum() >= TICKS - 1)
        | (seen.sum() >= LONGER * TICKS - 1),
    )
    return [
        Event(
            fixes.row[fix],
            start_s,
            end_s,
            f"Stayed about {distance_text(apart_nm)} from {fixes.ship_label(other_fix)} "
            f"for {duration_text(end_s - start_s)}, the faster of them making {knots:.1f} kn on average."
            + (f" For {duration_text(silent_s)} of that, one of them was not heard." if silent_s else ""),
            other_row=fixes.row[other_fix],
            ships=2,
            rarity=RARITY,
        )
        for fix, other_fix, apart_nm, knots, start_s, end_s, silent_s in meetings.filter("met")
        .drop("ship", "other_ship", "meeting", "met")
        .rows()
    ]
