"""A ship loses all its speed within a few of its lengths, as in a grounding or a collision."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.bad_positions import MERCHANT_TYPES
from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.events.rule import Measure, Need, Rule, Scene, heard_every
from trajad_core.geo import METRES_PER_NM
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.settings import BRISK_STOPS, Setting, Thresholds
from trajad_core.motion.ships import SMALL_CRAFT
from trajad_core.motion.stops import STOP_LENGTHS, Halts, run_m
from trajad_core.ranking import GROUNDING_IMPACT, ORDINARY_LENGTH_M, SMALL_CRAFT_M
from trajad_core.waters.rarity import BERTHED
from trajad_core.waters.shore import near_shore
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import MOSTLY, WELL_BELOW

BEFORE_S = 60  # the positions over this time must bear out the speed before
LONGEST_WAIT_S = 420  # between the reports that show a stop
# A ship that has stopped drifts on, or falls back on its chain. It takes longer than this to make fast, so
# one that is at speed, and then does not move for as long, has run into something.
STUCK_S, STUCK_M = 12 * 60, 40
SETTINGS = (
    *BRISK_STOPS,
    Setting("stop_held_seconds", 60.0, (10, 3600), "Held for (s)", "A shorter stop is a faulty speed field."),
)


def needs(scene: Scene) -> list[Need]:
    why = f"It takes reports at most {LONGEST_WAIT_S // 60} min apart to tell how short a ship stopped."
    return [Need(heard_every(scene.fixes, LONGEST_WAIT_S), why)]


def follow(scene: Scene) -> pl.DataFrame:
    every, impact = scene.halts, _impact(scene, scene.halts)
    size = np.maximum(every.length_m / np.maximum(every.ran_m, 1), impact / GROUNDING_IMPACT)
    at = np.flatnonzero(every.is_brisk | (impact > 0))
    at = at[~_ordinary(scene, every.fixes.take(every.stops.last[at]), size[at])]
    confirmed, held = _borne_out(scene, every.where(at), impact[at] > 0)
    at, held = at[confirmed], held.where(confirmed)
    fixes, speed_kn, stops, length_m, ran_m, _ = every.where(at)
    impact, size = impact[at], size[at]

    (first, last), there = stops, fixes.take(stops.last)
    derived, has_length = scene.speeds_derived[fixes.row[first]], there.numbers("length") > 0
    braking = Stretches(np.minimum(first + derived, last - 1), last)
    # Without a length, nothing but a habit of stopping tells a launch from a tanker.
    habits = np.bincount(fixes.ship[every.stops.last], every.is_brisk, len(fixes.mmsi_of_ships))
    habit = np.where(has_length, 1, habits[there.ship].clip(1))
    return fixes.spans(Stretches(last, last)).with_columns(
        pl.col("end_s") + scene.settings.stop_held_seconds,
        from_kn=speed_kn[first],
        to_kn=speed_kn[last],
        braking_s=fixes.seconds(braking),
        held_s=fixes.seconds(held),
        moved_nm=fixes.miles(held),
        from_positions=derived,
        ran_nm=ran_m / METRES_PER_NM,
        lengths=np.where(has_length, ran_m / length_m, np.nan),
        is_stuck=impact > 0,
        measure=pl.Series(np.where(has_length, "short stop", "short stop, length unknown"), dtype=pl.String),
        size=size / habit,
        # Only a ferry's engines stop it in its own length, so then it counts whether ships lie there.
        is_like=pl.when(pl.Series(_may_be_ferry(there))).then(pl.lit(BERTHED)),
        is_grave=(length_m >= ORDINARY_LENGTH_M) & (size >= 1) & ~_may_be_ferry(there),
    )


def _may_be_ferry(there: Fixes) -> np.ndarray:
    return ~(there.numbers("length") > 0) | there.says("ship_type", "Passenger")


def _impact(scene: Scene, halts: Halts) -> np.ndarray:
    """The ship's length over `_braking_m`, if that is short and it then stuck fast. Otherwise 0.

    Sparse reports do not show how short a stop was, so there it takes both signs.
    """
    fixes, speed_kn, stops, length_m, *_ = halts
    derived = scene.speeds_derived[fixes.row[stops.first]]
    impact = length_m / _braking_m(fixes, speed_kn, stops, derived, scene.settings)
    at = np.flatnonzero((impact >= 1 / STOP_LENGTHS) & ~scene.rounded[fixes.row[stops.last]])
    at = at[_is_stuck(fixes, stops.where(at), scene.speeds_derived[fixes.row[stops.last[at]]])]
    # A ferry is alongside within minutes, and a ship at anchor can lie very still.
    there = fixes.take(stops.last[at])
    is_made_fast = near_shore(there.lat, there.lon, scene.settings.shore_m, still=True)
    is_made_fast &= ~(there.says("ship_type", *MERCHANT_TYPES) & (there.numbers("length") > 0))
    is_made_fast |= scene.waters.in_anchorage(there.lat, there.lon)
    return impact * np.isin(np.arange(len(impact)), at[~is_made_fast])


def _braking_m(
    fixes: Fixes, speed_kn: np.ndarray, stops: Stretches, derived: np.ndarray, settings: Thresholds
) -> np.ndarray:
    """How far the ship would have run, braking as hard, from `stop_from_kn`.

    It does not depend on how long before the stop the last fast report came: a ship that brakes evenly
    falls as far behind one that holds its speed as it runs meanwhile.
    """
    # A derived speed is that of the whole step after its fix, so both ends may hide some of the braking.
    before = stops.first - 1
    is_slowing = derived & np.isfinite(fixes.step_s[before]) & (speed_kn[before] > speed_kn[stops.first])
    stops = Stretches(stops.first - is_slowing, stops.last)
    held_kn, last = speed_kn[stops.first], stops.last
    held_m_s, ran_m = held_kn * METRES_PER_NM / 3600, run_m(fixes, speed_kn, stops)
    unsure_s = fixes.step_s[stops.first] / 6  # speeds and time stamps are no more exact
    behind_m = held_m_s * np.maximum(fixes.seconds(stops) - ran_m / held_m_s, unsure_s)
    braking_m = np.minimum(ran_m, behind_m) + derived * fixes.step_nm[last] * METRES_PER_NM
    times_faster = np.minimum(held_kn / settings.stop_from_kn, 2)  # a faster craft planes, and stops sooner
    return np.maximum(braking_m, 1) / times_faster**2


def _is_stuck(fixes: Fixes, stops: Stretches, derived: np.ndarray) -> np.ndarray:
    at_rest = stops.last + derived  # a step that is slow on average may begin under way
    lay = Stretches(at_rest, fixes.reach(at_rest, STUCK_S, LONGEST_WAIT_S))
    at, owner = lay.fixes()
    has_left = fixes.miles(Stretches(at_rest[owner], at)) * METRES_PER_NM > STUCK_M
    has_left |= fixes.take(at).says("status", "At anchor")
    is_still = np.bincount(owner, has_left, len(stops.last)) == 0
    return is_still & (fixes.seconds(stops) <= STUCK_S) & (fixes.seconds(lay) >= STUCK_S)


def _borne_out(scene: Scene, halts: Halts, is_stuck: np.ndarray) -> tuple[np.ndarray, Stretches]:
    """Whether the positions confirm both speeds, and the fixes that show each ship stopped.

    A faulty speed field is far commoner than a crash.
    """
    (fixes, speed_kn, stops, *_), settings = halts, scene.settings
    # Between sparse positions any brisk halt looks sudden, so there the ship must lie stiller, for longer.
    glimpsed = scene.speeds_derived[fixes.row[stops.first]] & (
        fixes.step_s[stops.first] > settings.stop_seconds
    )
    hold_s = np.maximum(settings.stop_held_seconds * np.where(glimpsed, 3, 1), is_stuck * STUCK_S)
    still_kn = settings.stop_to_kn * np.where(glimpsed, 0.2, 1.5)

    before_kn = fixes.knots(Stretches(fixes.reach(stops.first, -BEFORE_S, LONGEST_WAIT_S), stops.first))
    held = Stretches(stops.last, fixes.reach(stops.last, hold_s, LONGEST_WAIT_S))
    at, owner = held.fixes()
    moving = np.bincount(owner, speed_kn[at] > 2 * settings.stop_to_kn, len(hold_s))
    return (
        (before_kn > WELL_BELOW * settings.stop_from_kn)
        & (before_kn < MAX_SPEED_KN)
        & (fixes.seconds(held) >= hold_s)
        & ((fixes.knots(held) < still_kn) | is_stuck)
        & (moving < (1 - MOSTLY) * (held.last - held.first + 1))
    ), held


def _ordinary(scene: Scene, there: Fixes, size: np.ndarray) -> np.ndarray:
    """Stops by boats that can, and at places where ships do."""
    if not len(there):
        return np.zeros(0, bool)
    # One that only moves like a boat may be a ferry full of people, so that is left to the count.
    nimble = there.says("ship_type", *SMALL_CRAFT, "High-speed craft") | (
        there.numbers("length") < SMALL_CRAFT_M
    )
    # Groundings happen by the shore and collisions in anchorages, so only a berth is an excuse.
    is_alongside = scene.waters.at_landing(there.lat, there.lon) | scene.waters.at_berth(there.lat, there.lon)
    # No large merchant ship berths so short, and boats that come to help make the spot look like a landing.
    is_large = there.says("ship_type", *MERCHANT_TYPES) & (there.numbers("length") >= ORDINARY_LENGTH_M)
    is_alongside &= ~(is_large & (size >= 1))
    return nimble | is_alongside | there.says("status", "Moored")


def wording(stop: Any) -> str:
    lengths = "" if stop.lengths is None else f" ({stop.lengths:.1f} times its length)"
    return (
        f"Went from {stop.from_kn:.1f} kn to {stop.to_kn:.1f} kn within {duration_text(stop.braking_s)} "
        f"and {distance_text(stop.ran_nm)}{lengths}, "
        f"and {duration_text(stop.held_s)} later had moved {distance_text(stop.moved_nm)}."
        + " A grounding looks like this." * stop.is_stuck
        + (" The speeds are worked out from positions." if stop.from_positions else "")
    )


RULE = Rule(
    kind="sudden_stop",
    label="Sudden stop",
    colour=(213, 94, 0),
    meaning="A ship loses all its speed within seconds, or within a few of its own lengths.",
    look_back_s=3 * STUCK_S,
    figures=(
        "from_kn",
        "to_kn",
        "braking_s",
        "ran_nm",
        "lengths",
        "held_s",
        "moved_nm",
        "from_positions",
        "is_stuck",
    ),
    measures={
        name: Measure("1 for a stop in its own length, or a grounding's impact", is_local=True)
        for name in ("short stop", "short stop, length unknown")
    },
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
    is_moment=True,
)
