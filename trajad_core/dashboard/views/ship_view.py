"""One ship: who it is, its log, and its track on the map."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
import streamlit as st

from trajad_core.ais.senders import flag_state
from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.cases.changes import kind_label
from trajad_core.cases.review.queue import IS_STANDING
from trajad_core.cases.review.verdicts import DECISION, on_ship, verdict_table
from trajad_core.dashboard import state
from trajad_core.dashboard.maps import layers
from trajad_core.dashboard.maps.basemap import FULL_HEIGHT, show_map
from trajad_core.dashboard.maps.time_bar import SPARSE_LOST_AFTER_S, TimeBar
from trajad_core.dashboard.maps.track_layers import SILENT_S, TRAFFIC_COLOUR, report_layers
from trajad_core.dashboard.paged_table import PageLink, TableColumn, TableRow, paged_table, row_of
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.views.watch_list import show_why_watched, watch_button
from trajad_core.map_frame import Frame
from trajad_core.services.findings import event_log
from trajad_core.services.growing import catch_up
from trajad_core.services.history import ShipHistory, ship_track
from trajad_core.services.opened import kept, workspace
from trajad_core.services.reviewing import ledger_cases
from trajad_core.store.period import Period
from trajad_core.towns import place_texts
from trajad_core.words import count_text, distance_text, duration_text, position_text, time_span

VOYAGE, STAY, MEETING, CASE, VERDICT = "Voyage", "Stay", "Meeting", "Case", "Verdict"
LOG = pl.Schema(
    dict.fromkeys(("what", "sentence", "badge", "dataset_id", "case_id", "other_mmsi"), pl.String())
    | {"start": UTC_TIME, "end": UTC_TIME, "lat": pl.Float64(), "lon": pl.Float64()}
)

IN_FULL = timedelta(days=14)  # of a longer period, the earlier part is drawn from two positions an hour
CONTEXT = timedelta(minutes=15)
EARLIER_COLOUR = (150, 170, 182)
TRACK_COLUMNS = ("mmsi", "track", "time", "lat", "lon")


def log_of(history: ShipHistory) -> pl.DataFrame:
    """The columns of LOG and an `id`, latest first. `case_id` is what Review opens."""
    parts = [_voyages(history), _stays(history), _findings(history), _verdicts(history)]
    log = pl.concat([LOG.to_frame(), *parts], how="diagonal_relaxed").select(LOG.names()).cast(LOG)
    # Data sets that overlap tell the same story twice.
    log = log.unique(["what", "start", "end", "sentence"], keep="first", maintain_order=True)
    same = ("what", "start")
    return log.with_columns(
        id=pl.format(
            "{}/{}/{}", "what", pl.col("start").dt.epoch("ms").fill_null(0), pl.int_range(pl.len()).over(same)
        )
    ).sort("start", descending=True, nulls_last=True, maintain_order=True)


def _durations(table: pl.DataFrame) -> list[str]:
    return list(map(duration_text, (table["end"] - table["start"]).dt.total_seconds()))


def _voyages(history: ShipHistory) -> pl.DataFrame:
    voyages = history.voyages
    ends = (place_texts(voyages[f"{end}_lat"], voyages[f"{end}_lon"]) for end in ("start", "end"))
    sentences = [
        f"{distance_text(nm)} in {duration}, from {start.removeprefix('at ')} "
        + ("and back." if end == start else f"to {end.removeprefix('at ')}.")
        for nm, duration, start, end in zip(voyages["nm"], _durations(voyages), *ends, strict=True)
    ]
    return voyages.with_columns(
        what=pl.lit(VOYAGE), lat="start_lat", lon="start_lon", sentence=pl.Series(sentences, dtype=pl.String)
    )


def _stays(history: ShipHistory) -> pl.DataFrame:
    stays = history.stays
    sentences = map("Lay for {}, {}.".format, _durations(stays), place_texts(stays["lat"], stays["lon"]))
    return stays.with_columns(what=pl.lit(STAY), sentence=pl.Series(list(sentences), dtype=pl.String))


def _findings(history: ShipHistory) -> pl.DataFrame:
    """Its cases in each data set's ledger, and its meetings, also those that are routine."""
    mmsis, parts = history.mmsis, []
    is_it, is_its_partner = pl.col("mmsi").is_in(mmsis), pl.col("other_mmsi").is_in(mmsis)
    if st.session_state["open"]["data"] in history.heard["dataset_id"] and (data := state.current_data()):
        catch_up(data.id, data)
    for dataset_id in history.heard["dataset_id"].unique(maintain_order=True):
        cases = ledger_cases(dataset_id)
        cases = cases.filter(IS_STANDING, pl.col("ships").list.eval(pl.element().is_in(mmsis)).list.any())
        meetings = event_log(dataset_id).table.drop_nulls("other_mmsi")
        meetings = meetings.filter(is_it != is_its_partner)
        told = ("mmsi", "other_mmsi", "name", "start", "end", "lat", "lon", "sentence")
        leading = pl.col("findings").list.first().struct
        its = [
            cases.select(
                *told,
                "case_id",
                what=pl.lit(CASE),
                kind=pl.col("kinds").list.first(),
                is_grave=leading["is_grave"],
            ),
            meetings.join(cases, ["mmsi", "other_mmsi", "start"], "anti").select(
                *told, case_id="event_id", what=pl.lit(MEETING), kind="kind", is_grave=False
            ),
        ]
        parts.append(pl.concat(its).with_columns(dataset_id=pl.lit(dataset_id)))
    found, is_the_other = pl.concat(parts), ~is_it
    return found.drop("is_grave").with_columns(
        badge=pl.Series([kind_label(*each) for each in found["kind", "is_grave"].rows()], dtype=pl.String),
        sentence=pl.when(is_the_other)
        .then(pl.format("{}: {}", pl.coalesce("name", "mmsi"), "sentence"))
        .otherwise("sentence"),
        other_mmsi=pl.when(is_the_other).then("mmsi").when(~is_its_partner).then("other_mmsi"),
    )


def _verdicts(history: ShipHistory) -> pl.DataFrame:
    names_it = (
        pl.any_horizontal(on_ship(mmsi, history.heard["dataset_id"][0]) for mmsi in history.mmsis)
        .any()
        .over(DECISION)
    )
    verdicts = verdict_table(workspace().verdicts.standing().filter(names_it))
    note = pl.when(pl.col("note") != "").then(pl.format('"{}"', "note"))
    given = pl.format("Given on {}.", pl.col("given").dt.strftime("%d %b %Y"))
    return verdicts.select(
        *("start", "end", "lat", "lon"),
        what=pl.lit(VERDICT),
        badge="verdict",
        sentence=pl.concat_str(
            note, given, pl.format("It was about: {}", "reason"), separator=" ", ignore_nulls=True
        ),
    )


COLUMNS = [TableColumn("what", "What", "5em"), TableColumn("start", "When (UTC)", "minmax(0, 1fr)")]
COLOURS = {
    VOYAGE: TRAFFIC_COLOUR,
    STAY: (122, 112, 60),
    MEETING: (0, 158, 115),
    CASE: (194, 65, 12),
    VERDICT: (107, 79, 160),
}
MOST_FORMER = 4


def show_particulars(history: ShipHistory) -> None:
    ship = history.particulars
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.subheader(plain(ship["name"] or history.mmsi), anchor=False)
        watch_button(*history.mmsis)
    size = " × ".join(f"{ship[side]:.0f}" for side in ("length", "width") if ship.get(side))
    about = [
        *(f"MMSI {history.mmsi}", ship["imo"] and f"IMO {ship['imo']}", ship["flag"], ship["ship_type"]),
        *(size and f"{size} m", ship["destination"] and f"last bound for {ship['destination']}"),
    ]
    lines = [", ".join(filter(None, about))]
    earlier = history.identities.head(-1).reverse()
    lines += [
        f"Until {last:%d %b %Y %H:%M}: {', '.join(filter(None, [name, f'MMSI {mmsi}', flag_state(mmsi)]))}"
        for mmsi, name, _, last in earlier.head(MOST_FORMER).rows()
    ]
    if len(earlier) > MOST_FORMER:
        lines.append(f"Before that: MMSI {', '.join(earlier['mmsi'][MOST_FORMER:])}")
    told = history.identities["name"].drop_nulls().to_list()
    former = history.names.filter(~pl.col("name").is_in(told)).sort("last", descending=True)
    if len(former):
        names = [f"{name} until {last:%d %b %Y}" for name, _, last in former.head(MOST_FORMER).iter_rows()]
        more = [count_text(len(former) - MOST_FORMER, "other name")] * (len(former) > MOST_FORMER)
        lines.append(f"Called {', '.join([*names, *more])}")
    heard, labels = history.heard, {entry.id: entry.label for entry in workspace().datasets()}
    data_ids = heard["dataset_id"].unique(maintain_order=True)
    span = time_span(*heard.select(pl.min("first"), pl.max("last")).row(0))
    lines.append(f"Heard from {span} in {', '.join(labels.get(id_, id_) for id_ in data_ids)}")
    if history.strangers:
        lines.append(
            f"Its IMO number is also given by MMSI {', '.join(history.strangers[:MOST_FORMER])}"
            f"{' and more' * (len(history.strangers) > MOST_FORMER)}. They cannot all be one ship"
        )
    show_why_watched(history.mmsis)
    st.caption(plain("\n".join(lines)))
    for why in history.unreadable:
        st.warning(plain(why))


def kind_filter(log: pl.DataFrame) -> pl.DataFrame:
    is_of = {what: pl.col("what") == what for what in COLOURS} | {MEETING: pl.col("other_mmsi").is_not_null()}
    counts = log.select(test.sum().alias(what) for what, test in is_of.items()).row(0, named=True)
    what = st.pills(
        "Show only",
        list(COLOURS),
        format_func=lambda what: count_text(counts[what], what.lower()),
        key="log_kind",
        label_visibility="collapsed",
    )
    return log.filter(is_of[what]) if what else log


def choose(entry_id: str | None) -> None:
    st.session_state["log_entry"] = entry_id


def chosen_entry(log: pl.DataFrame) -> dict[str, Any] | None:
    return row_of(log, st.session_state.get("log_entry"))


def log_table(mmsi: str, log: pl.DataFrame, period: Period | None) -> None:
    def describe(entry: dict[str, Any], _: bool) -> TableRow:
        links = []
        if entry["case_id"]:
            links.append(
                PageLink("Review", "review", {"data": entry["dataset_id"], "case": entry["case_id"]})
            )
        if entry["other_mmsi"]:
            links.append(PageLink("The other ship", "ships", {"ship": entry["other_mmsi"]}))
        when = time_span(entry["start"], entry["end"]).removesuffix(" UTC") if entry["start"] else ""
        return TableRow(
            [entry["what"], when],
            entry["sentence"],
            [entry["badge"]] if entry["badge"] else [],
            layers.css(COLOURS[entry["what"]]),
            [position_text(entry["lat"], entry["lon"])],
            links,
        )

    paged_table(
        "log_table",
        log,
        COLUMNS,
        describe,
        chosen=st.session_state.get("log_entry"),
        on_choice=choose,
        listing=(mmsi, period, st.session_state.get("log_kind")),
        caption="Choose a row to see it on the map.",
        empty="Nothing of this kind in this period.",
    )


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


@kept(4)
def _track(dataset_id: str, mmsi: str, period: Period, reports_stored: int) -> Traffic:
    """`reports_stored` renews the cache as the data set grows."""
    return ship_track(dataset_id, mmsi, period)
