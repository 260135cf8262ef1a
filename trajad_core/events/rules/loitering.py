"""A ship stays slow for long, away from the shore, berths and anchorages."""

import numpy as np

from trajad_core.ais.motion import HALF_WINDOW_S
from trajad_core.events.fixes import THIN_S, Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene
from trajad_core.words import distance_text, duration_text

RARITY = 0.3  # ships wait, fish and work all the time. The rules `stopped` and `interrupted` judge the place.
DECLARED = ("At anchor", "Not under command", "Aground", "Fishing")


def find(scene: Scene) -> list[Event]:
    fixes, settings = scene.fixes.thinned, scene.settings
    if not fixes.tracks_heard_every(settings.bridge_minutes * 60):
        raise RuleOff(
            f"Reports are more than {settings.bridge_minutes:g} min apart, too far to tell what a ship did."
        )
    # A ship that creeps about in open water is not excused by brushing the shore or an anchorage.
    slow = Stretches.of_steps(scene.slow)
    slow = slow.where(slow.total(scene.lingering) >= (slow.last - slow.first) / 2)
    lingering = scene.lingering.copy()
    lingering[slow.steps()] = True

    spells = scene.with_bursts(lingering)
    lasted_s, silent_s = fixes.seconds(spells), spells.total(np.where(scene.silent, fixes.step_s, 0))
    lingered_s = spells.total(np.where(lingering, fixes.step_s, 0))
    # Thinning can hide up to a step at each end.
    kept = (lasted_s - silent_s + 2 * THIN_S >= settings.loitering_minutes * 60) & (
        lingered_s > 0.6 * lasted_s
    )
    spells, silent_s = spells.where(kept), silent_s[kept]
    if not len(silent_s):
        return []

    declared = {status: spells.total(fixes.says("status", status)) for status in DECLARED}
    sailed_nm, events = spells.total(fixes.step_nm), []
    every, reported = scene.fixes, Stretches(*(scene.fixes.at_rows(fixes.row[end]) for end in spells))
    for n, (first, last) in enumerate(zip(*reported, strict=True)):
        points = every.points_nm(slice(first, last + 1))
        middle = np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()
        seconds = every.time_s[last] - every.time_s[first]
        mean_kn = sailed_nm[n] * 3600 / seconds
        # A derived speed near either end takes in the ship's arrival or departure.
        time_s = every.time_s[first : last + 1]
        edge_s = HALF_WINDOW_S * scene.speeds_derived[every.row[first : last + 1]]
        within = (time_s > time_s[0] + edge_s) & (time_s < time_s[-1] - edge_s)
        most_kn = np.fmax.reduce(every.sog[first : last + 1][within], initial=mean_kn)
        sentence = (
            f"Lingered for {duration_text(seconds)} "
            f"within {distance_text(np.linalg.norm(points - points[middle], axis=1).max())} of one spot, "
            f"at {mean_kn:.1f} kn on average and up to {most_kn:.1f} kn."
        )
        sentence += f" It was not heard for {duration_text(silent_s[n])} of that." if silent_s[n] else ""
        steps = spells.last[n] - spells.first[n]
        sentence += "".join(
            f" It mostly reported being {said.lower()}." for said in DECLARED if declared[said][n] > steps / 2
        )
        events.append(
            Event(every.row[first + middle], every.time_s[first], every.time_s[last], sentence, rarity=RARITY)
        )
    return events
