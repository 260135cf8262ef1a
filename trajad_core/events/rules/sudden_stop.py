"""A ship loses all its speed within seconds, as in a grounding or a collision."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.events.rule import Need, Rule, Scene, heard_every
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.settings import BRISK_STOPS, Setting, Thresholds
from trajad_core.motion.stops import STEP_TIMES
from trajad_core.waters.berths import LANDING_STOPS
from trajad_core.words import distance_text, duration_text

NIMBLE_TYPES = ("High-speed craft", "Pilot", "Leisure", "Search and rescue", "Law enforcement", "Tug")
NIMBLE_M = 30  # shorter boats stop in a few lengths whenever they like
LANDING_NM = 0.1
APPROACH_S = 60  # the positions over this time must bear out the speed before
LONGEST_WAIT_S = 600  # for a report that shows the ship still stopped
RARITY, RARITY_FROM_POSITIONS = 1.2, 0.6
SETTINGS = (
    *BRISK_STOPS,
    Setting("stop_held_seconds", 60.0, (10, 3600), "Held for (s)", "A shorter stop is a faulty speed field."),
)


def needs(scene: Scene) -> list[Need]:
    seconds = STEP_TIMES * scene.settings.stop_seconds
    why = f"It takes reports at most {seconds:g} s apart to tell how fast a ship stopped."
    return [Need(heard_every(scene.fixes, seconds), why)]


def follow(scene: Scene) -> pl.DataFrame:
    settings = scene.settings
    fixes, speed_kn, stops = scene.brisk_stops
    stops = stops.where(~_ordinary(scene, fixes, stops))
    speeds_derived = scene.speeds_derived[fixes.row]
    # Where a ship gives only positions, nothing but a habit of stopping tells a launch from a tanker.
    ship, by_positions = fixes.ship[stops.first], speeds_derived[stops.first]
    stops = stops.where(~by_positions | (np.bincount(ship, by_positions)[ship] < LANDING_STOPS))
    confirmed, held = _borne_out(fixes, stops, speed_kn, speeds_derived[stops.first], settings)
    stops, held = stops.where(confirmed), held.where(confirmed)

    (first, last), derived = stops, speeds_derived[stops.first]
    braking = Stretches(np.minimum(first + derived, last - 1), last)
    return fixes.spans(braking, last).with_columns(
        pl.col("end_s") + settings.stop_held_seconds,
        from_kn=speed_kn[first],
        to_kn=speed_kn[last],
        braking_s=fixes.seconds(braking),
        held_s=fixes.seconds(held),
        moved_nm=fixes.miles(held),
        from_positions=derived,
        rarity=np.where(derived, RARITY_FROM_POSITIONS, RARITY),
    )


def _borne_out(
    fixes: Fixes, stops: Stretches, speed_kn: np.ndarray, derived: np.ndarray, settings: Thresholds
) -> tuple[np.ndarray, Stretches]:
    """Whether the positions confirm both speeds, and the fixes that show each ship stopped.

    A faulty speed field is far commoner than a crash.
    """
    # Between sparse positions any brisk halt looks sudden, so there the ship must lie stiller, for longer.
    glimpsed = derived & (fixes.step_s[stops.first] > settings.stop_seconds)
    hold_s = settings.stop_held_seconds * np.where(glimpsed, 3, 1)
    still_kn = settings.stop_to_kn * np.where(glimpsed, 0.2, 1.5)

    before_kn = fixes.knots(Stretches(fixes.reach(stops.first, -APPROACH_S, LONGEST_WAIT_S), stops.first))
    held = Stretches(stops.last, fixes.reach(stops.last, hold_s, LONGEST_WAIT_S))
    at, owner = held.fixes()
    moving = np.bincount(owner, speed_kn[at] > 2 * settings.stop_to_kn, len(hold_s))
    return (
        (before_kn > 0.7 * settings.stop_from_kn)
        & (before_kn < MAX_SPEED_KN)
        & (fixes.seconds(held) >= hold_s)
        & (fixes.knots(held) < still_kn)
        & (moving < 0.3 * (held.last - held.first + 1))
    ), held


def _ordinary(scene: Scene, fixes: Fixes, stops: Stretches) -> np.ndarray:
    """Stops by boats that can, and at places where ships do."""
    if not len(stops.last):
        return np.zeros(0, bool)
    there = fixes.take(stops.last)
    length_m = there.numbers("length")
    nimble = there.says("ship_type", *NIMBLE_TYPES) | ((length_m > 0) & (length_m < NIMBLE_M))
    points = fixes.points_nm(stops.last)
    landing = np.isfinite(
        scene.waters.landings.query(points, [LANDING_STOPS], distance_upper_bound=LANDING_NM)[0][:, 0]
    )
    # Groundings happen by the shore and collisions in anchorages, so a stop seen in full counts there.
    glimpsed = fixes.seconds(stops) > scene.settings.stop_seconds
    berthing = glimpsed & scene.waters.sheltered(there.lat, there.lon, still=True)
    return nimble | landing | berthing | scene.waters.at_berth(there.lat, there.lon)


def wording(stop: Any) -> str:
    return (
        f"Went from {stop.from_kn:.1f} kn to {stop.to_kn:.1f} kn within {duration_text(stop.braking_s)}, "
        f"and {duration_text(stop.held_s)} later had moved {distance_text(stop.moved_nm)}."
        + (" The speeds are worked out from positions." if stop.from_positions else "")
    )


RULE = Rule(
    kind="sudden_stop",
    label="Sudden stop",
    colour=(213, 94, 0),
    meaning="A ship loses all its speed within seconds.",
    look_back_s=2 * LONGEST_WAIT_S,
    figures=("from_kn", "to_kn", "braking_s", "held_s", "moved_nm", "from_positions"),
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
    is_moment=True,
)
