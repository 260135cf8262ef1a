"""One ship's log: its voyages, stays, meetings, cases and verdicts in one table."""

import polars as pl
import streamlit as st

from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.cases.review.exports import verdict_table
from trajad_core.cases.review.queue import IS_STANDING
from trajad_core.cases.review.verdicts import DECISION, kind_label, on_ship
from trajad_core.dashboard import state
from trajad_core.services.findings import event_log
from trajad_core.services.growing import catch_up
from trajad_core.services.history import ShipHistory
from trajad_core.services.opened import workspace
from trajad_core.services.reviewing import ledger_cases
from trajad_core.towns import place_texts
from trajad_core.words import distance_text, duration_text

VOYAGE, STAY, MEETING, CASE, VERDICT = "Voyage", "Stay", "Meeting", "Case", "Verdict"
LOG = pl.Schema(
    dict.fromkeys(("what", "sentence", "badge", "dataset_id", "case_id", "other_mmsi"), pl.String())
    | {"start": UTC_TIME, "end": UTC_TIME, "lat": pl.Float64(), "lon": pl.Float64()}
)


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
        its = [
            cases.select(*told, "case_id", what=pl.lit(CASE), kind=pl.col("kinds").list.first()),
            meetings.join(cases, ["mmsi", "other_mmsi", "start"], "anti").select(
                *told, case_id="event_id", what=pl.lit(MEETING), kind="kind"
            ),
        ]
        parts.append(pl.concat(its).with_columns(dataset_id=pl.lit(dataset_id)))
    found, is_the_other = pl.concat(parts), ~is_it
    return found.with_columns(
        badge=pl.col("kind").replace({kind: kind_label(kind) for kind in found["kind"].unique()}),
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
