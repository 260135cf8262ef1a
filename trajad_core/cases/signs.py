"""Events and a detector's odd stretches as one table of signs, from which cases are joined."""

import numpy as np
import polars as pl

from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.events.finding import EventLog
from trajad_core.model.model import Run

ODD_TRACK = "odd_track"
SIGNS = pl.Schema(
    {
        "event_id": pl.String(),  # null for an odd track
        "kind": pl.String(),
        "mmsi": pl.String(),
        "other_mmsi": pl.String(),
        "start": UTC_TIME,
        "end": UTC_TIME,
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "trajectory_id": pl.String(),
        "zone": pl.String(),
        "sentence": pl.String(),
        "rarity": pl.Float64(),  # 1 for a clear example of its kind
        "routine": pl.String(),  # null, or the name of the ordinary work that explains it
    }
)


def of_events(events: EventLog) -> pl.DataFrame:
    signs = pl.concat([SIGNS.to_frame(), events.rated], how="diagonal_relaxed").select(SIGNS.names())
    return signs.cast(SIGNS)


def of_odd_tracks(run: Run, detector: str | None, threshold: float | None) -> pl.DataFrame:
    """One sign for each flagged trajectory, placed where its odd stretch begins."""
    scores = run.table(detector, threshold).with_row_index("row").filter("flagged")
    trajectories = run.trajectories.take(scores["row"].to_numpy())
    start = scores["odd_start"].fill_null(scores["start"])
    start_s = start.dt.epoch("ms").fill_null(0).to_numpy() / 1000
    earlier = trajectories.time_s < start_s[trajectories.owner]
    fix = trajectories.offsets[:-1] + np.bincount(trajectories.owner[earlier], minlength=len(scores))
    fix = np.minimum(fix, trajectories.offsets[1:] - 1)
    signs = scores.select(
        "mmsi",
        "trajectory_id",
        kind=pl.lit(ODD_TRACK),
        start=start,
        end=pl.coalesce("odd_end", "end"),
        lat=trajectories.lat[fix],
        lon=trajectories.lon[fix],
        sentence=pl.col("reason").str.strip_chars_end(".") + ".",
        rarity=-pl.col("p_value").log10() / 3,
    )
    return pl.concat([SIGNS.to_frame(), signs], how="diagonal_relaxed").cast(SIGNS)
