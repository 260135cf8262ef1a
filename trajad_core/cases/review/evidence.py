"""All that bears on one case, gathered for the Review page and the report alike."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.trajectories import SHIP_COLUMNS, Trajectories
from trajad_core.cases.review.casebook import Case, Review, ShipPast
from trajad_core.cases.review.similar import Likeness, similar_voyages
from trajad_core.cases.review.verdicts import DECISION, on_ship, verdict_table
from trajad_core.detectors import catalogue
from trajad_core.detectors.habits import Usual
from trajad_core.geo import distance_nm
from trajad_core.towns import place_texts

Span = tuple[datetime, datetime]

LEAD_UP = (timedelta(minutes=30), timedelta(hours=2))  # least and most that is shown round a case
CLOSE_UP = (timedelta(minutes=5), timedelta(minutes=30))  # the same for a close-up
MOST_OTHER_VOYAGES = 40
MOST_EVENTS = 60
MOST_EARLIER_VERDICTS = 20
# How far "here" reaches in a normal rule: as far as the case did, but at least across a harbour basin and
# at most across a strait.
HERE_NM = (0.5, 5.0)


@dataclass(frozen=True)
class Opinion:
    title: str
    chosen: bool  # this detector's flags are cases
    score: float
    p_value: float
    flagged: bool


@dataclass(frozen=True, eq=False)
class Evidence:
    case: Case  # with its `place` in words
    track: Trajectories  # one: the trajectory, or the ship's reports round the case
    sender: int  # which of the ships that send on its MMSI it is: the reports' `track`
    heading_deg: np.ndarray | None  # at each fix of the track, for a drift; NaN where it was not reported
    partner: Trajectories | None  # the other ship in a case of two
    window: Span  # what is drawn: the case itself, and the reports of both ships round it
    odd_spans: list[Span]  # none for a trajectory in which nothing stands out
    usual: Usual | None
    events: list[dict[str, Any]]  # of this ship, in the window
    opinions: list[Opinion]
    similar: list[tuple[dict[str, Any], Likeness]]  # rows of `Review.voyages`
    particulars: dict[str, Any]  # SHIP_COLUMNS as they were when it began; None where unknown
    voyages: list[Case]  # the ship's trajectories nearest in time
    voyage_count: int
    earlier: list[dict[str, Any]]  # verdicts on this ship's other cases, as rows of `verdict_table`
    earlier_count: int
    past: ShipPast

    def odd_stretches(self) -> list[np.ndarray]:
        """The latitudes and longitudes of each odd span."""
        track, stretches = self.track, []
        axes = track.lat, np.unwrap(track.lon, period=360)
        for start, end in self.odd_spans:
            start_s, end_s = start.timestamp(), end.timestamp()
            time_s = np.r_[start_s, track.time_s[(track.time_s > start_s) & (track.time_s < end_s)], end_s]
            stretches.append(np.array([np.interp(time_s, track.time_s, axis) for axis in axes]))
        return stretches

    def close_up(self) -> "Evidence":
        """With its window drawn in round what happened, as far as a report on either side."""
        if not self.odd_spans:
            return self
        (start, end), time_s = self.odd_spans[0], self.track.time_s
        margin = min(max((end - start) / 4, CLOSE_UP[0]), CLOSE_UP[1])
        since_s, until_s = (start - margin).timestamp(), (end + margin).timestamp()
        since_s = max(time_s[time_s <= since_s], default=since_s)
        until_s = min(time_s[time_s >= until_s], default=until_s)
        since, until = (datetime.fromtimestamp(each_s, UTC) for each_s in (since_s, until_s))
        return replace(self, window=(max(since, self.window[0]), min(until, self.window[1])))

    def in_window(self, time_s: np.ndarray) -> np.ndarray:
        # Half a second to spare, as a time loses digits on its way to a datetime and back.
        return (self.window[0].timestamp() - 0.5 <= time_s) & (time_s <= self.window[1].timestamp() + 0.5)

    @property
    def here_nm(self) -> float:
        lat, lon = self.case["lat"], self.case["lon"]
        reach_nm = max((distance_nm(lat, lon, *each).max() for each in self.odd_stretches()[:1]), default=0)
        return round(float(np.clip(reach_nm, *HERE_NM)), 1)


def evidence_of(review: Review, case: Case) -> Evidence:
    book, ship, row = review.book, case["mmsi"], case["row"]
    odd_spans = _odd_spans(review, case)
    span = odd_spans[0] if odd_spans else (case["start"], case["end"])
    own, partner = _reports_of(review, case, span)
    is_voyage = row is not None and case["trajectory_ids"] and not case["event_ids"]
    track = book.trajectories.take([row]) if is_voyage else _as_track(own)
    # A case can lie outside the ship's own reports, as a collision does after which it is not heard again.
    near = partner["time"].filter(partner["time"].is_between(span[0] - LEAD_UP[1], span[1] + LEAD_UP[1]))
    moments = [*track.table.select("start", "end").row(0), *span, *near.head(1), *near.tail(1)]
    start, end = min(moments), max(moments)
    shows_heading = "drift" in case["kinds"] and "heading" in own.columns
    events = review.events.filter(
        (pl.col("mmsi") == ship) | (pl.col("other_mmsi") == ship),
        pl.col("start") <= end,
        pl.col("end") >= start,
    )
    voyages = _voyages_of(review, ship)
    earlier = _earlier_verdicts(review, case)
    is_scored = review.model is not None and row is not None
    return Evidence(
        case | {"place": place_texts(case["lat"], case["lon"])[0]},
        track,
        own["track"][0],
        _at_least_two(own)["heading"].cast(pl.Float64).to_numpy() if shows_heading else None,
        _as_track(partner) if len(partner) else None,
        (start, end),
        odd_spans,
        book.habits.usual(track, 0) if track.timed and book.habits else None,
        events.sort(~pl.col("event_id").is_in(case["event_ids"]), "start").head(MOST_EVENTS).to_dicts(),
        _opinions(review, row) if is_scored else [],
        _similar(review, row) if is_scored and case["trajectory_ids"] else [],
        _particulars_at(own, span[0]),
        voyages.sort((pl.col("start") - start).abs()).head(MOST_OTHER_VOYAGES).sort("start").to_dicts(),
        len(voyages),
        earlier.head(MOST_EARLIER_VERDICTS).to_dicts(),
        len(earlier),
        review.past_of_ship(case) if track.timed else ShipPast(),
    )


def _odd_spans(review: Review, case: Case) -> list[Span]:
    if case["is_case"]:
        return [(case["start"], case["end"])]
    return review.voyages[case["row"]].select("odd_start", "odd_end").drop_nulls().rows()


def _particulars_at(reports: pl.DataFrame, moment: datetime) -> dict[str, Any]:
    """A draught or a destination changes, and the one that counts is that of the time."""
    then = reports.row(max(int((reports["time"] <= moment).sum()) - 1, 0), named=True)
    return {name: then.get(name) for name in SHIP_COLUMNS}


def _opinions(review: Review, row: int) -> list[Opinion]:
    chosen = review.model and review.model.chosen
    return [
        Opinion(catalogue.title(name), name == chosen, *scores.select("score", "p_value", "flagged").row(row))
        for name, scores in review.scores.items()
    ]


def _similar(review: Review, row: int) -> list[tuple[dict[str, Any], Likeness]]:
    found = similar_voyages(review.book.trajectories, review.book.routes, row, review.normal)
    return [(review.voyages.row(each.row, named=True), each) for each in found]


def _voyages_of(review: Review, ship: str) -> pl.DataFrame:
    """With the verdict of the case that each is reviewed in."""
    verdicts = review.cases.select("verdict", "in_part", trajectory_id="trajectory_ids")
    verdicts = verdicts.drop_nulls("verdict").explode("trajectory_id", empty_as_null=False)
    return review.voyages.filter(mmsi=ship).join(verdicts.unique("trajectory_id"), "trajectory_id", "left")


def _earlier_verdicts(review: Review, case: Case) -> pl.DataFrame:
    """From any data set in which its id means the same ship."""
    names_it = on_ship(case["mmsi"], review.dataset_id).any().over(DECISION)
    on_this_case = pl.col("id").is_in(case["verdict_ids"] or []).any().over(DECISION)
    return verdict_table(review.standing.filter(names_it, ~on_this_case))


def _reports_of(review: Review, case: Case, span: Span) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Of the ship and of its partner. Cases also happen outside trajectories, at rest or in a silence."""
    lead_up = min(max(span[1] - span[0], LEAD_UP[0]), LEAD_UP[1])
    since, until = span[0] - lead_up, span[1] + lead_up
    if case["row"] is not None and case["trajectory_id"] in case["trajectory_ids"]:
        since, until = min(since, case["voyage_start"]), max(until, case["voyage_end"])

    def heard_then(mmsi: str) -> pl.DataFrame:
        """The reports in the span or, if there are none, the nearest."""
        away = pl.max_horizontal(since - pl.col("time"), pl.col("time") - until, timedelta(0))
        return review.book.traffic.reports.filter(pl.col("mmsi") == mmsi).filter(away == away.min())

    own, namesakes = _split_at_case(heard_then(case["mmsi"]), case)
    if case["other_mmsi"] not in (None, case["mmsi"]):
        return own, _split_at_case(heard_then(case["other_mmsi"]), case)[0]
    return own, _split_at_case(namesakes, case)[0] if "shared_mmsi" in case["kinds"] else own.clear()


def _split_at_case(reports: pl.DataFrame, case: Case) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Several ships may send on one MMSI: the reports of the one nearest to the case, and the others'."""
    if reports.is_empty():
        return reports, reports
    away_nm = distance_nm(case["lat"], case["lon"], reports["lat"].to_numpy(), reports["lon"].to_numpy())
    is_nearest = pl.col("track") == reports["track"][int(away_nm.argmin())]
    return reports.filter(is_nearest), reports.filter(~is_nearest)


def _at_least_two(reports: pl.DataFrame) -> pl.DataFrame:
    if len(reports) > 1:
        return reports
    return pl.concat([reports, reports.with_columns(pl.col("time") + pl.duration(seconds=1))])


def _as_track(reports: pl.DataFrame) -> Trajectories:
    known = (pl.col(name).drop_nulls().last() for name in SHIP_COLUMNS if name in reports.columns)
    fixes = _at_least_two(reports).with_columns(*known, pl.col("sog", "cog").fill_null(0))
    return Trajectories.from_fixes(fixes.with_columns(trajectory_id=pl.lit("")))
