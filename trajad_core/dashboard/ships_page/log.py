"""One ship's log: its voyages, stays, meetings, cases and verdicts in one table."""

import polars as pl
import streamlit as st

from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.cases.review.exports import verdict_table
from trajad_core.cases.review.verdicts import kind_label
from trajad_core.dashboard import state
from trajad_core.services.findings import cases_of, events_of
from trajad_core.services.history import ShipHistory
from trajad_core.services.opened import Data, workspace
from trajad_core.towns import place_texts
from trajad_core.words import distance_text, duration_text
from trajad_core.workspace.known_cases import KnownCases

VOYAGE, STAY, MEETING, CASE, VERDICT = "Voyage", "Stay", "Meeting", "Case", "Verdict"
LOG = pl.Schema(
    dict.fromkeys(("what", "sentence", "badge", "dataset_id", "case_id", "other_mmsi"), pl.String())
    | {"start": UTC_TIME, "end": UTC_TIME, "lat": pl.Float64(), "lon": pl.Float64()}
)


def log_of(history: ShipHistory) -> pl.DataFrame:
    """The columns of LOG and an `id`, latest first. `case_id` is what Review opens."""
    parts = [_voyages(history), _stays(history), _findings(history), _verdicts(history.mmsi)]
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
    """Those of the open data as it is tuned now, and elsewhere the cases that were stored."""
    mmsi = history.mmsi
    found = KnownCases(workspace().database).of_ship(mmsi)
    found = found.with_columns(what=pl.lit(CASE), kind=pl.col("kinds").str.split(",").list.first()).drop(
        "kinds"
    )
    if st.session_state["open"]["data"] in history.heard["dataset_id"] and (data := state.current_data()):
        is_open = (pl.col("dataset_id") == data.id) & (data.period.holds("start") if data.period else True)
        found = pl.concat([_in_open_data(data, mmsi), found.filter(~is_open)], how="diagonal_relaxed")
    is_the_other = pl.col("mmsi") != mmsi
    return found.with_columns(
        badge=pl.col("kind").replace({kind: kind_label(kind) for kind in found["kind"].unique()}),
        sentence=pl.when(is_the_other)
        .then(pl.format("{}: {}", pl.coalesce("name", "mmsi"), "sentence"))
        .otherwise("sentence"),
        other_mmsi=pl.when(is_the_other).then("mmsi").otherwise("other_mmsi"),
    )


def _in_open_data(data: Data, mmsi: str) -> pl.DataFrame:
    involved = (pl.col("mmsi") == mmsi) | (pl.col("other_mmsi") == mmsi)
    scored = state.current_scored()
    cases = cases_of(data, scored.run, scored.detector, scored.threshold) if scored else cases_of(data, None)
    cases = cases.filter(involved, pl.col("set_aside").is_null())
    # Every meeting counts here, also one that is routine, or a repeat that its case only counts.
    meetings = events_of(data).table.filter(involved).drop_nulls("other_mmsi")
    meetings = meetings.join(cases, ["mmsi", "other_mmsi", "start"], "anti")
    parts = [
        cases.with_columns(what=pl.lit(CASE), kind=pl.col("kinds").list.first()),
        meetings.with_columns(what=pl.lit(MEETING), case_id="event_id"),
    ]
    return pl.concat(parts, how="diagonal_relaxed").with_columns(dataset_id=pl.lit(data.id))


def _verdicts(mmsi: str) -> pl.DataFrame:
    verdicts = verdict_table(workspace().verdicts.standing())
    note = pl.when(pl.col("note") != "").then(pl.format('"{}"', "note"))
    given = pl.format("Given on {}.", pl.col("given").dt.strftime("%d %b %Y"))
    return verdicts.filter((pl.col("mmsi") == mmsi) | (pl.col("counterpart") == mmsi)).select(
        *("start", "end", "lat", "lon"),
        what=pl.lit(VERDICT),
        badge="verdict",
        sentence=pl.concat_str(
            note, given, pl.format("It was about: {}", "reason"), separator=" ", ignore_nulls=True
        ),
    )
