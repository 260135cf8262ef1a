"""What has changed? Ships, visits and cases by day, and one day against the weeks before it."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

import polars as pl

DAYS_BEFORE = 28
FEWEST_DAYS = 3  # before the day: fewer do not show what is usual
STANDS_OUT = 2.5  # standard deviations: chance does that on about one day in a hundred
COUNTS = ("zone", "what")  # `zone` is null for the whole water


def by_day(things: pl.DataFrame, days: Sequence[date], until: datetime) -> pl.DataFrame:
    """For each count and each of these days: the `count`, and that `so_far`, up to the hour of `until`.

    `things` has COUNTS, `id`, `time` and `until`. Each id counts once on every day that it touches.
    """
    each_day = things.with_columns(
        day=pl.date_ranges(pl.col("time").dt.date(), pl.col("until").dt.date())
    ).explode("day", empty_as_null=False)
    is_early = (pl.col("time").dt.date() < pl.col("day")) | (pl.col("time").dt.time() <= until.time())
    counts = each_day.group_by(*COUNTS, "day").agg(
        count=pl.col("id").n_unique(), so_far=pl.col("id").filter(is_early).n_unique()
    )
    grid = things.select(COUNTS).unique().join(pl.DataFrame({"day": days}, {"day": pl.Date}), how="cross")
    counts = grid.join(counts, [*COUNTS, "day"], "left", nulls_equal=True)
    return counts.with_columns(pl.col("count", "so_far").fill_null(0).cast(pl.Int64)).sort(*COUNTS, "day")


def against_the_weeks_before(counts: pl.DataFrame, day: date) -> pl.DataFrame:
    """For each count `by_day`: its value `now`, the `low` and `high` of most `days` before, and its `change`.

    That is in standard deviations. A day that has not ended is set against the same hours of the others.
    """
    is_before = pl.col("day").is_between(day - timedelta(days=DAYS_BEFORE), day, "left")
    now, before = pl.col("so_far").filter(pl.col("day") == day).sum(), pl.col("so_far").filter(is_before)
    # Arrivals scatter by the root of their number, however steady the days have been.
    spread = pl.max_horizontal(before.std(), before.mean().sqrt(), 0.7)
    is_known = before.len() >= FEWEST_DAYS
    change = pl.when(is_known).then((now - before.mean()) / spread)
    return counts.group_by(COUNTS, maintain_order=True).agg(
        now=now,
        days=before.len(),
        low=pl.when(is_known).then(before.quantile(0.1).cast(pl.Int64)),
        high=pl.when(is_known).then(before.quantile(0.9).cast(pl.Int64)),
        change=change,
        stands_out=((change.abs() >= STANDS_OUT) & ~now.is_between(before.min(), before.max())).fill_null(
            False
        ),
    )
