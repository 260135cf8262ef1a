"""A ship on the watch list is heard for the first time, or again after hours."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.ais.senders import is_imo
from trajad_core.ais.steps import changes
from trajad_core.events.rule import Measure, Rule, Scene
from trajad_core.motion.fixes import Stretches
from trajad_core.waters import Waters
from trajad_core.words import duration_text, ship_label
from trajad_core.yardsticks import AWAY_S

ARRIVAL = "arrival"


def follow(scene: Scene) -> pl.DataFrame:
    if not (watched := dict(scene.waters.watched)):
        return pl.DataFrame()
    fixes = scene.fixes.thinned
    # A ship may give its IMO number some minutes after its first position. The import has filled that in.
    ids = fixes.reports.select("mmsi", imo="imo" if "imo" in fixes.reports.columns else None)
    away_s = np.where(np.roll(scene.silent, 1), np.roll(fixes.step_s, 1), np.nan)
    at = np.flatnonzero(changes(fixes.ship) | (away_s >= AWAY_S))
    why = [
        id_.replace_strict(watched, default=None, return_dtype=pl.String)
        for id_ in ("IMO " + pl.col("imo"), pl.col("mmsi"))
    ]
    return (
        fixes.spans(Stretches(at, at))
        .with_columns(
            *ids[fixes.row[at]].cast(pl.String).select("imo", why=pl.coalesce(why)),
            away_s=away_s[at],
            speed_kn=fixes.take(at).sog,
            size=1,
        )
        .drop_nulls("why")
    )


def conclude(arrivals: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    """With the MMSI and name that last gave the same IMO number, if that MMSI was another."""
    known = waters.learnt("identities").sort("last_s", "mmsi")
    names = known.filter(field="name").group_by("mmsi").agg(old_name=pl.last("value"))
    numbers = known.filter(is_imo(pl.col("value")), field="imo").join(
        names, "mmsi", "left", maintain_order="left"
    )
    numbers = numbers.select("old_name", "first_s", "last_s", imo="value", old_mmsi="mmsi")
    earlier = arrivals.select("mmsi", "imo", "start_s").join(numbers, "imo", maintain_order="right")
    earlier = earlier.filter(pl.col("first_s") < pl.col("start_s")).unique(["mmsi", "start_s"], keep="last")
    earlier = earlier.filter(pl.col("old_mmsi") != pl.col("mmsi"), pl.col("last_s") <= pl.col("start_s"))
    return arrivals.join(earlier["mmsi", "start_s", "old_mmsi", "old_name"], ["mmsi", "start_s"], "left")


def wording(arrival: Any) -> str:
    speed = "" if arrival.speed_kn is None else f", making {arrival.speed_kn:.1f} kn"
    away = f", after {duration_text(arrival.away_s)} unheard" if arrival.away_s else ""
    old = (
        arrival.old_mmsi
        and f" Its IMO number was last given by {ship_label(arrival.old_name, arrival.old_mmsi)}."
    )
    return f"A watched ship has arrived{speed}{away}. {arrival.why}{old or ''}"


RULE = Rule(
    kind=ARRIVAL,
    label="Watched ship arrives",
    colour=(176, 128, 0),
    meaning="A ship on the watch list is heard for the first time, or again after six hours.",
    look_back_s=AWAY_S,
    figures=("away_s", "speed_kn"),
    measures={ARRIVAL: Measure("arrivals", rarity=ranking.LISTED_FROM)},
    wording=wording,
    follow=follow,
    conclude=conclude,
    is_moment=True,
)
