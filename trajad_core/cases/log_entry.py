"""A case in a watch-keeper's words: what, when and where."""

import re

import polars as pl

from trajad_core.events.rules import RULES
from trajad_core.towns import place_texts
from trajad_core.words import position_text

OPEN_WITH_DURATION = [kind for kind, rule in RULES.items() if rule.opens_with_duration]
# These are placed where they were most odd. All others are placed where the ship was at their start.
PLACED_ON_THE_WAY = ("odd_track", "zone")
BETWEEN_ZONES = "; "
TIME_AND_DAY = "%H:%M on %-d %b"


def log_entries(cases: pl.DataFrame, timed: bool) -> pl.Series:
    """From the leading finding's columns, and `sequel, zones, count, last_time`."""
    lat, lon = cases["lat"].to_numpy(), cases["lon"].to_numpy()
    cases = cases.with_columns(
        other_zones=pl.Series(
            [_other_zones(*row) for row in cases["zones", "sentence", "sequel"].rows()], dtype=pl.String
        ),
        position=pl.Series(map(position_text, lat.tolist(), lon.tolist()), dtype=pl.String),
        place=pl.Series(place_texts(lat, lon), dtype=pl.String),
    )
    sentence, when = pl.col("sentence"), pl.col("start").dt.strftime("%H:%M")
    where = pl.format("{}, {}", "position", "place")
    did, how_long = (sentence.str.splitn(" for ", 2).struct[part] for part in (0, 1))
    if timed:
        entry = (
            pl.when(pl.col("kind").is_in(OPEN_WITH_DURATION) & how_long.is_not_null())
            .then(pl.format("{} at {}, {}, for {}", did, when, where, how_long))
            .when(pl.col("kind").is_in(PLACED_ON_THE_WAY))
            .then(pl.format("{} From {}, passing {}.", sentence, when, where))
            .otherwise(pl.format("{} From {}, near {}.", sentence, when, where))
        )
    else:
        entry = pl.format("{} Near {}.", sentence, where)
    sequel = pl.col("sequel").str.extract(r"^(.*?\.)(?: |$)")  # its first sentence
    before = pl.col("count") - 1
    how_often = (
        pl.when(before == 1)
        .then(pl.lit("once before,"))
        .otherwise(pl.format("{} times before, last", before))
    )
    last_time = pl.col("last_time").dt.strftime(TIME_AND_DAY)
    times = pl.when(timed, before > 0).then(pl.format("It did so here {} at {}.", how_often, last_time))
    return cases.select(
        pl.concat_str(entry, sequel, "other_zones", "why_rare", times, separator=" ", ignore_nulls=True)
    ).to_series()


def _other_zones(zones: list[str], sentence: str, sequel: str | None) -> str | None:
    """Those that the case touches, and that its words have not named."""
    words = f"{sentence} {(sequel or '').partition('. ')[0]}"
    others = [name for name in zones if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words)]
    if not others:
        return None
    return f"It {'also ' * (len(others) < len(zones))}touched {BETWEEN_ZONES.join(others)}."
