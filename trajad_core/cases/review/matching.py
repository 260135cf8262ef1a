"""Which saved verdict belongs to which of today's trajectories, events and cases."""

import numpy as np
import polars as pl

from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.trajectories import Trajectories
from trajad_core.cases.review.verdicts import (
    ANOMALY,
    AS_JUDGED,
    BAD_DATA,
    DECISION,
    NORMAL,
    TRAJECTORY,
    UNSURE,
)
from trajad_core.geo import distance_nm

ENOUGH_OVERLAP = 0.5  # of the shorter of the two spans
WHOLE = 0.9  # a verdict that covers this much of a subject was given on that very subject
SAME_PLACE_NM = 0.5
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
    during = _overlapping(_as_subjects(trajectories), confirmed)
    own = trajectory_matches(trajectories, standing)
    return _one_each(pl.concat([_in_force(own), during]), len(trajectories))


def verdicts_of_events(events: pl.DataFrame, standing: pl.DataFrame) -> pl.DataFrame:
    """The same for a table of events, as `EventLog.table` is."""
    return _one_each(_in_force(event_matches(events, standing)), len(events))


def verdicts_of_cases(
    cases: pl.DataFrame, on_events: pl.DataFrame, on_voyages: pl.DataFrame, standing: pl.DataFrame
) -> pl.DataFrame:
    """The same for cases, whose `event_ids` and `trajectory_ids` name their parts, and two more columns.

    `on_events` and `on_voyages` are matches, each with the id of its event or trajectory as `part`.

    `verdict_ids` are all the verdicts that bear on a case. `in_part` is true where a case has a part that
    nobody has judged, as when more has happened since. An anomaly at the case's own time is never in part.
    """

    def on_parts(column: str, matches: pl.DataFrame) -> pl.DataFrame:
        judged = _in_force(matches).select("id", "verdict", "note", "part")
        parts = cases.select("start", "end", part=column).with_row_index("row")
        return parts.filter(pl.col("part").list.len() > 0).explode("part").join(judged, on="part")

    pairs = pl.concat([on_parts("event_ids", on_events), on_parts("trajectory_ids", on_voyages)])
    # The first row of a verdict is what its case was about. If that is gone, the lesser parts must not carry
    # the verdict to a case at another time.
    leading = standing.select(
        "id",
        leading_id=pl.col("id").first().over(DECISION),
        **{name: AS_JUDGED[name].first().over(DECISION) for name in ("start_s", "end_s")},
    )
    from_s, to_s = (pl.col(name).dt.epoch("ms") / 1000 for name in ("start", "end"))
    meets = ((from_s <= pl.col("end_s")) & (to_s >= pl.col("start_s"))).fill_null(True)
    still_found = pl.col("leading_id").is_in(pl.concat([on_events["id"], on_voyages["id"]]).implode())
    pairs = pairs.join(leading, "id").filter(still_found | meets)
    verdicts = _one_each(
        pairs, len(cases), verdict_ids=pl.col("id"), judged=pl.col("part").n_unique(), meets=meets.any()
    )
    parts = cases["event_ids"].list.len() + cases["trajectory_ids"].list.len()
    in_part = ((pl.col("verdict") != ANOMALY) | ~pl.col("meets")) & (pl.col("judged") < parts)
    return verdicts.with_columns(in_part=in_part.fill_null(False)).drop("judged", "meets")


def trajectory_matches(trajectories: Trajectories, standing: pl.DataFrame) -> pl.DataFrame:
    """Every pair of a trajectory (`row`) and a verdict (`id`) that belong together."""
    return _seen_enough(same_voyage(trajectories, standing))


def stretch_matches(pairs: pl.DataFrame, stretches: pl.DataFrame) -> pl.DataFrame:
    """The pairs of `same_voyage` that hold for cases: a verdict on an odd stretch needs that stretch flagged.

    `stretches` has today's `odd_start_s` and `odd_end_s` for each trajectory, null where it is not flagged.
    """
    from_s, to_s = (pl.lit(stretches[name].gather(pairs["row"])) for name in ("odd_start_s", "odd_end_s"))
    overlap_s = pl.min_horizontal(to_s, "odd_end_s") - pl.max_horizontal(from_s, "odd_start_s") + 1
    covers = pl.when(ON_A_STRETCH).then(overlap_s / (to_s - from_s + 1)).otherwise("covers")
    return _seen_enough(pairs.with_columns(covers=covers).filter(pl.col("covers") > 0))


def same_voyage(trajectories: Trajectories, standing: pl.DataFrame) -> pl.DataFrame:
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
    reach_nm = SAME_PLACE_NM + MAX_SPEED_KN * np.abs(trajectories.time_s[fix] - seen_s) / 3600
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
