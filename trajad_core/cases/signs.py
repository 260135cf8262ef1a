"""Events and a detector's odd stretches as one table of signs, from which cases are joined."""

import polars as pl

from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.events.finding import EventLog
from trajad_core.model.model import Run

ODD_TRACK = "odd_track"
# The kinds that say only how a ship moved. Ordinary work explains these, but not a collision or a new name.
MOVEMENTS = (ODD_TRACK, "interrupted", "stopped", "loitering", "drift")
# A detector counts in powers of ten. One track in a thousand then ranks with a faint event, which says more.
RARITY_PER_POWER = 0.15
RAREST_TRACK = 1.0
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
        "cue": pl.String(),  # what the detector found odd, if it says
        "rarity": pl.Float64(),  # as in `Event`
        "routine": pl.String(),  # null, or the name of the ordinary reason for it
    }
)


def signs_of(
    events: EventLog, run: Run | None, detector: str | None, threshold: float | None
) -> pl.DataFrame:
    tables = [events.rated] if run is None else [events.rated, _odd_tracks(run, detector, threshold)]
    return pl.concat([SIGNS.to_frame(), *tables], how="diagonal_relaxed").select(SIGNS.names()).cast(SIGNS)


def _odd_tracks(run: Run, detector: str | None, threshold: float | None) -> pl.DataFrame:
    detector = detector or run.model.chosen
    flagged = run.flagged(detector, run.model.threshold(detector) if threshold is None else threshold)
    voyages = run.trajectories.table.select("mmsi", "trajectory_id", "start", "end")
    return (
        voyages.hstack(run.scores[detector])
        .filter(flagged)
        .select(
            "mmsi",
            "trajectory_id",
            kind=pl.lit(ODD_TRACK),
            start=pl.coalesce("odd_start", "start"),
            end=pl.coalesce("odd_end", "end"),
            lat="odd_lat",
            lon="odd_lon",
            sentence=pl.col("reason").str.strip_chars_end(".") + ".",
            cue="sign",
            rarity=(pl.col("rarity") * RARITY_PER_POWER).clip(0, RAREST_TRACK),
        )
    )
