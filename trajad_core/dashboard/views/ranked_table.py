"""One detector's scores in the order that the Map page shows them, and their table with its search."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.calibration.thresholds import Calibration
from trajad_core.computing import computed_once
from trajad_core.dashboard import state
from trajad_core.dashboard.paged_table import (
    PageLink,
    TableColumn,
    TableRow,
    paged_table,
    row_of,
    ship_link,
    where_text,
)
from trajad_core.dashboard.views.ship_list import matching_ships, search_box
from trajad_core.features.points import MOSTLY_OUTSIDE
from trajad_core.model.model import Run
from trajad_core.services import watched_ships
from trajad_core.services.findings import overlaps
from trajad_core.services.opened import Data, kept
from trajad_core.store.period import Period
from trajad_core.study.advice import NEAR_CHANCE
from trajad_core.study.cell import REVIEWED_SHARE
from trajad_core.words import count_text, score_text, share_text, time_span

BINS = 48

COLUMNS = [
    TableColumn("rank", "#", "2.9em"),
    TableColumn("ship", "Ship", "minmax(0, 1.9fr)"),
    TableColumn("ship_type", "Type", "minmax(0, 1fr)"),
    TableColumn("start", "Start (UTC)", "6.2em"),
    TableColumn("score", "Score", "3.7em"),
]
FLAGGED_COLOUR = "#e8751a"
WITHOUT_TRAJECTORY = "ship:"  # before an MMSI, the id of a ship that never gets under way


@dataclass(frozen=True)
class ScoreAxis:
    """Places scores on 0..1: evenly among ordinary traffic, logarithmically far beyond it."""

    middle: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, real: np.ndarray, others: np.ndarray) -> "ScoreAxis":
        lowest, highest = min(real.min(), others.min()), max(real.max(), others.max())
        middle, upper = np.quantile(real, [0.5, 0.9])
        spread = (upper - middle) or (highest - lowest) / 10 or 1.0
        low, high = np.arcsinh((np.array([lowest, highest]) - middle) / spread)
        # The right end lies past the top score, where nothing is flagged.
        return cls(float(middle), float(spread), float(low), float(high + max(0.02 * (high - low), 0.01)))

    def place(self, score: np.ndarray | float) -> np.ndarray:
        bent = np.arcsinh((np.asarray(score) - self.middle) / self.spread)
        return np.clip((bent - self.low) / (self.high - self.low), 0, 1)

    def score_at(self, place: float) -> float:
        return float(self.middle + self.spread * np.sinh(self.low + place * (self.high - self.low)))


@dataclass(frozen=True, eq=False)
class Ranking:
    run: Run
    detector: str
    order: np.ndarray  # table rows, oddest first; whatever the threshold, the flagged ones lead
    rank: np.ndarray  # each row's place in `order`
    table: pl.DataFrame  # the run's table in that order
    axis: ScoreAxis

    @property
    def calibration(self) -> Calibration:
        return self.run.model.calibrations[self.detector]

    @computed_once
    def is_weak(self) -> bool:
        """By the measure that Compare recommends on, so that the two pages never disagree."""
        planted = list(self.calibration.manoeuvres.values())
        if not planted:
            return False
        return bool(
            np.mean(self.calibration.p_value(np.concatenate(planted)) <= REVIEWED_SHARE) <= NEAR_CHANCE
        )

    @computed_once
    def histograms(self) -> dict[str, list[int]]:
        """Real and random scores, counted along the axis."""
        scores = {
            "real": self.table["score"].to_numpy(),
            "random": self.calibration.random,
        }
        return {
            name: np.histogram(self.axis.place(each), BINS, (0, 1))[0].tolist()
            for name, each in scores.items()
        }

    def flagged_count(self, threshold: float) -> int:
        return int(self.run.flagged(self.detector, threshold).sum())

    def threshold_for(self, share: float, flagged_now: int) -> float:
        """The threshold that flags this share, and none at 0. Tied scores give way as the share moves."""
        falling = np.sort(self.table["score"].to_numpy())[::-1]
        count = round(share * len(falling))
        if count >= max(flagged_now, 1):
            return float(falling[count - 1])
        higher = falling[falling > falling[count]]  # than the first score that is to pass
        return float(higher[-1]) if len(higher) else self.axis.score_at(1)


@kept(4)
def ranking_of(data: Data, run: Run, detector: str) -> Ranking:
    table = run.table(detector).drop("flagged")
    score = table["score"].to_numpy()
    order = np.lexsort((-score, table["outside_share"].to_numpy() <= MOSTLY_OUTSIDE))
    # The threshold too: in new data every score may lie above it.
    axis = ScoreAxis.of(
        score, np.append(run.model.calibrations[detector].random, run.model.default_threshold(detector))
    )
    return Ranking(run, detector, order, np.argsort(order), table[order], axis)


def ship_search(data: Data, ranking: Ranking, period: Period | None) -> pl.DataFrame:
    """The rows to list. A new search opens the best match on the map."""

    def searched(wanted: str) -> None:
        found = _listed(data, ranking, wanted, period)
        state.look_up(found["id"][0] if wanted and len(found) else None)

    return _listed(data, ranking, search_box("search", searched), period)


@kept(3)
def _listed(data: Data, ranking: Ranking, wanted: str, period: Period | None) -> pl.DataFrame:
    rows = ranking.table.with_row_index("rank").with_columns(id="trajectory_id", row=ranking.order)
    if wanted:
        matches = matching_ships(data, wanted)
        others = _without_trajectory(data, matches.join(rows, "mmsi", "anti")["mmsi"].to_list())
        rows = pl.concat([rows, others], how="diagonal_relaxed").join(matches, "mmsi")
        rows = rows.sort("quality", "rank", "mmsi", nulls_last=True)
    return rows.filter(overlaps(period)).with_columns(ship=pl.coalesce("name", "mmsi"))


def _without_trajectory(data: Data, mmsis: list[str]) -> pl.DataFrame:
    reports = data.traffic.reports
    particulars = [name for name in ("name", "ship_type") if name in reports.columns]
    ships = (
        reports.filter(pl.col("mmsi").is_in(mmsis))
        .group_by("mmsi")
        .agg(pl.last("lat", "lon", *particulars), start=pl.min("time"), end=pl.max("time"), reports=pl.len())
        .cast({pl.Categorical: pl.String})
    )
    ships = ships if data.traffic.timed else ships.drop("start", "end")
    return ships.with_columns(id=WITHOUT_TRAJECTORY + pl.col("mmsi"))


def selected_id() -> str | None:
    return st.session_state["open"]["trajectory"]


def chosen_row(rows: pl.DataFrame) -> dict[str, Any] | None:
    return row_of(rows, selected_id())


def ranked_table(
    data: Data,
    ranking: Ranking,
    threshold: float,
    rows: pl.DataFrame,
    period: Period | None,
    verdicts: pl.Series,
) -> None:
    flagged, wanted = ranking.flagged_count(threshold), state.held("search").strip()
    watched = watched_ships.watched(data.id)

    def describe(row: dict[str, Any], is_chosen: bool) -> TableRow:
        ship = ship_link(row["name"], row["mmsi"])
        cells = [ship, row["ship_type"] or "", f"{row['start']:%d %b %H:%M}" if row["start"] else ""]
        lists = watched_ships.badges(watched.get(row["mmsi"]))
        if row["rank"] is None:
            detail = f"Never under way for long enough to be scored. {count_text(row['reports'], 'report')}."
            facts = [_who_and_when(row), f"Last at {where_text(row['lat'], row['lon'])}"] if is_chosen else []
            return TableRow(["", *cells, ""], detail, lists, facts=facts)
        return TableRow(
            [f"{row['rank'] + 1:,}", *cells, score_text(row["score"])],
            row["reason"],
            badges=[*filter(None, [verdicts[row["row"]]]), *lists],
            colour=FLAGGED_COLOUR if row["rank"] < flagged else "",
            facts=_facts(data, row, row["rank"] < flagged) if is_chosen else [],
            links=[PageLink("Review", "review", {"case": row["id"]})] if is_chosen else [],
        )

    # A track clicked on the map gets its card even if the search leaves it out.
    if (selected := state.selected_row(data)) is not None and chosen_row(rows) is None:
        extra = _listed(data, ranking, "", None).slice(int(ranking.rank[selected]), 1)
        rows = pl.concat([extra, rows], how="diagonal_relaxed")
    nobody = "No ship in this data has that MMSI, name or IMO number."
    paged_table(
        "ranked_table",
        rows,
        COLUMNS,
        describe,
        chosen=selected_id(),
        on_choice=state.look_up,
        listing=(data.id, ranking.detector, wanted, period),
        caption="Orange marks the flagged." if flagged else "Nothing is flagged at this threshold.",
        empty="No trajectory matches in this period." if period else nobody,
    )


def _facts(data: Data, track: dict[str, Any], is_flagged: bool) -> list[str]:
    span = data.trajectories.span(track["row"])
    fix = (span.start + span.stop) // 2
    if track["odd_start"]:
        fix = span.start + data.trajectories.time_s[span][:-1].searchsorted(track["odd_start"].timestamp())
    where = where_text(data.trajectories.lat[fix], data.trajectories.lon[fix])
    outside = f", {track['outside_share']:.0%} outside the model's area" * (track["outside_share"] >= 0.005)
    return [
        _who_and_when(track),
        f"{'Oddest from' if track['odd_start'] else 'Passes'} {where}",
        f"{'Flagged' if is_flagged else 'Not flagged'}{outside}. "
        f"{share_text(track['p_value']).capitalize()} of ordinary traffic scores as high",
    ]


def _who_and_when(row: dict[str, Any]) -> str:
    return f"MMSI {row['mmsi']}" + (f", {time_span(row['start'], row['end'])}" if row["start"] else "")
