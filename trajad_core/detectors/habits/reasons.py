"""An odd stretch in an analyst's words."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from trajad_core.detectors.habits.motion import NEAR_NM, SWINGING_NM, margin_kn
from trajad_core.units import STOPPED_KN, UNDER_POWER_KN
from trajad_core.words import count_text, distance_text, duration_text
from trajad_core.yardsticks import FULL_TURN_DEG

STANDS_OUT = 1.0  # a score that a tenth of ordinary passages reach
ACROSS_DEG = 45  # a course this far off the flow crosses it, and this near its reverse is against it
TELLING_SHARE = 0.25  # a stop, or a second sign, is told if it makes up so much of the stretch


class Stretch(NamedTuple):
    timed: bool
    # From its reports:
    duration_s: float
    sailed_nm: float
    made_good_nm: float
    extent_nm: float  # across the box that holds it
    as_reported: bool  # False: the reported speeds do not fit, so these come from the positions
    reported_kn: float
    mean_kn: float
    low_kn: float
    high_kn: float
    stop_s: float  # its longest stop
    turned_deg: float  # to either side
    net_turn_deg: float
    steered_deg: float  # how much its reported course changed, to either side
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
    def jumps(self) -> bool:
        """One jump may be a manoeuvre between two reports, and a few small ones explain no long stretch."""
        jumped_nm = self.contradicted * self.worst_miss_nm
        return self.timed and self.contradicted >= 2 and jumped_nm > self.sailed_nm / 30

    @property
    def turns_unsteered(self) -> bool:
        """An old report with a new time puts a ship back on its track, still steering its course."""
        return self.timed and self.turned_deg > 180 - ACROSS_DEG and self.steered_deg < self.turned_deg / 3

    @property
    def outruns_its_reports(self) -> bool:
        """Wrong times are far commoner than a ship that understates its speed."""
        return self.timed and not self.as_reported and self.mean_kn > self.reported_kn > UNDER_POWER_KN

    @property
    def doubles_back(self) -> bool:
        return self.made_good_nm < self.sailed_nm / 2 and not self.stopped

    @property
    def stopped(self) -> bool:
        return self.timed and self.stop_s >= TELLING_SHARE * self.duration_s

    @property
    def circles(self) -> bool:
        return abs(self.net_turn_deg) > max(FULL_TURN_DEG, self.turned_deg / 2)


def sign_and_reason(stretch: Stretch, chance: dict[str, float], score: float) -> tuple[str, str]:
    """The network's `chance` of each topic chooses what to tell; the figures tell it."""
    clauses = _clauses(stretch, chance)
    sign, text = next(clauses, None) or ("route", f"keeps to the routes for most of {stretch.length}")
    if score < STANDS_OUT:
        return sign, f"Nothing stands out. Least usual: {text}"
    # Leaving the routes brings turns with it, and is then the better half of the story.
    strays = not stretch.among_routes and sign in ("turning", "circling")
    is_plain = {"route": strays, "turning": stretch.doubles_back}
    worth_telling = {topic: share + is_plain.get(topic, False) for topic, share in chance.items()}
    more = _clauses(
        stretch, {topic: share for topic, share in worth_telling.items() if share > TELLING_SHARE}
    )
    also = [words for other, words in more if other != sign][:1]
    return sign, "; ".join([text[0].upper() + text[1:], *also])


def _clauses(stretch: Stretch, chance: dict[str, float]) -> Iterator[tuple[str, str]]:
    """The sign and the words of each topic that has something to say, the likeliest first."""
    if stretch.jumps or stretch.turns_unsteered:  # then no other figure can be believed
        yield "corrupt", _corrupt(stretch)
        return
    for topic in sorted(chance, key=chance.__getitem__, reverse=True):
        if topic == "route":
            sign, words = "direction" if stretch.among_routes else "route", _route(stretch)
        elif topic == "turning":
            sign, words = "circling" if stretch.circles else "turning", _turning(stretch)
        elif stretch.outruns_its_reports:
            sign, words = "corrupt", _outrun(stretch)
        else:
            sign, words = "slowing" if stretch.mean_kn < stretch.cruise_kn else "speed", _speed(stretch)
        if words:
            yield sign, words


def _knots(*speeds_kn: float) -> str:
    """One speed, or a range."""
    return " to ".join(dict.fromkeys(f"{kn:.{1 if kn < 2.95 else 0}f}" for kn in speeds_kn)) + " kn"


def _corrupt(stretch: Stretch) -> str:
    if not stretch.jumps:
        turns = f"{stretch.turned_deg:.0f}° in {stretch.length}"
        return f"corrupt positions: they turn {turns}, and its reported course {stretch.steered_deg:.0f}°"
    jumps, miss = count_text(round(stretch.contradicted), "jump"), distance_text(stretch.worst_miss_nm)
    return f"corrupt positions: {jumps} of up to {miss} in {stretch.length}, which it cannot have sailed"


def _outrun(stretch: Stretch) -> str:
    made, reported = _knots(stretch.mean_kn), _knots(stretch.reported_kn)
    return f"corrupt positions or times: they make {made} for {stretch.length}, while it reports {reported}"


def _route(stretch: Stretch) -> str:
    mostly = f"for most of {stretch.length}"
    if not stretch.among_routes:
        known = not math.isnan(stretch.off_routes_nm)
        how_far = f", at one point by {distance_text(stretch.off_routes_nm)}" if known else ""
        where = "far from" if not known else "beside" if stretch.off_routes_nm < 3 * NEAR_NM else "off"
        return f"{where} the usual routes {mostly}{how_far}"
    off_deg = abs((stretch.course_deg - stretch.flow_deg + 180) % 360 - 180)
    if not off_deg > ACROSS_DEG / 2:
        return ""
    how = "against" if off_deg > 180 - ACROSS_DEG else "across" if off_deg > ACROSS_DEG else "at an angle to"
    own, theirs = (f"{round(degrees) % 360:03d}°" for degrees in (stretch.course_deg, stretch.flow_deg))
    return f"{how} the traffic {mostly}, at one point making {own} where ships make {theirs}"


def _turning(stretch: Stretch) -> str:
    if stretch.turned_deg < ACROSS_DEG or stretch.extent_nm < SWINGING_NM:
        return ""
    turned = f"{stretch.turned_deg:.0f}° in {stretch.length}"
    if stretch.circles:
        return f"circles, turning {turned}"
    if stretch.doubles_back:
        sailed = distance_text(stretch.sailed_nm) + (f" in {stretch.length}" if stretch.timed else "")
        return f"doubles back, sailing {sailed} to make good {distance_text(stretch.made_good_nm)}"
    if stretch.turned_deg > max(180, 2 * abs(stretch.net_turn_deg)):
        return f"turns to and fro, {turned}"
    return f"turns {turned}"


def _speed(stretch: Stretch) -> str:
    if not stretch.timed:
        return ""
    source = "" if stretch.as_reported else " by its positions"
    # The speeds of others are worth telling only where this ship's differ. They are NaN where few pass.
    low_kn, high_kn = stretch.usual_low_kn, stretch.usual_high_kn

    def others(*own_kn: float) -> str:
        differs = min(own_kn) < low_kn - margin_kn(low_kn) or max(own_kn) > high_kn + margin_kn(low_kn)
        return f", where most ships do {_knots(low_kn, high_kn)}" if differs else ""

    if stretch.stopped:
        lasted = " out of ".join(dict.fromkeys([duration_text(stretch.stop_s), stretch.length]))
        return f"stopped (under {STOPPED_KN:g} kn{source}) for {lasted}{others(STOPPED_KN)}"
    said_kn, said = stretch.mean_kn, f"averages {_knots(stretch.mean_kn)}{source} for {stretch.length}"
    excess_kn = stretch.mean_kn - stretch.cruise_kn
    if stretch.cruise_kn > STOPPED_KN and abs(excess_kn) > margin_kn(stretch.cruise_kn):
        verb, utmost_kn = ("reaches", stretch.high_kn) if excess_kn > 0 else ("slows to", stretch.low_kn)
        if abs(utmost_kn - stretch.mean_kn) > abs(excess_kn) / 2:
            said_kn, said = utmost_kn, f"{verb} {_knots(utmost_kn)}{source} within {stretch.length}"
        return f"{said}, against its own {_knots(stretch.cruise_kn)} on passage{others(said_kn)}"
    if stretch.high_kn - stretch.low_kn <= 2 * margin_kn(stretch.mean_kn):
        return said + others(said_kn)
    extremes_kn = stretch.low_kn, stretch.high_kn
    return f"speed varies from {_knots(*extremes_kn)}{source} within {stretch.length}{others(*extremes_kn)}"
