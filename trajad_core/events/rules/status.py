"""A ship says that it is in trouble, or gives a status that its movement belies."""

import numpy as np

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.speeds import STOPPED_KN
from trajad_core.events.fixes import Fixes, Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene
from trajad_core.words import distance_text, duration_text

LEAST_S = 3 * 60  # less is a slip of the hand, or a garbled message
SAME_SPELL_S = 60 * 60
STEAMING_KN = 8.0  # no current carries a ship this fast, moored, anchored or disabled
STEAMING_S = 10 * 60
STALE = "status left unchanged"
PASSAGE_BEFORE_S = 60 * 60
BUSY_SHIPS = 20  # that pass within a few miles


def find(scene: Scene) -> list[Event]:
    if "status" not in scene.traffic.reports.columns:
        raise RuleOff("The data has no navigational status.")
    return [
        *_in_trouble(scene, "Aground"),
        *_in_trouble(scene, "Not under command"),
        *_belied(scene, "Moored"),
        *_belied(scene, "At anchor"),
    ]


def _spells(scene: Scene, said: np.ndarray, least_s: float) -> tuple[Stretches, np.ndarray]:
    """The spells of steps that are marked at both ends, and the marked time in each."""
    fixes = scene.fixes.thinned
    marked = said & np.roll(said, -1) & scene.heard
    spells = Stretches.of_steps(marked)
    spells = spells.joined(fixes.seconds(spells.breaks()) <= SAME_SPELL_S)
    marked_s = spells.total(np.where(marked, fixes.step_s, 0))
    return spells.where(marked_s >= least_s), marked_s[marked_s >= least_s]


def _opening(fixes: Fixes, status: str, first: int, last: int, said_s: float) -> str:
    seconds = fixes.time_s[last] - fixes.time_s[first]
    said, whole = duration_text(said_s), duration_text(seconds)
    return f"Reported being {status.lower()} for {said}" + (f" out of {whole}" if whole != said else "")


def _in_trouble(scene: Scene, status: str) -> list[Event]:
    fixes = scene.fixes.thinned
    spells, said_s = _spells(scene, fixes.says("status", status), LEAST_S)
    if not len(said_s):
        return []
    first = spells.first
    made_kn = spells.total(fixes.step_nm) * 3600 / fixes.seconds(spells)
    earlier = fixes.reach(first, -PASSAGE_BEFORE_S, scene.settings.bridge_minutes * 60)
    came_under_way = fixes.knots(Stretches(earlier, first)) > 2 * STOPPED_KN
    at_berth = scene.stays.hold(fixes.lat[first], fixes.lon[first])
    # Ships that wait for orders on the high seas often drift "not under command". In traffic it is news.
    ships_near = scene.passing.ships_round(fixes.lat[first], fixes.lon[first])

    events = []
    for n, (first, last) in enumerate(zip(*spells, strict=True)):
        if status == "Aground":
            stale, rarity = made_kn[n] > STOPPED_KN, 2.5 if came_under_way[n] else 0.8
        else:
            stale, rarity = made_kn[n] > STEAMING_KN, 0.4 + 0.8 * min(ships_near[n] / BUSY_SHIPS, 1) ** 2
            rarity = max(rarity, 0.6) if came_under_way[n] else rarity
        stale |= at_berth[n] and not came_under_way[n]
        sentence = (
            f"{_opening(fixes, status, first, last, said_s[n])}, while making {made_kn[n]:.1f} kn on average."
        )
        span_s = fixes.time_s[first], fixes.time_s[last]
        events.append(
            Event(fixes.row[first], *span_s, sentence, rarity=rarity, routine=STALE if stale else None)
        )
    return events


def _belied(scene: Scene, status: str) -> list[Event]:
    fixes = scene.fixes.thinned
    # Both the positions and the reported speed must show it.
    steaming = (fixes.step_kn > STEAMING_KN) & (fixes.step_kn < MAX_SPEED_KN) & (fixes.sog > STEAMING_KN)
    steaming &= fixes.says("status", status)
    spells, said_s = _spells(scene, steaming, STEAMING_S)
    events = []
    for first, last, seconds, miles in zip(*spells, said_s, fixes.miles(spells), strict=True):
        at = first + np.flatnonzero(steaming[first : last + 1])
        knots = float(np.median(fixes.sog[at]))
        sentence = (
            f"{_opening(fixes, status, first, last, seconds)}, while making {knots:.1f} kn. "
            f"It ended {distance_text(miles)} from where it began."
        )
        # Mostly a crew forgot to change it after leaving. At sea speed, that is long past.
        rarity = 0.55 if knots >= 12 and seconds >= 2 * STEAMING_S else 0.35
        events.append(
            Event(
                fixes.row[at[len(at) // 2]], fixes.time_s[first], fixes.time_s[last], sentence, rarity=rarity
            )
        )
    return events
