"""Ports and towns anywhere in the world, with no network. coast/make_towns.py picks them from GeoNames."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from trajad_core import geo
from trajad_core.words import distance_text

CREDIT = "Place names © GeoNames (CC BY 4.0)"
TOWNS_FILE = Path(__file__).parent / "coast" / "towns.parquet"
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
# A town ten times as prominent is named even when it is this many times as far away.
PREFERENCE = 1.4
TOP_PROMINENCE = 5.7  # a larger city is no better landmark: its centre lies far from much of its harbour
HARBOUR_NM = 1.0  # added to every distance, so that a hamlet beside the quay does not beat the port
PORT_NM = 5.0  # from a town's centre to its outer quays
IN_TOWN_NM = 0.3
COUNTRY_BEYOND_NM = 100


@cache
def towns() -> pl.DataFrame:
    """`name, country, lat, lon, population, prominence`, most prominent first.

    Prominence is log10 of the population, and less for a place that lies inland or is little known.
    """
    return pl.read_parquet(TOWNS_FILE, glob=False).cast({pl.Float32: pl.Float64})


def place_texts(lat: ArrayLike, lon: ArrayLike) -> list[str]:
    """For each position, where it lies from a port or town nearby: "2.0 nm east of Gdynia"."""
    from pyproj import Geod

    lat, lon = np.atleast_1d(np.asarray(lat, float)), np.atleast_1d(np.asarray(lon, float))
    town = towns()[_landmarks(lat, lon)]
    bearing_deg, _, metres = Geod(ellps="WGS84").inv(town["lon"].to_list(), town["lat"].to_list(), lon, lat)
    return list(map(_place_text, town["name"], town["country"], metres, bearing_deg))


def port_name(lat: float, lon: float) -> str:
    """The town whose harbour this is, or else where it lies."""
    name, *town = towns()["name", "lat", "lon"].row(int(_landmarks(np.array([lat]), np.array([lon]))[0]))
    return name if geo.distance_nm(lat, lon, *town) <= PORT_NM else place_texts(lat, lon)[0]


def _place_text(name: str, country: str, metres: float, bearing_deg: float) -> str:
    if (nm := metres / geo.METRES_PER_NM) < IN_TOWN_NM:
        return f"at {name}"
    landmark = f"{name} ({country})" if nm > COUNTRY_BEYOND_NM and country != name else name
    return f"{distance_text(nm)} {COMPASS[round(bearing_deg / 45) % 8]} of {landmark}"


def _landmarks(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """For each position, the row of the town that is nearest once prominence is allowed for."""
    points, prominence = geo.points_nm(lat, lon), towns()["prominence"].clip(None, TOP_PROMINENCE).to_numpy()
    nearest = [tree.query(points) for tree in _trees()]
    chords_nm, rows = np.array([chord for chord, _ in nearest]), np.array([row for _, row in nearest])
    cost = (chords_nm + HARBOUR_NM) / PREFERENCE ** prominence[rows]
    return rows[cost.argmin(axis=0), np.arange(len(points))]


@cache
def _trees() -> list[Any]:
    """Search trees of the few most prominent towns, of three times as many, and so on up to all."""
    from scipy.spatial import cKDTree

    points = geo.points_nm(towns()["lat"], towns()["lon"])
    return [cKDTree(points[: len(points) // 3**step], balanced_tree=False) for step in range(6)]
