"""What the analyst decided about a case, and which case, trajectory or event a saved verdict belongs to.

A verdict names one case of one data set. It is stored once for each finding of the ships that the case names,
with the ship, time span, position and figures that were judged. Those let it outlive the data set. Only a
verdict that was given on another import, where every id may differ, or on a trajectory is matched by them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.senders import MMSI, is_mmsi
from trajad_core.ais.trajectories import Trajectories, as_times
from trajad_core.cases.changes import findings_in, why_graver
from trajad_core.cases.routine import MOVEMENTS, ODD_TRACK
from trajad_core.geo import distance_nm

ANOMALY, NORMAL, BAD_DATA, UNSURE = "anomaly", "normal", "bad data", "unsure"
VERDICTS = (ANOMALY, NORMAL, BAD_DATA, UNSURE)
DISMISSED = (NORMAL, BAD_DATA)
TRAJECTORY = "trajectory"  # the kind of a subject that is no named event
LONGEST_NOTE, LONGEST_INCIDENT = 10_000, 80  # characters
ODD_STRETCH = ("odd_start_s", "odd_end_s", "odd_lat", "odd_lon")
COLUMNS: dict[str, type[pl.DataType]] = {
    "id": pl.Int64,
    "kind": pl.String,
    "mmsi": pl.String,
    "start_s": pl.Float64,
    "end_s": pl.Float64,
    "seen_s": pl.Float64,
    "lat": pl.Float64,
    "lon": pl.Float64,
    "timed": pl.Int64,
    "counterpart": pl.String,
    "name": pl.String,
    "reason": pl.String,
    "verdict": pl.String,
    "note": pl.String,
    "given_on": pl.String,
    "given_s": pl.Float64,
    "decision": pl.String,  # shared by the rows of one verdict on a case; null for a verdict on one subject
    **dict.fromkeys(ODD_STRETCH, pl.Float64),  # null for an event, and for a verdict on a whole trajectory
    # These are null in a verdict that trajad 0.2 or earlier saved.
    **dict.fromkeys(("dataset_id", "case_id", "author", "figures"), pl.String),
    "priority": pl.Float64,
}
# When and where the thing that was judged happened.
AS_JUDGED = {name.removeprefix("odd_"): pl.coalesce(name, name.removeprefix("odd_")) for name in ODD_STRETCH}
DECISION = pl.coalesce("decision", pl.col("id").cast(pl.String))
Muted = Literal["mmsi", "ship_type"]


@dataclass(frozen=True)
class Subject:
    """A trajectory or an event that a verdict is about."""

    kind: str  # TRAJECTORY, or the kind of an event
    mmsi: str
    start_s: float
    end_s: float
    seen_s: float  # when the ship was at lat, lon: this tells apart two ships that share an MMSI
    lat: float
    lon: float
    timed: bool = True
    counterpart: str = ""  # the other ship or the zone: a ship can meet two, or be in two, at once
    # These two only describe it, for when it no longer matches anything.
    name: str | None = None
    reason: str | None = None
    # The odd stretch, if a trajectory was judged as part of a case.
    odd_start_s: float | None = None
    odd_end_s: float | None = None
    odd_lat: float | None = None
    odd_lon: float | None = None
    figures: str | None = None  # of the finding, as they were when it was judged
    priority: float | None = None

    @classmethod
    def of(cls, trajectories: Trajectories, row: int, reason: str | None = None) -> Self:
        span, table = trajectories.span(row), trajectories.table
        middle = (span.start + span.stop) // 2
        start_s, end_s, seen_s = trajectories.time_s[[span.start, span.stop - 1, middle]].tolist()
        lat, lon = float(trajectories.lat[middle]), float(trajectories.lon[middle])
        mmsi, name = table["mmsi"][int(row)], table["name"][int(row)]
        return cls(TRAJECTORY, mmsi, start_s, end_s, seen_s, lat, lon, trajectories.timed, "", name, reason)

    @classmethod
    def of_event(cls, event: Mapping[str, Any]) -> Self:
        """From a finding, or a row of `EventLog.table`."""
        start_s, end_s = event["start"].timestamp(), event["end"].timestamp()
        as_it_is = {
            name: event.get(name) for name in ("kind", "mmsi", "lat", "lon", "name", "figures", "priority")
        }
        counterpart = event["other_mmsi"] or event["zone"] or ""
        return cls(start_s=start_s, end_s=end_s, seen_s=start_s, counterpart=counterpart, **as_it_is)  # type: ignore[arg-type]


def on_ship(ship: str, dataset_id: str | None) -> pl.Expr:
    """Whether a row of a verdict names this ship of this data set."""
    is_named = (pl.col("mmsi") == ship) | (pl.col("counterpart") == ship)
    return (
        is_named if is_mmsi(ship) else is_named & (pl.col("dataset_id") == pl.lit(dataset_id)).fill_null(True)
    )


def verdict_table(standing: pl.DataFrame) -> pl.DataFrame:
    """Saved verdicts as a person reads them: a row each, newest first. They need no data set."""
    # Of a case's findings the first leads it, and gives the time under which it was listed.
    standing = standing.with_columns(**AS_JUDGED).filter(DECISION.is_first_distinct())
    start, end, given = (as_times(standing[name].to_numpy()) for name in ("start_s", "end_s", "given_s"))
    timed = pl.col("timed") == 1
    return standing.select(
        *("id", "verdict", "note", "kind", "mmsi", "name", "counterpart"),
        pl.when(timed).then(start).alias("start"),
        pl.when(timed).then(end).alias("end"),
        *("lat", "lon", "reason", "given_on"),
        given=given,
        author="author",
        figures="figures",
    ).reverse()


ENOUGH_OVERLAP = 0.5  # of the shorter of the two spans
WHOLE = 0.9  # a verdict that covers this much of a subject was given on that very subject
SAME_PLACE_NM = 0.5
CASE_REACH_NM = 50.0  # a finding may be placed well away from where it began
COUNTERPART = pl.coalesce("other_mmsi", "zone", pl.lit(""))  # of an event
ON_A_STRETCH = pl.col("odd_start_s").is_not_null()
GRAVITY = {NORMAL: 0, BAD_DATA: 1, UNSURE: 2, ANOMALY: 3}


def verdicts_of(trajectories: Trajectories, standing: pl.DataFrame) -> pl.DataFrame:
    """One row per trajectory, in order: `verdict, note, verdict_id`, null where none was given.

    A trajectory is also an anomaly when a case that happened during it is confirmed as one.
    """
    confirmed = standing.filter(
        pl.col("decision").is_not_null(), pl.col("kind") != TRAJECTORY, verdict=ANOMALY
    ).with_columns(kind=pl.lit(TRAJECTORY), counterpart=pl.lit(""))
    during = _same_voyage(trajectories, confirmed, near_nm=CASE_REACH_NM)
    own = trajectory_matches(trajectories, standing)
    return _one_each(pl.concat([_in_force(own), during]), len(trajectories))


def verdicts_of_cases(cases: pl.DataFrame, standing: pl.DataFrame, dataset_id: str) -> pl.DataFrame:
    """The same for all the cases of a data set's ledger, and `author`, `verdict_ids` and `in_part`.

    `verdict_ids` are all the rows that bear on a case. `in_part` is true where it has grown graver since.
    """
    rows = cases.select("case_id").with_row_index("row")
    own = standing.filter(dataset_id=dataset_id).join(rows, "case_id")
    unjudged = cases.with_columns(case_id=rows["row"]).filter(~pl.col("case_id").is_in(own["row"].implode()))
    pairs = pl.concat([own, _of_other_imports(unjudged, standing.join(own, "id", "anti"), dataset_id)])
    verdicts = _one_each(
        pairs,
        len(cases),
        author=pl.col("author").last(),
        verdict_ids=pl.col("id"),
        grounds=pl.concat_list("mmsi", "counterpart", "kind").explode(),
        priority=pl.col("priority").max(),
    )
    judged = verdicts["verdict"].is_not_null()
    graver = [
        why_graver(case, *as_judged) is not None
        for case, as_judged in zip(
            cases.filter(judged).select("findings", "priority").to_dicts(),
            verdicts.filter(judged).select("grounds", "priority").rows(),
            strict=True,
        )
    ]
    in_part = pl.repeat(False, len(cases), eager=True).scatter(judged.arg_true(), graver) if graver else False
    return verdicts.drop("grounds", "priority").with_columns(in_part=in_part)


def _of_other_imports(cases: pl.DataFrame, standing: pl.DataFrame, dataset_id: str) -> pl.DataFrame:
    """All rows of each verdict that was given on the same episode as a case, with its `case_id` as `row`."""
    # Rules and models may tell one movement in other words. A whole trajectory says nothing of its stops.
    told_as = (
        pl.when(pl.col("kind").is_in((*MOVEMENTS, TRAJECTORY))).then(pl.lit(ODD_TRACK)).otherwise("kind")
    )
    is_whole_voyage = (pl.col("kind") == TRAJECTORY) & ~ON_A_STRETCH
    judged = standing.with_columns(
        **AS_JUDGED, kind=told_as, is_whole_voyage=is_whole_voyage, was_leading=DECISION.is_first_distinct()
    )
    cases = cases.filter(pl.col("ships").list.eval(pl.element().is_in(judged["mmsi"].implode())).list.any())
    found = findings_in(cases).with_columns(kind=told_as, is_odd_track=pl.col("kind") == ODD_TRACK)
    pairs = event_matches(found, judged)
    its = found.select("leads", "is_odd_track", at_lat="lat", at_lon="lon", case_row="case_id")[pairs["row"]]
    pairs = pairs.hstack(its)
    apart_nm = distance_nm(*(pairs[name].to_numpy() for name in ("lat", "lon", "at_lat", "at_lon")))
    # Another file may give the same number to another ship.
    is_same_ship = (
        pl.col("mmsi").str.contains(MMSI)
        | (pl.col("dataset_id") == dataset_id).fill_null(True)
        | pl.Series(apart_nm <= SAME_PLACE_NM, dtype=pl.Boolean)
    )
    pairs = pairs.filter(
        is_same_ship,
        pl.col("leads") | pl.col("was_leading"),
        pl.col("is_odd_track") | ~pl.col("is_whole_voyage"),
    )
    decisions = pairs.select(of=DECISION, row="case_row").unique()
    return standing.with_columns(of=DECISION).join(decisions, "of").drop("of")


def trajectory_matches(trajectories: Trajectories, standing: pl.DataFrame) -> pl.DataFrame:
    """Every pair of a trajectory (`row`) and a verdict (`id`) that belong together."""
    return _seen_enough(_same_voyage(trajectories, standing))


def _same_voyage(
    trajectories: Trajectories, standing: pl.DataFrame, near_nm: float = SAME_PLACE_NM
) -> pl.DataFrame:
    """Every pair of a trajectory (`row`) and a verdict (`id`) that was given on it, or on some of it."""
    pairs = _overlapping(_as_subjects(trajectories), standing)
    seen_s, lat, lon = (pairs[name].to_numpy() for name in ("seen_s", "lat", "lon"))
    spans = map(trajectories.span, pairs["row"])
    fix = np.array(
        [
            min(span.start + trajectories.time_s[span].searchsorted(when_s), span.stop - 1)
            for span, when_s in zip(spans, seen_s, strict=True)
        ],
        np.int64,
    )
    reach_nm = near_nm + MAX_SPEED_KN * np.abs(trajectories.time_s[fix] - seen_s) / 3600
    same_ship = distance_nm(lat, lon, trajectories.lat[fix], trajectories.lon[fix]) <= reach_nm
    return pairs.filter(same_ship)


def event_matches(events: pl.DataFrame, standing: pl.DataFrame) -> pl.DataFrame:
    return _seen_enough(_overlapping(events.with_columns(counterpart=COUNTERPART), standing))


def _as_subjects(trajectories: Trajectories) -> pl.DataFrame:
    return trajectories.table.with_columns(kind=pl.lit(TRAJECTORY), counterpart=pl.lit(""))


def _overlapping(cases: pl.DataFrame, standing: pl.DataFrame) -> pl.DataFrame:
    spans = cases.select(
        pl.col("kind", "mmsi", "counterpart").cast(pl.String),
        from_s=pl.col("start").dt.epoch("ms") / 1000,
        to_s=pl.col("end").dt.epoch("ms") / 1000,
    ).with_row_index("row")
    # Each span counts its last second too, so that an event of one instant has a length.
    overlap_s = pl.min_horizontal("to_s", "end_s") - pl.max_horizontal("from_s", "start_s") + 1
    case_s, judged_s = pl.col("to_s") - pl.col("from_s") + 1, pl.col("end_s") - pl.col("start_s") + 1
    return (
        spans.lazy()
        .join(standing.lazy(), on=["kind", "mmsi", "counterpart"])
        .filter(overlap_s >= ENOUGH_OVERLAP * pl.min_horizontal(case_s, judged_s))
        .with_columns(covers=overlap_s / case_s)
        .collect()
    )


def _seen_enough(pairs: pl.DataFrame) -> pl.DataFrame:
    """A voyage with an odd part is odd, but one normal part does not clear the rest."""
    return pairs.filter(
        (pl.col("verdict") != NORMAL) | (pl.col("covers").sum().over("row") >= ENOUGH_OVERLAP)
    )


def _in_force(pairs: pl.DataFrame) -> pl.DataFrame:
    """A verdict on all of a trajectory or an event overrules earlier ones, but none on another stretch."""
    whole = pairs.filter(pl.col("covers") >= WHOLE).select("row", "id", "odd_start_s", "odd_end_s")
    apart = (pl.col("odd_start_s") > pl.col("odd_end_s_later")) | (
        pl.col("odd_end_s") < pl.col("odd_start_s_later")
    )
    overruled = pairs.join(whole, "row", suffix="_later").filter(
        pl.col("id") < pl.col("id_later"), ~apart.fill_null(False)
    )
    return pairs.join(overruled, ["row", "id"], "anti")


def _one_each(pairs: pl.DataFrame, count: int, **more: pl.Expr) -> pl.DataFrame:
    """Of the verdicts on each row the gravest counts, and all their notes are kept, oldest first."""
    gravest = pl.col("verdict").replace_strict(GRAVITY, return_dtype=pl.Int8), pl.col("id")
    chosen = (
        pairs.sort("id")
        .group_by("row")
        .agg(
            verdict=pl.col("verdict").sort_by(gravest).last(),
            note=pl.col("note").filter(pl.col("note") != "").unique(maintain_order=True).str.join("\n"),
            verdict_id=pl.col("id").sort_by(gravest).last(),
            **more,
        )
    )
    rows = pl.select(row=pl.int_range(count, dtype=pl.UInt32))
    return rows.join(chosen, on="row", how="left", maintain_order="left").drop("row")
