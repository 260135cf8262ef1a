"""An odd stretch in an analyst's words."""

import math
from dataclasses import dataclass

from trajad_core.ais.speeds import STOPPED_KN
from trajad_core.detectors.habits.tuning import AGREEMENT_KN, SPEED_SPREAD, SWINGING_NM
from trajad_core.words import count_text, distance_text, duration_text

ACROSS_DEG = 45
CORRUPT = "corrupt"  # stands in for any sign where the positions cannot be believed


@dataclass(frozen=True)
class Stretch:
    timed: bool
    # From its reports:
    duration_s: float
    sailed_nm: float
    made_good_nm: float
    extent_nm: float  # across the box that holds it
    as_reported: bool  # False: the reported speeds do not fit, so these come from the positions
    mean_kn: float
    low_kn: float
    high_kn: float
    stop_s: float  # its longest stop
    turned_deg: float  # to either side
    net_turn_deg: float
    contradicted: float  # positions that the ship cannot have sailed to
    worst_miss_nm: float
    course_deg: float
    cruise_kn: float  # of the whole voyage
    # From other ships. NaN where few pass, and `flow_deg` also where they go both ways.
    usual_low_kn: float
    usual_high_kn: float
    flow_deg: float
    off_routes_nm: float  # at its farthest
    among_routes: bool

    @property
    def length(self) -> str:
        return duration_text(self.duration_s) if self.timed else distance_text(self.sailed_nm)

    @property
    def corrupt(self) -> bool:
        """One jump may be a manoeuvre between two reports, and a few small ones explain no long stretch."""
        jumped_nm = self.contradicted * self.worst_miss_nm
        return self.timed and self.contradicted >= 2 and jumped_nm > self.sailed_nm / 30


def _knots(*speeds_kn: float) -> str:
    """One speed, or a range."""
    return " to ".join(dict.fromkeys(f"{kn:.{1 if kn < 2.95 else 0}f}" for kn in speeds_kn)) + " kn"


def _course(degrees: float) -> str:
    return f"{round(degrees) % 360:03d}°"


def _off_flow_deg(stretch: Stretch) -> float:
    return abs((stretch.course_deg - stretch.flow_deg + 180) % 360 - 180)


def corrupt(stretch: Stretch) -> str:
    jumps, miss = count_text(round(stretch.contradicted), "jump"), distance_text(stretch.worst_miss_nm)
    return f"corrupt positions: {jumps} of up to {miss} in {stretch.length}, which it cannot have sailed"


def route(stretch: Stretch) -> str:
    """Also for the direction, as the one often comes with the other."""
    if math.isnan(stretch.off_routes_nm):
        return f"far from the usual routes for {stretch.length}"
    if not stretch.among_routes:
        return f"off the usual routes for {stretch.length}, by up to {distance_text(stretch.off_routes_nm)}"
    if (off_deg := _off_flow_deg(stretch)) > 15:
        how = (
            "against"
            if off_deg > 180 - ACROSS_DEG
            else "across"
            if off_deg > ACROSS_DEG
            else "at an angle to"
        )
        courses = f"steering {_course(stretch.course_deg)} where ships steer {_course(stretch.flow_deg)}"
        return f"{how} the traffic for {stretch.length}, {courses}"
    return f"takes an unusual line among the routes for {stretch.length}"


def turning(stretch: Stretch) -> str:
    turned = f"{stretch.turned_deg:.0f}° in {stretch.length}"
    if abs(stretch.net_turn_deg) > max(300, stretch.turned_deg / 2):
        return f"circles, turning {turned}"
    if stretch.made_good_nm < stretch.sailed_nm / 2:
        sailed = distance_text(stretch.sailed_nm) + (f" in {stretch.length}" if stretch.timed else "")
        return f"doubles back, sailing {sailed} to make good {distance_text(stretch.made_good_nm)}"
    if stretch.turned_deg > max(120, 3 * abs(stretch.net_turn_deg)):
        return f"weaves, turning {turned}"
    return f"turns {turned}"


def speed(stretch: Stretch) -> str:
    source = "" if stretch.as_reported else " by its positions"
    band = _knots(stretch.usual_low_kn, stretch.usual_high_kn)
    # The speeds of others are worth telling only where this ship's differ. They are NaN where few pass.
    low_kn, high_kn = stretch.usual_low_kn, stretch.usual_high_kn
    margin_kn = SPEED_SPREAD * low_kn + AGREEMENT_KN
    differs = stretch.low_kn < low_kn - margin_kn or stretch.high_kn > high_kn + margin_kn
    others = f", where most ships do {band}" if differs else ""
    if stretch.stop_s >= stretch.duration_s / 4:
        return f"stopped (under {STOPPED_KN:g} kn{source}) for {duration_text(stretch.stop_s)}{others}"
    if stretch.extent_nm < min(SWINGING_NM, stretch.sailed_nm / 3):
        return f"stays within {distance_text(SWINGING_NM)} for {stretch.length}{others}"
    held = f"averages {_knots(stretch.mean_kn)}{source} for {stretch.length}"
    if (
        stretch.cruise_kn > STOPPED_KN
        and abs(stretch.mean_kn - stretch.cruise_kn) > SPEED_SPREAD * stretch.cruise_kn + AGREEMENT_KN
    ):
        faster = stretch.mean_kn > stretch.cruise_kn
        utmost_kn = stretch.high_kn if faster else stretch.low_kn
        if abs(utmost_kn - stretch.mean_kn) > abs(stretch.mean_kn - stretch.cruise_kn) / 2:
            held = (
                f"{'reaches' if faster else 'slows to'} {_knots(utmost_kn)}{source} within {stretch.length}"
            )
        elif low_kn - margin_kn < stretch.mean_kn < high_kn + margin_kn:
            others = ""
        return f"{held}, against its own {_knots(stretch.cruise_kn)} on passage{others}"
    if stretch.high_kn - stretch.low_kn <= 2 * SPEED_SPREAD * stretch.mean_kn:
        return held + others
    varies = _knots(stretch.low_kn, stretch.high_kn)
    return f"speed varies from {varies}{source} within {stretch.length}{others}"


WORDING = {
    CORRUPT: corrupt,
    "route": route,
    "direction": route,
    "turning": turning,
    "circling": turning,
    "slowing": speed,
    "speed": speed,
}


def sentence(stretch: Stretch, signs: list[str], stands_out: bool) -> str:
    """From the signs to name, the leading one first. It tells two things at most."""
    wordings = list(dict.fromkeys(WORDING[sign] for sign in signs))
    if route in wordings and not stretch.among_routes:
        wordings.sort(key=lambda words: words is not route)  # leaving the routes brings the turns with it
    elif len(wordings) > 1 and not _off_flow_deg(stretch) > ACROSS_DEG:
        wordings = [
            words for words in wordings if words is not route
        ]  # it would say little beside the others
    text = "; ".join(words(stretch) for words in wordings[:2])
    return text[0].upper() + text[1:] if stands_out else f"Nothing stands out. Least usual: {text}"
