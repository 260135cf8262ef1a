"""A data set and a model as the workspace lists them."""

import itertools
import json
import sqlite3
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, Self

from trajad_core.ais import plausible
from trajad_core.store import retention, sources
from trajad_core.store.manifest import Manifest
from trajad_core.store.period import Period


@dataclass(frozen=True)
class DatasetEntry:
    id: str
    name: str
    origin: str  # a sentence shown with the data, such as that it is simulated
    options: dict[str, Any]  # how it was imported
    created: datetime
    counts: dict[str, int]  # reports, ships, trajectories
    revision: int = 0  # goes up whenever the reports change
    first: datetime | None = None  # report of the `traffic_days`; None without reports or without times
    last: datetime | None = None
    days: dict[date, int] = field(default_factory=dict)  # reports on each UTC day that has any, in order
    keep_days: int | None = None  # None keeps all
    has_grown: bool = False
    question: str | None = None  # why old days are held back: see `retention.question`
    to_add_again: tuple[str, ...] = ()  # the names of files that damage has taken rows from

    @classmethod
    def of(cls, row: sqlite3.Row) -> Self:
        counts = {"reports": 0, "ships": 0, "trajectories": 0} | json.loads(row["counts"])
        created = datetime.fromisoformat(row["created"])
        return cls(row["id"], row["name"], row["origin"], json.loads(row["options"]), created, counts)

    def holding(self, manifest: Manifest) -> Self:
        """With what its files say."""
        held = manifest.summary
        entry = replace(
            self,
            counts={"reports": held.rows_kept, "ships": held.ships, "trajectories": held.trajectories},
            revision=manifest.revision,
            keep_days=manifest.keep_days,
            to_add_again=tuple(dict.fromkeys(map(sources.name_of, manifest.to_add_again))),
        )
        if not (held.timed and (span := manifest.span(manifest.traffic_days))):
            return entry
        entry = replace(entry, first=span[0], last=span[1], days=manifest.reports_per_day)
        return replace(entry, has_grown=manifest.has_grown, question=retention.question(manifest))

    @property
    def traffic_days(self) -> list[date]:
        """`days` without those that hold only strays. The last of them is the latest day."""
        return plausible.traffic_days(self.days)

    @property
    def stray_reports(self) -> int:
        return sum(self.days.values()) - sum(self.days[day] for day in self.traffic_days)

    def latest_period(self, most_reports: int) -> Period | None:
        """The latest whole days with up to this many reports, or the latest alone; None if that is all."""
        days = self.traffic_days
        totals = itertools.accumulate(self.days[day] for day in reversed(days))
        count = max(sum(total <= most_reports for total in totals), 1)
        return Period.of_days(days[-count], days[-1]) if count < len(self.days) else None

    @property
    def label(self) -> str:
        """The name, which says that the data is simulated even after a renaming."""
        unsaid = "simulated" in self.origin.lower() and "simulated" not in self.name.lower()
        return f"{self.name} (simulated)" if unsaid else self.name


@dataclass(frozen=True)
class ModelEntry:
    id: str
    name: str
    dataset_id: str | None  # trained on; None if the model was uploaded or that data set is deleted
    title: str  # its detectors and settings
    created: datetime

    @classmethod
    def of(cls, row: sqlite3.Row) -> Self:
        created = datetime.fromisoformat(row["created"])
        return cls(row["id"], row["name"], row["dataset_id"], row["title"], created)
