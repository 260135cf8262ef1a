"""A ship breaks off a steady passage: it loops, makes a dog-leg, doubles back, slows or stops.

The measure is the ship's own passage before and after. Bends and pilot stations are left to the count, and so
is a ship that is early: it slows or steams about, so any ship that slowed there is a precedent for both.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.events.rule import Measure, Rule, Scene, needs_what_ships_did, unheard_text, wait_hours
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.passages import HELD_OVER_S, Passage
from trajad_core.units import HOUR_S, MOVING_KN, UNDER_POWER_KN, UNDER_WAY_KN
from trajad_core.waters.rarity import SLOWED, WAIT
from trajad_core.waters.shore import CHANNEL_M, near_shore
from trajad_core.words import duration_text
from trajad_core.yardsticks import DEPARTS, FULL_TURN_DEG, MOSTLY, PASSAGE_S

STEADY_OVER_S = 8 * HOUR_S  # on each side: a shift between two drifts or anchorages is shorter
SPARE_SPEED = 1.3  # a merchant ship on passage cannot go this many times faster
ERRATIC_SHARE = 0.15  # of the episode; less may be one late time stamp
LEAST_SIZE = 0.05  # smaller episodes are ships that give way
BACK_DEG = 120  # a smaller alteration leaves the course, and this goes back on it
HALTING, SLOWING = "Broke off its passage for", "Slowed on passage for"
LEAVING, RETURNING = "Left its course for", "doubled back"
STOP, TURN_ROUND, DEVIATION = "stop on passage", "turn round on passage", "deviation"


def follow(scene: Scene) -> pl.DataFrame:
    passage = scene.passage
    episodes = _episodes(passage)
    departure = np.where(passage.departure > DEPARTS, passage.departure, 0)
    # Ships ease their speed and alter a little for weather and traffic, so sharpness counts most.
    sharpness = np.maximum.reduceat(departure * passage.way_lost, episodes.first)
    size = (
        sharpness * np.sqrt(wait_hours(passage.total(departure, episodes))) * _steadiness(passage, episodes)
    )
    episodes, size = episodes.where(size >= LEAST_SIZE), size[size >= LEAST_SIZE]
    if not len(size):
        return pl.DataFrame()
    # Reported speeds have refuted such positions already.
    corrupt = _erratic(passage, episodes) & scene.speeds_derived[passage.fixes.row[episodes.first]]
    silence_s = scene.settings.bridge_minutes * 60
    told = pl.DataFrame(
        [_measured(passage, *each, silence_s) for each in zip(*episodes, strict=True)],
        infer_schema_length=None,
    )
    return passage.fixes.spans(Stretches(*told["first", "last"].to_numpy().T)).with_columns(
        *told.with_columns(
            did=pl.when(pl.Series(corrupt)).then(pl.lit("Moved erratically for")).otherwise("did")
        ),
        size=size,
        routine=pl.when(pl.Series(corrupt))
        .then(pl.lit("erratic track"))
        .when(pl.Series(scene.is_small(passage.fixes.take(episodes.first))) & (told["measure"] != STOP))
        .then(pl.lit("a boat's turns")),
    )


def _episodes(passage: Passage) -> Stretches:
    departed = np.flatnonzero(passage.departure > DEPARTS)
    # Only the time back on passage parts two episodes, however far apart the reports are.
    between = Stretches(departed[:-1] + 1, departed[1:] - 1)
    same = (passage.total(1, between) < PASSAGE_S) & (np.diff(passage.number[departed]) == 0)
    # The time before a ship first gets under way is no part of what then befalls it.
    same &= (np.diff(departed) == 1) | ~np.isnan(passage.medians[0][departed[:-1]])
    return Stretches(departed, departed).joined(same)


def _steadiness(passage: Passage, episodes: Stretches) -> np.ndarray:
    """From 0 to 1, how plainly the ship was on passage before and after."""
    clock_s, (first, last) = passage.clock_s, episodes
    before = Stretches(np.searchsorted(clock_s, clock_s[first] - STEADY_OVER_S), first - 1)
    after = Stretches(last + 1, np.searchsorted(clock_s, clock_s[last] + STEADY_OVER_S, "right") - 1)

    def steadiness(side: Stretches) -> np.ndarray:
        """The share of its way that it made good, less where under an hour was heard."""
        sailed = passage.total(np.abs(passage.reported), side)
        straight = np.abs(passage.total(passage.reported, side)) / np.maximum(sailed, 1)
        on_passage_s = passage.total(passage.departure <= DEPARTS, side)
        return straight**2 * on_passage_s / np.maximum(passage.total(1, side), HOUR_S)

    # A ship in trouble takes up its passage again, and one that has arrived does not. Until that is heard, it
    # has the benefit of the doubt, unless it has come to the shore.
    unheard = 1 - (passage.total(1, after) / HOUR_S).clip(max=1)
    unheard *= ~near_shore(passage.fixes.lat[last], passage.fixes.lon[last], CHANNEL_M, still=True)
    sides = np.array([steadiness(before), steadiness(after) + unheard])
    # A stop shows against either side, but a turn only against both.
    slow_s = passage.total(np.abs(passage.reported) < UNDER_WAY_KN, episodes)
    has_stopped = slow_s >= passage.total(1, episodes) / 2
    # Ships wait days for orders, and seldom lie disabled so long.
    days = (passage.fixes.seconds(episodes) / (24 * HOUR_S)).clip(min=1)
    return np.where(has_stopped, sides.mean(axis=0), sides.min(axis=0)) / np.sqrt(days)


def _erratic(passage: Passage, episodes: Stretches) -> np.ndarray:
    """Scattered positions seem to manoeuvre, and give themselves away by an erratic, higher speed."""
    too_fast = np.abs(passage.tracked) > SPARE_SPEED * passage.passage_kn
    surges = np.abs(np.diff(passage.fixes.step_kn, prepend=0)) > DEPARTS * passage.passage_kn
    return passage.total(too_fast & surges, episodes) > ERRATIC_SHARE * passage.total(1, episodes)


def _measured(passage: Passage, first: Any, last: Any, silence_s: float) -> dict[str, Any]:
    """What the ship `did` in one episode, the `first` and `last` fix of that, and its figures."""
    fixes = passage.fixes
    at = first + np.flatnonzero(passage.heard_s[first : last + 1] > 0)
    knots = np.abs(passage.reported[at])
    turned_deg = np.angle(passage.reported[at] * passage.held[at].conj(), deg=True)[knots > UNDER_POWER_KN]
    slow = at[knots < UNDER_WAY_KN]

    if len(slow) > 1 and slow[-1] - slow[0] >= (last - first) / 3:
        beside = _passage_beside(passage, first, last)
        first, last, measure = slow[0], slow[-1], STOP
        between = np.abs(passage.reported[first:last])
        has_stopped = (between < UNDER_WAY_KN).mean() >= MOSTLY and between.max() <= UNDER_POWER_KN
        did = "Stopped or drifted on passage for" if has_stopped else HALTING
        if beside["passage_when"] != "before":  # for all that was heard, it had lain at anchor
            did = "Was stopped or adrift for" if has_stopped else "Was slow or stopped for"
    else:
        did, measure = _manoeuvre(turned_deg)
        first, last = (_on_passage(passage, end, side) for end, side in ((first, -1), (last, 1)))
        beside = _passage_beside(passage, first + 1, last - 1)
    step_s = fixes.step_s[first:last]
    step_kn = np.fmax(fixes.step_kn[first:last], fixes.sog[first:last])  # rounded positions hide a slow turn
    made_good_kn, course_deg = _made_good(fixes, Stretches(first, last))
    if (
        did == LEAVING
        and fixes.miles(Stretches(first, last)) < (1 - MOSTLY) * fixes.step_nm[first:last].sum()
    ):
        did = RETURNING  # a bend in its passage hid that from the angles
    return beside | {
        "did": did,
        "measure": measure,
        "is_like": WAIT if measure == STOP else SLOWED,
        "slow_s": step_s[passage.heard[first:last] & (step_kn < UNDER_WAY_KN)].sum(),
        "slowest_kn": knots.min(),
        "first": int(first),
        "last": int(last),
        "made_good_kn": made_good_kn,
        "course_deg": course_deg,
        "widest_turn_deg": np.abs(turned_deg).max(initial=0),
        "unheard_s": step_s[step_s > silence_s].sum(),
    }


def _on_passage(passage: Passage, end: int, side: int) -> int:
    """The nearest fix before (-1) or after (1) an episode's end at which the ship held its passage's course.

    A leg of hours looks like the new course at first, so the episode itself may begin well after the turn.
    """
    usual = passage.medians[side > 0][end]
    at = end
    while passage.heard[min(at, at + side)] and abs(passage.clock_s[at] - passage.clock_s[end]) < HELD_OVER_S:
        at += side
        if not abs(np.angle(passage.reported[at] * usual.conj())) > DEPARTS:
            return at
    return end + side * passage.heard[min(end, end + side)]


def _manoeuvre(turned_deg: np.ndarray) -> tuple[str, str]:
    """The words and the measure, from the angles off the passage's course while under way."""
    widest_deg = np.abs(turned_deg).max(initial=0)
    if widest_deg < np.degrees(DEPARTS):
        return SLOWING, DEVIATION
    back_share = (np.abs(turned_deg) >= BACK_DEG).mean()
    net_turn_deg = geo.wrap_deg(np.diff(turned_deg, prepend=0, append=0)).sum()
    if abs(net_turn_deg) >= FULL_TURN_DEG and back_share <= MOSTLY:
        return "Sailed a loop for", TURN_ROUND
    return (RETURNING, TURN_ROUND) if back_share >= 1 - MOSTLY else (LEAVING, DEVIATION)


def _passage_beside(passage: Passage, first: np.ndarray, last: np.ndarray) -> dict[str, Any]:
    """What the ship made good in the hour before the episode or, if that was not heard, after it."""
    clock_s = passage.clock_s
    before = Stretches(np.searchsorted(clock_s, clock_s[first] - PASSAGE_S), first - 1)
    after = Stretches(last + 1, np.searchsorted(clock_s, clock_s[last] + PASSAGE_S, "right") - 1)
    for side, when in ((before, "before"), (after, "after")):
        if side.last > side.first and passage.fixes.knots(side) > UNDER_WAY_KN:
            knots, course_deg = _made_good(passage.fixes, side)
            return {"passage_when": when, "passage_kn": knots, "passage_course_deg": course_deg}
    return {"passage_when": ""}


def _made_good(fixes: Fixes, span: Stretches) -> tuple[float, float]:
    """The speed and the course."""
    return float(fixes.knots(span)), float(fixes.courses_deg(span))


def wording(episode: Any) -> str:
    def velocity(knots: float, course_deg: float) -> str:
        return f"{knots:.1f} kn" + (f" on {round(course_deg) % 360:03d}°" if knots >= MOVING_KN else "")

    # The time and place of an episode are those at which the ship left its course, well before it turned.
    did, more = (LEAVING, f", and {RETURNING}") if episode.did == RETURNING else (episode.did, "")
    sentence = f"{did} {duration_text(episode.duration_s)}{more}. "
    sentence += f"It made good {velocity(episode.made_good_kn, episode.course_deg)}"
    if episode.passage_when:
        sentence += (
            f", against {velocity(episode.passage_kn, episode.passage_course_deg)} {episode.passage_when}"
        )
    if episode.did == SLOWING:
        sentence += f", and was down to {episode.slowest_kn:.1f} kn"
    if episode.did == HALTING:
        sentence += f", and was under {UNDER_WAY_KN:g} kn for {duration_text(episode.slow_s)}"
    return f"{sentence}.{unheard_text(episode.unheard_s)}"


RULE = Rule(
    kind="interrupted",
    label="Passage interrupted",
    colour=(0, 114, 178),
    meaning="A ship breaks off a steady passage: it loops, doubles back, slows or stops.",
    look_back_s=STEADY_OVER_S,
    figures=(
        *("duration_s", "unheard_s", "made_good_kn", "course_deg", "widest_turn_deg"),
        *("slow_s", "slowest_kn", "passage_kn", "passage_course_deg"),
    ),
    measures=dict.fromkeys(
        (STOP, TURN_ROUND, DEVIATION), Measure("1 for an hour stopped, 4 for an hour going back")
    ),
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    is_movement=True,
    opens_with_duration=True,
)
