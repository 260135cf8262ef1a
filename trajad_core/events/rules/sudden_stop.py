"""A ship loses all its speed within a few of its lengths, as in a grounding or a collision."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.events.rule import Measure, Need, Rule, Scene, heard_every
from trajad_core.geo import METRES_PER_NM
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.settings import BRISK_STOPS, Setting, Thresholds
from trajad_core.motion.ships import SMALL_CRAFT
from trajad_core.motion.stops import run_m
from trajad_core.ranking import ORDINARY_LENGTH_M, SMALL_CRAFT_M
from trajad_core.waters.berths import LANDING_STOPS
from trajad_core.waters.rarity import BERTHED
from trajad_core.words import distance_text, duration_text

LANDING_NM = 0.1
APPROACH_S = 60  # the positions over this time must bear out the speed before
LONGEST_WAIT_S = 420  # for a report that shows the ship still stopped
SETTINGS = (
    *BRISK_STOPS,
    Setting("stop_held_seconds", 60.0, (10, 3600), "Held for (s)", "A shorter stop is a faulty speed field."),
)


def needs(scene: Scene) -> list[Need]:
    why = f"It takes reports at most {LONGEST_WAIT_S // 60} min apart to tell how short a ship stopped."
    return [Need(heard_every(scene.fixes, LONGEST_WAIT_S), why)]


def follow(scene: Scene) -> pl.DataFrame:
    settings = scene.settings
    fixes, speed_kn, brisk = scene.brisk_stops
    stops = brisk.where(~_ordinary(scene, fixes, brisk))
    speeds_derived = scene.speeds_derived[fixes.row]
    confirmed, held = _borne_out(fixes, stops, speed_kn, speeds_derived[stops.first], settings)
    stops, held = stops.where(confirmed), held.where(confirmed)

    (first, last), derived = stops, speeds_derived[stops.first]
    braking = Stretches(np.minimum(first + derived, last - 1), last)
    length_m, ran_m = fixes.take(last).numbers("length"), run_m(fixes, speed_kn, stops)
    has_length, ship = length_m > 0, fixes.ship[last]
    # Without a length, nothing but a habit of stopping tells a launch from a tanker.
    habit = np.where(
        has_length, 1, np.bincount(fixes.ship[brisk.last], minlength=len(fixes.mmsi_of_ships))[ship]
    )
    may_be_ferry = ~has_length | fixes.take(last).says("ship_type", "Passenger")
    lengths = ran_m / np.where(has_length, length_m, ORDINARY_LENGTH_M)
    return fixes.spans(Stretches(last, last)).with_columns(
        pl.col("end_s") + settings.stop_held_seconds,
        from_kn=speed_kn[first],
        to_kn=speed_kn[last],
        braking_s=fixes.seconds(braking),
        held_s=fixes.seconds(held),
        moved_nm=fixes.miles(held),
        from_positions=derived,
        ran_nm=ran_m / METRES_PER_NM,
        lengths=np.where(has_length, lengths, np.nan),
        measure=pl.Series(np.where(has_length, "short stop", "short stop, length unknown"), dtype=pl.String),
        size=1 / lengths / habit,
        # Only a ferry's engines stop it in its own length, so then it counts whether ships lie there.
        is_like=pl.when(pl.Series(may_be_ferry)).then(pl.lit(BERTHED)),
        is_grave=(length_m >= ORDINARY_LENGTH_M) & (lengths <= 1) & ~may_be_ferry,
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
    # One that only moves like a boat may be a ferry full of people, so that is left to the count.
    nimble = there.says("ship_type", *SMALL_CRAFT, "High-speed craft") | (
        there.numbers("length") < SMALL_CRAFT_M
    )
    points = fixes.points_nm(stops.last)
    landing = np.isfinite(
        scene.waters.landings.query(points, [LANDING_STOPS], distance_upper_bound=LANDING_NM)[0][:, 0]
    )
    # Groundings happen by the shore and collisions in anchorages, so only a berth is an excuse.
    return nimble | landing | there.says("status", "Moored") | scene.waters.at_berth(there.lat, there.lon)


def wording(stop: Any) -> str:
    lengths = "" if stop.lengths is None else f" ({stop.lengths:.1f} times its length)"
    return (
        f"Went from {stop.from_kn:.1f} kn to {stop.to_kn:.1f} kn within {duration_text(stop.braking_s)} "
        f"and {distance_text(stop.ran_nm)}{lengths}, "
        f"and {duration_text(stop.held_s)} later had moved {distance_text(stop.moved_nm)}."
        + (" The speeds are worked out from positions." if stop.from_positions else "")
    )


RULE = Rule(
    kind="sudden_stop",
    label="Sudden stop",
    colour=(213, 94, 0),
    meaning="A ship loses all its speed within seconds, or within a few of its own lengths.",
    look_back_s=2 * LONGEST_WAIT_S,
    figures=("from_kn", "to_kn", "braking_s", "ran_nm", "lengths", "held_s", "moved_nm", "from_positions"),
    measures={
        name: Measure("one over the lengths that it ran", is_local=True)
        for name in ("short stop", "short stop, length unknown")
    },
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
    is_moment=True,
)
