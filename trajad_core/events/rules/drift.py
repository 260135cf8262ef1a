"""A slow ship moves in another direction than its bow points."""

import numpy as np

from trajad_core.events.fixes import THIN_S, Stretches
from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene
from trajad_core.geo import METRES_PER_NM, wrap_deg
from trajad_core.words import distance_text, duration_text

WOBBLE_S = 4 * 60  # the angle and the speed waver round their thresholds
SAME_DRIFT_S = 60 * 60
ASTERN_DEG = 150  # with its heading this far off its course, a ship is going astern
SWINGING_DEG_PER_MIN = 5  # a bow that comes round this fast is being swung; adrift, it settles
INLAND_TIMES = 3  # a river port has no room for a drift this many times the shortest, but a lake has
RARITY = 0.9


def find(scene: Scene) -> list[Event]:
    fixes, settings = scene.fixes.thinned, scene.settings
    heading = fixes.numbers("heading")
    if np.isnan(heading).all():
        raise RuleOff("The data has no heading. Drift is a heading that differs from the course.")
    sog, off_deg = fixes.sog, np.abs(wrap_deg(heading - fixes.numbers("cog")))
    askew = off_deg >= settings.drift_deg

    # A compass that is also wrong at full speed is stuck or badly mounted, or the ship is double-ended.
    fast = (sog > settings.drift_most_kn + 1) & ~np.isnan(off_deg)
    faulty = np.bincount(fixes.ship, fast & askew) > np.maximum(0.3 * np.bincount(fixes.ship, fast), 2)
    at_work = fixes.says("status", "Fishing", "Towing") | fixes.says("ship_type", "Tug", "Dredger")
    adrift = askew & (sog >= settings.drift_least_kn) & (sog <= settings.drift_most_kn)
    adrift &= scene.heard & ~scene.silent & ~faulty[fixes.ship] & ~at_work
    swung = (
        np.abs(wrap_deg(np.roll(heading, -1) - heading))
        > SWINGING_DEG_PER_MIN * np.maximum(fixes.step_s, THIN_S) / 60
    )
    # A ship that drags its anchor moves stern first too, and so may one that is disabled.
    adrift &= ~(swung | (off_deg >= ASTERN_DEG)) | fixes.says("status", "At anchor", "Not under command")

    spells = Stretches.of_steps(adrift)
    spells = spells.joined(fixes.seconds(spells.breaks()) <= WOBBLE_S)
    adrift_s = spells.total(np.where(adrift, fixes.step_s, 0))
    spells = spells.where(
        (adrift_s >= np.maximum(settings.drift_minutes * 60, 0.6 * fixes.seconds(spells)))
        & (spells.total(adrift) >= 2)
        & (fixes.miles(spells) * METRES_PER_NM >= settings.drift_m)
    )
    # Ships go astern and sideways in harbour. One that only ends by the shore may be running aground.
    ends_and_middle = (*spells, (spells.first + spells.last) // 2)
    # Rivers and lakes are land to the coastline. There, a brief spell counts as by the shore.
    brief = fixes.seconds(spells) < INLAND_TIMES * settings.drift_minutes * 60
    by_shore = np.array([scene.by_shore(fixes.lat[at], fixes.lon[at], still=brief) for at in ends_and_middle])
    in_stay = np.array([scene.stays.hold(fixes.lat[at], fixes.lon[at]) for at in ends_and_middle])
    at_berth = (by_shore & in_stay)[:2].any(axis=0)
    spells = spells.where(~(by_shore.all(axis=0) | at_berth))
    breaks = spells.breaks()
    spells = spells.joined(
        (fixes.seconds(breaks) <= SAME_DRIFT_S) & (fixes.knots(breaks) <= settings.drift_most_kn)
    )

    events = []
    for first, last, seconds, miles in zip(*spells, fixes.seconds(spells), fixes.miles(spells), strict=True):
        at = first + np.flatnonzero(adrift[first:last])
        drifted, whole = duration_text(fixes.step_s[at].sum()), duration_text(seconds)
        sentence = (
            f"Moved {distance_text(miles)} in {whole}{'' if drifted == whole else f', {drifted} of it'} "
            f"at {np.median(sog[at]):.1f} kn, with its heading {np.median(off_deg[at]):.0f}° off its course."
        )
        span_s = fixes.time_s[first], fixes.time_s[last]
        events.append(Event(fixes.row[at[len(at) // 2]], *span_s, sentence, rarity=RARITY))
    return events
