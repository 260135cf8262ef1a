"""A ship loses all its speed within seconds, as in a grounding or a collision."""

import numpy as np
from scipy.spatial import KDTree

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.places.landings import HABIT, STEP_TIMES
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings
from trajad_core.words import distance_text, duration_text

NIMBLE_TYPES = ("High-speed craft", "Pilot", "Leisure", "Search and rescue", "Law enforcement", "Tug")
NIMBLE_M = 30  # shorter boats stop in a few lengths whenever they like
LANDING_NM = 0.1
APPROACH_S = 60  # the positions over this time must bear out the speed before
LONGEST_WAIT_S = 600  # for a report that shows the ship still stopped
RARITY, RARITY_FROM_POSITIONS = 1.2, 0.6


def find(scene: Scene) -> list[Event]:
    settings = scene.settings
    longest_step_s = STEP_TIMES * settings.stop_seconds
    if not scene.fixes.tracks_heard_every(longest_step_s):
        raise RuleOff(
            f"Reports are more than {longest_step_s:g} s apart, too far to tell how fast a ship stopped."
        )
    fixes, speed_kn, stops = scene.brisk_stops
    stops = stops.where(~_ordinary(scene, fixes, stops))
    speeds_derived = scene.speeds_derived[fixes.row]
    # Where a ship gives only positions, nothing but a habit of stopping tells a launch from a tanker.
    ship, by_positions = fixes.ship[stops.first], speeds_derived[stops.first]
    stops = stops.where(~by_positions | (np.bincount(ship, by_positions)[ship] < HABIT))
    confirmed, held = _borne_out(fixes, stops, speed_kn, speeds_derived[stops.first], settings)
    stops, held = stops.where(confirmed), held.where(confirmed)

    events = []
    for first, last, held_s, held_nm in zip(*stops, fixes.seconds(held), fixes.miles(held), strict=True):
        derived = speeds_derived[first]
        start_s = fixes.time_s[min(first + derived, last - 1)]
        sentence = (
            f"Went from {speed_kn[first]:.1f} kn to {speed_kn[last]:.1f} kn "
            f"within {duration_text(fixes.time_s[last] - start_s)}, "
            f"and {duration_text(held_s)} later had moved {distance_text(held_nm)}."
        )
        if derived:
            sentence += " The speeds are worked out from positions."
        rarity = RARITY_FROM_POSITIONS if derived else RARITY
        events.append(
            Event(
                fixes.row[last],
                start_s,
                fixes.time_s[last] + settings.stop_held_seconds,
                sentence,
                rarity=rarity,
            )
        )
    return events


def _borne_out(
    fixes: Fixes, stops: Stretches, speed_kn: np.ndarray, derived: np.ndarray, settings: EventSettings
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
    tree = KDTree(scene.learnt("landings").to_numpy())
    landing = np.isfinite(tree.query(points, [HABIT], distance_upper_bound=LANDING_NM)[0][:, 0])
    # Groundings happen by the shore and collisions in anchorages, so a stop seen in full counts there.
    glimpsed = fixes.seconds(stops) > scene.settings.stop_seconds
    berthing = glimpsed & scene.sheltered(there.lat, there.lon, still=True)
    return nimble | landing | berthing | scene.at_berth(there.lat, there.lon)
