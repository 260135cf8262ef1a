"""A slow ship moves in another direction than its bow points."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.events.rule import Measure, Need, Rule, Scene, giving, wait_hours
from trajad_core.geo import METRES_PER_NM, wrap_deg
from trajad_core.motion.fixes import THIN_S, Fixes, Stretches
from trajad_core.motion.settings import Setting
from trajad_core.units import HOUR_S
from trajad_core.waters.rarity import WAIT
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import BRIEF_S, CUSTOM, MOSTLY, PASSAGE_S

ASTERN_DEG = 150  # with its heading this far off its course, a ship is going astern
SWINGING_DEG_PER_MIN = 5  # a bow that comes round this fast is being swung; adrift, it settles
INLAND_TIMES = 3  # a river port has no room for a drift this many times the shortest, but a lake has
SETTINGS = (
    Setting("drift_least_kn", 1.0, (0.2, 10), "From (kn)", "Slower than this, the course is mostly noise."),
    Setting("drift_most_kn", 5.0, (0.5, 15), "Up to (kn)", "Faster ships are under power."),
    Setting("drift_deg", 45.0, (10, 170), "Heading off course by (°)", "The angle between bow and movement."),
    Setting("drift_minutes", 10.0, (2, 1440), "Lasts (min)", "Shorter spells are turns."),
    Setting("drift_m", 500.0, (50, 50_000), "Carries the ship (m)", "Less is a swing round the anchor."),
)


def needs(scene: Scene) -> list[Need]:
    fixes, settings = scene.fixes.thinned, scene.settings
    off_deg = _off_course_deg(fixes)
    # A compass that is also wrong at full speed is stuck or badly mounted, or the ship is double-ended.
    fast = (fixes.sog > settings.drift_most_kn + 1) & ~np.isnan(off_deg)
    askew = np.bincount(fixes.ship, fast & (off_deg >= settings.drift_deg))
    faulty = askew > np.maximum((1 - MOSTLY) * np.bincount(fixes.ship, fast), CUSTOM - 1)
    return [
        Need(giving(scene, "heading"), "With no heading, drift cannot be told from steering."),
        Need(~faulty, "It takes a heading that agrees with the course at full speed."),
    ]


def _off_course_deg(fixes: Fixes) -> np.ndarray:
    return np.abs(wrap_deg(fixes.numbers("heading") - fixes.numbers("cog")))


def follow(scene: Scene) -> pl.DataFrame:
    fixes, settings = scene.fixes.thinned, scene.settings
    sog, heading, off_deg = fixes.sog, fixes.numbers("heading"), _off_course_deg(fixes)
    at_work = fixes.says("status", "Fishing", "Towing") | fixes.says("ship_type", "Tug", "Dredger")
    adrift = (
        (off_deg >= settings.drift_deg) & (sog >= settings.drift_least_kn) & (sog <= settings.drift_most_kn)
    )
    adrift &= scene.heard & ~scene.silent & ~at_work
    swung = (
        np.abs(wrap_deg(np.roll(heading, -1) - heading))
        > SWINGING_DEG_PER_MIN * np.maximum(fixes.step_s, THIN_S) / 60
    )
    # A ship that drags its anchor moves stern first too, and so may one that is disabled.
    adrift &= ~(swung | (off_deg >= ASTERN_DEG)) | fixes.says("status", "At anchor", "Not under command")

    spells = Stretches.of_steps(adrift)
    spells = spells.joined(fixes.seconds(spells.breaks()) <= BRIEF_S)
    adrift_s = spells.total(np.where(adrift, fixes.step_s, 0))
    spells = spells.where(
        (adrift_s >= settings.drift_minutes * 60)
        & (spells.total(adrift) >= 2)
        & (fixes.miles(spells) * METRES_PER_NM >= settings.drift_m)
    )
    # Ships go astern and sideways in harbour. One that only ends by the shore may be running aground.
    ends_and_middle = (*spells, (spells.first + spells.last) // 2)
    # Rivers and lakes are land to the coastline. There, a brief spell counts as by the shore.
    brief = fixes.seconds(spells) < INLAND_TIMES * settings.drift_minutes * 60
    by_shore = np.array(
        [scene.waters.by_shore(fixes.lat[at], fixes.lon[at], still=brief) for at in ends_and_middle]
    )
    in_stay = np.array([scene.waters.stays.hold(fixes.lat[at], fixes.lon[at]) for at in ends_and_middle])
    at_berth = (by_shore & in_stay)[:2].any(axis=0)
    spells = spells.where(~(by_shore.all(axis=0) | at_berth))
    breaks = spells.breaks()
    spells = spells.joined(
        (fixes.seconds(breaks) <= PASSAGE_S) & (fixes.knots(breaks) <= settings.drift_most_kn)
    )

    drifting = [first + np.flatnonzero(adrift[first:last]) for first, last in zip(*spells, strict=True)]
    return fixes.spans(spells).with_columns(
        moved_nm=fixes.miles(spells),
        adrift_s=spells.total(np.where(adrift, fixes.step_s, 0)),
        speed_kn=np.array([np.median(sog[at]) for at in drifting]),
        off_course_deg=np.array([np.median(off_deg[at]) for at in drifting]),
        is_like=pl.lit(WAIT),
        size=wait_hours(spells.total(np.where(adrift, fixes.step_s, 0))),
    )


def wording(drift: Any) -> str:
    adrift, whole = duration_text(drift.adrift_s), duration_text(drift.duration_s)
    return (
        f"Moved {distance_text(drift.moved_nm)} in {whole}{'' if adrift == whole else f', {adrift} of it'} "
        f"at {drift.speed_kn:.1f} kn, with its heading {drift.off_course_deg:.0f}° off its course."
    )


RULE = Rule(
    kind="drift",
    label="Drift",
    colour=(86, 180, 233),
    meaning="A ship moves slowly in another direction than its bow points.",
    look_back_s=6 * HOUR_S,  # for a passage that shows its compass to be sound
    figures=("duration_s", "moved_nm", "adrift_s", "speed_kn", "off_course_deg"),
    measures={"drift": Measure("hours adrift", ranking.WAIT_HOURS)},
    wording=wording,
    needs=needs,
    settings=SETTINGS,
    follow=follow,
    is_movement=True,
)
