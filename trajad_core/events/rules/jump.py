"""A position moves faster than any ship can."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import impossible
from trajad_core.ais.leaps import SAME_SPELL_S
from trajad_core.events.rule import Measure, Rule, Scene
from trajad_core.events.rules.shared_mmsi import UNSET_IS_ROUTINE
from trajad_core.motion.fixes import CITED, Stretches
from trajad_core.motion.settings import JUMPS
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import LASTING_S


def follow(scene: Scene) -> pl.DataFrame:
    fixes = scene.fixes
    at = np.flatnonzero(fixes.step_nm >= scene.settings.jump_nm)
    at = at[impossible(fixes.step_nm[at], fixes.step_s[at])]
    is_false = scene.misplaced[fixes.row]
    false_since_last = np.diff(np.cumsum(is_false, dtype=np.int32)[at], prepend=0)
    jumps = fixes.spans(Stretches(at, at + 1)).with_columns(
        track=fixes.track[at],
        comes_back=is_false[at] & (2 * false_since_last > np.diff(at, prepend=0)),
        jump_nm=fixes.step_nm[at],
        jump_s=fixes.step_s[at],
        speed_kn=fixes.step_kn[at],
    )
    # A ship's jumps are one episode if they follow closely, or if the second undoes the first.
    follows = (pl.col("track").diff() == 0) & (
        (pl.col("start_s").diff() <= SAME_SPELL_S) | pl.col("comes_back")
    )
    lasted = (pl.len() > 1) & (pl.last("start_s") - pl.first("end_s") >= LASTING_S)
    episodes = jumps.group_by(episode=(~follows.fill_null(False)).cum_sum()).agg(
        pl.first(*CITED, "start_s"),
        pl.last("end_s"),
        pl.col("jump_nm", "jump_s", "speed_kn").get(pl.col("jump_nm").arg_max()),
        jumps=pl.len(),
        measure=pl.when(lasted).then(pl.lit("false position")).otherwise(pl.lit("jump")),
        size=pl.max("jump_nm"),
    )
    return episodes.with_columns(routine=UNSET_IS_ROUTINE)


def wording(jump: Any) -> str:
    return (
        f"Its position jumped {distance_text(jump.jump_nm)} in {duration_text(jump.jump_s)}, "
        f"which would take {jump.speed_kn:,.0f} kn."
        + (f" It jumped {jump.jumps} times in {duration_text(jump.duration_s)}." if jump.jumps > 1 else "")
    )


RULE = Rule(
    kind="jump",
    label="Jump",
    colour=(204, 121, 167),
    meaning="A position moves faster than any ship can.",
    look_back_s=SAME_SPELL_S,
    figures=("duration_s", "jumps", "jump_nm", "jump_s", "speed_kn"),
    measures={"jump": Measure("miles", is_harmless=True), "false position": Measure("miles")},
    wording=wording,
    settings=JUMPS,
    follow=follow,
)
