"""All that bears on one case, gathered for the Review page and the report alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.loading import Traffic
from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.review.queue import IS_EVENT, cases_of
from trajad_core.cases.review.similar import Likeness, Routes, similar_voyages
from trajad_core.cases.review.verdicts import NORMAL, TRAJECTORY, Subject
from trajad_core.detectors import catalogue
from trajad_core.detectors.habits import Habits, Usual
from trajad_core.events.kinds import KINDS
from trajad_core.events.zones import Zone
from trajad_core.features.views import Features
from trajad_core.model import drift
from trajad_core.model.model import Model, Run
from trajad_core.model.training import FEWEST_TRAJECTORIES

Case = dict[str, Any]  # one row of `queue.cases_of`

LEAD_UP = (timedelta(minutes=30), timedelta(hours=2))  # least and most that is shown round an event
MOST_OTHER_VOYAGES = 40
MOST_TO_LEARN = 3000  # trajectories; the analyst waits for this, and more hardly moves the bands


@dataclass(frozen=True)
class Opinion:
    title: str
    chosen: bool  # this detector ranks the queue
    score: float
    p_value: float
    flagged: bool


@dataclass(frozen=True, eq=False)
class Evidence:
    case: Case
    track: Trajectories  # one: the trajectory, or the ship's reports round an event
    partner: Trajectories | None  # the other ship in an event of two
    usual: Usual | None
    events: list[Case]  # of this ship, during the track
    opinions: list[Opinion]
    similar: list[tuple[Case, Likeness]]
    particulars: dict[str, Any]  # imo, length, draught, destination; None where unknown
    voyages: list[Case]  # the ship's trajectories nearest in time, this one included
    voyage_count: int


@dataclass(frozen=True, eq=False)
class Casebook:
    """Traffic and its scores. Keep one while reviewing: what it works out for the first case serves all."""

    traffic: Traffic
    run: Run | None  # events need no model
    land: shapely.Geometry | np.ndarray  # from `coast.all_land`
    known_routes: Routes | None = None  # of this traffic, if another casebook has worked them out

    @property
    def trajectories(self) -> Trajectories:
        return self.traffic.trajectories

    @cached_property
    def routes(self) -> Routes:
        return self.known_routes or Routes.of(self.trajectories)

    @cached_property
    def habits(self) -> Habits | None:
        """What ships usually do where: the model's own knowledge, or else learnt from this traffic."""
        for folded in self.run.model.detectors.values() if self.run else ():
            if isinstance(folded.copies[0], Habits):
                return folded.copies[0]
        if (count := len(self.trajectories)) < FEWEST_TRAJECTORIES:
            return None
        habits = Habits()
        habits.fit(Features(self.trajectories.take(np.arange(0, count, 1 + count // MOST_TO_LEARN))))
        return habits


@dataclass(frozen=True, eq=False)
class Review:
    """A casebook as it stands now: with these verdicts, events and thresholds."""

    book: Casebook
    standing: pl.DataFrame  # `Verdicts.standing()`
    events: pl.DataFrame | None = None  # `EventLog.table`
    zones: Sequence[Zone] = ()
    tuning: tuple[str, dict[str, float]] | None = None  # `Workspace.tuning()`, instead of the model's own

    @cached_property
    def model(self) -> Model | None:
        """The run's model, set to the detector and the thresholds in force."""
        model = self.book.run.model if self.book.run else None
        return replace(model, chosen=self.tuning[0], tuned=self.tuning[1]) if model and self.tuning else model

    @cached_property
    def scores(self) -> dict[str, pl.DataFrame]:
        """Each detector's scores, with what it flags."""
        if not ((run := self.book.run) and self.model):
            return {}
        return {
            name: scores.with_columns(flagged=run.flagged(name, self.model.threshold(name)))
            for name, scores in run.scores.items()
        }

    @cached_property
    def cases(self) -> pl.DataFrame:
        scores = self.scores[self.model.chosen] if self.model else None
        return cases_of(self.book.trajectories, scores, self.events, self.standing)

    @property
    def retrain_advice(self) -> str | None:
        return drift.retrain_advice(self.scores[self.model.chosen]) if self.model else None

    @cached_property
    def normal(self) -> np.ndarray:
        """For each trajectory, whether it is judged normal or, without a verdict, is not flagged."""
        is_normal = (pl.col("verdict") == NORMAL).fill_null(~pl.col("flagged"))
        normal = np.zeros(len(self.book.trajectories), bool)
        normal[self.cases.filter(~IS_EVENT, is_normal)["row"].to_numpy()] = True
        return normal

    def case(self, case_id: str | None) -> Case | None:
        at = self.cases["case_id"].index_of(case_id)
        return None if at is None else self.cases.row(at, named=True)

    def evidence(self, case: Case) -> Evidence:
        book = self.book
        is_event = case["kind"] != TRAJECTORY
        track = self._track_round(case, case["mmsi"]) if is_event else book.trajectories.take([case["row"]])
        start, end = track.table.select("start", "end").row(0)
        own = self.cases.filter((pl.col("mmsi") == case["mmsi"]) | (pl.col("other_mmsi") == case["mmsi"]))
        voyages = own.filter(~IS_EVENT)
        is_scored = self.model is not None and case["row"] is not None
        return Evidence(
            case,
            track,
            self._partner(case),
            book.habits.usual(track, 0) if track.timed and book.habits else None,
            own.filter(IS_EVENT, pl.col("start") <= end, pl.col("end") >= start).to_dicts(),
            self._opinions(case["row"]) if is_scored else [],
            self._similar(case["row"]) if is_scored else [],
            track.table.select("imo", "length", "draught", "destination").row(0, named=True),
            voyages.sort((pl.col("start") - start).abs()).head(MOST_OTHER_VOYAGES).sort("start").to_dicts(),
            len(voyages),
        )

    def _opinions(self, row: int) -> list[Opinion]:
        chosen = self.model and self.model.chosen
        return [
            Opinion(
                catalogue.title(name), name == chosen, *scores.select("score", "p_value", "flagged").row(row)
            )
            for name, scores in self.scores.items()
        ]

    def _similar(self, row: int) -> list[tuple[Case, Likeness]]:
        found = similar_voyages(self.book.trajectories, self.book.routes, row, self.normal)
        voyages = self.cases.filter(~IS_EVENT)
        return [(voyages.row(by_predicate=pl.col("row") == each.row, named=True), each) for each in found]

    def _partner(self, case: Case) -> Trajectories | None:
        if case["kind"] == "shared_mmsi":
            return self._track_round(case, case["mmsi"], namesake=True)
        return self._track_round(case, case["other_mmsi"]) if case["other_mmsi"] else None

    def _track_round(self, event: Case, mmsi: str, namesake: bool = False) -> Trajectories:
        """Events also happen outside trajectories, at rest or in a silence, so this reads the reports."""
        lead_up = min(max(event["end"] - event["start"], LEAD_UP[0]), LEAD_UP[1])
        since, until = event["start"] - lead_up, event["end"] + lead_up
        reports = self.book.traffic.reports.filter(pl.col("mmsi") == mmsi)
        away = pl.max_horizontal(since - pl.col("time"), pl.col("time") - until, timedelta(0))
        fixes = reports.filter(away == away.min())  # those in the span or, if there are none, the nearest
        fixes = fixes.filter(
            pl.col("track") == (pl.col("track").max() if namesake else pl.col("track").min())
        )
        if len(fixes) == 1:
            fixes = pl.concat([fixes, fixes.with_columns(pl.col("time") + pl.duration(seconds=1))])
        fixes = fixes.with_columns(pl.col("sog", "cog").fill_null(0), trajectory_id=pl.lit(event["case_id"]))
        return Trajectories.from_fixes(fixes)


def subject_of(case: Case, trajectories: Trajectories) -> Subject:
    if case["kind"] == TRAJECTORY:
        return Subject.of(trajectories, case["row"], case["reason"])
    start_s, end_s = case["start"].timestamp(), case["end"].timestamp()
    as_it_is = {name: case[name] for name in ("kind", "mmsi", "lat", "lon", "name", "reason")}
    counterpart = case["other_mmsi"] or case["zone"] or ""
    return Subject(start_s=start_s, end_s=end_s, seen_s=start_s, counterpart=counterpart, **as_it_is)


def kind_label(kind: str) -> str:
    return KINDS[kind].label if kind in KINDS else kind.capitalize()
