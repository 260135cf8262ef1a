"""One ship sends no position, or a track that no ship could sail. It may be faking its position."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.ais import bad_positions as forms
from trajad_core.events.rule import Measure, Rule, Scene
from trajad_core.geo import distance_nm
from trajad_core.units import HOUR_S
from trajad_core.words import distance_text, duration_text, position_text

# A spell's form is the figure of that name, which counts its fixes. Any may have `lost` reports too.
FIGURES = (
    "duration_s",
    *forms.FORMS,
    "radius_nm",
    "speed_kn",
    "moved_nm",
    "off_nm",
    "seen_lat_deg",
    "seen_lon_deg",
)
MEASURES = {
    forms.LOST: "no position",
    **dict.fromkeys((forms.FROZEN, forms.SCATTERED), "faulty position"),
    **dict.fromkeys((forms.CIRCLE, forms.TOO_FAST), "impossible track"),
}


def spells_of(scene: Scene) -> pl.DataFrame:
    """Each spell of `BadPositions`, with FIGURES."""
    spells, fixes = scene.traffic.bad_positions.spells, scene.fixes
    moved_nm, off_nm = (
        distance_nm(*(spells[name].to_numpy() for name in ("lat", "lon", f"{end}_lat", f"{end}_lon")))
        for end in ("to", "seen")
    )
    return spells.with_columns(
        *fixes.cited(fixes.at_rows(spells["row"].to_numpy())).drop("lat", "lon"),
        *(pl.when(form=form).then("fixes").alias(form) for form in forms.FORMS if form != forms.LOST),
        *(pl.col(name).alias(f"{name}_deg") for name in ("seen_lat", "seen_lon", "to_lat", "to_lon")),
        moved_nm=moved_nm,
        off_nm=off_nm,
    ).drop("row")


def follow(scene: Scene) -> pl.DataFrame:
    """Leaps are for the rule of jumps. A position that may only be frozen is no more than a stop."""
    is_lost = pl.col("form") == forms.LOST
    spells = spells_of(scene).filter(
        pl.col("form").is_in(list(MEASURES)), pl.col("is_sure") | is_lost, ~pl.col("is_hint")
    )
    return spells.with_columns(
        measure=pl.col("form").replace_strict(MEASURES, return_dtype=pl.String),
        size=pl.when(is_lost).then(pl.col("moved_nm").fill_nan(0)).otherwise(np.float64(1)),
    )


def wording(spell: Any) -> str:
    how_long = duration_text(spell.duration_s)
    if spell.form == forms.LOST:
        moved = f" Its next position was {distance_text(spell.moved_nm)} away." if spell.moved_nm else ""
        return f"Sent reports without a position for {how_long}.{moved}"
    if spell.frozen:
        said = f", while it reported {spell.speed_kn:.1f} kn" if spell.speed_kn else ""
        return f"Its position froze under way and stood still for {how_long}{said}."
    if spell.scattered:
        return f"Its position scattered by about {distance_text(spell.radius_nm)} for {how_long}."
    if spell.too_fast:
        return f"Its position made {spell.speed_kn:.0f} kn for {how_long}, which no such ship can."
    seen = position_text(spell.seen_lat_deg, spell.seen_lon_deg)
    if spell.circle:
        return (
            f"Its position went round one exact circle, {distance_text(2 * spell.radius_nm)} across and "
            f"centred on {seen}, at {spell.speed_kn:.0f} kn for {how_long}. No ship steers so well."
        )
    if spell.thrown:
        lasted = f", and was last false {how_long} later" if spell.duration_s else ""
        return f"Its position was thrown {distance_text(spell.off_nm)} to {seen}{lasted}."
    return (
        f"Its position was {distance_text(spell.off_nm)} off, at {seen}. Only one of its two leaps was heard."
    )


RULE = Rule(
    kind="bad_position",
    label="Bad position",
    colour=(160, 90, 140),
    meaning="A ship sends no position, or one that freezes, scatters or sails an impossible track.",
    look_back_s=6 * HOUR_S,  # for two laps of a wide circle
    figures=FIGURES,
    measures={
        "no position": Measure("miles that it moved meanwhile", ranking.UNACCOUNTED_NM),
        "faulty position": Measure("spells", is_harmless=True),
        "impossible track": Measure("spells"),
    },
    wording=lambda spell: (
        wording(spell) + (" It may be faking its position." if spell.circle or spell.too_fast else "")
    ),
    follow=follow,
)
