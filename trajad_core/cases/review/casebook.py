"""The cases of some traffic with their verdicts, and what is needed to show them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import UTC_TIME, Trajectories
from trajad_core.cases.review.former import former_cases
from trajad_core.cases.review.matching import (
    event_matches,
    same_voyage,
    stretch_matches,
    verdicts_of,
    verdicts_of_cases,
)
from trajad_core.cases.review.similar import Routes
from trajad_core.cases.review.verdicts import NORMAL, TRAJECTORY, Subject
from trajad_core.cases.signs import ODD_TRACK
from trajad_core.detectors.habits import Habits
from trajad_core.events.zones import Zone
from trajad_core.features.views import Features
from trajad_core.model import drift
from trajad_core.model.model import Model, Run
from trajad_core.model.training import FEWEST_TRAJECTORIES

Case = dict[str, Any]  # one row of `Review.cases`

MOST_TO_LEARN = 3000  # trajectories; the analyst waits for this, and more hardly moves the bands
UNSCORED = pl.DataFrame(
    schema=dict.fromkeys(("score", "outside_share", "p_value", "odd_lat", "odd_lon"), pl.Float64())
    | {"reason": pl.String(), "odd_start": UTC_TIME, "odd_end": UTC_TIME, "flagged": pl.Boolean()}
)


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
    def extent(self) -> dict[str, Any]:
        """The `first` and `last` time of the traffic, and how many `ships` and `reports` it has."""
        time = pl.col("time")
        figures = {"first": time.min(), "last": time.max(), "ships": pl.col("mmsi").n_unique()}
        return self.traffic.reports.select(**figures, reports=pl.len()).row(0, named=True)

    @cached_property
    def heard(self) -> pl.DataFrame:
        """Each ship's `mmsi` and `ship_type`, and the `first_s` and `last_s` of its reports."""
        reports, time_s = self.traffic.reports, pl.col("time").dt.epoch("ms") / 1000
        ship_type = (
            pl.col("ship_type").drop_nulls().last() if "ship_type" in reports.columns else pl.lit(None)
        )
        ships = reports.group_by("mmsi").agg(ship_type=ship_type, first_s=time_s.min(), last_s=time_s.max())
        return ships.cast({"mmsi": pl.String, "ship_type": pl.String})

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
    """A casebook as it stands now: with these cases, verdicts and thresholds."""

    book: Casebook
    found: pl.DataFrame  # from `find_cases`
    events: pl.DataFrame  # `EventLog.table`
    standing: pl.DataFrame  # `Verdicts.standing()`
    zones: Sequence[Zone] = ()
    tuning: tuple[str, dict[str, float]] | None = None  # the detector and thresholds, if not the model's own

    @cached_property
    def model(self) -> Model | None:
        """The run's model, set to the detector and the thresholds in force."""
        model = self.book.run.model if self.book.run else None
        return model.with_tuning(*self.tuning) if model and self.tuning else model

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
    def voyages(self) -> pl.DataFrame:
        """Every trajectory in order: its `row`, ship and span, and the chosen detector's opinion."""
        table = self.book.trajectories.table
        scores = self.scores[self.model.chosen] if self.model else UNSCORED.clear(len(table))
        return (
            table.select("trajectory_id", "mmsi", "name", "ship_type", "start", "end")
            .with_columns(scores.select(UNSCORED.columns))
            .with_columns(pl.col("flagged").fill_null(False))
            .with_row_index("row")
        )

    @cached_property
    def stretches(self) -> pl.DataFrame:
        """For each trajectory the columns of ODD_STRETCH, null unless it is flagged and has times."""
        odd = {
            f"odd_{end}_s": pl.coalesce(f"odd_{end}", end).dt.epoch("ms") / 1000 for end in ("start", "end")
        }
        stretches = self.voyages.select(pl.col("odd_lat", "odd_lon").fill_nan(None), **odd)
        return stretches.select(pl.when(self.voyages["flagged"] & self.book.traffic.timed).then(pl.all()))

    @cached_property
    def cases(self) -> pl.DataFrame:
        """The cases in rank order, former cases, then every other trajectory, oddest first, with verdicts.

        A former case was judged and is no longer found. To the columns of `find_cases` and
        `verdicts_of_cases` this adds `is_case` and `is_former`, which tell the three apart, and the
        `row, score, p_value, outside_share, flagged` of the trajectory, if there is one.
        """
        found = self.found.rename({"odd_trajectory_ids": "trajectory_ids"}).with_columns(is_case=True)
        # A case's track and score are those of its flagged trajectory, even if an event outside that leads.
        flagged_id = pl.when(count=1).then(pl.col("trajectory_ids").list.first())
        found = found.with_columns(trajectory_id=pl.coalesce(flagged_id, "trajectory_id"))
        cases = self._with_verdicts(pl.concat([found, self._plain_voyages(found)], how="diagonal_relaxed"))
        voyage = self.voyages.select(
            *("trajectory_id", "row", "score", "p_value", "outside_share", "flagged"),
            voyage_start="start",
            voyage_end="end",
        )
        return cases.join(voyage, on="trajectory_id", how="left", maintain_order="left").with_columns(
            pl.col("watched", "provisional", "is_former").fill_null(False),
            start=pl.coalesce("start", "voyage_start"),
            end=pl.coalesce("end", "voyage_end"),
        )

    def _with_verdicts(self, cases: pl.DataFrame) -> pl.DataFrame:
        """Each verdict on this traffic goes to one of `cases`, or else to a former case of its own."""

        def with_part(pairs: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
            return pairs.with_columns(part=ids.gather(pairs["row"]))

        on_events = with_part(event_matches(self.events, self.standing), self.events["event_id"])
        given_on = with_part(
            same_voyage(self.book.trajectories, self.standing), self.voyages["trajectory_id"]
        )
        on_voyages = stretch_matches(given_on, self.stretches)
        cases = cases.hstack(verdicts_of_cases(cases, on_events, on_voyages, self.standing))
        if not self.book.traffic.timed:
            return cases.with_columns(is_former=False)

        matched_ids = pl.concat([on_events["id"], on_voyages["id"]])
        shown_ids = cases["verdict_ids"].drop_nulls().explode(empty_as_null=False)
        former = former_cases(self.standing, matched_ids, shown_ids, self.book.heard)
        its_voyage = (
            given_on.sort("row")
            .select(verdict_id="id", trajectory_id="part")
            .unique("verdict_id", keep="first")
        )
        former = former.join(its_voyage, "verdict_id", "left", maintain_order="left")
        # A former case takes the place of its trajectory, unless that has a flag or a verdict of its own.
        plain, trajectory_id = cases.filter(is_case=False), pl.col("trajectory_id")
        unjudged = plain.filter(pl.col("verdict").is_null())["trajectory_id"].implode()
        held = pl.concat_list(pl.when(trajectory_id.is_in(unjudged)).then(trajectory_id)).list.drop_nulls()
        former = former.with_columns(trajectory_ids=held)
        plain = plain.filter(
            ~trajectory_id.is_in(former["trajectory_ids"].list.first().drop_nulls().implode())
        )
        return pl.concat([cases.filter("is_case"), former, plain], how="diagonal_relaxed")

    def _plain_voyages(self, found: pl.DataFrame) -> pl.DataFrame:
        """The trajectories that are in no case as an odd track, in the shape of cases."""
        trajectories = self.book.trajectories
        middle = (trajectories.offsets[:-1] + trajectories.offsets[1:]) // 2
        in_cases = found["trajectory_ids"].explode(empty_as_null=False).implode()
        no_texts = pl.lit([], pl.List(pl.String))
        return (
            self.voyages.with_columns(lat=trajectories.lat[middle], lon=trajectories.lon[middle])
            .filter(~pl.col("trajectory_id").is_in(in_cases))
            .sort("score", descending=True, maintain_order=True)
            .select(
                *("trajectory_id", "mmsi", "name", "ship_type", "start", "end", "lat", "lon"),
                case_id="voyage-" + pl.col("trajectory_id"),
                sentence=pl.col("reason").str.strip_chars_end(".") + ".",
                kinds=no_texts,
                event_ids=no_texts,
                trajectory_ids=pl.concat_list("trajectory_id"),
                count=1,
                provisional=False,
                is_case=False,
            )
        )

    @property
    def advice(self) -> list[str]:
        """What the analyst should know about the model, such as that a retrain is due."""
        if self.model is None:
            return []
        return [*filter(None, [drift.retrain_advice(self.scores[self.model.chosen])]), *self.model.notes]

    @cached_property
    def normal(self) -> np.ndarray:
        """For each trajectory, whether it is judged normal or, without a verdict, is not flagged."""
        verdicts = verdicts_of(self.book.trajectories, self.standing)["verdict"]
        return (verdicts == NORMAL).fill_null(~self.voyages["flagged"]).to_numpy()

    def case(self, wanted_id: str | None) -> Case | None:
        """The case with this id, or the one that holds the trajectory or the event with this id."""
        if wanted_id is None:
            return None
        for is_it in (
            pl.col("case_id") == wanted_id,
            pl.col("trajectory_ids").list.contains(wanted_id),
            pl.col("event_ids").list.contains(wanted_id),
        ):
            if len(matching := self.cases.filter(is_it)):
                return matching.row(0, named=True)
        return None

    def subjects(self, cases: Sequence[Case]) -> list[list[Subject]]:
        """For each case, what a verdict on it is stored for: its events and its trajectories."""

        def by_id(table: pl.DataFrame, column: str, listed_in: str) -> dict[str, dict[str, Any]]:
            wanted = [each for case in cases for each in case[listed_in]]
            return {row[column]: row for row in table.filter(pl.col(column).is_in(wanted)).to_dicts()}

        events = by_id(self.events, "event_id", "event_ids")
        voyages = by_id(self.voyages, "trajectory_id", "trajectory_ids")

        def of_voyage(row: int) -> Subject:
            return replace(Subject.of(self.book.trajectories, row), **self.stretches.row(row, named=True))

        def of_case(case: Case) -> list[Subject]:
            if case["is_former"]:
                stored = self.standing.filter(pl.col("id").is_in(case["verdict_ids"])).cast(
                    {"timed": pl.Boolean}
                )
                return [Subject(*row) for row in stored.select(each.name for each in fields(Subject)).rows()]
            parts = [of_voyage(voyages[each]["row"]) for each in case["trajectory_ids"]]
            parts += [Subject.of_event(events[each]) for each in case["event_ids"]]
            # The first one stands for the verdict in lists, so it is the case's own ship and leading kind.
            parts.sort(key=lambda part: (part.mmsi != case["mmsi"], part.kind != leading_kind(case)))
            return [replace(parts[0], reason=case["sentence"]), *parts[1:]]

        return list(map(of_case, cases))


def leading_kind(case: Case) -> str:
    """As verdicts name it: TRAJECTORY, or the kind of an event."""
    return case["kinds"][0] if case["kinds"] and case["kinds"][0] != ODD_TRACK else TRAJECTORY
