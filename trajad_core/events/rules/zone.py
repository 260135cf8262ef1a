"""A ship enters a closed area, slows, stops or trawls on a cable, or stops in a lane.

Anchorages and ports give no events, and nor does a plain crossing: `waters/visits.py` keeps their logs.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.events.in_zones import visits_among, with_speeds
from trajad_core.events.rule import Measure, Need, Rule, Scene, near_zones
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.passages import OWN_SLOT_S, OWN_SLOTS
from trajad_core.motion.settings import Setting
from trajad_core.motion.ships import SMALL_CRAFT, WORKING_KN
from trajad_core.units import HOUR_S, STOPPED_KN, UNDER_WAY_KN
from trajad_core.waters.seamarks import ALL_SHIPS, ANCHORING, FISHING
from trajad_core.waters.visits import on_the_step, shares_inside, touches
from trajad_core.waters.zones import Zone
from trajad_core.words import duration_text
from trajad_core.yardsticks import AWAY_S, LASTING_S, PASSAGE_KN

WATCHED = ("cable", "restricted", "lane")
SLOW_FOR_S = 60
# These are slow for reasons of their own.
WORKING_TYPES = ("Fishing", "Tug", "Dredger", "Leisure", "Pilot", "Service")
HARBOUR_CRAFT = tuple(name for name in SMALL_CRAFT if name != "Fishing")
ALLOWED_IN = ("Tug", "Pilot", "Dredger", "Service", "Search and rescue", "Law enforcement", "Military")
TRAWL_KN = 4.5  # faster, a boat that does not say what it is may as well be a yacht
ENTRY, LOGGED, IN_LANE = "zone entry", "logged entry", "stop in a lane"
SLOW, DRAGGED, TRAWLED = "slow in a zone", "held back in a zone", "trawling in a zone"
AT_WORK, AS_OTHERS, OPEN_TO_IT = "boats and ships at work", "as others do there", "not closed to it"
SETTINGS = (
    Setting("zone_slow_kn", 3.0, (0.5, 20), "Slow under (kn)",
            "A ship also counts as slow well below both its own speed and the lane's."),
)  # fmt: skip


def needs(scene: Scene) -> list[Need]:
    what = "cables, lanes or restricted areas" if scene.waters.zones else "zones"
    return [near_zones(scene, scene.waters.zones_of(*WATCHED), what)]


def follow(scene: Scene) -> pl.DataFrame:
    zones = scene.waters.zones_of(*WATCHED)
    areas = scene.waters.zone_areas.geometries[[zone.role in WATCHED for zone in scene.waters.zones]]
    lots = touches(scene.fixes, areas, scene.settings.bridge_minutes * 60)
    visits = pl.concat(visits_among(scene, lot) for lot in lots)
    visits = visits.hstack(_about(zones)[visits["zone"]])
    visits = visits.filter((pl.col("role") != "lane") | (pl.col("lay_s") >= LASTING_S))
    visits = _judged(_with_ships(scene, with_speeds(scene, visits)), scene.settings.zone_slow_kn)
    return _sized(_tows_joined(_placed(scene.fixes, visits.drop_nulls("measure"), areas)))


def _about(zones: list[Zone]) -> pl.DataFrame:
    def about(zone: Zone) -> tuple[Any, ...]:
        is_known = zone.has_dates or not zone.closed_at_times
        return (
            *(zone.name, zone.role, bool(zone.chart), zone.closed_to if is_known else ()),
            zone.closed_from.timestamp() if zone.closed_from else -np.inf,
            zone.closed_until.timestamp() if zone.closed_until else np.inf,
        )

    columns = {"zone_name": pl.String, "role": pl.String, "is_charted": pl.Boolean}
    closure: dict[str, Any] = {
        "closed_to": pl.List(pl.String),
        "closed_from_s": pl.Float64,
        "closed_until_s": pl.Float64,
    }
    return pl.DataFrame(list(map(about, zones)), pl.Schema(columns | closure), orient="row")


def is_at_work(scene: Scene, there: Fixes) -> np.ndarray:
    """Whether each fix is of a boat or a working ship, which may go and stop in a lane as it needs."""
    ships = scene.particulars[there.ship]
    is_boat = ships["length"].is_between(0, ranking.SMALL_CRAFT_M, "none") | ships["works_slowly"]
    by_status = there.says("status", "Fishing", "Restricted manoeuvrability")
    return (
        is_boat.fill_null(False).to_numpy()
        | there.says("ship_type", *WORKING_TYPES, *SMALL_CRAFT)
        | by_status
    )


def _with_ships(scene: Scene, visits: pl.DataFrame) -> pl.DataFrame:
    """With what kind of ship made each visit, and when."""
    fixes = scene.fixes
    there = fixes.take(visits["fix"].to_numpy())
    says_fishing = there.says("ship_type", "Fishing") | there.says("status", "Fishing")
    anchored = there.says("status", "At anchor") & (visits["lay_s"].to_numpy() > 0)
    anchored[anchored] = ~scene.waters.stays.hold(there.lat[anchored], there.lon[anchored], "anchorage")
    return visits.with_columns(
        ship_type=scene.particulars["ship_type"].gather(there.ship),
        may_fish=says_fishing | scene.particulars["works_slowly"].fill_null(False).to_numpy()[there.ship],
        tows_up_to_kn=np.where(says_fishing, WORKING_KN, TRAWL_KN),
        slow_by_trade=there.says("ship_type", *WORKING_TYPES) | there.says("status", "Fishing", "Towing"),
        at_work=is_at_work(scene, there),
        anchored=anchored,  # and not where others do
        start_s=fixes.time_s[visits["first"]],
        end_s=fixes.time_s[visits["last"]],
    )


def _judged(visits: pl.DataFrame, slow_kn: float) -> pl.DataFrame:
    """With the `measure` and `routine` that the zone's role gives each. One without a measure is no event."""
    is_cable, is_lane, is_charted = pl.col("role") == "cable", pl.col("role") == "lane", pl.col("is_charted")
    held_kn, sheltered, anchored = pl.col("held_kn"), pl.col("sheltered"), pl.col("anchored")
    moving, lay = pl.col("stopped_s") < SLOW_FOR_S, pl.col("lay_s") >= LASTING_S
    slow = (pl.max_horizontal("stopped_s", "slow_s") >= SLOW_FOR_S) | (held_kn < slow_kn) & pl.col("seen")
    merchant = (pl.col("own_kn").fill_nan(0) >= PASSAGE_KN) & pl.col("on_passage") & ~pl.col("slow_by_trade")
    dragged = pl.col("held_back") & moving & merchant
    is_towing = pl.col("seen") & held_kn.is_between(STOPPED_KN, pl.col("tows_up_to_kn"))
    trawled = pl.col("may_fish") & is_towing & moving & ~sheltered & ~dragged

    def is_closed_to(whom: str | pl.Expr) -> pl.Expr:
        is_then = (pl.col("end_s") >= pl.col("closed_from_s")) & (
            pl.col("start_s") <= pl.col("closed_until_s")
        )
        return is_then & pl.col("closed_to").list.contains(whom).fill_null(False)

    its_type = pl.col("ship_type").str.to_lowercase().replace(FISHING, None)  # it may sail through
    # A chart does not say who has a permit. Naval, patrol and service craft mostly do.
    has_permit = is_charted & pl.col("ship_type").is_in(ALLOWED_IN).fill_null(False)
    measure = (
        pl.when(is_lane)
        .then(pl.lit(IN_LANE))
        .when(is_cable, dragged)
        .then(pl.lit(DRAGGED))
        .when(trawled, is_cable | is_closed_to(FISHING))
        .then(pl.lit(TRAWLED))
        .when(is_cable)
        .then(pl.when(slow | pl.col("held_back")).then(pl.lit(SLOW)))
        .when(is_closed_to(ALL_SHIPS) & ~has_permit | is_closed_to(its_type))
        .then(pl.lit(ENTRY))
        .when(is_closed_to(ANCHORING), lay, ~moving)
        .then(pl.lit(SLOW))
        .otherwise(pl.lit(LOGGED))
    )
    is_harbour_craft = pl.col("ship_type").is_in(HARBOUR_CRAFT).fill_null(False)
    is_slow = measure == SLOW
    routine = (
        pl.when(measure == LOGGED)
        .then(pl.lit(OPEN_TO_IT))
        .when(is_slow & pl.col("as_others") & ~anchored | is_lane & sheltered & ~anchored)
        .then(pl.lit(AS_OTHERS))
        .when(is_slow & is_harbour_craft & (moving | is_charted) | is_lane & pl.col("at_work"))
        .then(pl.lit(AT_WORK))
    )
    return visits.with_columns(
        measure=measure,
        routine=routine,
        dragged_anchor=measure == DRAGGED,
        trawled=measure == TRAWLED,
        in_lane=is_lane,
        is_slow=slow | pl.col("held_back") | trawled,
    )


def _placed(fixes: Fixes, visits: pl.DataFrame, areas: np.ndarray) -> pl.DataFrame:
    """With what the event takes from the reports. A crossing between two reports lies on the step."""
    # A ship may follow a lane for hours before it stops.
    visits = visits.with_columns(
        pl.when("in_lane").then(lay).otherwise(end).alias(end)
        for lay, end in (("lay_from", "first"), ("lay_until", "last"))
    )
    first, last, entry = (visits[name].to_numpy() for name in ("first", "last", "entry"))
    at = np.where(visits["is_slow"], visits["fix"], entry)
    lat, lon = fixes.lat[at], fixes.lon[at]
    crossed = visits["enters"].to_numpy() == 0
    step = first[crossed]
    share = shares_inside(fixes, step, areas[visits["zone"].to_numpy()[crossed]]).mean(axis=0)
    lat[crossed], lon[crossed] = (on_the_step(axis, step, share) for axis in (fixes.lat, fixes.lon))
    return visits.with_columns(
        *fixes.spans(Stretches(first, last), at).drop("lat", "lon"),
        zone="zone_name",
        lat=lat,
        lon=lon,
        entry_kn=np.where(crossed, fixes.step_kn[first], fixes.sog[entry]),
    )


def _tows_joined(visits: pl.DataFrame) -> pl.DataFrame:
    visits, trawled = visits.sort("mmsi", "zone", "trawled", "start_s", "lat"), pl.col("trawled")
    is_same = pl.all_horizontal(x == x.shift() for x in (pl.col("mmsi"), pl.col("zone"), trawled))
    goes_on = is_same & trawled & (pl.col("start_s") - pl.col("end_s").shift() <= AWAY_S)
    return (
        visits.with_columns(tow=(~goes_on.fill_null(False)).cum_sum())
        .with_columns(
            pl.max("end_s").over("tow"), pl.col("inside_s").sum().over("tow"), passes=pl.len().over("tow")
        )
        .filter(pl.col("tow").is_first_distinct())
    )


def _sized(visits: pl.DataFrame) -> pl.DataFrame:
    measure = pl.col("measure")
    slow_s = pl.max_horizontal("stopped_s", "slow_s", "slowed_s")
    seconds = pl.when("in_lane").then("lay_s").when(measure == SLOW).then(slow_s).otherwise("inside_s")
    by_time = (seconds / HOUR_S / ranking.WAIT_HOURS).sqrt()
    least = pl.when("trawled").then(ranking.BRIEF_TOW).otherwise(ranking.BRIEF_IN_A_ZONE)
    return visits.with_columns(size=pl.when("dragged_anchor").then(1.0).otherwise(by_time.clip(least, 1)))


def wording(visit: Any) -> str:
    if visit.measure == LOGGED:
        return f"{_what_it_did(visit)} It is not known to have been closed to this ship."
    return _what_it_did(visit)


def _what_it_did(visit: Any) -> str:
    if visit.in_lane:
        did = "Stopped" if visit.stopped_s >= 0.9 * visit.lay_s else f"Kept under {UNDER_WAY_KN:g} kn"
        did = "Lay at anchor" if visit.anchored else did
        return f"{did} in a traffic lane, {visit.zone}, for {duration_text(visit.lay_s)}."
    if visit.trawled:
        passes = f", and passed there {visit.passes} times" if visit.passes > 1 else ""
        return (
            f"Made {visit.held_kn:.1f} kn in {visit.zone}{passes}. A boat that tows its gear goes like this."
        )
    sentence = _arrival(visit)
    if visit.stopped_s >= SLOW_FOR_S:
        by_status = ", at anchor by its status" if visit.anchored else ""
        return f"{sentence} Stopped there for {duration_text(visit.stopped_s)}{by_status}."
    if visit.slowed_s >= SLOW_FOR_S:
        sentence += f" Slowed there to {visit.slowed_kn:.1f} kn for {duration_text(visit.slowed_s)}."
    elif visit.slow_s >= SLOW_FOR_S:
        sentence += f" Kept to {visit.slow_kn:.1f} kn there for {duration_text(visit.slow_s)}."
    if visit.held_back:
        lane = f", and ships there usually make {visit.lane_kn:.1f} kn" if visit.lane_kn else ""
        if visit.slowed_s < SLOW_FOR_S:
            sentence += f" Made {visit.held_kn:.1f} kn there over {duration_text(visit.held_s)}."
        sentence += f" On passage it makes {visit.own_kn:.1f} kn{lane}."
    return sentence + (" A dragged anchor slows a ship like this." if visit.dragged_anchor else "")


def _arrival(visit: Any) -> str:
    speed = f" at {visit.entry_kn:.1f} kn" if visit.entry_kn is not None else ""
    if not visit.enters:
        return f"Crossed {visit.zone}{speed}, between two reports."
    sentence = f"{'Entered' if visit.seen_entering else 'Was first heard inside'} {visit.zone}{speed}"
    inside = duration_text(visit.inside_s)
    if visit.enters > 1:
        sentence += f" and was inside {visit.enters} times" + (
            f", for {inside} in all" if visit.inside_s else ""
        )
    elif visit.inside_s:
        sentence += f" and was inside for {inside}"
    if visit.unheard_s:
        return f"{sentence}, apart from {duration_text(visit.unheard_s)} in which it was not heard."
    return f"{sentence}."


RULE = Rule(
    kind="zone",
    label="Zone",
    colour=(165, 15, 55),
    meaning="A ship enters a restricted area, slows, stops or trawls on a cable, or stops in a lane.",
    look_back_s=OWN_SLOTS * OWN_SLOT_S,
    figures=(
        *("enters", "seen_entering", "entry_kn", "inside_s", "unheard_s", "stopped_s", "slow_s", "slow_kn"),
        *("slowed_s", "slowed_kn", "held_s", "held_kn", "own_kn", "lane_kn", "held_back", "dragged_anchor"),
        *("lay_s", "in_lane", "anchored", "trawled", "passes"),
    ),
    measures={
        ENTRY: Measure("root of the share of two hours"),
        **dict.fromkeys((SLOW, TRAWLED, IN_LANE), Measure("the same")),
        LOGGED: Measure("the same", is_harmless=True),
        DRAGGED: Measure("visits"),
    },
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
)
