"""Which cases are listed for review, and how to move among them."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from trajad_core.cases.log_entry import BETWEEN_ZONES
from trajad_core.cases.review.verdicts import ANOMALY, UNSURE

UNREVIEWED = "to review"
NO_TYPE = "Unknown"
IS_REVIEWED = pl.col("verdict").is_not_null() & ~pl.col("in_part")
IS_WITHDRAWN = pl.col("withdrawn").is_not_null()
# What `trajad cases --name` writes. A reviewed case stays listed when it is recognised as routine.
IS_STANDING = pl.col("is_case") & ~IS_WITHDRAWN & (pl.col("set_aside").is_null() | IS_REVIEWED)
# A case that has been withdrawn stays in view until someone has seen why.
IS_LISTED = IS_STANDING | IS_REVIEWED | (IS_WITHDRAWN & pl.col("is_new")) | pl.col("on_trial")
IS_STILL_OPEN = IS_STANDING & (~IS_REVIEWED | (pl.col("verdict") == UNSURE))
IS_SET_ASIDE = pl.col("set_aside").is_not_null() & ~IS_LISTED
CASES, NEW, SET_ASIDE, ALL_TRAJECTORIES = "Cases", "New cases", "Set aside", "All trajectories"
FLAGGED, HANDOVER, STILL_OPEN, FULL_LOG = "Flagged trajectories", "Handover", "Still open", "Full log"
ZONES_TOUCHED = pl.col("zone").str.split(BETWEEN_ZONES)
SHOWS_ITS_TRAJECTORY = pl.col("trajectory_ids").list.contains(pl.col("trajectory_id")).fill_null(False)
HOLDS_A_TRAJECTORY = pl.col("row").is_not_null() & SHOWS_ITS_TRAJECTORY
SCOPES = {
    CASES: IS_LISTED,
    NEW: IS_LISTED & pl.col("is_new"),
    HANDOVER: IS_LISTED & pl.col("is_handed_over"),  # a column for this scope alone, as it differs by analyst
    STILL_OPEN: IS_STILL_OPEN,
    SET_ASIDE: IS_SET_ASIDE,
    FULL_LOG: pl.col("is_case") & (IS_LISTED | ~IS_WITHDRAWN),  # every event is in one of these
    FLAGGED: HOLDS_A_TRAJECTORY & pl.col("flagged"),
    ALL_TRAJECTORIES: HOLDS_A_TRAJECTORY,
}


@dataclass(frozen=True)
class Filter:
    scope: str = CASES
    set_aside: str | None = None  # in that scope, only those set aside under this name
    verdict: str | None = None  # one of VERDICTS, UNREVIEWED, or None for any
    ship: str = ""  # part of an MMSI, a name or a watch list's name, of any ship in a case
    ship_types: tuple[str, ...] = ()
    first_day: date | None = None  # UTC; both days are included
    last_day: date | None = None
    incident: str | None = None
    kind: str | None = None  # of any of a case's findings
    zone: str | None = None
    mmsis: tuple[str, ...] = ()  # that `ship` means too, as an IMO number does

    def passes_ship_and_period(self) -> pl.Expr:
        wanted = pl.col("case_id").is_not_null()
        if ship := self.ship.strip().lower():
            names = ("name", "other_name", pl.selectors.by_name("watch_list", require_all=False))
            known_as = pl.concat_str(
                *names, pl.col("ships").list.join("\n"), separator="\n", ignore_nulls=True
            )
            is_meant = pl.col("ships").list.eval(pl.element().is_in(list(self.mmsis))).list.any()
            wanted &= known_as.str.to_lowercase().str.contains(ship, literal=True) | is_meant
        if self.ship_types:
            wanted &= pl.col("ship_type").fill_null(NO_TYPE).is_in(self.ship_types)
        if self.incident:
            wanted &= pl.col("incident").eq_missing(self.incident)
        if self.zone:
            wanted &= ZONES_TOUCHED.list.contains(self.zone).fill_null(False)
        if self.first_day:
            wanted &= pl.col("end").dt.date() >= self.first_day
        if self.last_day:
            wanted &= pl.col("start").dt.date() <= self.last_day
        return wanted

    def passes_kind(self) -> pl.Expr:
        return pl.col("kinds").list.contains(self.kind) if self.kind else pl.lit(True)

    def passes_scope(self) -> pl.Expr:
        if self.scope == SET_ASIDE and self.set_aside:
            return IS_SET_ASIDE & (pl.col("set_aside") == self.set_aside)
        return SCOPES[self.scope]

    def passes_verdict(self) -> pl.Expr:
        if self.verdict is None:
            return pl.lit(True)
        return ~IS_REVIEWED if self.verdict == UNREVIEWED else pl.col("verdict").eq_missing(self.verdict)


@dataclass(frozen=True)
class Queue:
    """A case that has just left the list, by a verdict or a mute, still knows what came after it."""

    ordered: pl.DataFrame  # all cases, with `in_scope` and `listed`, which also obeys the verdict filter
    set_aside: dict[str, int]  # of the ships and days that the filter asks for, most first
    kinds: dict[str, int]  # how many the scope holds of each, whichever kind the filter asks for

    @classmethod
    def of(cls, cases: pl.DataFrame, wanted: Filter) -> Self:
        """`cases` are `Review.cases`."""
        if wanted.scope in (FLAGGED, ALL_TRAJECTORIES):
            cases = cases.sort("score", descending=True, nulls_last=True, maintain_order=True)
        asked_for = wanted.passes_ship_and_period()
        kinds = cases.filter(asked_for, wanted.passes_scope())["kinds"].explode(empty_as_null=False)
        asked_for &= wanted.passes_kind()
        in_scope = asked_for & wanted.passes_scope()
        names = cases.filter(asked_for, IS_SET_ASIDE, "is_case").group_by("set_aside").len()
        return cls(
            cases.with_columns(in_scope=in_scope, listed=in_scope & wanted.passes_verdict()),
            dict(names.sort("len", "set_aside", descending=[True, False]).rows()),
            dict(kinds.drop_nulls().value_counts().rows()),
        )

    @property
    def listed(self) -> pl.DataFrame:
        return self.ordered.filter("listed")

    def is_listed(self, case_id: str | None) -> bool:
        return case_id is not None and case_id in self.listed["case_id"]

    def count(self, *conditions: pl.Expr | str) -> int:
        return self.ordered.select(pl.all_horizontal("in_scope", *conditions).sum()).item()

    @property
    def total(self) -> int:
        return self.count()

    @property
    def reviewed(self) -> int:
        return self.count(IS_REVIEWED)

    @property
    def confirmed(self) -> int:
        return self.count(pl.col("verdict") == ANOMALY)

    @property
    def unseen(self) -> pl.DataFrame:
        """New, raised or withdrawn since the analyst last marked them as seen."""
        return self.ordered.filter("in_scope", "is_new")

    @property
    def beside_the_cases(self) -> dict[str, int]:
        """How many of its lines are no standing cases, by what they are."""
        counts = {
            "withdrawn": self.count(IS_WITHDRAWN),
            "flagged on trial": self.count("on_trial", ~IS_STANDING, ~IS_WITHDRAWN),
        }
        counts["judged outside the cases"] = self.total - self.count(IS_STANDING) - sum(counts.values())
        return {name: count for name, count in counts.items() if count}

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


def _first(cases: pl.DataFrame) -> str | None:
    listed = cases["case_id"].filter(cases["listed"])
    return listed[0] if len(listed) else None
