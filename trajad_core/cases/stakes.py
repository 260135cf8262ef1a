"""How much odd behaviour could matter: 1 for a ship of which nothing is known, outside any zone."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely

from trajad_core.events.zones import Zone

ORDINARY_LENGTH_M = 100.0  # a coaster
BY_SIZE = (0.5, 1.25)  # from a launch to a large ship: size orders like cases, and must not bury a rare one
SMALL_CRAFT = ("Fishing", "Tug", "Pilot", "Leisure", "Search and rescue", "Law enforcement")
SMALL_CRAFT_M = 25.0  # where they give no length
HAZARDOUS = ("Tanker", "Passenger")  # oil, or many lives
FOR_HAZARD = 1.2
IN_A_ZONE = 2.0  # the analyst has said that this water matters


def of_ship() -> pl.Expr:
    """From the columns of `Ships.table`."""
    ship_type, length_m = pl.col("ship_type"), pl.col("length")
    usual_m = (
        pl.when(ship_type.is_in(SMALL_CRAFT) | pl.col("moves_like_a_workboat"))
        .then(SMALL_CRAFT_M)
        .otherwise(ORDINARY_LENGTH_M)
    )
    by_size = (pl.when(length_m > 0).then(length_m).otherwise(usual_m) / ORDINARY_LENGTH_M).sqrt()
    return by_size.clip(*BY_SIZE) * pl.when(ship_type.is_in(HAZARDOUS)).then(FOR_HAZARD).otherwise(1)


def zones_at(lat: np.ndarray, lon: np.ndarray, zones: Sequence[Zone]) -> pl.Series:
    """The name of the first zone that holds each position, or null."""
    first = np.full(len(lat), len(zones))
    if zones:
        areas = shapely.STRtree([zone.area for zone in zones])
        np.minimum.at(first, *areas.query(shapely.points(lon, lat), predicate="intersects"))
    return pl.Series([*(zone.name for zone in zones), None], dtype=pl.String).gather(first)
