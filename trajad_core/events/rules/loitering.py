"""A ship stays slow for long, away from the shore, berths and anchorages."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.ais.motion import HALF_WINDOW_S
from trajad_core.events.rule import Measure, Rule, Scene, needs_what_ships_did, unheard_text, wait_hours
from trajad_core.motion.fixes import THIN_S, Stretches
from trajad_core.motion.settings import Setting
from trajad_core.units import HOUR_S
from trajad_core.waters.rarity import WAIT
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import MOSTLY

DECLARED = ("At anchor", "Not under command", "Aground", "Fishing")
SETTINGS = (
    Setting("loitering_minutes", 120.0, (10, 10_000), "Lasts (min)",
            "A spell spent mostly by the shore, at a berth or in an anchorage does not count."),
)  # fmt: skip


def follow(scene: Scene) -> pl.DataFrame:
    fixes, settings = scene.fixes.thinned, scene.settings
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
        lingered_s > MOSTLY * lasted_s
    )
    spells, silent_s = spells.where(kept), silent_s[kept]
    reported = Stretches(*(scene.fixes.at_rows(fixes.row[end]) for end in spells))
    within_nm, most_kn = np.reshape(
        [_extent(scene, *each) for each in zip(*reported, strict=True)], (-1, 2)
    ).T
    mean_kn = spells.total(fixes.step_nm) * 3600 / fixes.seconds(spells)
    mostly = [
        spells.total(fixes.says("status", each)) > (spells.last - spells.first) / 2 for each in DECLARED
    ]
    return scene.fixes.spans(reported).with_columns(
        within_nm=within_nm,
        mean_kn=mean_kn,
        most_kn=np.maximum(most_kn, mean_kn),
        unheard_s=silent_s,
        status=pl.Series(np.select(mostly, DECLARED, ""), dtype=pl.String),
        is_like=pl.lit(WAIT),
        size=wait_hours(lasted_s[kept] - silent_s),
    )


def _extent(scene: Scene, first: int, last: int) -> tuple[float, float]:
    """Of the reports in one spell: the miles from the most central to the farthest, and the highest speed."""
    fixes, spell = scene.fixes, slice(first, last + 1)
    points, time_s = fixes.points_nm(spell), fixes.time_s[spell]
    middle = int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmin())
    # A derived speed near either end takes in the ship's arrival or departure.
    edge_s = HALF_WINDOW_S * scene.speeds_derived[fixes.row[spell]]
    within = (time_s > time_s[0] + edge_s) & (time_s < time_s[-1] - edge_s)
    most_kn = np.fmax.reduce(fixes.sog[spell][within], initial=0)
    return np.linalg.norm(points - points[middle], axis=1).max(), most_kn


def wording(spell: Any) -> str:
    return (
        f"Lingered for {duration_text(spell.duration_s)} within {distance_text(spell.within_nm)} "
        f"of one spot, at {spell.mean_kn:.1f} kn on average and up to {spell.most_kn:.1f} kn."
        + unheard_text(spell.unheard_s)
        + (f" It mostly reported being {spell.status.lower()}." if spell.status else "")
    )


RULE = Rule(
    kind="loitering",
    label="Loitering",
    colour=(230, 159, 0),
    meaning="A ship stays slow, away from where ships usually stay.",
    look_back_s=3 * HOUR_S,
    figures=("duration_s", "within_nm", "mean_kn", "most_kn", "unheard_s"),
    measures={"loitering": Measure("hours slow", ranking.WAIT_HOURS, is_harmless=True)},
    wording=wording,
    needs=needs_what_ships_did,
    settings=SETTINGS,
    follow=follow,
    is_movement=True,
)
