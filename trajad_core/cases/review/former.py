"""Cases that were judged and are no longer found, made again from their stored verdicts."""

import polars as pl

from trajad_core.ais.trajectories import as_times
from trajad_core.cases.log_entry import log_entries
from trajad_core.cases.review.matching import ENOUGH_OVERLAP, ON_A_STRETCH
from trajad_core.cases.review.verdicts import AS_JUDGED, DECISION, TRAJECTORY, kind_label
from trajad_core.cases.signs import ODD_TRACK


def former_cases(
    standing: pl.DataFrame, matched_ids: pl.Series, shown_ids: pl.Series, heard: pl.DataFrame
) -> pl.DataFrame:
    """One row for each verdict whose leading part is not matched and that no case shows.

    In the shape of `Review.cases`, and only for the ships and the period of `Casebook.heard`.
    """
    judged = standing.filter(timed=1).with_columns(**AS_JUDGED)
    is_shown = pl.col("id").is_in(shown_ids.implode()).any().over(DECISION)
    leading = (
        judged.with_columns(verdict_ids=pl.col("id").over(DECISION, mapping_strategy="join"))
        .filter(DECISION.is_first_distinct(), ~is_shown, ~pl.col("id").is_in(matched_ids.implode()))
        .join(heard.select("mmsi", "ship_type"), "mmsi")
        .filter(pl.col("end_s") >= heard["first_s"].min(), pl.col("start_s") <= heard["last_s"].max())
    )
    cases = leading.join(_judged_again(leading, judged), "id", "anti").sort("start_s", "id")
    start, end = (as_times(cases[name].to_numpy()) for name in ("start_s", "end_s"))
    cases = cases.with_columns(start=start, end=end, kind=pl.col("kind").replace(TRAJECTORY, ODD_TRACK))
    is_zone, counterpart = pl.col("kind") == "zone", pl.col("counterpart").replace("", None)
    # Another verdict on the case has another id, so the case's id is made of what was judged.
    span = pl.col("start", "end").dt.strftime("%Y%m%dT%H%M%S")
    return cases.select(
        *("mmsi", "name", "ship_type", "start", "end", "lat", "lon", "verdict", "note", "verdict_ids"),
        case_id=pl.concat_str(
            pl.lit("former"), "kind", "mmsi", counterpart, span, separator="-", ignore_nulls=True
        ),
        other_mmsi=pl.when(~is_zone).then(counterpart),
        zone=pl.when(is_zone).then(counterpart),
        sentence=_sentences(cases),
        kinds=pl.concat_list("kind"),
        event_ids=pl.lit([], pl.List(pl.String)),
        verdict_id="id",
        count=1,
        in_part=False,
        is_case=False,
        is_former=True,
    )


def _judged_again(leading: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    """The verdicts that a later one replaced, after their event or stretch had grown or shifted a little."""
    start_s, end_s = pl.col("start_s"), pl.col("end_s")
    overlap_s = pl.min_horizontal(end_s, "end_s_later") - pl.max_horizontal(start_s, "start_s_later") + 1
    return leading.join(judged, ["kind", "mmsi", "counterpart", ON_A_STRETCH], suffix="_later").filter(
        pl.col("id_later") > pl.col("verdict_ids").list.max(),
        overlap_s >= ENOUGH_OVERLAP * (end_s - start_s + 1),
    )


def _sentences(cases: pl.DataFrame) -> pl.Series:
    """As stored. A verdict that was stored without one gets its kind, time and place."""
    labels = pl.Series([f"{kind_label(kind)}." for kind in cases["kind"]], dtype=pl.String)
    bare = cases.with_columns(sentence=labels, last_time="start", sequel=pl.lit(None, pl.String), count=1)
    return cases["reason"].fill_null(log_entries(bare, timed=True))
