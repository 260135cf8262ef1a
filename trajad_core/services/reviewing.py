"""A data set's ledger as it stands for review: ranked, with its verdicts, and with what is news to whom."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from trajad_core import coast, geo
from trajad_core.cases.changes import HAS_LAPSED, PROVISIONAL_FOR
from trajad_core.cases.listing import EXPORTED, AnalystsWord, ranked
from trajad_core.cases.review.casebook import Case, Casebook, Review, ShipPast
from trajad_core.cases.review.queue import IS_LISTED, IS_REVIEWED, IS_STANDING, IS_STILL_OPEN
from trajad_core.cases.review.similar import Routes
from trajad_core.cases.review.verdicts import verdicts_of_cases
from trajad_core.errors import TrajadError
from trajad_core.map_frame import Frame
from trajad_core.model.model import Model, Run
from trajad_core.progress import Progress, silent
from trajad_core.services import findings, growing, same_ship
from trajad_core.services.findings import ledger_of
from trajad_core.services.history import last_port_call, ship_history
from trajad_core.services.models import watch_model
from trajad_core.services.opened import Data, kept, open_run, workspace
from trajad_core.services.watch.health import health_of
from trajad_core.services.zones import zones_of
from trajad_core.store.parts import cleaned
from trajad_core.store.period import Period

# What is read to show a case that the open days do not hold.
ROUND_A_CASE, LONGEST_SHOWN, SHIPS_WITHIN_NM = timedelta(hours=3), timedelta(days=2), 20.0
MOST_ROWS_READ = 15_000_000  # of the days round it; with more, a long case is drawn from a report a minute

AWAY_AFTER_S = 1800  # a pause as long as this ends a look
NOTED_EVERY_S = 10  # a write for every key would slow the page


@dataclass(frozen=True)
class _AsItStands:
    """All that decides how a ledger is listed, as a cache's key."""

    dataset_id: str
    version: object
    word: AnalystsWord
    verdict_ids: tuple[int, ...]
    incidents: tuple[tuple[str, str], ...]
    provisional_from: datetime | None
    standing: pl.DataFrame = field(compare=False)

    @classmethod
    def now(cls, dataset_id: str) -> "_AsItStands":
        standing, health = workspace().verdicts.standing(), health_of(dataset_id)
        clock = datetime.fromtimestamp(health.clock_s // 60 * 60, UTC) if health and health.clock_s else None
        version, word = findings.ledger_of(dataset_id).version(), findings.word_on(dataset_id)
        saved = (tuple(standing["id"]), workspace().incidents.all(dataset_id))
        return cls(dataset_id, version, word, *saved, clock and clock - PROVISIONAL_FOR, standing)


def ledger_cases(dataset_id: str) -> pl.DataFrame:
    """Every case in the ledger, ranked, with its verdict, and whether it `is_new` or `provisional`."""
    return _ledger_cases(_AsItStands.now(dataset_id)).with_columns(is_case=True)


def cases_of(data: Data) -> pl.DataFrame:
    """The same, once the ledger has caught up with the open data."""
    growing.catch_up(data.id, data)
    return ledger_cases(data.id)


def standing_cases(dataset_id: str, set_aside: bool = False, progress: Progress = silent) -> pl.DataFrame:
    """As Review lists them, in the columns of `trajad cases` and `verdict, note, author, watch_list`."""
    growing.catch_up(dataset_id, progress=progress)
    cases = ledger_cases(dataset_id).with_columns(pl.col("lat", "lon").round(6))
    if not workspace().store(dataset_id).manifest.summary.timed:
        cases = cases.with_columns(pl.when(False).then(pl.col("start", "end")))
    columns = (*EXPORTED, "verdict", "note", "author", "watch_list")
    if set_aside:
        return cases.sort(~IS_STANDING, maintain_order=True).select(*columns, "set_aside")
    return cases.filter(IS_STANDING).select(columns)


def review_of(data: Data, model_id: str | None = None, detector: str | None = None) -> Review:
    """The ledger's cases, and the trajectories of the open data as this model scores them.

    A period that the analyst has chosen only filters the cases. Without one, all of them are listed.
    """
    growing.catch_up(data.id, data)
    stands = _AsItStands.now(data.id)
    if data.traffic.reports.is_empty() and _ledger_cases(stands).is_empty():
        raise TrajadError("There is nothing to review: the open data holds no report yet.")
    if not (model_id and len(data.trajectories)):
        return _review(data, stands, None, None, None, False)
    model, (saved_detector, tuned) = open_run(data, model_id).model, workspace().tuning(model_id)
    detector = detector if detector in model.names else saved_detector
    watch, threshold = watch_model(data.id), model.with_tuning(detector, tuned).threshold()
    is_trial = not (watch and watch.is_same_as(model_id, detector, threshold))
    return _review(data, stands, model_id, detector, tuple(tuned.items()), is_trial)


@kept(4)
def _ledger_cases(stands: _AsItStands) -> pl.DataFrame:
    judged = stands.standing.filter(dataset_id=stands.dataset_id)["case_id"].drop_nulls().implode()
    records = findings.ledger_of(stands.dataset_id).records()
    cases = ranked(records.filter(~HAS_LAPSED | pl.col("case_id").is_in(judged)), stands.word)
    cases = cases.hstack(verdicts_of_cases(cases, stands.standing, stands.dataset_id))
    is_running = pl.col("end") > stands.provisional_from if stands.provisional_from else pl.lit(False)
    return cases.with_columns(
        incident=pl.col("case_id").replace_strict(
            dict(stands.incidents), default=None, return_dtype=pl.String
        ),
        is_new=pl.col("unseen").is_not_null() & ~IS_REVIEWED,
        provisional=is_running & pl.col("withdrawn").is_null(),
    )


@kept(2)
def _review(
    data: Data,
    stands: _AsItStands,
    model_id: str | None,
    detector: str | None,
    tuned: tuple[tuple[str, float], ...] | None,
    is_trial: bool,
) -> Review:
    run = open_run(data, model_id) if model_id else None
    return Review(
        _casebook(data, run),
        _ledger_cases(stands),
        findings.event_log(data.id).table,
        stands.standing,
        zones_of(data.id),
        (detector, dict(tuned or ())) if detector else None,
        is_trial,
        data.id,
        findings.overlaps(data.period) if data.is_period_chosen else None,
        findings.ledger_of(data.id).history,
        partial(_casebook_of_case, data.id, run),
        partial(_past_of_ship, data.id),
    )


def _past_of_ship(dataset_id: str, case: Case) -> ShipPast:
    return _past(dataset_id, case["mmsi"], case["start"], zones_of(dataset_id), same_ship.revisions())


@kept(128)
def _past(dataset_id: str, mmsi: str, moment: datetime, *_: object) -> ShipPast:
    with suppress(TrajadError):  # a damaged data set says so on the ship's page
        if history := ship_history(mmsi, dataset_id):
            others = history.identities.filter(pl.col("mmsi") != mmsi)
            call = last_port_call(history, dataset_id, moment)
            return ShipPast(str(call or "None heard"), others["mmsi", "name"].rows())
    return ShipPast()


@kept(2)
def _casebook(data: Data, run: Run | None) -> Casebook:
    return Casebook(data.traffic, run, *_land_and_routes(data))


@kept()
def _land_and_routes(data: Data) -> tuple[np.ndarray, Routes | None]:
    routes = Routes.of(data.trajectories) if len(data.trajectories) else None
    frame = data.frame if data.traffic.reports.height else _frame_round(ledger_cases(data.id))
    return coast.all_land(*frame.coast_box), routes


def _frame_round(table: pl.DataFrame) -> Frame:
    return Frame.around(table["lat"].to_numpy(), table["lon"].to_numpy())


def _casebook_of_case(dataset_id: str, run: Run | None, case: Case) -> Casebook:
    store = workspace().store(dataset_id)
    period = Period(
        case["start"] - ROUND_A_CASE, min(case["end"], case["start"] + LONGEST_SHOWN) + ROUND_A_CASE
    )
    is_growing = case["provisional"] and int(store.last_received_s() or 0) // 20
    about = (period, tuple(case["ships"]), case["lat"], case["lon"])
    return _casebook_round(
        dataset_id, run.model if run else None, *about, (store.manifest.revision, is_growing)
    )


@kept(2)
def _casebook_round(
    dataset_id: str,
    model: Model | None,
    period: Period,
    ships: tuple[str, ...],
    lat: float,
    lon: float,
    _: object,
) -> Casebook:
    """From the rows as they came, so that it holds what a feed has only just brought."""
    with workspace().using(dataset_id) as store:
        stored = sum(store.manifest.days[day].rows_read for day in store.manifest.days_in(period))
        is_long = period.end - period.start > 4 * ROUND_A_CASE
        rows = store.rows(period, 60 if is_long and stored > MOST_ROWS_READ else 0)
        if (heard := rows.kept).height:
            is_near = (
                geo.distance_nm(lat, lon, heard["lat"].to_numpy(), heard["lon"].to_numpy()) < SHIPS_WITHIN_NM
            )
            near = heard["mmsi"].filter(is_near).unique().cast(pl.String).to_list()
            heard = heard.filter(pl.col("mmsi").is_in([*near, *ships]))
        traffic = cleaned(store, heard, rows.particulars, period.start)
    run = model.assess(traffic.trajectories) if model and len(traffic.trajectories) else None
    frame = _frame_round(
        traffic.reports if traffic.reports.height else pl.DataFrame({"lat": lat, "lon": lon})
    )
    return Casebook(traffic, run, coast.all_land(*frame.coast_box))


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
