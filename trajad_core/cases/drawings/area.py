"""A case of an area, ready for the templates: its outline, its ships, and how many were affected when."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajad_core.ais import bad_positions as forms
from trajad_core.ais.steps import Steps, changes
from trajad_core.cases.areas import INTERFERENCE, deeds_in
from trajad_core.cases.changes import kind_label
from trajad_core.cases.drawings.backdrop import Backdrop, Room, draw_backdrop
from trajad_core.cases.drawings.sheet import Detail, Sheet, joined, path_data
from trajad_core.cases.drawings.timeline import HEIGHT, WIDTH, Chart, Timeline, time_ticks
from trajad_core.cases.finding import WEIGHED
from trajad_core.cases.review.casebook import Case, Review
from trajad_core.words import in_a_sentence

MOST_SHIPS, MOST_FILED = 300, 100  # that are drawn and listed; the exports name every ship
LEAD_UP = timedelta(minutes=30)
IN_VIEW_NM = 60  # with false positions from farther off, the area would be a dot
BARS = 120
FORM_LABELS = {
    forms.LOST: "no position",
    **dict.fromkeys((forms.THROWN, forms.LEAPT), "jumped"),
    forms.TOO_FAST: "too fast",
}


@dataclass(frozen=True)
class AreaMap:
    backdrop: Backdrop
    outline: str
    tracks: str  # without the false positions
    ships: list[dict[str, Any]]  # the first finding of each, with `what` it showed and its place `at`
    appeared: list[list[int]]
    filed: list[dict[str, Any]]
    filed_count: int
    timeline: Timeline


def _findings(case: Case) -> pl.DataFrame:
    return deeds_in(pl.DataFrame(case["findings"], WEIGHED)).sort("start", "mmsi")


def area_sheet(case: Case) -> Sheet:
    lon, lat = shapely.get_coordinates(shapely.from_wkt(case["outline"])).T
    seen = _findings(case).filter("in_crowd", pl.col("off_nm") < IN_VIEW_NM).drop_nulls("seen_lat")
    return Sheet.around(np.append(lat, seen["seen_lat"]), np.append(lon, seen["seen_lon"]))


def draw_area(review: Review, case: Case, sheet: Sheet, detail: Detail) -> AreaMap:
    findings = _findings(case)
    members = findings.filter("in_crowd")
    # A ship's own account of its bad positions says nothing more.
    filed = findings.filter(~pl.col("in_crowd"), pl.col("kind") != "bad_position")
    shown = (
        pl.when(pl.col(each) > 0).then(pl.lit(FORM_LABELS.get(each, each))) for each in reversed(forms.FORMS)
    )
    ships = (
        members.unique("mmsi", keep="first", maintain_order=True)
        .head(MOST_SHIPS)
        .with_columns(form=pl.concat_str(shown, separator=", ", ignore_nulls=True))
    )
    seen = members.drop_nulls("seen_lat").head(MOST_SHIPS)
    places, appeared = (
        sheet.points(ships["lat"], ships["lon"]),
        sheet.points(seen["seen_lat"], seen["seen_lon"]),
    )
    what = [
        form if kind == INTERFERENCE else in_a_sentence(kind_label(kind))
        for kind, form in ships["kind", "form"].rows()
    ]
    room = Room(detail)
    room.take_marks([*places, *appeared])
    return AreaMap(
        draw_backdrop(review, sheet, detail, room),
        path_data(sheet.areas([shapely.from_wkt(case["outline"])], detail.reach), detail.box, 1),
        _tracks(review, ships, sheet, detail),
        ships.with_columns(at=pl.Series(places), what=pl.Series(what)).to_dicts(),
        appeared,
        filed.head(MOST_FILED).to_dicts(),
        len(filed),
        _timeline(members),
    )


def _tracks(review: Review, ships: pl.DataFrame, sheet: Sheet, detail: Detail) -> str:
    traffic = review.book.traffic
    spans = ships.select(
        pl.col("mmsi").cast(pl.Categorical), since=pl.col("start") - LEAD_UP, until=pl.col("end") + LEAD_UP
    )
    reports = traffic.reports.select("mmsi", "time", "lat", "lon", is_false=traffic.bad_positions.misplaced)
    reports = reports.join(spans, "mmsi", maintain_order="left").filter(
        pl.col("time").is_between("since", "until")
    )
    if len(reports) < 2:
        return ""
    lat, lon, is_false = (reports[name].to_numpy() for name in ("lat", "lon", "is_false"))
    steps = Steps(
        changes(reports["mmsi"].to_physical().to_numpy()), reports["time"].dt.epoch("ms").to_numpy(), lat, lon
    )
    is_plausible = ~steps.first & ~steps.silent & (steps.kn < forms.MERCHANT_KN)
    is_sailed = is_plausible[1:] & ~is_false[1:] & ~is_false[:-1]
    return path_data(joined(*sheet.place(lat, lon), is_sailed), detail.box, detail.tolerance)


def _timeline(members: pl.DataFrame) -> Timeline:
    start_s, end_s = members["start_s"].to_numpy(), members["end_s"].to_numpy()
    margin_s = max((end_s.max() - start_s.min()) / 10, 300)
    edges_s = np.linspace(start_s.min() - margin_s, end_s.max() + margin_s, BARS + 1)
    ship = members["mmsi"].rank("dense").to_numpy() - 1
    affected = np.zeros((ship.max() + 1, BARS), bool)
    np.logical_or.at(affected, ship, (start_s[:, None] < edges_s[1:]) & (end_s[:, None] >= edges_s[:-1]))
    counts = affected.sum(axis=0)
    top = int(counts.max() + counts.max() % 2)
    steps = "".join(
        f"V{HEIGHT * (1 - count / top):.0f}H{WIDTH * (bar + 1) // BARS}" for bar, count in enumerate(counts)
    )
    chart = Chart(
        "Ships",
        f"M0 {HEIGHT}{steps}",
        f"M0 {HEIGHT}{steps}V{HEIGHT}z",
        [(x, f"{top * (1 - x):g}") for x in (0, 0.5, 1.0)],
    )
    ticks = [
        ((time_s - edges_s[0]) / np.ptp(edges_s), label)
        for time_s, label in time_ticks(edges_s[0], edges_s[-1])
    ]
    return Timeline([chart], ticks, [], [])
