"""One ship's track on the map, with the entries of its log."""

from datetime import timedelta
from functools import lru_cache

import numpy as np
import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map
from trajad_core.dashboard.maps.time_bar import SPARSE_LOST_AFTER_S, TimeBar
from trajad_core.dashboard.maps.track_layers import SILENT_S, TRAFFIC_COLOUR, report_layers
from trajad_core.dashboard.ships_page.ship_view import COLOURS, VOYAGE, choose, chosen_entry
from trajad_core.map_frame import Frame
from trajad_core.services.history import ShipHistory, ship_track
from trajad_core.store.period import Period

IN_FULL = timedelta(days=14)  # of a longer period, the earlier part is drawn from two positions an hour
CONTEXT = timedelta(minutes=15)
EARLIER_COLOUR = (150, 170, 182)
TRACK_COLUMNS = ("mmsi", "track", "time", "lat", "lon")


def time_bar_name(mmsi: str) -> str:
    return f"ship/{mmsi}"


def ship_map(history: ShipHistory, log: pl.DataFrame, period: Period | None) -> None:
    whole = Period(*history.heard.select(pl.min("first"), pl.max("last") + timedelta(seconds=1)).row(0))
    shown = period or whole
    recent = Period(max(shown.start, shown.end - IN_FULL), shown.end)
    reports, is_sparse = _reports(history, recent)
    silent_s = SPARSE_LOST_AFTER_S if is_sparse else SILENT_S
    outline = history.outline.with_columns(mmsi=pl.lit(history.mmsi), track="dataset_id")
    earlier = outline.filter(shown.holds(), pl.col("time") < recent.start)
    frame = Frame.around(np.append(outline["lat"], reports["lat"]), np.append(outline["lon"], reports["lon"]))
    drawn = [
        *report_layers(
            "earlier", earlier, frame, EARLIER_COLOUR, 1, "Earlier, by the hour", SPARSE_LOST_AFTER_S
        ),
        *report_layers("track", reports, frame, TRAFFIC_COLOUR, 1.5, "Its track", silent_s),
    ]
    look_at = None
    if (entry := chosen_entry(log)) and entry["start"]:
        during, _ = _reports(history, Period(entry["start"] - CONTEXT, entry["end"] + CONTEXT))
        drawn += report_layers("chosen", during, frame, layers.INK, 3, "Chosen", silent_s)
        drawn.append(layers.ring_layer("chosen-place", frame, entry["lat"], entry["lon"]))
        lat, lon = (np.append(during[axis], entry[axis]) for axis in ("lat", "lon"))
        look_at = Frame.around(lat, lon).widened(0.1, least_deg=0.005)
    named = reports.with_columns(name=pl.lit(history.particulars["name"]))
    show_map(
        frame,
        [*drawn, _log_layer(log, frame)],
        "ship_map",
        FULL_HEIGHT,
        look_at=look_at,
        note=f"The replay covers the last {IN_FULL.days} days of the period." if len(earlier) else "",
        on_click=lambda clicked: choose(clicked.get("id")),
        time_bar=TimeBar(time_bar_name(history.mmsi), named, frame, is_sparse, whole),
        highlighted=[history.mmsi],
        replay_from=entry["start"] if entry else recent.start,
    )


def _log_layer(log: pl.DataFrame, frame: Frame) -> layers.Layer:
    marked = log.filter(pl.col("what") != VOYAGE).reverse()
    dots = marked.select(
        "id",
        layers.positions(frame, marked),
        colour=pl.col("what").replace_strict({what: list(colour) for what, colour in COLOURS.items()}),
        title="what",
        subtitle=pl.col("start").dt.strftime("%d %b %Y %H:%M UTC"),
        detail="sentence",
    )
    legend = {what: layers.css_dot(colour) for what, colour in COLOURS.items() if what in marked["what"]}
    return layers.dot_layer("log", layers.hosted_rows(dots), radius_px=6, legend=legend)


def _reports(history: ShipHistory, period: Period) -> tuple[pl.DataFrame, bool]:
    """From every data set that heard the ship in the period, and whether any of those is sparse."""
    heard = history.heard.filter(pl.col("first") < period.end, pl.col("last") >= period.start)
    tracks = [
        _track(id_, mmsi, period, count) for id_, mmsi, count in heard["dataset_id", "mmsi", "reports"].rows()
    ]
    none = history.outline.with_columns(mmsi=pl.lit(""), track=0).clear()
    parts = [each.select(TRACK_COLUMNS) for each in (none, *(track.reports for track in tracks))]
    reports = pl.concat(
        [part.with_columns(mmsi=pl.lit(history.mmsi)) for part in parts], how="vertical_relaxed"
    )
    return reports.unique(["track", "time"]).sort("track", "time"), any(t.summary.sparse for t in tracks)


@lru_cache(maxsize=4)
def _track(dataset_id: str, mmsi: str, period: Period, reports_stored: int) -> Traffic:
    """`reports_stored` renews the cache as the data set grows."""
    return ship_track(dataset_id, mmsi, period)
