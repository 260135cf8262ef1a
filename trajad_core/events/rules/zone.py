"""A ship enters a closed area, slows, stops or trawls on a cable, or stops in a lane.

Anchorages and ports give no events, and nor does a plain crossing: `waters/visits.py` keeps their logs.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.ais.speeds import MOVING_KN, STOPPED_KN, UNDER_WAY_KN
from trajad_core.ais.steps import changes, runs, spread
from trajad_core.events.rule import Measure, Need, Rule, Scene
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.passages import OWN_SLOT_S, OWN_SLOTS, cruising_kn
from trajad_core.motion.settings import Setting
from trajad_core.motion.ships import SMALL_CRAFT, WORKING_KN
from trajad_core.motion.stops import LASTING_S, LONGEST_SILENCE_S
from trajad_core.units import HOUR_S
from trajad_core.waters.seamarks import ALL_SHIPS, ANCHORING, FISHING
from trajad_core.waters.visits import on_the_step, shares_inside, touches
from trajad_core.waters.zones import Zone
from trajad_core.words import duration_text

WATCHED = ("cable", "restricted", "lane")
SAME_VISIT_S = 15 * 60  # a ship on the boundary wavers in and out
SAME_TOW_S = 4 * HOUR_S  # a trawler that works to and fro over a cable is one event
SLOW_FOR_S = 60
WELL_BELOW = 0.7  # of a speed. An anchor on the seabed takes a third to a half off it.
HELD_S = 5 * 60  # over this long, neither the GPS nor times rounded to the minute fake such a loss
# These are slow for reasons of their own.
WORKING_TYPES = ("Fishing", "Tug", "Dredger", "Leisure", "Pilot", "Service")
HARBOUR_CRAFT = tuple(name for name in SMALL_CRAFT if name != "Fishing")
ALLOWED_IN = ("Tug", "Pilot", "Dredger", "Service", "Search and rescue", "Law enforcement", "Military")
# A ship on passage makes good this share of its way, an hour before and after.
PASSAGE_S, STRAIGHT = HOUR_S, 0.75
MERCHANT_KN = 8.0  # a boat that never goes faster is mostly a trawler
TRAWL_KN = 4.5  # faster, a boat that does not say what it is may as well be a yacht
ENTRY, LOGGED, IN_LANE = "zone entry", "logged entry", "stop in a lane"
SLOW, DRAGGED, TRAWLED = "slow in a zone", "held back in a zone", "trawling in a zone"
AT_WORK, AS_OTHERS, OPEN_TO_IT = "boats and ships at work", "as others do there", "not closed to it"
SETTINGS = (
    Setting("zone_slow_kn", 3.0, (0.5, 20), "Slow under (kn)",
            "A ship also counts as slow well below both its own speed and the lane's."),
)  # fmt: skip


def needs(scene: Scene) -> list[Need]:
    has_zones = bool(scene.waters.zones_of(*WATCHED))
    why = "It needs cables, lanes or restricted areas." if scene.waters.zones else "It needs zones."
    return [Need(np.full(len(scene.fixes.mmsi_of_ships), has_zones), why)]


def follow(scene: Scene) -> pl.DataFrame:
    zones = scene.waters.zones_of(*WATCHED)
    areas = scene.waters.zone_areas.geometries[[zone.role in WATCHED for zone in scene.waters.zones]]
    lots = touches(scene.fixes, areas, scene.settings.bridge_minutes * 60)
    visits = pl.concat(_visits(scene, _with_ends_of_crossings(lot)) for lot in lots)
    visits = visits.hstack(_about(zones)[visits["zone"]])
    visits = visits.filter((pl.col("role") != "lane") | (pl.col("lay_s") >= LASTING_S))
    visits = _judged(_with_ships(scene, _with_speeds(scene, visits)), scene.settings.zone_slow_kn)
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


def _with_ends_of_crossings(touched: pl.DataFrame) -> pl.DataFrame:
    ends = touched.filter(~pl.col("inside")).with_columns(pl.col("fix") + 1)
    return pl.concat([touched, ends]).sort("zone", "fix")


def _visits(scene: Scene, touches: pl.DataFrame) -> pl.DataFrame:
    """One row for each visit. Its times count only steps that were heard, with both ends inside."""
    fixes, settings = scene.fixes, scene.settings
    zone, fix, inside = (touches[name].to_numpy() for name in ("zone", "fix", "inside"))
    next_fix = np.append(fix[1:], fix[-1:])
    break_s = fixes.seconds(Stretches(fix, next_fix))
    in_a_row = (next_fix == fix + 1) & inside & np.roll(inside, -1)
    goes_on = ~np.roll(changes(zone), -1) & (break_s <= np.where(in_a_row, LONGEST_SILENCE_S, SAME_VISIT_S))
    goes_on |= (
        ~inside
        & (next_fix == fix + 1)
        & ~np.roll(changes(zone) | inside, -1)
        & (break_s <= settings.bridge_minutes * 60)
    )
    stays_in = goes_on & in_a_row
    silent = _silent(scene, fix)
    inside_s = np.where(stays_in & ~silent, break_s, 0)
    sog = fixes.sog[fix]
    faster_kn = np.maximum(sog, fixes.sog[next_fix])
    slowest = pl.when("inside").then("sog").otherwise(pl.col("sog") + 1000).fill_nan(500).arg_min()
    begins = ~np.roll(goes_on, 1)
    own_kn = spread(
        cruising_kn(fixes.thinned, fixes.track[fix[begins]], fixes.time_s[fix[begins]]), runs(begins)
    )
    steps = touches.with_columns(
        visit=np.cumsum(begins),
        own_kn=own_kn,
        slowed_s=inside_s * (faster_kn < WELL_BELOW * own_kn),
        sog=sog,
        enters=inside & ~np.roll(stays_in, 1),
        inside_s=inside_s,
        unheard_s=np.where(stays_in & silent, break_s, 0),
        stopped_s=inside_s * (faster_kn < MOVING_KN),
        lay_s=inside_s * (faster_kn < UNDER_WAY_KN),
        slow_s=inside_s * (faster_kn < settings.zone_slow_kn),
    )
    return steps.group_by("visit", maintain_order=True).agg(
        pl.first("zone", "own_kn"),
        pl.col("enters", "inside_s", "unheard_s", "stopped_s", "lay_s", "slow_s", "slowed_s").sum(),
        first=pl.first("fix"),
        last=pl.last("fix"),
        entry=pl.col("fix").get(pl.col("inside").arg_max()),
        slowest=pl.col("fix").get(slowest),
        lay_from=pl.col("fix").filter(pl.col("lay_s") > 0).first(),
        lay_until=pl.col("fix").filter(pl.col("lay_s") > 0).last() + 1,
        slow_kn=pl.when(pl.col("slow_s") > 0).then("sog").median(),
        slowed_kn=pl.when(pl.col("slowed_s") > 0).then("sog").median(),
    )


def _silent(scene: Scene, at: np.ndarray) -> np.ndarray:
    """Whether the ship goes unheard after each of these fixes."""
    fixes = scene.fixes
    silences = fixes.thinned.row[scene.silent]
    return np.isin(fixes.row[at], silences) | (fixes.step_s[at] > scene.settings.bridge_minutes * 60)


def _with_speeds(scene: Scene, visits: pl.DataFrame) -> pl.DataFrame:
    """With the speed that the ship held there, its own, the lane's, and whether it was `held_back`."""
    fixes, longest_s = scene.fixes, scene.settings.bridge_minutes * 60
    entered = visits["enters"].to_numpy() > 0
    at = np.where(entered, visits["slowest"], visits["first"])
    crossing = Stretches(at, at + ~entered)
    margin_s = np.maximum(HELD_S - fixes.seconds(crossing), 0) / 2
    # The ship may have slowed just before the zone or just after, so the slowest of three spans counts.
    spans = [
        Stretches(
            fixes.reach(at, -before * margin_s, longest_s),
            fixes.reach(crossing.last, (2 - before) * margin_s, longest_s),
        )
        for before in (0, 1, 2)
    ]
    sailed_nm = np.append(0, np.cumsum(fixes.step_nm))
    seconds = np.array([fixes.seconds(span) for span in spans])
    knots = (
        np.array([sailed_nm[span.last] - sailed_nm[span.first] for span in spans])
        * 3600
        / np.maximum(seconds, 1)
    )
    silences = np.sort(fixes.at_rows(fixes.thinned.row[scene.silent]))
    heard = np.array(
        [np.searchsorted(silences, span.first) == np.searchsorted(silences, span.last) for span in spans]
    )
    knots[(seconds < 0.8 * HELD_S) | ~heard] = np.inf
    held_kn, held_s = knots.min(axis=0), seconds[knots.argmin(axis=0), np.arange(len(at))]
    # Between sparse positions a ship that turns seems slow, so a reported speed must agree.
    there_kn = np.fmin(fixes.sog[crossing.first], fixes.sog[crossing.last])
    seen = np.isfinite(held_kn) & ~(WELL_BELOW * there_kn > np.maximum(held_kn, UNDER_WAY_KN))

    own_kn, lane_kn = visits["own_kn"].to_numpy(), np.full(len(at), np.nan)
    below_own = seen & (held_kn < WELL_BELOW * own_kn)
    ask = below_own | (held_kn < scene.settings.zone_slow_kn) | (visits["slow_s"].to_numpy() > 0)
    ask |= held_kn < WORKING_KN
    sheltered = np.zeros(len(at), bool)
    if ask.any():
        lat, lon = fixes.lat[at[ask]], fixes.lon[at[ask]]
        lane_kn[ask], sheltered[ask] = (
            scene.waters.passing.usual_kn(lat, lon),
            scene.waters.sheltered(lat, lon),
        )
    way = Stretches(fixes.reach(at, -PASSAGE_S, longest_s), fixes.reach(at, PASSAGE_S, longest_s))
    on_passage = fixes.miles(way) >= STRAIGHT * (sailed_nm[way.last] - sailed_nm[way.first])
    first = visits["first"].to_numpy()
    return visits.with_columns(
        sheltered=sheltered,
        fix=at,
        held_kn=held_kn,
        held_s=held_s,
        seen=seen,
        lane_kn=lane_kn,
        held_back=below_own
        & (held_kn > MOVING_KN)
        & ~(held_kn >= WELL_BELOW * lane_kn)
        & ~sheltered
        & on_passage,
        as_others=sheltered | (seen & (held_kn >= WELL_BELOW * lane_kn)),
        on_passage=on_passage,
        seen_entering=(first > 0) & (fixes.step_s[first - 1] <= longest_s)
        | (first < visits["entry"].to_numpy()),
    )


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
    merchant = (pl.col("own_kn").fill_nan(0) >= MERCHANT_KN) & pl.col("on_passage") & ~pl.col("slow_by_trade")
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
    goes_on = is_same & trawled & (pl.col("start_s") - pl.col("end_s").shift() <= SAME_TOW_S)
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
