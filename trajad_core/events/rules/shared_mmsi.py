"""Two ships send on one MMSI at the same time. The import has already told their tracks apart."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.senders import UNSET
from trajad_core.events.rule import Measure, Rule, Scene
from trajad_core.geo import distance_nm
from trajad_core.words import distance_text, duration_text
from trajad_core.yardsticks import AWAY_S, CUSTOM, MOSTLY

UNSET_IS_ROUTINE = pl.when(pl.col("mmsi").str.contains(UNSET)).then(pl.lit("transponders not set up"))


def follow(scene: Scene) -> pl.DataFrame:
    reports = scene.traffic.reports
    # A turn is a report followed soon by one of another track on the same MMSI.
    row = np.flatnonzero(np.diff(reports["track"].to_numpy()))
    one, other = (reports.select("mmsi", "time", "lat", "lon", "track")[at] for at in (row, row + 1))
    turns = pl.DataFrame(
        {
            "row": row,
            "mmsi": one["mmsi"],
            "start_s": one["time"].dt.epoch("ms") / 1000,
            "end_s": other["time"].dt.epoch("ms") / 1000,
            "track": other["track"],
            "apart_nm": distance_nm(
                *(end[axis].to_numpy() for end in (one, other) for axis in ("lat", "lon"))
            ),
        }
    ).filter(
        one["mmsi"] == other["mmsi"],
        pl.col("end_s") - pl.col("start_s") <= scene.settings.bridge_minutes * 60,
    )
    spell = (pl.col("start_s").diff() > AWAY_S).fill_null(False).cum_sum()
    spells = (
        turns.group_by("mmsi", spell.alias("spell"))
        .agg(
            pl.col("row", "start_s").min(),
            pl.col("end_s").max(),
            pl.col("apart_nm").median(),
            ships=pl.col("track").n_unique(),
            turns=pl.len(),
        )
        .filter(pl.col("turns") > CUSTOM)
    )
    spells = spells.filter(~pl.col("mmsi").is_in(_echoes(reports, spells["mmsi"])))
    return scene.fixes.cited(scene.fixes.at_rows(spells["row"].to_numpy())).with_columns(
        *spells.drop("mmsi", "spell", "row"), size=spells["turns"], routine=UNSET_IS_ROUTINE
    )


def _echoes(reports: pl.DataFrame, suspects: pl.Series) -> list[str]:
    """The MMSIs on which one track only repeats another's positions: a receiver that delivers late."""
    theirs = reports.select("mmsi", "track", "lat", "lon").filter(pl.col("mmsi").is_in(suspects.to_list()))
    repeated = (pl.col("track").n_unique().over("mmsi", "lat", "lon") > 1).alias("repeated")
    shares = theirs.with_columns(repeated).group_by("mmsi", "track").agg(pl.col("repeated").mean())
    return shares.filter(pl.col("repeated") > 1 - MOSTLY)["mmsi"].to_list()


def wording(spell: Any) -> str:
    return (
        f"{spell.ships} ships about {distance_text(spell.apart_nm)} apart sent on this MMSI "
        f"for {duration_text(spell.duration_s)}, taking turns {spell.turns:,} times."
    )


RULE = Rule(
    kind="shared_mmsi",
    label="Shared MMSI",
    colour=(120, 70, 170),
    meaning="Two ships send on one MMSI at the same time.",
    look_back_s=AWAY_S,
    figures=("duration_s", "ships", "apart_nm", "turns"),
    measures={"shared MMSI": Measure("turns taken")},
    wording=wording,
    follow=follow,
)
