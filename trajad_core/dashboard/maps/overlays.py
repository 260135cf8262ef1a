"""What the ledger adds to a map: events, learnt berths and anchorages, and bad positions."""

import numpy as np
import polars as pl
import shapely
import streamlit as st

from trajad_core import geo
from trajad_core.ais.traffic import Traffic
from trajad_core.cases.areas import INTERFERENCE
from trajad_core.cases.changes import findings_in
from trajad_core.cases.review.queue import IS_STANDING
from trajad_core.dashboard.hosting import HostedFile
from trajad_core.dashboard.maps.layers import (
    Layer,
    css,
    css_dot,
    css_line,
    dot_layer,
    hosted_rows,
    polygon_layer,
    positions,
    rings_of,
)
from trajad_core.dashboard.maps.track_layers import SHIP_LABEL
from trajad_core.events.log import EventLog
from trajad_core.events.rules import RULES
from trajad_core.map_frame import Frame
from trajad_core.services.findings import overlaps
from trajad_core.services.growing import events_of
from trajad_core.services.opened import Data, kept
from trajad_core.services.reviewing import cases_of, ledger_cases
from trajad_core.store.period import Period
from trajad_core.towns import place_texts
from trajad_core.units import HOUR_S
from trajad_core.words import count_text, time_span

MOST_MARKERS = 5000
STAY_COLOUR = (122, 112, 60)
LABELS = {kind: rule.label for kind, rule in RULES.items()}

SQUARES_ACROSS, SMALLEST_NM = 40, 4.0
COLOUR = RULES[INTERFERENCE].colour
# One ship may have a fault of its own, whatever share of the square that is.
SHADES = {
    "Sound positions": [120, 170, 150, 25],
    "Bad for one ship": [*COLOUR, 35],
    "For under half": [*COLOUR, 85],
    "For half or more": [*COLOUR, 140],
}


def overlay(data: Data, period: Period | None) -> list[Layer]:
    """Layers that add the events of Review's cases to any map. A clicked marker has an `event_id`."""
    with st.spinner("Looking for events"):
        log = events_of(data)
    cases = ledger_cases(data.id).filter(IS_STANDING)
    listed = findings_in(cases).filter(pl.col("set_aside").is_null() | pl.col("leads"))["event_id"]
    markers, legend = _markers_in(data, log, period, tuple(listed.drop_nulls()))
    return [
        *stay_layers(data, log),
        dot_layer("events", markers, radius_px=7, getLineWidth=1.5, legend=legend),
    ]


def _markers(events: pl.DataFrame, frame: Frame) -> HostedFile:
    """Past MOST_MARKERS, the commonest kind gives way first."""
    shown = events.sort(pl.len().over("kind"), maintain_order=True).head(MOST_MARKERS).reverse()
    colours = {name: list(kind.colour) for name, kind in RULES.items()}
    return hosted_rows(
        shown.select(
            "event_id",
            positions(frame, shown),
            colour=pl.col("kind").replace_strict(colours),
            title=pl.format("{}: {}", pl.col("kind").replace(LABELS), SHIP_LABEL),
            subtitle=pl.col("start").dt.strftime("%d %b %Y %H:%M UTC"),
            detail="sentence",
        )
    )


@kept()
def _markers_in(
    data: Data, log: EventLog, period: Period | None, event_ids: tuple[str, ...]
) -> tuple[HostedFile, dict[str, str]]:
    events = log.rated.filter(overlaps(period), pl.col("event_id").is_in(event_ids))
    present = set(events["kind"].unique())
    legend = {kind.label: css_dot(kind.colour) for name, kind in RULES.items() if name in present}
    return _markers(events, data.frame), legend


def stay_layers(data: Data, log: EventLog) -> list[Layer]:
    legend = {"Berth or anchorage": css(STAY_COLOUR, 0.45)}
    return [polygon_layer("stays", _stays(data, log), STAY_COLOUR, legend=legend)] if len(log.stays) else []


@kept()
def _stays(data: Data, log: EventLog) -> HostedFile:
    return HostedFile.json(
        [
            {
                "rings": rings_of(shapely.Polygon(stay["outline"]), data.frame)[0],
                "title": stay["kind"].capitalize(),
                "subtitle": "Learnt from this data",
                "detail": f"{count_text(stay['ships'], 'ship')} lay here, {stay['hours']:,.0f} hours in all.",
            }
            for stay in log.stays.iter_rows(named=True)
        ]
    )


def shares(traffic: Traffic, period: Period | None, grid: geo.Grid) -> pl.DataFrame:
    """For each `cell` in its worst `hour`: the ships `heard`, and those with `bad` positions where they were.

    Also the first and the last time of any bad position there, as `since_s` and `until_s`.
    """
    reports = traffic.reports.select("mmsi", "time", "lat", "lon").filter(~traffic.bad_positions.misplaced)
    spells = traffic.bad_positions.spells.filter(~pl.col("is_hint"), pl.col("fixes") > 1)
    if period:
        reports = reports.filter(period.holds())
        ends_s = period.start.timestamp(), period.end.timestamp() - 1
        spells = spells.filter(pl.col("end_s") >= ends_s[0], pl.col("start_s") <= ends_s[1])
        spells = spells.with_columns(pl.col("start_s", "end_s").clip(*ends_s))
    hours = pl.int_ranges(
        *((pl.col(end) // HOUR_S).cast(pl.Int64) + more for end, more in (("start_s", 0), ("end_s", 1)))
    )
    bad = spells.select(
        "mmsi", "start_s", "end_s", cell=grid.cells(*spells["lat", "lon"].to_numpy().T), hour=hours
    )
    cell = grid.cells(reports["lat"].to_numpy(), reports["lon"].to_numpy())
    heard = reports.select("mmsi", cell=cell, hour=pl.col("time").dt.epoch("s") // HOUR_S).unique()
    ships = pl.concat(
        [heard.cast({"mmsi": pl.String}), bad.explode("hour", empty_as_null=False)], how="diagonal"
    )
    by_hour = ships.group_by("cell", "hour").agg(
        heard=pl.n_unique("mmsi"),
        bad=pl.col("mmsi").filter(pl.col("start_s").is_not_null()).n_unique(),
        since_s=pl.min("start_s"),
        until_s=pl.max("end_s"),
    )
    worst = by_hour.sort(pl.col("bad") > 1, pl.col("bad") / pl.col("heard"), "heard", -pl.col("hour"))
    return worst.group_by("cell").agg(pl.last("hour", "heard", "bad"), pl.min("since_s"), pl.max("until_s"))


def bad_position_layers(data: Data, period: Period | None) -> tuple[list[Layer], str]:
    """The layers, and a note that says whether there is interference in this time, and since when."""
    is_interference = pl.col("kinds").list.first() == INTERFERENCE
    cases = cases_of(data).filter(
        is_interference, pl.col("withdrawn").is_null(), overlaps(period or data.period)
    )
    cases = cases.drop_nulls("outline").sort("start")
    legend = {label: css(shade, shade[3] / 255 + 0.1) for label, shade in SHADES.items()}
    look = {"getFillColor": "@@=colour", "stroked": False, "legend": legend}
    layers = [
        polygon_layer("bad-positions", _squares(data, period), COLOUR, **look),
        *outline_layers(cases, data.frame),
    ]
    if cases.is_empty():
        return layers, "No GNSS interference was found in this time."
    last = cases.row(-1, named=True)
    when, where = time_span(last["start"], last["end"]), place_texts(cases["lat"][-1:], cases["lon"][-1:])[0]
    earlier = f" {count_text(len(cases) - 1, 'earlier case')} too." * (len(cases) > 1)
    return layers, f"GNSS interference, {when}: {len(last['ships']):,} ships, {where}.{earlier}"


def outline_layers(cases: pl.DataFrame, frame: Frame) -> list[Layer]:
    """Of those that are cases of an area."""
    rows = [
        {"rings": rings_of(shapely.from_wkt(outline), frame)[0], "title": name, "detail": sentence}
        for outline, name, sentence in cases.drop_nulls("outline")
        .select("outline", "name", "sentence")
        .rows()
    ]
    look = {"filled": False, "lineWidthMinPixels": 2.5, "legend": {"Case of an area": css_line(COLOUR, 2)}}
    return [polygon_layer("areas", hosted_rows(pl.DataFrame(rows)), COLOUR, **look)] if rows else []


@kept(2)
def _squares(data: Data, period: Period | None) -> HostedFile:
    frame = data.frame
    grid = geo.Grid(max(SMALLEST_NM, (frame.north - frame.south) * geo.NM_PER_DEGREE / SQUARES_ACROSS))
    cells, bad = shares(data.traffic, period, grid), pl.col("bad")
    lat, lon = grid.centres(cells["cell"].to_numpy())
    half_lon = np.abs(geo.wrap_deg(grid.centres(cells["cell"].to_numpy() + 1)[1] - lon)) / 2
    east, north = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
    corners = frame.unwrap(lon)[:, None] + east * half_lon[:, None], lat[:, None] + north * grid.cell_nm / 120
    shade = bad.clip(0, 2) + ((bad > 1) & (2 * bad >= pl.col("heard")))

    def when(time_s: pl.Expr) -> pl.Expr:
        return pl.from_epoch(time_s.cast(pl.Int64)).dt.strftime("%d %b %H:%M")

    return hosted_rows(
        cells.select(
            rings=pl.Series(np.stack(corners, axis=-1)[:, None].round(4)),
            colour=shade.replace_strict(dict(enumerate(SHADES.values()))),
            title=pl.when(bad > 0)
            .then(pl.format("Bad positions: {} of {} heard", "bad", "heard"))
            .otherwise(pl.lit("No bad positions")),
            subtitle=pl.when(bad > 0).then(
                pl.format("In the worst hour, from {}", when(pl.col("hour") * HOUR_S))
            ),
            detail=pl.format(
                "The first at {}, the last at {} UTC.", when(pl.col("since_s")), when(pl.col("until_s"))
            ),
        )
    )
