"""The cases of some traffic with their verdicts, and what is needed to show them."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import UTC_TIME, Trajectories
from trajad_core.cases.listing import CALLED_NORMAL, MUTED
from trajad_core.cases.review.queue import IS_REVIEWED, SHOWS_ITS_TRAJECTORY
from trajad_core.cases.review.similar import Routes
from trajad_core.cases.review.verdicts import NORMAL, TRAJECTORY, Subject, verdicts_of
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.computing import computed_once
from trajad_core.detectors.habits import Habits
from trajad_core.features.views import Features
from trajad_core.model.model import Model, Run, retrain_advice
from trajad_core.model.training import FEWEST_TRAJECTORIES
from trajad_core.waters.zones import Zone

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

    @computed_once
    def routes(self) -> Routes:
        return self.known_routes or Routes.of(self.trajectories)

    @computed_once
    def extent(self) -> dict[str, Any]:
        """The `first` and `last` time of the traffic, and how many `ships` and `reports` it has."""
        time = pl.col("time")
        figures = {"first": time.min(), "last": time.max(), "ships": pl.col("mmsi").n_unique()}
        return self.traffic.reports.select(**figures, reports=pl.len()).row(0, named=True)

    @computed_once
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


@dataclass(frozen=True)
class ShipPast:
    """What the workspace knows of a case's ship beyond the open traffic."""

    last_port_call: str | None = None  # before the case
    other_identities: Sequence[tuple[str, str | None]] = ()  # its other MMSIs, each with its name


@dataclass(frozen=True, eq=False)
class Review:
    """A casebook as it stands now: with these cases, verdicts and thresholds."""

    book: Casebook
    found: pl.DataFrame  # the whole ledger, ranked and with `verdicts_of_cases`, `is_new` and `provisional`
    events: pl.DataFrame  # `EventLog.table`
    standing: pl.DataFrame  # `Verdicts.standing()`
    zones: Sequence[Zone] = ()
    tuning: tuple[str, dict[str, float]] | None = None  # the detector and thresholds, if not the model's own
    is_trial: bool = False  # they are not the watch's, so what they flag is not in the ledger
    dataset_id: str | None = None
    shown: pl.Expr | None = None  # which cases the chosen period holds
    history: Callable[[str], list[dict[str, Any]]] = lambda case_id: []  # from the ledger
    casebook_round: Callable[[Case], Casebook] | None = None  # for a case that the open traffic does not hold
    past_of_ship: Callable[[Case], ShipPast] = lambda case: ShipPast()

    @computed_once
    def model(self) -> Model | None:
        """The run's model, set to the detector and the thresholds in force."""
        model = self.book.run.model if self.book.run else None
        return model.with_tuning(*self.tuning) if model and self.tuning else model

    @computed_once
    def scores(self) -> dict[str, pl.DataFrame]:
        """Each detector's scores, with what it flags."""
        if not ((run := self.book.run) and self.model):
            return {}
        return {
            name: scores.with_columns(flagged=run.flagged(name, self.model.threshold(name)))
            for name, scores in run.scores.items()
        }

    @computed_once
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

    @computed_once
    def cases(self) -> pl.DataFrame:
        """The period's cases in rank order, then every other trajectory, oddest first, with verdicts.

        To the columns of `found` this adds `is_case`, which tells the two apart; `on_trial`, for a trajectory
        that the model on trial flags; the `event_ids` and odd `trajectory_ids` that each holds; and the
        `row, score, p_value, outside_share, flagged` of its trajectory, if it has one in the open traffic.
        """
        return self._lines if self.shown is None else self._lines.filter(self.shown | ~pl.col("is_case"))

    @computed_once
    def _lines(self) -> pl.DataFrame:
        finding, is_odd_track = pl.element().struct, pl.element().struct["kind"] == ODD_TRACK
        found = self.found.with_columns(
            is_case=True,
            event_ids=pl.col("findings").list.eval(finding["event_id"].filter(~is_odd_track)),
            trajectory_ids=pl.col("findings").list.eval(
                finding["trajectory_id"].filter(is_odd_track).drop_nulls()
            ),
        )
        # A case's track and score are those of its flagged trajectory, even if an event outside that leads.
        own_odd = pl.when(pl.col("ships").list.len() == 1).then(pl.col("trajectory_ids").list.first())
        found = found.with_columns(trajectory_id=pl.coalesce(own_odd, "trajectory_id"))
        voyage = self.voyages.select(
            *("trajectory_id", "row", "score", "p_value", "outside_share", "flagged"),
            voyage_start="start",
            voyage_end="end",
        )
        lines = pl.concat([found, self._plain_voyages(found)], how="diagonal_relaxed")
        lines = lines.join(voyage, on="trajectory_id", how="left", maintain_order="left")
        is_hidden = pl.col("set_aside").is_not_null() & ~pl.col("set_aside").is_in((MUTED, CALLED_NORMAL))
        is_flagged = self.is_trial & pl.col("flagged") & SHOWS_ITS_TRAJECTORY
        in_cases = found["trajectory_ids"].explode(empty_as_null=False).implode()
        is_no_case = ~pl.col("trajectory_id").is_in(in_cases)
        # The second trajectory of a case has a line of its own, and is judged along with that case.
        judged = found.filter(IS_REVIEWED).select("trajectory_ids", "verdict")
        verdicts = dict(judged.explode("trajectory_ids", empty_as_null=False).rows())
        its_cases = pl.col("trajectory_id").replace_strict(verdicts, default=None, return_dtype=pl.String)
        return lines.with_columns(
            pl.col("verdict").fill_null(pl.when(~pl.col("is_case")).then(its_cases)),
            pl.col("watched", "provisional", "in_part", "is_new").fill_null(False),
            on_trial=(is_flagged & (is_no_case | is_hidden)).fill_null(False),
        )

    def _plain_voyages(self, found: pl.DataFrame) -> pl.DataFrame:
        """The trajectories that no case's line stands for, in the shape of cases.

        A case can hold several, as of two ships that meet, and its line stands for one.
        """
        trajectories = self.book.trajectories
        middle = (trajectories.offsets[:-1] + trajectories.offsets[1:]) // 2
        listed = found if self.shown is None else found.filter(self.shown)
        with_a_line = listed.filter(SHOWS_ITS_TRAJECTORY)["trajectory_id"].implode()
        on_cases = found["verdict_ids"].drop_nulls().explode(empty_as_null=False).implode()
        of_a_case = pl.col("id").is_in(on_cases) | (pl.col("kind") != TRAJECTORY)
        verdicts = verdicts_of(trajectories, self.standing.filter(~of_a_case))
        is_odd = pl.col("flagged") & self.book.traffic.timed
        return (
            self.voyages.hstack(verdicts)
            .with_columns(lat=trajectories.lat[middle], lon=trajectories.lon[middle])
            .filter(~pl.col("trajectory_id").is_in(with_a_line))
            .sort("score", descending=True, maintain_order=True)
            .select(
                *("trajectory_id", "mmsi", "name", "ship_type", "verdict", "note", "verdict_id"),
                *(
                    pl.coalesce(pl.when(is_odd).then(f"odd_{name}"), name).alias(name)
                    for name in ("start", "end")
                ),
                *(
                    pl.coalesce(pl.when(is_odd).then(pl.col(f"odd_{name}").fill_nan(None)), name).alias(name)
                    for name in ("lat", "lon")
                ),
                case_id="voyage-" + pl.col("trajectory_id"),
                sentence=pl.col("reason").str.strip_chars_end(".") + ".",
                kinds=pl.concat_list(pl.when("flagged").then(pl.lit(ODD_TRACK))).list.drop_nulls(),
                ships=pl.concat_list("mmsi"),
                event_ids=pl.lit([], pl.List(pl.String)),
                trajectory_ids=pl.concat_list("trajectory_id"),
                verdict_ids=pl.concat_list("verdict_id").list.drop_nulls(),
                count=1,
                is_case=False,
            )
        )

    @computed_once
    def incidents(self) -> dict[str, int]:
        """How many of the period's cases each label joins."""
        return dict(self.cases["incident"].drop_nulls().value_counts().sort("incident").rows())

    @property
    def advice(self) -> list[str]:
        """What the analyst should know about the model, such as that a retrain is due."""
        if self.model is None:
            return []
        return [*filter(None, [retrain_advice(self.scores[self.model.chosen])]), *self.model.notes]

    @computed_once
    def normal(self) -> np.ndarray:
        """For each trajectory, whether it is judged normal or, without a verdict, is not flagged."""
        verdicts = verdicts_of(self.book.trajectories, self.standing)["verdict"]
        return (verdicts == NORMAL).fill_null(~self.voyages["flagged"]).to_numpy()

    def case(self, wanted_id: str | None) -> Case | None:
        """The case of any day with this id, or the one that holds the trajectory or event with this id."""
        if wanted_id is None:
            return None
        for is_it in (
            pl.col("case_id") == wanted_id,
            pl.col("trajectory_ids").list.contains(wanted_id),
            pl.col("event_ids").list.contains(wanted_id),
        ):
            if len(matching := self._lines.filter(is_it)):
                return matching.row(0, named=True)
        return None

    def round(self, case: Case) -> tuple[Review, Case] | None:
        """A review whose traffic holds the case, and the case in it. None if its reports are gone.

        None too for a case of an area, which is drawn from its findings.
        """
        if case["outline"]:
            return None
        extent, review = self.book.extent, self
        is_held = extent["first"] and extent["first"] <= case["start"] and case["end"] <= extent["last"]
        if case["is_case"] and not is_held and self.casebook_round:
            review = replace(self, book=self.casebook_round(case), casebook_round=None)
            # The voyage may be cut there, and so have another id.
            its = review.voyages.filter(
                pl.col("start") <= case["end"], pl.col("end") >= case["start"], mmsi=case["mmsi"]
            )
            voyage = its.row(0, named=True) if len(its) and case["trajectory_id"] else {}
            ids = [voyage["trajectory_id"]] if voyage and case["trajectory_ids"] else []
            case = (
                case | {name: voyage.get(name) for name in ("row", "trajectory_id")} | {"trajectory_ids": ids}
            )
            case |= {"voyage_start": voyage.get("start"), "voyage_end": voyage.get("end")}
        is_heard = review.book.traffic.reports.select((pl.col("mmsi") == case["mmsi"]).any()).item()
        return (review, case) if is_heard else None

    def subjects(self, cases: Sequence[Case]) -> list[list[Subject]]:
        """For each case, what a verdict on it is stored for: the findings of the ships that it names."""
        wanted = [each for case in cases for each in case["trajectory_ids"]]
        rows = dict(
            self.voyages.filter(pl.col("trajectory_id").is_in(wanted)).select("trajectory_id", "row").rows()
        )

        def of_finding(finding: dict[str, Any]) -> Subject:
            subject = Subject.of_event(finding)
            if finding["kind"] != ODD_TRACK or finding["trajectory_id"] not in rows:
                return replace(subject, timed=self.book.traffic.timed)
            # Stored for its whole trajectory, which is what the Map page counts and training leaves out.
            voyage = Subject.of(self.book.trajectories, rows[finding["trajectory_id"]])
            judged = {f"odd_{name}": getattr(subject, name) for name in ("start_s", "end_s", "lat", "lon")}
            return replace(voyage, **judged, figures=subject.figures, priority=subject.priority)

        def of_case(case: Case) -> list[Subject]:
            if case["is_case"]:
                named = {None, *case["ships"]}
                parts = [
                    of_finding(each)
                    for each in case["findings"]
                    if {each["mmsi"], each["other_mmsi"]} <= named
                    and (each["in_crowd"] or not case["outline"])
                ]
            elif case["flagged"]:
                parts = [
                    of_finding(case | {"kind": ODD_TRACK, "figures": json.dumps({"score": case["score"]})})
                ]
            else:
                parts = [Subject.of(self.book.trajectories, case["row"])]
            # The first one stands for the verdict in lists.
            return [replace(parts[0], reason=case["sentence"]), *parts[1:]]

        return list(map(of_case, cases))
