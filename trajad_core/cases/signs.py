"""Events and a detector's odd stretches as one table of findings, each with how much it could matter."""

import json
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases.routine import MOVEMENTS as MOVEMENTS
from trajad_core.cases.routine import ODD_TRACK as ODD_TRACK
from trajad_core.cases.routine import Ships, routines
from trajad_core.events.log import EVENTS, EventLog, as_json, conformed, figures_in
from trajad_core.events.rules.stopped import SHORE_M
from trajad_core.events.settings import EventSettings
from trajad_core.model.model import Run
from trajad_core.waters import Waters
from trajad_core.waters.shore import near_shore
from trajad_core.waters.zones import Zone

# A detector counts in powers of ten. One track in a thousand then ranks with a faint event, which says more.
RARITY_PER_POWER = 0.15
RAREST_TRACK = 1.0
# The stakes: 1 for a ship of which nothing is known, outside any zone.
ORDINARY_LENGTH_M = 100.0  # a coaster
BY_SIZE = (0.5, 1.25)  # from a launch to a large ship: size orders like cases, and must not bury a rare one
SMALL_CRAFT = ("Fishing", "Tug", "Pilot", "Leisure", "Search and rescue", "Law enforcement")
SMALL_CRAFT_M = 25.0  # where they give no length
HAZARDOUS = ("Tanker", "Passenger")  # oil, or many lives
FOR_HAZARD = 1.2
IN_A_ZONE = 2.0  # the analyst has said that this water matters

# An event or an odd track. The latter has no `event_id`, and may have a `cue`: what the detector found odd.
SIGNS = pl.Schema({**EVENTS, "cue": pl.String()})
# A finding holds all that its case needs, so that it can be kept and joined again without the traffic.
FINDINGS = pl.Schema(
    {
        **EVENTS,
        "other_name": pl.String(),
        "in_zone": pl.String(),  # its own `zone`, or else the first that holds its position
        "stakes": pl.Float64(),
        "sheltered": pl.Boolean(),  # by the shore, and not in a fairway
    }
)


def as_findings(
    events: pl.DataFrame,
    odd: pl.DataFrame,
    ships_of: Callable[[pl.Series], Ships],
    waters: Waters,
    stays: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Events and `odd_tracks` as FINDINGS. `ships_of` is asked about the MMSIs that they name."""
    signs = conformed([events, odd], SIGNS).drop("name", "ship_type")
    if signs.is_empty():
        return FINDINGS.to_frame()
    ships = ships_of(pl.concat([signs["mmsi"], signs["other_mmsi"]]).drop_nulls().unique())
    others = ships.particulars.select(
        other_mmsi="mmsi", other_name="name", other_type="ship_type", other_stakes=_stakes_of_ship()
    )
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    signs = (
        signs.join(ships.particulars, "mmsi", "left", maintain_order="left")
        .join(others, "other_mmsi", "left", maintain_order="left")
        .with_columns(
            sheltered=_sheltered(signs, waters),
            in_zone=signs["zone"].fill_null(waters.zones_at(lat, lon)),
        )
    )
    for_zone = pl.when(pl.col("in_zone").is_not_null()).then(IN_A_ZONE).otherwise(1)
    signs = signs.with_columns(
        pl.col("ships").fill_null(1),
        routine=routines(signs, ships, waters.stays.outlines if stays is None else stays),
        stakes=pl.max_horizontal(_stakes_of_ship(), "other_stakes") * for_zone,
    )
    return conformed([signs], FINDINGS)


def _sheltered(signs: pl.DataFrame, waters: Waters) -> np.ndarray:
    sheltered = near_shore(signs["lat"].to_numpy(), signs["lon"].to_numpy(), SHORE_M, still=True)
    if sheltered.any():
        sheltered[sheltered] = ~waters.in_fairway(signs.filter(sheltered))
    return sheltered


def findings_of(
    traffic: Traffic,
    run: Run | None,
    events: EventLog,
    zones: Sequence[Zone] = (),
    detector: str | None = None,
    threshold: float | None = None,
) -> pl.DataFrame:
    """Events that were found earlier, and every trajectory that `detector` flags at `threshold`."""
    odd = odd_tracks(run, detector, threshold) if run else pl.DataFrame()
    waters = Waters(EventSettings(), zones)
    return as_findings(
        events.rated, odd, lambda mmsis: Ships.among(traffic, mmsis, waters.settings), waters, events.stays
    )


def odd_tracks(run: Run, detector: str | None = None, threshold: float | None = None) -> pl.DataFrame:
    detector = detector or run.model.chosen
    flagged = run.flagged(detector, run.model.threshold(detector) if threshold is None else threshold)
    voyages = run.trajectories.table.select("mmsi", "trajectory_id", "start", "end")
    odd = voyages.hstack(run.scores[detector]).filter(flagged)
    figures = pl.DataFrame(list(map(json.loads, odd["figures"])), infer_schema_length=None)
    # Without times in the data, durations and speeds are placeholders.
    measured = [
        name for name in figures.columns if run.trajectories.timed or not name.endswith(("_s", "_kn"))
    ]
    return odd.select(
        "mmsi",
        "trajectory_id",
        kind=pl.lit(ODD_TRACK),
        start=pl.coalesce("odd_start", "start"),
        end=pl.coalesce("odd_end", "end"),
        lat="odd_lat",
        lon="odd_lon",
        sentence=pl.col("reason").str.strip_chars_end(".") + ".",
        figures=as_json(figures_in(figures.with_columns(odd["p_value"]), [*measured, "p_value"])),
        cue="sign",
        rarity=(pl.col("rarity") * RARITY_PER_POWER).clip(0, RAREST_TRACK),
    )


def _stakes_of_ship() -> pl.Expr:
    """From the columns of `Ships.particulars`."""
    ship_type, length_m = pl.col("ship_type"), pl.col("length")
    usual_m = (
        pl.when(ship_type.is_in(SMALL_CRAFT) | pl.col("moves_like_a_workboat"))
        .then(SMALL_CRAFT_M)
        .otherwise(ORDINARY_LENGTH_M)
    )
    by_size = (pl.when(length_m > 0).then(length_m).otherwise(usual_m) / ORDINARY_LENGTH_M).sqrt()
    return by_size.clip(*BY_SIZE) * pl.when(ship_type.is_in(HAZARDOUS)).then(FOR_HAZARD).otherwise(1)
