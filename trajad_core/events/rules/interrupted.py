"""A ship breaks off a steady passage: it loops, makes a dog-leg, turns back, stops or drifts.

In thin traffic the best witness is the ship's own passage before and after. Other ships then say whether
this is a place where passages are broken anyway, such as a bend or a pilot station.
"""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.speeds import MOVING_KN, UNDER_WAY_KN
from trajad_core.events.rule import HOUR_S, Rule, Scene, needs_what_ships_did
from trajad_core.motion.fixes import Fixes, Stretches
from trajad_core.motion.passages import PASSAGE_KN, TURNED_BACK_DEG, Passage
from trajad_core.motion.stops import is_haul
from trajad_core.waters.shore import land_around
from trajad_core.words import duration_text

DEPARTS = 0.25  # a quarter slower or 15° off course: wind, current and giving way stay under it
SAME_EPISODE_S = HOUR_S  # half-way round a loop a ship is briefly on its course again
HALF_SIZE_HOURS = 0.5  # so long stopped counts half as much as the longest stop
FULL_DEPARTURE = 1.5  # 100° off course; beyond it, more says nothing new
STEADY_OVER_S = 8 * HOUR_S  # on each side: a shift between two drifts or anchorages is shorter
SHOWS_PASSAGE_S = HOUR_S  # a crossing of a strait is heard for little longer on either side
UNSTEADY = 0.45  # a velocity that scatters by this share of itself halves the evidence
NOT_UNDER_COMMAND = 1.5  # the ship itself confirms that something is wrong
SPARE_SPEED = 1.3  # a merchant ship on passage cannot go this many times faster
ERRATIC_SHARE = 0.15  # of the episode; less may be one late time stamp

PLACE_NM = 3.0  # about the width of a traffic lane
PLACES = geo.Grid(PLACE_NM / 2)
VISIT_S = 6 * HOUR_S  # long enough that few visits are cut in two
STEAMING_KN = 8.0  # what slower workboats do at a place says nothing about a passage
USUAL_SHARE = 0.1  # where this share of ships break their passage, one more is half as rare
COAST_NM = (3, 6, 12, 25, 50, 100)
ALL_MANOEUVRE_NM = 5.0  # with no traffic to go by: all ships this near land manoeuvre, a tenth at 50 nm
COAST_AS_SHIPS = 5  # that guess weighs as much as this many ships seen to pass

MOST_RARITY = 1.45  # puts a stop of two hours in an ocean passage near 1
LEAST_RARITY = 0.25  # fainter episodes are no events
LOOP_DEG = 300  # of a full turn, the first and last of which may fall between two fixes


def follow(scene: Scene) -> pl.DataFrame:
    passage = scene.passage
    episodes = _episodes(passage)
    rarity = MOST_RARITY * _size(passage, episodes) * _steadiness(passage, episodes)
    rarity *= np.where(_mostly_says(passage, episodes, "Not under command"), NOT_UNDER_COMMAND, 1)
    # The place is the dearest question, and can only lower the rarity.
    episodes, rarity = episodes.where(rarity >= LEAST_RARITY), rarity[rarity >= LEAST_RARITY]
    rarity /= 1 + _share_that_break_off(scene, passage, episodes) / USUAL_SHARE
    episodes, rarity = episodes.where(rarity >= LEAST_RARITY), rarity[rarity >= LEAST_RARITY]
    at_anchor = _mostly_says(passage, episodes, "At anchor", "Moored")
    # Reported speeds have refuted such positions already.
    corrupt = _erratic(passage, episodes) & scene.speeds_derived[passage.fixes.row[episodes.first]]
    if not len(rarity):
        return pl.DataFrame()
    silence_s = scene.settings.bridge_minutes * 60
    measured = pl.DataFrame(
        [_measured(passage, *each, silence_s) for each in zip(*episodes, strict=True)],
        infer_schema_length=None,
    )
    routine = np.select([corrupt, at_anchor], ["corrupt positions", "waiting at anchor"], "")
    return passage.fixes.spans(Stretches(*measured["first", "last"].to_numpy().T)).with_columns(
        *measured.drop("did"),
        did=np.where(corrupt, "Gave erratic positions for", measured["did"].to_list()),
        rarity=rarity,
        routine=pl.Series(routine).replace("", None),
    )


def _episodes(passage: Passage) -> Stretches:
    departed = np.flatnonzero(passage.departure > DEPARTS)
    # Only the time back on passage parts two episodes, however far apart the reports are.
    between = Stretches(departed[:-1] + 1, departed[1:] - 1)
    same = (passage.total(1, between) < SAME_EPISODE_S) & (np.diff(passage.number[departed]) == 0)
    return Stretches(departed, departed).joined(same)


def _size(passage: Passage, episodes: Stretches) -> np.ndarray:
    """How long and how sharply the ship departed, up to `FULL_DEPARTURE`."""
    departure = np.where(passage.departure > DEPARTS, np.minimum(passage.departure, FULL_DEPARTURE), 0)
    hours = passage.total(departure, episodes) / HOUR_S
    return hours / (hours + HALF_SIZE_HOURS) * np.maximum.reduceat(departure, episodes.first)


def _steadiness(passage: Passage, episodes: Stretches) -> np.ndarray:
    """From 0 to 1, how plainly the ship was on passage before or after."""
    clock_s, (first, last) = passage.clock_s, episodes
    before = Stretches(np.searchsorted(clock_s, clock_s[first] - STEADY_OVER_S), first - 1)
    after = Stretches(last + 1, np.searchsorted(clock_s, clock_s[last] + STEADY_OVER_S, "right") - 1)

    def steadiness(side: Stretches) -> np.ndarray:
        seconds = np.maximum(passage.total(1, side), 1)
        mean_kn2 = np.abs(passage.total(passage.reported, side) / seconds) ** 2
        scatter_kn2 = passage.total(np.abs(passage.reported) ** 2, side) / seconds - mean_kn2
        seen = np.minimum(seconds / SHOWS_PASSAGE_S, 1) * (mean_kn2 > UNDER_WAY_KN**2)
        return seen / (1 + scatter_kn2 / np.maximum(mean_kn2, 1) / UNSTEADY**2)

    # One side is enough: the other may be a port, or not have happened yet.
    return np.maximum(steadiness(before), steadiness(after))


def _mostly_says(passage: Passage, episodes: Stretches, *statuses: str) -> np.ndarray:
    return passage.total(passage.fixes.says("status", *statuses), episodes) > passage.total(1, episodes) / 2


def _erratic(passage: Passage, episodes: Stretches) -> np.ndarray:
    """Scattered positions seem to manoeuvre, and give themselves away by an erratic, higher speed."""
    too_fast = np.abs(passage.tracked) > SPARE_SPEED * passage.passage_kn
    surges = np.abs(np.diff(passage.fixes.step_kn, prepend=0)) > DEPARTS * passage.passage_kn
    return passage.total(too_fast & surges, episodes) > ERRATIC_SHARE * passage.total(1, episodes)


def _share_that_break_off(scene: Scene, passage: Passage, episodes: Stretches) -> np.ndarray:
    """Of the other ships that came where each episode sets in, the share that turned, slowed or stopped."""
    fixes = passage.fixes
    departures = (np.minimum(passage.departure[a : b + 1], 1) for a, b in zip(*episodes, strict=True))
    onset = episodes.first + np.array([np.argmax(each >= 0.8 * each.max()) for each in departures], int)
    # Episodes crowd together in a port, and each place is asked about once.
    cells, place = np.unique(PLACES.cells(fixes.lat[onset], fixes.lon[onset]), return_inverse=True)
    ships = _ships_at(scene, *PLACES.centres(cells))
    came, broke_off = (
        np.bincount(ships["at"], each, len(cells))[place] for each in (None, ships["broke_off"])
    )
    asked = pl.DataFrame({"at": place, "mmsi": fixes.mmsi(onset)})
    own = asked.join(ships, ["at", "mmsi"], "left", maintain_order="left")["broke_off"]
    came, broke_off = came - own.is_not_null().to_numpy(), broke_off - own.fill_null(0).to_numpy()

    coast_nm = np.full(len(onset), 2.0 * COAST_NM[-1])
    for reach_nm in reversed(COAST_NM):
        land = land_around(fixes.lat[onset], fixes.lon[onset], reach_nm * geo.METRES_PER_NM)
        coast_nm[land.any(axis=0)] = reach_nm
    guess = np.minimum(ALL_MANOEUVRE_NM / coast_nm, 1)
    return (broke_off + COAST_AS_SHIPS * guess) / (came + COAST_AS_SHIPS)


def _ships_at(scene: Scene, lat: np.ndarray, lon: np.ndarray) -> pl.DataFrame:
    """`at, mmsi, broke_off`: each ship that came near each position, and on what share of its visits."""
    knots, course = pl.col("knots"), pl.col("course_deg").radians()
    scatter_kn = (pl.col("east_kn").var(ddof=0) + pl.col("north_kn").var(ddof=0)).sqrt()
    passed = (
        scene.waters.passing.near(lat, lon, PLACE_NM)
        .with_columns(east_kn=knots * course.sin(), north_kn=knots * course.cos())
        .group_by("at", "mmsi", pl.col("time_s") // VISIT_S)
        .agg(broke_off=scatter_kn > DEPARTS * knots.mean(), fastest_kn=knots.max())
        .filter(pl.col("fastest_kn") >= STEAMING_KN)
        .group_by("at", "mmsi")
        .agg(pl.col("broke_off").mean())
    )
    stopped = scene.waters.stops.near(lat, lon, PLACE_NM).filter(~is_haul())
    stopped = stopped.select("at", "mmsi", broke_off=1.0)
    return (
        pl.concat([passed, stopped], how="vertical_relaxed").group_by("at", "mmsi").max().sort("at", "mmsi")
    )


def _measured(passage: Passage, first: Any, last: Any, silence_s: float) -> dict[str, Any]:
    """What the ship `did` in one episode, the `first` and `last` fix of that, and its figures."""
    fixes = passage.fixes
    at = first + np.flatnonzero(passage.heard_s[first : last + 1] > 0)
    knots = np.abs(passage.reported[at])
    beside = _passage_beside(passage, first, last)
    turned_deg = np.angle(passage.reported[at] * passage.held[first].conj(), deg=True)[knots > PASSAGE_KN]
    slow = at[knots < UNDER_WAY_KN]

    if len(slow) > 1 and slow[-1] - slow[0] >= (last - first) / 3:
        first, last = slow[0], slow[-1]
        got_going = (np.abs(passage.reported[first:last]) > PASSAGE_KN).any()
        did = "Stopped more than once on passage for" if got_going else "Stopped or drifted on passage for"
    else:
        # From the last fix on passage to the first one back on it.
        first = first - passage.heard[first - 1]
        last = last + passage.heard[last]
        did = _manoeuvre(turned_deg, passage.reported[last] * passage.held[at[0]].conj())
    step_s = fixes.step_s[first:last]
    made_good_kn, course_deg = _made_good(fixes, Stretches(first, last))
    return beside | {
        "did": did,
        "first": int(first),
        "last": int(last),
        "made_good_kn": made_good_kn,
        "course_deg": course_deg,
        "widest_turn_deg": np.abs(turned_deg).max(initial=0),
        "unheard_s": step_s[step_s > silence_s].sum(),
    }


def _manoeuvre(turned_deg: np.ndarray, ends_on: complex) -> str:
    """From the angles off the passage's course while under way, and the last velocity against it."""
    widest_deg = np.abs(turned_deg).max(initial=0)
    if widest_deg < np.degrees(DEPARTS):
        return "Slowed on passage for"
    mostly_back = (np.abs(turned_deg) >= TURNED_BACK_DEG).mean() > 0.6
    if abs(geo.wrap_deg(np.diff(turned_deg, prepend=0, append=0)).sum()) >= LOOP_DEG and not mostly_back:
        return "Sailed a loop for"
    if widest_deg < TURNED_BACK_DEG:
        return "Left its course for"
    return (
        "Turned back for at least"
        if abs(np.angle(ends_on, deg=True)) >= TURNED_BACK_DEG
        else "Doubled back for"
    )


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
    unheard = f" It was not heard for {duration_text(episode.unheard_s)} of that time."
    return f"{sentence}.{unheard if episode.unheard_s else ''}"


RULE = Rule(
    kind="interrupted",
    label="Passage interrupted",
    colour=(0, 114, 178),
    meaning="A ship breaks off a steady passage: it loops, turns back or stops.",
    look_back_s=STEADY_OVER_S,
    figures=(
        *("duration_s", "unheard_s", "made_good_kn", "course_deg", "widest_turn_deg"),
        *("passage_kn", "passage_course_deg"),
    ),
    wording=wording,
    needs=needs_what_ships_did,
    follow=follow,
    is_movement=True,
    placed_at_start=True,
)
