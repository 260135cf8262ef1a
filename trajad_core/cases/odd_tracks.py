"""A detector's odd stretches in the form of events, each measured by the miles that it went astray."""

import json

import polars as pl

from trajad_core import ranking
from trajad_core.cases.routine import ODD_TRACK
from trajad_core.detectors.habits.motion import SAME_SPEED
from trajad_core.events.log import as_json, figure, figures_in
from trajad_core.model.model import Run
from trajad_core.units import STEERAGE_KN
from trajad_core.waters import rarity


def odd_tracks(run: Run) -> pl.DataFrame:
    """The flagged tracks. At the default threshold also those that may turn out to be rare.

    That threshold flags a fixed share of the training traffic, however many ships were odd in it.
    """
    detector = run.model.chosen
    is_wanted = detector in run.model.tuned
    flagged = run.flagged(detector, run.model.threshold())
    voyages = run.trajectories.table.select("mmsi", "trajectory_id", "start", "end")
    odd = voyages.hstack(run.scores[detector]).with_columns(is_flagged=flagged)
    odd = odd.filter(pl.col("is_flagged") | (pl.col("rarity") >= ranking.EVER_LISTED_FROM) & (not is_wanted))
    figures = pl.DataFrame(list(map(json.loads, odd["figures"])), infer_schema_length=None)
    # Without times in the data, durations and speeds are placeholders.
    measured = [
        name for name in figures.columns if run.trajectories.timed or not name.endswith(("_s", "_kn"))
    ]
    has_slowed = figure("mean_kn") < ranking.SLOWED_TO * figure("cruise_kn")
    has_slowed |= (pl.col("sign") == "slowing") & (figure("low_kn") > STEERAGE_KN)
    one_in = (1 / pl.col("p_value")).round_sig_figs(1)
    return odd.select(
        "mmsi",
        "trajectory_id",
        "is_flagged",
        kind=pl.lit(ODD_TRACK),
        measure=pl.lit(ODD_TRACK),
        is_like=pl.when(has_slowed).then(pl.lit(rarity.SLOWED)),
        size=_miles_astray(run.trajectories.timed),
        start=pl.coalesce("odd_start", "start"),
        end=pl.coalesce("odd_end", "end"),
        lat="odd_lat",
        lon="odd_lon",
        sentence=pl.col("reason").str.strip_chars_end(".") + ".",
        figures=as_json(figures_in(figures.with_columns(odd["p_value"]), [*measured, "p_value"])),
        rarity=pl.col("rarity").round(2),
        why_rare=pl.when(pl.col("rarity") >= ranking.EVER_LISTED_FROM).then(
            pl.format("At most about 1 in {} of the model's passages is as odd.", one_in.cast(pl.Int64))
        ),
        routine=pl.when(sign="corrupt").then(pl.lit("erratic track")),
        is_wanted=pl.lit(is_wanted),
    )


def _miles_astray(timed: bool) -> pl.Expr:
    """The most of the miles that a stretch lost or gained, strayed, or ran against the traffic."""
    at_own_speed = figure("cruise_kn") * figure("duration_s") / 3600 if timed else figure("sailed_nm")
    lost_nm = at_own_speed - figure("made_good_nm")
    lost_nm = pl.max_horizontal(lost_nm, -ranking.GAINED_TIMES * lost_nm)
    against = -(figure("course_deg") - figure("flow_deg")).radians().cos()
    as_against_a_lane = ranking.ASTRAY_NM / ranking.WRONG_WAY_NM  # both matter in full from the same miles
    # A ship may come from a quiet berth, or be bound for one.
    is_on_the_way = (pl.col("odd_start") > pl.col("start")) & (pl.col("odd_end") < pl.col("end"))
    aside_nm = (figure("sailed_nm") ** 2 - figure("made_good_nm") ** 2).clip(0).sqrt() / 2  # as a dog-leg
    astray = pl.max_horizontal(
        pl.when(lost_nm > SAME_SPEED * at_own_speed).then(lost_nm).otherwise(0),  # wind and tide do less
        pl.when(is_on_the_way).then(2 * pl.max_horizontal(figure("off_routes_nm"), aside_nm)),  # and back
        pl.when(pl.col("sign") == "direction").then(against * figure("sailed_nm") * as_against_a_lane),
    )
    return astray.fill_null(ranking.ASTRAY_NM / 2).round(4)  # the paper's detectors measure nothing
