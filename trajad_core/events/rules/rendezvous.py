"""Two slow ships stay close together, away from the shore, berths and anchorages.

In an anchorage ships lie close by chance, so there it takes draughts that trade places.
"""

from typing import Any

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core import ranking
from trajad_core.ais.steps import changes
from trajad_core.events.rule import Measure, Need, Rule, Scene, heard_every
from trajad_core.geo import METRES_PER_NM, points_nm
from trajad_core.motion.fixes import CITED, Fixes, Stretches
from trajad_core.motion.settings import Setting, Thresholds
from trajad_core.motion.ships import CARGO_M, TYPED_WITHIN_S, change_text, draught_m
from trajad_core.units import DAY_S, HOUR_S
from trajad_core.waters import Waters
from trajad_core.waters.rarity import BERTHED, WAIT
from trajad_core.waters.shore import CHANNEL_M, near_shore
from trajad_core.words import distance_text, duration_text, ship_label
from trajad_core.yardsticks import APPROACH_S

TICKS = 15  # ships are compared this often within the shortest rendezvous
CROWD = 12  # this many slow ships together are a fleet, a regatta or a queue, and have countless pairs
# Skylight's 250 m for 30 minutes and Global Fishing Watch's 500 m for two hours are both a meeting.
FARTHER, LONGER = 2, 4
ALONGSIDE_S = HOUR_S  # to make fast, and pump enough to show in the draught
DRAUGHTS = ("before_m", "after_m", "other_before_m", "other_after_m")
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
    """When each ship could be in a meeting: as it lingers or moves cargo, with short bursts of engine.

    Each spell is `heard` or silent, `lingers` or not, and has one draught `before_m` and one `after_m`.
    """
    fixes, lingers = scene.fixes.thinned, np.zeros(len(scene.lingering), bool)
    lingers[scene.with_bursts(scene.lingering).steps()] = True
    at = np.union1d(np.flatnonzero(lingers), scene.with_bursts(_moving_cargo(scene)).steps())
    steps = pl.DataFrame(
        {
            "heard": ~scene.silent[at],
            "lingers": lingers[at],
            "before_m": draught_m(fixes, at, -APPROACH_S),
            "after_m": draught_m(fixes, at, TYPED_WITHIN_S),
        }
    )
    begins = changes(at - np.arange(len(at))) | changes(steps.to_struct().rle_id().to_numpy())
    spells = Stretches(at[begins], at[np.roll(begins, -1)] + 1)
    track = fixes.take(spells.first).numbers("track")
    return fixes.spans(spells).select("mmsi", "start_s", "end_s", track=track).hstack(steps.filter(begins))


def _moving_cargo(scene: Scene) -> np.ndarray:
    """The slow steps, clear of any quay, of each wait over which the ship's draught changed."""
    fixes, marked = scene.fixes.thinned, np.zeros(len(scene.slow), bool)
    if "draught" in fixes.reports.columns and len((waits := scene.waits).first):
        ends = np.column_stack([waits.first, fixes.reach(waits.last, TYPED_WITHIN_S, TYPED_WITHIN_S) + 1])
        given_m = np.append(fixes.numbers("draught"), np.nan)
        most_m, least_m = (pick.reduceat(given_m, ends.ravel())[::2] for pick in (np.fmax, np.fmin))
        at = waits.where(most_m - least_m >= CARGO_M).steps()
        lat, lon = fixes.lat[at], fixes.lon[at]
        marked[at] = ~(scene.waters.by_shore(lat, lon, still=True) | scene.waters.at_berth(lat, lon))
    return marked & scene.slow


def compare(scene: Scene, spells: pl.DataFrame) -> pl.DataFrame:
    """A row for each tick of a common clock at which two ships are in a meeting, or perhaps are."""
    fixes, tick_s = scene.fixes.thinned, _tick_s(scene.settings)
    idle = _steps_in(fixes, spells)
    step, tick, lat, lon = fixes.on_clock(idle["step"].to_numpy(), tick_s)
    step, tick, lat, lon = (each[scene.owns(tick * tick_s)] for each in (step, tick, lat, lon))
    points, reach_nm = points_nm(lat, lon), FARTHER * scene.settings.rendezvous_m / METRES_PER_NM
    # With the tick as a fourth axis, a KD-tree pairs only neighbours.
    keys = np.column_stack([points, tick * 2.0 * reach_nm])
    tree = KDTree(keys, balanced_tree=False)
    apart = np.flatnonzero(np.isinf(tree.query(keys, [CROWD], distance_upper_bound=reach_nm, workers=-1)[0]))
    one, other = apart[
        KDTree(keys[apart], balanced_tree=False).query_pairs(reach_nm, output_type="ndarray").T
    ]
    own, others = (idle[np.searchsorted(idle["step"].to_numpy(), step[ship])] for ship in (one, other))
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
            "heard": own["heard"] & others["heard"],
            "lingers": own["lingers"] & others["lingers"],
            **dict(zip(DRAUGHTS, (*own[DRAUGHTS[:2]], *others[DRAUGHTS[:2]]), strict=True)),
            "speed_kn": np.maximum(fixes.step_kn[step[one]], fixes.step_kn[step[other]]),
        }
    )
    ticks = _by_meeting(ticks.filter(pl.col("mmsi") != pl.col("other_mmsi")))
    goes_on = ~scene.owns((pl.min("tick") - 1) * tick_s) | ~scene.owns((pl.max("tick") + 1) * tick_s)
    ticks = ticks.filter((_met(scene.settings) | _transferred(scene.settings) | goes_on).over("meeting"))
    other_name = fixes.cited(ticks["other_fix"].to_numpy())["name"]
    return ticks.with_columns(*fixes.cited(ticks["fix"].to_numpy()).drop("lat", "lon"), other_name=other_name)


def _tick_s(settings: Thresholds) -> float:
    return settings.rendezvous_minutes * 60 / TICKS


def _steps_in(fixes: Fixes, spells: pl.DataFrame) -> pl.DataFrame:
    """Each `step` that lies in one of these spells, with the columns of that."""
    at = np.flatnonzero(
        np.isfinite(fixes.step_s) & fixes.mmsi_of_ships.is_in(spells["mmsi"].implode()).to_numpy()[fixes.ship]
    )
    steps = {"mmsi": fixes.mmsi(at), "track": fixes.take(at).numbers("track"), "start_s": fixes.time_s[at]}
    latest = pl.DataFrame(steps).join_asof(
        spells.sort("start_s"), on="start_s", by=["mmsi", "track"], check_sortedness=False
    )
    return latest.with_columns(step=at).filter(pl.col("start_s") < pl.col("end_s"))


def _by_meeting(ticks: pl.DataFrame) -> pl.DataFrame:
    """A meeting ends as soon as the ships part, or one of them makes off."""
    parted = (pl.col("tick").diff() > 1) | (pl.struct("mmsi", "other_mmsi").rle_id().diff() > 0)
    ticks = ticks.sort("mmsi", "other_mmsi", "tick", "apart_nm")
    return ticks.with_columns(meeting=parted.fill_null(False).cum_sum())


def _ticks_within(metres: float, settings: Thresholds) -> pl.Expr:
    seen = pl.col("heard") & (pl.col("speed_kn") < settings.slow_kn)
    return seen & (pl.col("apart_nm") <= metres / METRES_PER_NM)


def _met(settings: Thresholds) -> pl.Expr:
    """Of the ticks of one meeting, whether it lasted where ships have no usual reason to lie."""
    close, near = (
        (_ticks_within(times * settings.rendezvous_m, settings) & pl.col("lingers")).sum()
        for times in (1, FARTHER)
    )
    return (close >= TICKS - 1) | (near >= LONGER * TICKS - 1)


def _transferred(settings: Thresholds) -> pl.Expr:
    """Of the ticks of one meeting, whether the ships lay alongside, and one rose while the other sank."""
    own_m, other_m = ((pl.last(f"{x}after_m") - pl.first(f"{x}before_m")).fill_nan(0) for x in ("", "other_"))
    traded = (own_m * other_m < 0) & (pl.min_horizontal(own_m.abs(), other_m.abs()) >= CARGO_M)
    alongside_s = _ticks_within(settings.rendezvous_m, settings).sum() * _tick_s(settings)
    return traded & (alongside_s >= ALONGSIDE_S)


def conclude(ticks: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    tick_s = _tick_s(waters.settings)
    meetings = (
        _by_meeting(ticks)
        .group_by("meeting")
        .agg(
            pl.col(*CITED, "other_mmsi", "other_name", "before_m", "other_before_m").first(),
            pl.last("after_m", "other_after_m"),
            pl.median("apart_nm"),
            pl.mean("speed_kn"),
            start_s=pl.min("tick") * tick_s,
            end_s=pl.max("tick") * tick_s,
            unheard_s=(~pl.col("heard")).sum() * tick_s,
            met=_met(waters.settings),
            transferred=_transferred(waters.settings),
        )
    )
    meetings = _without_implied(meetings.filter(pl.col("met") | pl.col("transferred")))
    in_harbour = near_shore(meetings["lat"].to_numpy(), meetings["lon"].to_numpy(), CHANNEL_M, still=True)
    return meetings.with_columns(
        ships=2,
        measure=pl.when("transferred").then(pl.lit("transfer")),
        is_like=pl.when(~pl.col("transferred")).then(
            pl.Series(np.where(in_harbour, BERTHED, WAIT), dtype=pl.String)
        ),
        size=(pl.col("end_s") - pl.col("start_s")) / HOUR_S,
    )


def _without_implied(meetings: pl.DataFrame) -> pl.DataFrame:
    """Of ships that lie in one group, only the first one's meetings: ten ships make 9 events and not 45."""
    start_s, end_s = pl.col("start_s"), pl.col("end_s")
    since_s, until_s = start_s - APPROACH_S, end_s + APPROACH_S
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
    return meetings.filter(
        pl.col("transferred") | ~pl.col("meeting").is_in(implied.filter("both")["meeting"].implode())
    )


def wording(meeting: Any) -> str:
    other = ship_label(meeting.other_name, meeting.other_mmsi)
    unheard = f" For {duration_text(meeting.unheard_s)} of that, one of them was not heard."
    draughts = {
        "It": change_text(meeting.before_m, meeting.after_m),
        "The other": change_text(meeting.other_before_m, meeting.other_after_m),
    }
    return (
        f"Stayed about {distance_text(meeting.apart_nm)} from {other} "
        f"for {duration_text(meeting.duration_s)}, the faster of them making {meeting.speed_kn:.1f} kn "
        f"on average.{unheard if meeting.unheard_s else ''}"
        + "".join(f" {ship} gave {text}." for ship, text in draughts.items() if text)
        + " A transfer of cargo looks like this." * meeting.transferred
    )


RULE = Rule(
    kind="rendezvous",
    label="Rendezvous",
    colour=(0, 158, 115),
    meaning="Two slow ships stay close together in open water, or trade draughts in an anchorage.",
    look_back_s=3 * HOUR_S,
    figures=("duration_s", "apart_nm", "speed_kn", "unheard_s", *DRAUGHTS, "transferred"),
    measures={
        "rendezvous": Measure("hours together", ranking.WAIT_HOURS, is_local=True),
        "transfer": Measure("hours alongside", ranking.WAIT_HOURS, leads=True),
    },
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
    compare=compare,
    conclude=conclude,
)
