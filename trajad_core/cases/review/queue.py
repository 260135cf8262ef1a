"""Cases, which are trajectories and named events alike, and the order in which to review them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from trajad_core.ais.trajectories import UTC_TIME, Trajectories
from trajad_core.cases.review.matching import verdicts_of, verdicts_of_events
from trajad_core.cases.review.verdicts import ANOMALY, TRAJECTORY, Muted

UNREVIEWED = "to review"
NO_TYPE = "Unknown"
UNSCORED = pl.DataFrame(
    schema=dict.fromkeys(("score", "outside_share", "p_value"), pl.Float64())
    | {"reason": pl.String(), "odd_start": UTC_TIME, "odd_end": UTC_TIME, "flagged": pl.Boolean()}
)
IS_EVENT = pl.col("kind") != TRAJECTORY
IS_REVIEWED = pl.col("verdict").is_not_null()
FLAGGED_OR_REVIEWED = pl.col("flagged") | IS_REVIEWED
# A reviewed case stays listed when the threshold moves past it.
SCOPES = {
    "Flagged and events": FLAGGED_OR_REVIEWED,
    "Flagged trajectories": FLAGGED_OR_REVIEWED & ~IS_EVENT,
    "Events": IS_EVENT,
    "All trajectories": ~IS_EVENT,
}


def cases_of(
    trajectories: Trajectories,
    scores: pl.DataFrame | None,
    events: pl.DataFrame | None,
    standing: pl.DataFrame,
) -> pl.DataFrame:
    """Every trajectory, oddest first, then every event in order of time, each with its verdict.

    `scores` are one detector's, with a `flagged` column. `row` is the case's trajectory, if it has one.
    Only events have `lat, lon`.
    """
    if scores is None:
        scores = UNSCORED.clear(len(trajectories)).with_columns(pl.col("flagged").fill_null(False))
    ships = trajectories.table
    cases = (
        ships.select("trajectory_id", "mmsi", "name", "ship_type", "start", "end", case_id="trajectory_id")
        .with_columns(scores)
        .with_columns(verdicts_of(trajectories, standing))
        .with_columns(kind=pl.lit(TRAJECTORY))
        .with_row_index("row")
        .with_columns(other_mmsi=pl.lit(None, pl.String), lat=pl.lit(None, pl.Float64))
        .with_columns(zone="other_mmsi", lon="lat")
        .sort("score", descending=True, maintain_order=True)
    )
    if events is None or events.is_empty():
        return cases
    named = (
        events.select(
            pl.col("kind", "trajectory_id", "mmsi", "other_mmsi", "zone", "name", "ship_type").cast(
                pl.String
            ),
            *("start", "end", "lat", "lon"),
            case_id="event_id",
            reason="sentence",
            odd_start="start",
            odd_end="end",
            flagged=True,
        )
        .with_columns(verdicts_of_events(events, standing))
        .join(cases.select("trajectory_id", "row"), on="trajectory_id", how="left", maintain_order="left")
    )
    return pl.concat([cases, named], how="diagonal_relaxed")


@dataclass(frozen=True)
class Filter:
    scope: str = next(iter(SCOPES))
    verdict: str | None = None  # one of VERDICTS, UNREVIEWED, or None for any
    ship: str = ""  # part of an MMSI or of a name
    ship_types: tuple[str, ...] = ()
    period: tuple[date, date] | None = None  # UTC days, both included
    muted: Sequence[tuple[Muted, str]] = ()

    def cases(self, cases: pl.DataFrame) -> pl.DataFrame:
        """The cases that pass, whatever their verdict, in the order of the queue."""
        wanted = SCOPES[self.scope]
        if ship := self.ship.strip().lower():
            known_as = pl.concat_str("mmsi", "name", "other_mmsi", separator="\n", ignore_nulls=True)
            wanted &= known_as.str.to_lowercase().str.contains(ship, literal=True)
        if self.ship_types:
            wanted &= pl.col("ship_type").fill_null(NO_TYPE).is_in(self.ship_types)
        if self.period:
            wanted &= pl.col("end").dt.date() >= self.period[0]
            wanted &= pl.col("start").dt.date() <= self.period[1]
        for what, value in self.muted:
            wanted &= pl.col(what).ne_missing(value)
        return _repeats_together(cases.filter(wanted))

    def passes_verdict(self) -> pl.Expr:
        if self.verdict is None:
            return pl.col("case_id").is_not_null()
        return pl.col("verdict").fill_null(UNREVIEWED) == self.verdict


def _repeats_together(cases: pl.DataFrame) -> pl.DataFrame:
    """Ships in the order of their oddest case, each followed by its other cases."""
    return cases.with_row_index("rank").sort(pl.col("rank").min().over("mmsi"), "rank").drop("rank")


@dataclass(frozen=True)
class Queue:
    """A case that has just lost its place to the verdict filter still knows what came after it."""

    ordered: pl.DataFrame  # with a `listed` column: whether the case passes the verdict filter

    @classmethod
    def of(cls, cases: pl.DataFrame, wanted: Filter) -> Self:
        return cls(wanted.cases(cases).with_columns(listed=wanted.passes_verdict()))

    @property
    def listed(self) -> pl.DataFrame:
        return self.ordered.filter("listed")

    @property
    def total(self) -> int:
        return len(self.ordered)

    @property
    def reviewed(self) -> int:
        return self.ordered["verdict"].count()

    @property
    def unreviewed(self) -> list[str]:
        return self.ordered.filter(~IS_REVIEWED)["case_id"].to_list()

    @property
    def confirmed(self) -> int:
        return int((self.ordered["verdict"] == ANOMALY).sum())

    def step(self, case_id: str, by: int) -> str | None:
        """The listed case after (1) or before (-1) this one; None at either end."""
        at = self.ordered["case_id"].index_of(case_id)
        if at is None:
            return self.next_to_review(None)
        return _first(self.ordered[at + 1 :] if by > 0 else self.ordered[:at].reverse())

    def next_to_review(self, case_id: str | None) -> str | None:
        """The next listed case without a verdict, going round. Failing that, simply the next one."""
        at = None if case_id is None else self.ordered["case_id"].index_of(case_id)
        if at is None:
            return _first(self.ordered.filter(~IS_REVIEWED)) or _first(self.ordered)
        onward = self.ordered[at + 1 :]
        return _first(pl.concat([onward, self.ordered[:at]]).filter(~IS_REVIEWED)) or _first(onward)

    def next_ship(self, case_id: str) -> str | None:
        """As `next_to_review`, passing over the other cases of this case's ship."""
        is_this = pl.col("case_id") == case_id
        others = ~pl.col("mmsi").is_in(pl.col("mmsi").filter(is_this).implode())
        return Queue(self.ordered.filter(is_this | others)).next_to_review(case_id)


def _first(cases: pl.DataFrame) -> str | None:
    listed = cases["case_id"].filter(cases["listed"])
    return listed[0] if len(listed) else None
