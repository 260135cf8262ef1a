"""A ship loses all its speed within seconds, as in a grounding or a collision."""

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene
from trajad_core.events.settings import EventSettings
from trajad_core.words import duration_text

NIMBLE_TYPES = ("High-speed craft", "Pilot", "Leisure", "Search and rescue", "Law enforcement", "Tug")
NIMBLE_M = 30  # shorter boats stop in a few lengths whenever they like
HABIT = 3  # this many brisk stops by one ship, or at one spot, are routine
LANDING_NM = 0.1
DERIVE_OVER_S = 15  # over less, the GPS error alone is a knot
STEP_TIMES = 3  # a single step between reports may be this many times as long as a sudden stop


def brisk_stops(scene: Scene) -> tuple[Fixes, Stretches, np.ndarray]:
    """The fixes that are judged, the stops among them, ordinary ones too, and the speed at each fix."""
    fixes, settings = scene.fixes, scene.settings
    longest_step_s = STEP_TIMES * settings.stop_seconds
    if not (fixes.step_s <= longest_step_s).any():
        raise RuleOff(
            f"Reports are more than {longest_step_s:g} s apart, too far to tell how fast a ship stopped."
        )
    # The import's derived speed is smoothed over two minutes, which would hide the stop.
    if derived := "sog" in scene.traffic.summary.derived:
        fixes = fixes.one_in(DERIVE_OVER_S)
        speed_kn = np.where(np.isfinite(fixes.step_s), fixes.step_kn, np.nan)
    else:
        speed_kn = fixes.numbers("sog")

    # From a fast fix to a stopped one, with only middling speeds between.
    fast = speed_kn > settings.stop_from_kn
    plain = np.flatnonzero(fast | (speed_kn < settings.stop_to_kn))
    turn = np.flatnonzero(fast[plain[:-1]] & ~fast[plain[1:]])
    stops = Stretches(plain[turn], plain[turn + 1])
    braking = Stretches(stops.first + derived, stops.last)  # a derived speed lasts until the next fix
    allowed_s = np.where(braking.last - braking.first <= 1, longest_step_s, settings.stop_seconds)
    step_s = fixes.step_s[stops.first]
    seen = step_s <= longest_step_s
    if derived:  # a longer step will do if it covers so much ground that little time is left for braking
        lost_s = step_s.clip(max=3600) * (1 - speed_kn[stops.first] / speed_kn[stops.first - 1].clip(min=1))
        seen |= (step_s <= 2 * longest_step_s) & (np.abs(lost_s) <= settings.stop_seconds / 2)
    brisk = (fixes.seconds(braking) <= allowed_s) & seen
    return fixes, stops.where(brisk), speed_kn


def stop_spots(fixes: Fixes, stops: Stretches) -> pl.DataFrame:
    """Where these stops ended, as points in space to the nearest 0.01 nm."""
    return few_at_each_spot(pl.DataFrame(fixes.points_nm(stops.last).round(2), ["x", "y", "z"], orient="row"))


def few_at_each_spot(spots: pl.DataFrame) -> pl.DataFrame:
    """Enough to show a landing, however many years a ferry has called there."""
    return spots.filter(pl.int_range(pl.len()).over("x", "y", "z") < HABIT)


def find(scene: Scene, every_stop: pl.DataFrame | None = None) -> list[Event]:
    """If the scene holds only some ships, `every_stop` has the `stop_spots` of all."""
    fixes, stops, speed_kn = brisk_stops(scene)
    settings, derived = scene.settings, "sog" in scene.traffic.summary.derived
    stops = stops.where(~_ordinary(scene, fixes, stops, every_stop))
    if derived:  # nothing else in such data tells a launch from a tanker
        ship = fixes.ship[stops.first]
        stops = stops.where(np.bincount(ship)[ship] < HABIT)

    events = []
    for first, last in zip(*stops.where(_borne_out(fixes, stops, speed_kn, derived, settings)), strict=True):
        start_s = fixes.time_s[min(first + derived, last - 1)]
        sentence = (
            f"Went from {speed_kn[first]:.1f} kn to {speed_kn[last]:.1f} kn "
            f"within {duration_text(fixes.time_s[last] - start_s)}, "
            f"and stayed stopped for at least {duration_text(settings.stop_held_seconds)}."
        )
        if derived:
            sentence += " The speeds are worked out from positions."
        events.append(
            Event(fixes.row[last], start_s, fixes.time_s[last] + settings.stop_held_seconds, sentence)
        )
    return events


def _borne_out(
    fixes: Fixes, stops: Stretches, speed_kn: np.ndarray, derived: bool, settings: EventSettings
) -> np.ndarray:
    """Whether the positions confirm both speeds: a faulty speed field is far commoner than a crash."""
    # Between sparse positions any brisk halt looks sudden, so there the ship must lie stiller, for longer.
    glimpsed = derived & (fixes.step_s[stops.first] > settings.stop_seconds)
    hold_s = settings.stop_held_seconds * np.where(glimpsed, 3, 1)
    still_kn = settings.stop_to_kn * np.where(glimpsed, 0.2, 1.5)

    clock_s = np.append(0, np.cumsum(np.minimum(fixes.step_s[:-1], 1e5)))  # the tracks laid end to end
    earlier = np.searchsorted(clock_s, clock_s[stops.first] - 60, "right") - 1
    before_kn = fixes.knots(Stretches(np.maximum(earlier, 0), stops.first))
    held = Stretches(
        stops.last, np.minimum(np.searchsorted(clock_s, clock_s[stops.last] + hold_s), len(fixes) - 1)
    )
    at, owner = held.fixes()
    moving = np.bincount(owner, speed_kn[at] > 2 * settings.stop_to_kn, len(hold_s))
    return (
        (before_kn > 0.7 * settings.stop_from_kn)
        & (before_kn < MAX_SPEED_KN)
        & (fixes.seconds(held) >= hold_s)
        & (fixes.seconds(held) <= hold_s + 600)
        & (fixes.knots(held) < still_kn)
        & (moving < 0.3 * (held.last - held.first + 1))
    )


def _ordinary(scene: Scene, fixes: Fixes, stops: Stretches, every_stop: pl.DataFrame | None) -> np.ndarray:
    """Stops by boats that can, and at places where ships do."""
    there = fixes.take(stops.last)
    length_m = there.numbers("length")
    nimble = there.says("ship_type", *NIMBLE_TYPES) | ((length_m > 0) & (length_m < NIMBLE_M))
    points = fixes.points_nm(stops.last)
    tree = KDTree((stop_spots(fixes, stops) if every_stop is None else every_stop).to_numpy())
    landing = np.isfinite(tree.query(points, [HABIT], distance_upper_bound=LANDING_NM)[0][:, 0])
    # Groundings happen by the shore and collisions in anchorages, so a stop seen in full counts there.
    glimpsed = fixes.seconds(stops) > scene.settings.stop_seconds
    berthing = glimpsed & scene.sheltered(there.lat, there.lon, still=True)
    return nimble | landing | berthing | scene.at_berth(there.lat, there.lon)
