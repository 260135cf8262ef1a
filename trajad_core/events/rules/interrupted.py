"""A ship breaks off a steady passage: it loops, makes a dog-leg, doubles back, slows or stops.

The measure is the ship's own passage before and after. Bends and pilot stations are left to the count.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.speeds import MOVING_KN, UNDER_WAY_KN
from trajad_core.events.rule import HOUR_S, Measure, Rule, Scene, needs_what_ships_did, wait_hours
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.passages import PASSAGE_KN, Passage
from trajad_core.waters.rarity import WAIT
from trajad_core.words import duration_text

DEPARTS = 0.25  # a quarter slower or 15° off course: wind, current and giving way stay under it
SAME_EPISODE_S = HOUR_S  # half-way round a loop a ship is briefly on its course again
STEADY_OVER_S = 8 * HOUR_S  # on each side: a shift between two drifts or anchorages is shorter
SPARE_SPEED = 1.3  # a merchant ship on passage cannot go this many times faster
ERRATIC_SHARE = 0.15  # of the episode; less may be one late time stamp
LEAST_SIZE = 0.05  # smaller episodes are ships that give way
BACK_DEG = 120  # a smaller alteration leaves the course, and this goes back on it
LOOP_DEG = 300  # of a full turn, the first and last of which may fall between two fixes


def follow(scene: Scene) -> pl.DataFrame:
    passage = scene.passage
    episodes = _episodes(passage)
    departure = np.where(passage.departure > DEPARTS, passage.departure, 0)
    # Ships ease their speed and alter a little for weather and traffic, so sharpness counts most.
    sharpness = np.maximum.reduceat(departure, episodes.first) ** 2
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
            did=pl.when(pl.Series(corrupt)).then(pl.lit("Gave erratic positions for")).otherwise("did")
        ),
        size=size,
        routine=pl.when(pl.Series(corrupt)).then(pl.lit("corrupt positions")),
    )


def _episodes(passage: Passage) -> Stretches:
    departed = np.flatnonzero(passage.departure > DEPARTS)
    # Only the time back on passage parts two episodes, however far apart the reports are.
    between = Stretches(departed[:-1] + 1, departed[1:] - 1)
    same = (passage.total(1, between) < SAME_EPISODE_S) & (np.diff(passage.number[departed]) == 0)
    return Stretches(departed, departed).joined(same)


def _steadiness(passage: Passage, episodes: Stretches) -> np.ndarray:
    """From 0 to 1, how plainly the ship was on passage before or after."""
    clock_s, (first, last) = passage.clock_s, episodes
    before = Stretches(np.searchsorted(clock_s, clock_s[first] - STEADY_OVER_S), first - 1)
    after = Stretches(last + 1, np.searchsorted(clock_s, clock_s[last] + STEADY_OVER_S, "right") - 1)

    def steadiness(side: Stretches) -> np.ndarray:
        """The share of its way that it made good, less where under an hour was heard."""
        sailed = passage.total(np.abs(passage.reported), side)
        straight = np.abs(passage.total(passage.reported, side)) / np.maximum(sailed, 1)
        on_passage_s = passage.total(passage.departure <= DEPARTS, side)
        return straight**2 * on_passage_s / np.maximum(passage.total(1, side), HOUR_S)

    # One side is enough: the other may be a port, or not have happened yet.
    return np.maximum(steadiness(before), steadiness(after))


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
    beside = _passage_beside(passage, first, last)
    turned_deg = np.angle(passage.reported[at] * passage.held[at].conj(), deg=True)[knots > PASSAGE_KN]
    slow = at[knots < UNDER_WAY_KN]

    if len(slow) > 1 and slow[-1] - slow[0] >= (last - first) / 3:
        first, last = slow[0], slow[-1]
        got_going = (np.abs(passage.reported[first:last]) > UNDER_WAY_KN).mean() > DEPARTS
        got_going |= (np.abs(passage.reported[first:last]) > PASSAGE_KN).any()
        did = (
            "Kept slowing to under 2 kn on passage for" if got_going else "Stopped or drifted on passage for"
        )
        is_like = WAIT
    else:
        # From the last fix on passage to the first one back on it.
        first = first - passage.heard[first - 1]
        last = last + passage.heard[last]
        did = _manoeuvre(turned_deg)
        is_like = None
    step_s = fixes.step_s[first:last]
    made_good_kn, course_deg = _made_good(fixes, Stretches(first, last))
    return beside | {
        "did": did,
        "is_like": is_like,
        "slowest_kn": knots.min(),
        "first": int(first),
        "last": int(last),
        "made_good_kn": made_good_kn,
        "course_deg": course_deg,
        "widest_turn_deg": np.abs(turned_deg).max(initial=0),
        "unheard_s": step_s[step_s > silence_s].sum(),
    }


def _manoeuvre(turned_deg: np.ndarray) -> str:
    """From the angles off the passage's course while under way."""
    widest_deg = np.abs(turned_deg).max(initial=0)
    if widest_deg < np.degrees(DEPARTS):
        return "Slowed on passage for"
    mostly_back = (np.abs(turned_deg) >= BACK_DEG).mean() > 0.6
    if abs(geo.wrap_deg(np.diff(turned_deg, prepend=0, append=0)).sum()) >= LOOP_DEG and not mostly_back:
        return "Sailed a loop for"
    return "Left its course for" if widest_deg < BACK_DEG else "Doubled back for"


def _passage_beside(passage: Passage, first: np.ndarray, last: np.ndarray) -> dict[str, Any]:
    """What the ship made good in the hour before the episode or, if that was not heard, after it."""
    clock_s = passage.clock_s
    before = Stretches(np.searchsorted(clock_s, clock_s[first] - HOUR_S), first - 1)
    after = Stretches(last + 1, np.searchsorted(clock_s, clock_s[last] + HOUR_S, "right") - 1)
    for side, when in ((before, "before"), (after, "after")):
        if side.last > side.first and passage.fixes.knots(side) > UNDER_WAY_KN:
            knots, course_deg = _made_good(passage.fixes, side)
            return {"passage_when": when, "passage_kn": knots, "passage_course_deg": course_deg}
    return {"passage_when": ""}


def _made_good(fixes: Fixes, span: Stretches) -> tuple[float, float]:
    """The speed and the course."""
    first, last = span
    east, north = geo.offset_nm(fixes.lat[first], fixes.lon[first], fixes.lat[last], fixes.lon[last])
    return float(fixes.knots(span)), float(geo.course_deg(east, north))


def wording(episode: Any) -> str:
    def velocity(knots: float, course_deg: float) -> str:
        return f"{knots:.1f} kn" + (f" on {round(course_deg) % 360:03d}°" if knots >= MOVING_KN else "")

    sentence = f"{episode.did} {duration_text(episode.duration_s)}. "
    sentence += f"It made good {velocity(episode.made_good_kn, episode.course_deg)}"
    if episode.passage_when:
        sentence += (
            f", against {velocity(episode.passage_kn, episode.passage_course_deg)} {episode.passage_when}"
        )
    if episode.did.startswith("Slowed"):
        sentence += f", and was down to {episode.slowest_kn:.1f} kn"
    unheard = f" It was not heard for {duration_text(episode.unheard_s)} of that time."
    return f"{sentence}.{unheard if episode.unheard_s else ''}"


RULE = Rule(
    kind="interrupted",
    label="Passage interrupted",
    colour=(0, 114, 178),
    meaning="A ship breaks off a steady passage: it loops, doubles back, slows or stops.",
    look_back_s=STEADY_OVER_S,
    figures=(
        *("duration_s", "unheard_s", "made_good_kn", "course_deg", "widest_turn_deg"),
        *("slowest_kn", "passage_kn", "passage_course_deg"),
    ),
    measures={"passage lost": Measure("1 for an hour stopped, 4 for an hour going back")},
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    is_movement=True,
    opens_with_duration=True,
)
