"""A ship at anchor leaves its swinging circle without getting under way."""

from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core import geo, ranking
from trajad_core.ais.columns.vocabulary import STATUSES
from trajad_core.events.rule import Measure, Rule, Scene, needs_what_ships_did
from trajad_core.geo import METRES_PER_NM
from trajad_core.motion.anchoring import OUTSIDE_M, Departures, at_rest, departures, reach_m
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.units import HOUR_S, STEERAGE_KN, UNDER_POWER_KN, UNDER_WAY_KN
from trajad_core.waters import Waters
from trajad_core.waters.shore import land_around
from trajad_core.words import distance_text, duration_text, ship_label
from trajad_core.yardsticks import (
    ADRIFT_KN,
    APPROACH_S,
    LANE_NM,
    LASTING_S,
    LOOK_BACK_S,
    MOSTLY,
    NEIGHBOURHOOD_NM,
    SAME_SPOT_NM,
    WAIT_S,
)

# A ship under power moves this near to its heading, or in a cross current that near.
# One that drags goes sideways or astern.
AHEAD_DEG, SET_DEG = 12, 30
LAY_S = HOUR_S  # how long it must have lain there
WEIGHING_S = 20 * 60  # from the anchor's coming free to steerage way
TIDE_S = 6 * HOUR_S  # outside an anchorage, a ship that lay still for less may be adrift in slack water
LOOK_AHEAD_NM, STEP_NM = 10.0, 0.02
SWING_S = 45 * 60  # ships at anchor swing to a new wind or tide within this of each other
WEIGHED, HELD, ALL_SWUNG = "weighing anchor", "shifted at anchor", "swung with the others"


def follow(scene: Scene) -> pl.DataFrame:
    fixes = scene.fixes.thinned
    is_true = ~scene.misplaced[fixes.row]
    rests = at_rest(fixes, scene.stopped & ~scene.rounded[fixes.row] & ~fixes.says("status", "Moored"))
    # The straight line between two reports understates the speed of a ship that turns to shift its berth.
    knots = np.where(fixes.step_kn > UNDER_WAY_KN, np.fmax(fixes.step_kn, fixes.sog), fixes.step_kn)
    stays = is_true & (fixes.step_s <= LOOK_BACK_S) & (knots < UNDER_POWER_KN)
    if not len((left := departures(fixes, rests, stays)).left):
        return pl.DataFrame()
    # Few ships ever leave a circle, so the rest of the work is done on those alone.
    at = np.flatnonzero(np.isin(fixes.track, fixes.track[left.left]))
    is_heard = scene.heard[at]
    return _drags(scene, fixes.take(at), Departures(*np.searchsorted(at, left)), rests[at], is_heard)


def _drags(
    scene: Scene, fixes: Fixes, found: Departures, rests: np.ndarray, is_heard: np.ndarray
) -> pl.DataFrame:
    """A ship drags until it gets under way, says so, brings up, or is no longer heard."""
    anchored, left, noticed = found
    at_anchor, in_trouble = (
        fixes.says("status", "At anchor"),
        fixes.says("status", "Not under command", "Aground"),
    )
    course_deg = fixes.courses_deg(Stretches(step := np.arange(len(fixes)), np.roll(step, -1)))
    off_deg = np.abs(geo.wrap_deg(fixes.numbers("heading") - course_deg))
    knots = np.fmax(fixes.step_kn, np.roll(np.where(scene.speeds_derived[fixes.row], 0, fixes.sog), -1))
    most_kn = np.where(at_anchor | ~np.isnan(off_deg), UNDER_POWER_KN, ADRIFT_KN)
    # A ship at anchor may drag bow first for a while, as its bow falls off or its engine is tried.
    under_way = (knots >= most_kn) | (off_deg < SET_DEG) & (
        knots >= np.where(at_anchor, ADRIFT_KN, STEERAGE_KN)
    )
    under_way |= at_anchor & ~np.roll(at_anchor | in_trouble, -1)
    under_way &= np.isfinite(fixes.step_s)
    # One that left out of hearing is judged by what it does afterwards.
    unheard = np.append(-1, np.flatnonzero(~is_heard))
    left = np.maximum(left, unheard[np.searchsorted(unheard, noticed) - 1] + 1)
    ends, resting = np.flatnonzero(under_way | ~is_heard), np.append(np.flatnonzero(rests), len(fixes))
    last = np.minimum(ends[np.searchsorted(ends, left)], resting[np.searchsorted(resting, noticed)])
    anchored, left, noticed, last = (
        each[(last >= noticed) & (last > left)] for each in (anchored, left, noticed, last)
    )
    if not len(left):
        return pl.DataFrame()

    drags, there, waters = Stretches(left, last), fixes.take((anchored + left) // 2), scene.waters
    seconds, lay_s, moved_nm = (
        fixes.seconds(drags),
        fixes.seconds(Stretches(anchored, left)),
        fixes.miles(drags),
    )
    is_declared = at_anchor[left]
    in_anchorage = waters.in_anchorage(there.lat, there.lon)
    # Many crews leave the status at "under way". But one that has changed it to that has weighed.
    seems_anchored = (
        (in_anchorage | ~there.says("status", *STATUSES) & (lay_s >= TIDE_S))
        & (Stretches(anchored, last).total(at_anchor) == 0)
        & (lay_s >= WAIT_S)
        & ~(
            scene.is_small(there)
            | waters.by_shore(there.lat, there.lon)
            | waters.at_berth(there.lat, there.lon)
        )
    )

    def share(marked: np.ndarray) -> np.ndarray:
        return drags.total(np.where(marked, fixes.step_s, 0)) / seconds

    steered, ahead = (share((off_deg < deg) & (knots >= STEERAGE_KN)) for deg in (AHEAD_DEG, SET_DEG))
    # Without a status or a heading, a drag looks like a shift of berth at dead slow, until it lasts longer.
    is_sure = np.where(is_declared, ahead < MOSTLY, share(off_deg >= 2 * SET_DEG) >= MOSTLY)
    is_drag = np.where(is_declared, lay_s >= LAY_S, seems_anchored) & np.where(
        is_sure, seconds >= LASTING_S, fixes.seconds(Stretches(noticed, last)) >= APPROACH_S
    )
    is_drag &= (steered < MOSTLY) & (moved_nm * METRES_PER_NM >= OUTSIDE_M)
    has_weighed = under_way[last] & (seconds < np.where(is_sure, WEIGHING_S, WAIT_S))
    # An anchor that holds again on the same spot has had its chain drawn round, as by a new tide.
    routine = np.select([has_weighed, rests[last] & (moved_nm < SAME_SPOT_NM)], [WEIGHED, HELD], "")
    lately = np.maximum(fixes.reach(last, -APPROACH_S, LOOK_BACK_S), left)
    line = Stretches(np.where(rests[last], left, lately), last)
    return (
        fixes.spans(drags)
        .with_columns(
            to_lat=fixes.lat[last],
            to_lon=fixes.lon[last],
            lay_s=lay_s,
            moved_nm=moved_nm,
            speed_kn=fixes.knots(line),
            course_deg=fixes.courses_deg(line),
            declared=is_declared,
            brought_up=rests[last],
            got_under_way=under_way[last],
            could_swing=moved_nm * METRES_PER_NM < reach_m(there) / 2,
            routine=pl.Series(routine).replace("", None),
            measure=pl.Series(np.where(is_declared, "dragged anchor", "left its circle")),
            size=moved_nm,
        )
        .filter(is_drag)
    )


def compare(scene: Scene, drags: pl.DataFrame) -> pl.DataFrame:
    """With the nearest ship at rest on each one's line, and whether its neighbours moved as it did."""
    drags = drags.filter(scene.owns(pl.col("end_s")))
    among = [_among_others(scene.fixes.thinned, drag, scene.settings.slow_kn) for drag in drags.to_dicts()]
    columns = {"ship": pl.String, "ship_nm": pl.Float64, "all_swung": pl.Boolean}
    drags = drags.hstack(pl.DataFrame(among, columns, orient="row"))
    swung = pl.when("all_swung", "could_swing").then(pl.lit(ALL_SWUNG))
    return drags.with_columns(pl.col("routine").fill_null(swung))


def _among_others(
    fixes: Fixes, drag: dict[str, Any], slow_kn: float
) -> tuple[str | None, float | None, bool]:
    lately = fixes.take(
        np.flatnonzero((fixes.time_s >= drag["end_s"] - SWING_S) & (fixes.time_s <= drag["end_s"]))
    )
    last = np.flatnonzero(np.isinf(lately.step_s))
    others = Stretches(np.append(0, last[:-1] + 1)[: len(last)], last)
    others = others.where((lately.mmsi(last) != drag["mmsi"]).to_numpy() & (lately.knots(others) < slow_kn))
    # Miles from the ship: the real part along its line, and the imaginary part beside it.
    east, north = geo.offset_nm(drag["to_lat"], drag["to_lon"], lately.lat, lately.lon)
    place = (north + 1j * east) * np.exp(-1j * np.radians(drag["course_deg"]))
    then, now = place[others.first], place[others.last]

    is_neighbour = (np.abs(now) <= NEIGHBOURHOOD_NM) & (others.first < others.last)
    went_along = (now - then).real[is_neighbour] >= drag["moved_nm"] / 2
    all_swung = bool(went_along.sum() >= max(2, len(went_along) / 2))
    is_in_the_way = (np.abs(now.imag) <= SAME_SPOT_NM) & (now.real > 0) & (now.real <= LOOK_AHEAD_NM)
    is_in_the_way &= np.abs(now - then) < LANE_NM  # or else it is just passing
    if not is_in_the_way.any():
        return None, None, all_swung
    nearest = np.flatnonzero(is_in_the_way)[now.real[is_in_the_way].argmin()]
    ship = lately.cited(others.last[[nearest]]).row(0, named=True)
    return ship_label(ship["name"], ship["mmsi"]), float(now[nearest].real), all_swung


def conclude(drags: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    columns = {"crossed": pl.String, "crossed_nm": pl.Float64, "cable": pl.String}
    columns |= {"cable_nm": pl.Float64, "shore_nm": pl.Float64}
    charted = pl.DataFrame([_on_the_chart(drag, waters) for drag in drags.to_dicts()], columns, orient="row")
    return drags.hstack(charted).with_columns(zone="crossed")


def _on_the_chart(drag: dict[str, Any], waters: Waters) -> tuple[str | float | None, ...]:
    """The first cable that it reached and the next on its line, with their distances, and the shore's."""
    ahead_nm, course = np.arange(0, LOOK_AHEAD_NM, STEP_NM), np.radians(drag["course_deg"])
    lat, lon = geo.moved(drag["to_lat"], drag["to_lon"], ahead_nm * np.sin(course), ahead_nm * np.cos(course))
    is_land = land_around(lat, lon, 0)[0]
    # Rivers and some harbours are land to the coastline, which then says nothing.
    shore = int(is_land.argmax()) if is_land.any() and not is_land[0] else -1
    crossed = _cables_between(drag["lat"], drag["lon"], lat[0], lon[0], waters)
    ahead = _cables_between(lat[0], lon[0], lat[shore], lon[shore], waters)
    ahead = [each for each in ahead if each[0] not in dict(crossed)]
    return *[*crossed, (None, None)][0], *[*ahead, (None, None)][0], ahead_nm[shore] if shore > 0 else None


def _cables_between(
    lat: float, lon: float, to_lat: float, to_lon: float, waters: Waters
) -> list[tuple[str, float]]:
    """Their names and distances, nearest first. That of one with a corridor is to its line."""
    way = shapely.LineString([(lon, lat), (lon + float(geo.wrap_deg(to_lon - lon)), to_lat)])
    cables = []
    for zone in (waters.zones[at] for at in waters.zone_areas.query(way)):
        if zone.role == "cable" and len(met := shapely.get_coordinates(way & (zone.line or zone.area))):
            cables.append((zone.name, float(geo.distance_nm(lat, lon, met[:, 1], met[:, 0]).min())))
    return sorted(cables, key=lambda cable: cable[::-1])


def wording(drag: Any) -> str:
    def with_time(nm: float) -> str:
        return f"{distance_text(nm)}, or {duration_text(nm / max(drag.speed_kn, 0.01) * HOUR_S)}"

    hazards = [
        (drag.cable_nm, f"{drag.cable} (cable or pipeline)"),
        (drag.shore_nm, "the shore"),
        (drag.ship_nm, drag.ship),
    ]
    ahead = [f"{name} in {with_time(nm)}" for nm, name in sorted(x for x in hazards if x[0] is not None)]
    nothing = f"no shore, ship at rest or known cable within {LOOK_AHEAD_NM:.0f} nm"
    lay, seems = ("anchor", "seems to") if drag.declared else ("rest", "may")
    sentences = [
        f"Left its swinging circle after {duration_text(drag.lay_s)} at {lay}, and went "
        f"{distance_text(drag.moved_nm)} in {duration_text(drag.duration_s)} without getting under way: "
        f"its anchor {seems} have dragged.",
        drag.crossed
        and f"It reached {drag.crossed} (cable or pipeline) after {distance_text(drag.crossed_nm)}.",
        "It then brought up." if drag.brought_up else "It then got under way." * drag.got_under_way,
        f"On its line, {drag.course_deg:03.0f}° at {drag.speed_kn:.1f} kn: {'; '.join(ahead) or nothing}.",
    ]
    return " ".join(filter(None, sentences))


RULE = Rule(
    kind="anchor_watch",
    label="Dragging at anchor",
    colour=(222, 60, 150),
    meaning="A ship at anchor leaves its swinging circle without getting under way.",
    look_back_s=12 * HOUR_S,
    figures=(
        *("duration_s", "lay_s", "moved_nm", "speed_kn", "course_deg", "crossed_nm"),
        *("cable_nm", "shore_nm", "ship_nm", "declared", "brought_up", "got_under_way"),
    ),
    measures={
        "dragged anchor": Measure("miles", ranking.DRAGGED_NM, leads=True, rarity=ranking.DRAGGING_ANCHOR),
        "left its circle": Measure("miles", ranking.DRAGGED_NM, leads=True),
    },
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    compare=compare,
    conclude=conclude,
    is_moment=True,
)
