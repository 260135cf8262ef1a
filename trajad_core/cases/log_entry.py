"""A case in a watch-keeper's words: what, when and where."""

import polars as pl

from trajad_core.towns import place_texts
from trajad_core.words import position_text

# Their sentences open with "Did this for so long", and they are placed where they begin.
PLACED_AT_THE_START = ("interrupted", "stopped")
TIME_AND_DAY = "%H:%M on %-d %b"


def log_entries(cases: pl.DataFrame, timed: bool) -> pl.Series:
    """From the leading sign's `kind, sentence, began, lat, lon`, the `sequel` or null, and the `count`."""
    lat, lon = cases["lat"].to_numpy(), cases["lon"].to_numpy()
    cases = cases.with_columns(
        position=pl.Series(map(position_text, lat.tolist(), lon.tolist()), dtype=pl.String),
        place=pl.Series(place_texts(lat, lon), dtype=pl.String),
    )
    repeated, began, sentence = pl.col("count") > 1, pl.col("began").dt, pl.col("sentence")
    when = pl.when(repeated).then(began.strftime(TIME_AND_DAY)).otherwise(began.strftime("%H:%M"))
    where = pl.format("{}, {}", "position", "place")
    did, how_long = (sentence.str.splitn(" for ", 2).struct[part] for part in (0, 1))
    if timed:
        entry = (
            pl.when(pl.col("kind").is_in(PLACED_AT_THE_START) & how_long.is_not_null())
            .then(pl.format("{} at {}, {}, for {}", did, when, where, how_long))
            .otherwise(pl.format("{} From {}, near {}.", sentence, when, where))
        )
    else:
        entry = pl.format("{} Near {}.", sentence, where)
    sequel = pl.col("sequel").str.extract(r"^(.*?\.)(?: |$)")  # its first sentence
    first, last = (pl.col(column).dt.strftime(TIME_AND_DAY) for column in ("start", "end"))
    between = pl.format(" between {} and {}", first, last) if timed else pl.lit("")
    times = pl.when(repeated).then(pl.format("That was one of {} times here{}.", "count", between))
    return cases.select(pl.concat_str(entry, sequel, times, separator=" ", ignore_nulls=True)).to_series()
