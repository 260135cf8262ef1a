"""Which saved verdict belongs to which of today's trajectories, events and cases."""

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.review.verdicts import ANOMALY, BAD_DATA, DISMISSED, NORMAL, TRAJECTORY, UNSURE
from trajad_core.geo import distance_nm

ENOUGH_OVERLAP = 0.5  # of the shorter of the two spans
WHOLE = 0.9  # a verdict that covers this much of a subject was given on that very subject
SAME_PLACE_NM = 0.5
COUNTERPART = pl.coalesce("other_mmsi", "zone", pl.lit(""))  # of an event
GRAVITY = {NORMAL: 0, BAD_DATA: 1, UNSURE: 2, ANOMALY: 3}


def verdicts_of(trajectories: Trajectories, standing: pl.DataFrame) -> pl.DataFrame:
    """One row per trajectory, in order: `verdict, note, verdict_id`, null where none was given.

    A trajectory is also an anomaly when a case that happened during it is confirmed as one.
    """
    confirmed = standing.filter(
        pl.col("decision").is_not_null(), pl.col("kind") != TRAJECTORY, verdict=ANOMALY
    ).with_columns(kind=pl.lit(TRAJECTORY), counterpart=pl.lit(""))
    during = _overlapping(_as_subjects(trajectories), confirmed)
    own = trajectory_matches(trajectories, standing)
    return _one_each(pl.concat([_in_force(own), during]), len(trajectories))


def verdicts_of_events(events: pl.DataFrame, standing: pl.DataFrame) -> pl.DataFrame:
    """The same for a table of events, as `EventLog.table` is."""
    return _one_each(_in_force(event_matches(events, standing)), len(events))


def verdicts_of_cases(
    cases: pl.DataFrame, trajectories: Trajectories, events: pl.DataFrame, standing: pl.DataFrame
) -> pl.DataFrame:
    """The same for cases, whose `event_ids` and `trajectory_ids` name their parts, and two more columns.

    `verdict_ids` are all the verdicts that bear on a case. `in_part` is true where a case was dismissed and
    has a part that nobody has judged, as when more has happened since.
    """

    def on_parts(column: str, ids: pl.Series, matches: pl.DataFrame) -> pl.DataFrame:
        matches = _in_force(matches)
        judged = matches.select("id", "verdict", "note").with_columns(part=ids.gather(matches["row"]))
        parts = cases.select(part=column).with_row_index("row").filter(pl.col("part").list.len() > 0)
        return parts.explode("part").join(judged, on="part")

    pairs = pl.concat(
        [
            on_parts("event_ids", events["event_id"], event_matches(events, standing)),
            on_parts(
                "trajectory_ids",
                trajectories.table["trajectory_id"],
                trajectory_matches(trajectories, standing),
            ),
        ]
    )
    verdicts = _one_each(pairs, len(cases), verdict_ids=pl.col("id"), judged=pl.col("part").n_unique())
    parts = cases["event_ids"].list.len() + cases["trajectory_ids"].list.len()
    in_part = pl.col("verdict").is_in(DISMISSED) & (pl.col("judged") < parts)
    return verdicts.with_columns(in_part=in_part.fill_null(False)).drop("judged")


def trajectory_matches(trajectories: Trajectories, standing: pl.DataFrame) -> pl.DataFrame:
    """Every pair of a trajectory (`row`) and a verdict (`id`) that belong together."""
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
    reach_nm = SAME_PLACE_NM + MAX_SPEED_KN * np.abs(trajectories.time_s[fix] - seen_s) / 3600
    same_ship = distance_nm(lat, lon, trajectories.lat[fix], trajectories.lon[fix]) <= reach_nm
    return _seen_enough(pairs.filter(same_ship))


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
    """A verdict on the whole of a trajectory or an event overrules earlier ones."""
    last_whole = pl.when(pl.col("covers") >= WHOLE).then("id").otherwise(0).max().over("row")
    return pairs.filter(pl.col("id") >= last_whole)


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
