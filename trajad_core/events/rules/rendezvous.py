"""Two slow ships stay close together, away from the shore, berths and anchorages."""

from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core import ranking
from trajad_core.events.rule import HOUR_S, Measure, Need, Rule, Scene, heard_every
from trajad_core.geo import METRES_PER_NM, points_nm
from trajad_core.motion.fixes import CITED, Fixes, Stretches
from trajad_core.motion.settings import Setting, Thresholds
from trajad_core.waters import Waters
from trajad_core.waters.rarity import BERTHED, WAIT
from trajad_core.waters.shore import CHANNEL_M, near_shore
from trajad_core.words import distance_text, duration_text, ship_label

DAY_S = 24 * HOUR_S
TICKS = 15  # ships are compared this often within the shortest rendezvous
CROWD = 12  # this many slow ships together are a fleet, a regatta or a queue, and have countless pairs
SAME_GROUP_S = 30 * 60  # ships join and leave a group within this of each other
# Skylight's 250 m for 30 minutes and Global Fishing Watch's 500 m for two hours are both a meeting.
FARTHER, LONGER = 2, 4
SETTINGS = (
    Setting("rendezvous_m", 250.0, (20, 5000), "Within (m)",
            "Twice as far apart also counts if it lasts four times as long.", open_sea=500.0),
    Setting("rendezvous_minutes", 30.0, (10, 10_000), "Lasts (min)",
            "How long both ships are slow and close.", open_sea=120.0),
)  # fmt: skip


def needs(scene: Scene) -> list[Need]:
    minutes = scene.settings.bridge_minutes
    why = f"It takes two ships that report at least every {minutes:g} min."
    return [Need(heard_every(scene.fixes.thinned, minutes * 60), why, ships=2)]


def follow(scene: Scene) -> pl.DataFrame:
    """When each ship could be in a meeting: as it lingers, with short bursts of engine. `heard` or silent."""
    fixes, idle = scene.fixes.thinned, np.zeros(len(scene.lingering), bool)
    idle[scene.with_bursts(scene.lingering).steps()] = True
    spells = {heard: Stretches.of_steps(idle & (scene.silent != heard)) for heard in (True, False)}
    return pl.concat(
        fixes.spans(its).select(
            "mmsi", "start_s", "end_s", track=fixes.take(its.first).numbers("track"), heard=pl.lit(heard)
        )
        for heard, its in spells.items()
    )


def compare(scene: Scene, spells: pl.DataFrame) -> pl.DataFrame:
    """A row for each tick of a common clock at which two ships are in a meeting, or perhaps are."""
    fixes, tick_s = scene.fixes.thinned, _tick_s(scene.settings)
    idle, heard = _steps_in(fixes, spells)
    step, tick, lat, lon = fixes.on_clock(idle, tick_s)
    step, tick, lat, lon = (each[scene.owns(tick * tick_s)] for each in (step, tick, lat, lon))
    points, reach_nm = points_nm(lat, lon), FARTHER * scene.settings.rendezvous_m / METRES_PER_NM
    # With the tick as a fourth axis, a KD-tree pairs only neighbours.
    keys = np.column_stack([points, tick * 2.0 * reach_nm])
    tree = KDTree(keys, balanced_tree=False)
    apart = np.flatnonzero(np.isinf(tree.query(keys, [CROWD], distance_upper_bound=reach_nm, workers=-1)[0]))
    one, other = apart[
        KDTree(keys[apart], balanced_tree=False).query_pairs(reach_nm, output_type="ndarray").T
    ]
    ticks = pl.DataFrame(
        {
            "mmsi": fixes.mmsi(step[one]),
            "other_mmsi": fixes.mmsi(step[other]),
            "tick": tick[one],
            "lat": lat[one],
            "lon": lon[one],
            "fix": step[one],
            "other_fix": step[other],
            "apart_nm": np.linalg.norm(points[one] - points[other], axis=1),
            "heard": heard[step[one]] & heard[step[other]],
            "speed_kn": np.maximum(fixes.step_kn[step[one]], fixes.step_kn[step[other]]),
        }
    )
    ticks = _by_meeting(ticks.filter(pl.col("mmsi") != pl.col("other_mmsi")))
    goes_on = ~scene.owns((pl.min("tick") - 1) * tick_s) | ~scene.owns((pl.max("tick") + 1) * tick_s)
    ticks = ticks.filter((_met(scene.settings) | goes_on).over("meeting"))
    other_name = fixes.cited(ticks["other_fix"].to_numpy())["name"]
    return ticks.with_columns(*fixes.cited(ticks["fix"].to_numpy()).drop("lat", "lon"), other_name=other_name)


def _tick_s(settings: Thresholds) -> float:
    return settings.rendezvous_minutes * 60 / TICKS


def _steps_in(fixes: Fixes, spells: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The steps that lie in these spells, and for every step whether its spell was heard."""
    at = np.flatnonzero(
        np.isfinite(fixes.step_s) & fixes.mmsi_of_ships.is_in(spells["mmsi"].implode()).to_numpy()[fixes.ship]
    )
    steps = {"mmsi": fixes.mmsi(at), "track": fixes.take(at).numbers("track"), "start_s": fixes.time_s[at]}
    latest = pl.DataFrame(steps).join_asof(
        spells.sort("start_s"), on="start_s", by=["mmsi", "track"], check_sortedness=False
    )
    heard = np.zeros(len(fixes), bool)
    heard[at] = latest["heard"].fill_null(False)
    return at[(latest["start_s"] < latest["end_s"]).fill_null(False).to_numpy()], heard


def _by_meeting(ticks: pl.DataFrame) -> pl.DataFrame:
    """A meeting ends as soon as the ships part, or one of them makes off."""
    parted = (pl.col("tick").diff() > 1) | (pl.struct("mmsi", "other_mmsi").rle_id().diff() > 0)
    ticks = ticks.sort("mmsi", "other_mmsi", "tick", "apart_nm")
    return ticks.with_columns(meeting=parted.fill_null(False).cum_sum())


def _met(settings: Thresholds) -> pl.Expr:
    """Of the ticks of one meeting, whether it lasted."""
    seen = pl.col("heard") & (pl.col("speed_kn") < settings.slow_kn)
    close = pl.col("apart_nm") <= settings.rendezvous_m / METRES_PER_NM
    return ((seen & close).sum() >= TICKS - 1) | (seen.sum() >= LONGER * TICKS - 1)


def conclude(ticks: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    tick_s = _tick_s(waters.settings)
    meetings = (
        _by_meeting(ticks)
        .group_by("meeting")
        .agg(
            pl.col(*CITED, "other_mmsi", "other_name").first(),
            pl.median("apart_nm"),
            pl.mean("speed_kn"),
            start_s=pl.min("tick") * tick_s,
            end_s=pl.max("tick") * tick_s,
            unheard_s=(~pl.col("heard")).sum() * tick_s,
            met=_met(waters.settings),
        )
    )
    meetings = _without_implied(meetings.filter("met"))
    in_harbour = near_shore(meetings["lat"].to_numpy(), meetings["lon"].to_numpy(), CHANNEL_M, still=True)
    return meetings.with_columns(
        ships=2,
        is_like=pl.Series(np.where(in_harbour, BERTHED, WAIT), dtype=pl.String),
        size=(pl.col("end_s") - pl.col("start_s")) / HOUR_S,
    )


def _without_implied(meetings: pl.DataFrame) -> pl.DataFrame:
    """Of ships that lie in one group, only the first one's meetings: ten ships make 9 events and not 45."""
    start_s, end_s = pl.col("start_s"), pl.col("end_s")
    since_s, until_s = start_s - SAME_GROUP_S, end_s + SAME_GROUP_S
    # Through the day as well, so that ships that meet daily for years are not compared across all of them.
    days = pl.int_ranges(since_s // DAY_S, until_s // DAY_S + 1)
    outer = meetings.select(hub="mmsi", ship="other_mmsi", since_s=since_s, until_s=until_s, day=days)
    ends = meetings.unpivot(["mmsi", "other_mmsi"], index=["meeting", "start_s", "end_s"], value_name="ship")
    implied = (
        ends.with_columns(day=(start_s // DAY_S).cast(pl.Int64))
        .join(outer.explode("day"), ["ship", "day"])
        .filter(pl.col("since_s") <= start_s, end_s <= pl.col("until_s"))
        .group_by("meeting", "hub")
        .agg(both=pl.col("ship").n_unique() == 2)
    )
    return meetings.join(implied.filter("both"), "meeting", "anti")


def wording(meeting: Any) -> str:
    other = ship_label(meeting.other_name, meeting.other_mmsi)
    unheard = f" For {duration_text(meeting.unheard_s)} of that, one of them was not heard."
    return (
        f"Stayed about {distance_text(meeting.apart_nm)} from {other} "
        f"for {duration_text(meeting.duration_s)}, the faster of them making {meeting.speed_kn:.1f} kn "
        f"on average.{unheard if meeting.unheard_s else ''}"
    )


RULE = Rule(
    kind="rendezvous",
    label="Rendezvous",
    colour=(0, 158, 115),
    meaning="Two slow ships stay close together in open water.",
    look_back_s=3 * HOUR_S,
    figures=("duration_s", "apart_nm", "speed_kn", "unheard_s"),
    measures={"rendezvous": Measure("hours together", ranking.WAIT_HOURS, is_local=True)},
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
    compare=compare,
    conclude=conclude,
)
