"""A ship says that it is in trouble, or that it is moored or at anchor while it sails."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.events.rule import Measure, Need, Rule, Scene, giving
from trajad_core.motion.fixes import Stretches
from trajad_core.units import MOORED_KN, STOPPED_KN
from trajad_core.waters.rarity import WAIT, kind_of_waters
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import LASTING_S, PASSAGE_KN, PASSAGE_S, REPORT_S

IN_TROUBLE = ("Aground", "Not under command")
STALE = "status left unchanged"


def follow(scene: Scene) -> pl.DataFrame:
    in_trouble = [_in_trouble(scene, status) for status in IN_TROUBLE]
    sailing = [_sailing_while(scene, status) for status in ("Moored", "At anchor")]
    return pl.concat([*in_trouble, *sailing], how="diagonal_relaxed")


def _spells(scene: Scene, said: np.ndarray, least_s: float) -> tuple[Stretches, np.ndarray]:
    """The spells of steps that are marked at both ends, and the marked time in each."""
    fixes = scene.fixes.thinned
    marked = said & np.roll(said, -1) & scene.heard
    spells = Stretches.of_steps(marked)
    spells = spells.joined(fixes.seconds(spells.breaks()) <= PASSAGE_S)
    marked_s = spells.total(np.where(marked, fixes.step_s, 0))
    return spells.where(marked_s >= least_s), marked_s[marked_s >= least_s]


def _in_trouble(scene: Scene, status: str) -> pl.DataFrame:
    fixes = scene.fixes.thinned
    spells, said_s = _spells(scene, fixes.says("status", status), REPORT_S)
    if not len(said_s):
        return pl.DataFrame()
    first = spells.first
    made_kn = spells.total(fixes.step_nm) * 3600 / fixes.seconds(spells)
    earlier = fixes.reach(first, -PASSAGE_S, scene.settings.bridge_minutes * 60)
    came_under_way = fixes.knots(Stretches(earlier, first)) > 2 * STOPPED_KN
    at_berth = scene.waters.stays.hold(fixes.lat[first], fixes.lon[first])
    # Ships that wait for orders on the high seas drift "not under command". There only their passage tells.
    is_at_sea = kind_of_waters(fixes.lat[first], fixes.lon[first]).is_in(("offshore", "ocean"))
    in_traffic = scene.waters.passing.ships_round(fixes.lat[first], fixes.lon[first]) >= ranking.BUSY_SHIPS
    stale = made_kn > (STOPPED_KN if status == "Aground" else PASSAGE_KN)
    stale |= (at_berth | (made_kn < MOORED_KN) & (status != "Aground")) & ~came_under_way
    return fixes.spans(spells).with_columns(
        status=pl.lit(status),
        reported_s=said_s,
        speed_kn=made_kn,
        measure=pl.when(is_at_sea & (status != "Aground"))
        .then(pl.lit("adrift at sea"))
        .otherwise(pl.lit(status.lower())),
        size=np.minimum(said_s / 3600, ranking.DISABLED_HOURS) * np.where(in_traffic, 1, 0.5),
        is_like=pl.lit(WAIT),
        is_grave=~stale & (status == "Aground"),
        routine=pl.when(pl.Series(stale)).then(pl.lit(STALE)),
    )


def _sailing_while(scene: Scene, status: str) -> pl.DataFrame:
    fixes = scene.fixes.thinned
    # Both the positions and the reported speed must show it.
    steaming = (fixes.step_kn > PASSAGE_KN) & (fixes.step_kn < MAX_SPEED_KN) & (fixes.sog > PASSAGE_KN)
    steaming &= fixes.says("status", status)
    spells, said_s = _spells(scene, steaming, LASTING_S)
    steps = [first + np.flatnonzero(steaming[first : last + 1]) for first, last in zip(*spells, strict=True)]
    knots = np.array([np.median(fixes.sog[at]) for at in steps])
    return fixes.spans(spells).with_columns(
        status=pl.lit(status),
        reported_s=said_s,
        speed_kn=knots,
        moved_nm=fixes.miles(spells),
        measure=pl.lit("wrong status"),
        size=said_s / 3600,
        routine=pl.lit(STALE),
    )


def wording(spell: Any) -> str:
    said, whole = duration_text(spell.reported_s), duration_text(spell.duration_s)
    opening = f"Reported being {spell.status.lower()} for {said}" + (
        f" out of {whole}" if whole != said else ""
    )
    if spell.status in IN_TROUBLE:
        return f"{opening}, while making {spell.speed_kn:.1f} kn on average."
    return (
        f"{opening}, while making {spell.speed_kn:.1f} kn. "
        f"It ended {distance_text(spell.moved_nm)} from where it began."
    )


RULE = Rule(
    kind="status",
    label="Status",
    colour=(110, 120, 20),
    meaning="A ship says that it is aground or not under command, or that it is moored while it sails.",
    look_back_s=PASSAGE_S,
    figures=("duration_s", "reported_s", "speed_kn", "moved_nm"),
    measures={
        "aground": Measure("hours"),
        "not under command": Measure("hours", ranking.DISABLED_HOURS, is_local=True),
        "adrift at sea": Measure("hours", is_harmless=True),
        "wrong status": Measure("hours", is_harmless=True),
    },
    wording=wording,
    needs=lambda scene: [Need(giving(scene, "status"), "It takes a navigational status.")],
    follow=follow,
)
