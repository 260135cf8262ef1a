"""Events and a detector's odd stretches as one table of signs, from which cases are joined."""

from collections.abc import Sequence

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.ais.trajectories import UTC_TIME
from trajad_core.cases import stakes
from trajad_core.cases.routine import MOVEMENTS as MOVEMENTS
from trajad_core.cases.routine import ODD_TRACK as ODD_TRACK
from trajad_core.cases.routine import routines
from trajad_core.cases.ships import Ships
from trajad_core.events.finding import EventLog
from trajad_core.events.places.shore import near_shore
from trajad_core.events.rules.stopped import SHORE_M
from trajad_core.events.zones import Zone
from trajad_core.model.model import Run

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
        "ships": pl.UInt32(),
        "zone": pl.String(),
        "sentence": pl.String(),
        "cue": pl.String(),  # what the detector found odd, if it says
        "rarity": pl.Float64(),  # as in `Event`
        "routine": pl.String(),  # null, or the name of the ordinary reason for it
    }
)
# A finding holds all that its case needs, so that it can be kept and joined again without the traffic.
FINDINGS = pl.Schema(
    {
        **{name: kind for name, kind in SIGNS.items() if name != "cue"},
        **dict.fromkeys(("name", "other_name", "ship_type"), pl.String()),
        "in_zone": pl.String(),  # its own `zone`, or else the first that holds its position
        "stakes": pl.Float64(),
        "sheltered": pl.Boolean(),  # by the shore
        "figures": pl.String(),  # a JSON object of named numbers
    }
)


def findings_of(
    traffic: Traffic,
    run: Run | None,
    events: EventLog,
    zones: Sequence[Zone] = (),
    detector: str | None = None,
    threshold: float | None = None,
) -> pl.DataFrame:
    """Every event, and every trajectory that `detector` flags at `threshold`, as FINDINGS."""
    ships = Ships.of(traffic).table
    signs = signs_of(events, run, detector, threshold).join(ships, "mmsi", "left", maintain_order="left")
    others = ships.select(
        other_mmsi="mmsi", other_name="name", other_type="ship_type", other_stakes=stakes.of_ship()
    )
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    signs = signs.join(others, "other_mmsi", "left", maintain_order="left").with_columns(
        sheltered=near_shore(lat, lon, SHORE_M, still=True),
        in_zone=signs["zone"].fill_null(stakes.zones_at(lat, lon, zones)),
    )
    for_zone = pl.when(pl.col("in_zone").is_not_null()).then(stakes.IN_A_ZONE).otherwise(1)
    signs = signs.with_columns(
        pl.col("ships").fill_null(1),
        routine=routines(signs, traffic, events),
        stakes=pl.max_horizontal(stakes.of_ship(), "other_stakes") * for_zone,
        figures=pl.lit("{}"),
    )
    return signs.select(FINDINGS.names()).cast(FINDINGS)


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
