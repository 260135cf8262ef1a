"""What has happened to a data set's cases since an analyst last looked, or since a chosen hour."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from trajad_core.cases.review.queue import IS_LISTED, IS_STILL_OPEN
from trajad_core.errors import TrajadError
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace

AWAY_AFTER_S = 1800  # a pause as long as this ends a look
NOTED_EVERY_S = 10  # a write for every key would slow the page


def last_looked_s(dataset_id: str, analyst: str | None) -> float | None:
    """When the look before the present one ended."""
    latest_s, before_s = workspace().recall(f"looked/{dataset_id}/{analyst}", (None, None))
    return latest_s if latest_s and time.time() - latest_s > AWAY_AFTER_S else before_s


def note_look(dataset_id: str, analyst: str | None) -> None:
    key = f"looked/{dataset_id}/{analyst}"
    if time.time() - workspace().recall(key, (0, None))[0] > NOTED_EVERY_S:
        with suppress(TrajadError):  # on a full disk the cases can still be read
            workspace().remember(key, (time.time(), last_looked_s(dataset_id, analyst)))


@dataclass(frozen=True)
class Handover:
    since_s: float | None  # None on an analyst's first look, when all is news
    news: list[str]  # the ids of the listed cases that are new, raised or withdrawn
    by_colleagues: list[Mapping[str, Any]]  # their verdicts and notes, each with its `case`, latest first
    still_open: int  # without a verdict, or with "unsure"

    @classmethod
    def of(cls, dataset_id: str, cases: pl.DataFrame, analyst: str | None, since_s: float | None) -> Self:
        listed = cases.filter(IS_LISTED)
        news = listed.filter(pl.col("case_id").is_in(ledger_of(dataset_id).news_since(since_s or 0)))
        log = workspace().verdicts.log(dataset_id, since_s or 0)
        said = [each for each in log if each["author"] != analyst]
        about = listed.filter(pl.col("case_id").is_in([each["case_id"] for each in said]))
        named = {case["case_id"]: case for case in about.select("case_id", "name", "mmsi").to_dicts()}
        return cls(
            since_s,
            news["case_id"].to_list(),
            [each | {"case": named[each["case_id"]]} for each in reversed(said) if each["case_id"] in named],
            listed.filter(IS_STILL_OPEN).height,
        )

    @property
    def case_ids(self) -> list[str]:
        return [*self.news, *(each["case_id"] for each in self.by_colleagues)]
