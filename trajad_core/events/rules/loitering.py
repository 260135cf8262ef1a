"""A ship stays slow for long, away from the shore, berths and anchorages."""

import numpy as np

from trajad_core.events.fixes import THIN_S, Stretches
from trajad_core.events.kinds import Event
from trajad_core.events.scene import Scene
from trajad_core.words import distance_text, duration_text

BREAK_S = 20 * 60  # a short burst of engine to hold position does not end the loitering
DECLARED = {
    "At anchor": "at anchor",
    "Not under command": "not under command",
    "Aground": "aground",
    "Fishing": "fishing",
}


def find(scene: Scene) -> list[Event]:
    fixes, settings = scene.fixes.thinned, scene.settings
    # A ship that creeps about in open water is not excused by brushing the shore or an anchorage.
    slow = Stretches.of_steps(scene.slow)
    slow = slow.where(slow.total(scene.lingering) >= (slow.last - slow.first) / 2)
    lingering = scene.lingering.copy()
    lingering[Stretches(slow.first, slow.last - 1).fixes()[0]] = True

    spells = Stretches.of_steps(lingering)
    breaks = spells.breaks()
    break_s = fixes.seconds(breaks)
    idled = breaks.total(fixes.step_nm) * 3600 < 2.5 * settings.slow_kn * break_s
    spells = spells.joined((break_s <= BREAK_S) & idled)
    lingered_s, lasted_s = spells.total(np.where(lingering, fixes.step_s, 0)), fixes.seconds(spells)
    # Thinning can hide up to a step at each end.
    spells = spells.where(
        (lasted_s + 2 * THIN_S >= settings.loitering_minutes * 60) & (lingered_s > 0.6 * lasted_s)
    )

    declared = {words: spells.total(fixes.says("status", status)) for status, words in DECLARED.items()}
    sailed_nm, events = spells.total(fixes.step_nm), []
    for n, (first, last) in enumerate(zip(*spells, strict=True)):
        points = fixes.points_nm(slice(first, last + 1))
        from_centre_nm = np.linalg.norm(points - points.mean(axis=0), axis=1)
        seconds = fixes.time_s[last] - fixes.time_s[first]
        sentence = (
            f"Stayed under {settings.slow_kn:g} kn for {duration_text(seconds)} "
            f"({sailed_nm[n] * 3600 / seconds:.1f} kn on average, "
            f"within {distance_text(from_centre_nm.max())}), "
            "away from any known berth or anchorage."
        )
        sentence += "".join(
            f" It reports being {w}." for w, steps in declared.items() if steps[n] > (last - first) / 2
        )
        middle = first + from_centre_nm.argmin()
        events.append(Event(fixes.row[middle], fixes.time_s[first], fixes.time_s[last], sentence))
    return events
