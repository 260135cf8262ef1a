"""Model files of format 1, which kept no tracks, no random routes and no versions of their detectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.steps import changes, runs
from trajad_core.calibration.random_tracks import RandomRoutes
from trajad_core.detectors.contract import SHIP_KEY
from trajad_core.features.points import Scaling
from trajad_core.model.tracks import packed, unpacked
from trajad_core.units import DAY_S

HABITS = "detector/habits/0/"
STEPS_PER_PROBE = 3


def upgraded(
    description: dict[str, Any], arrays: dict[str, np.ndarray], scaling: Scaling
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The contents of a file of format 1, as format 2 holds them."""
    settings = description["settings"]
    # Its calibration was made on routes across the whole square, so those are the ones to show.
    routes = RandomRoutes.drawn(
        lambda count, rng: rng.random((count, 2)), scaling, settings["random_count"], settings["seed"]
    )
    arrays = arrays | {f"routes/{name}": array for name, array in vars(routes).items()}
    tracks = None
    if "habits" in description["detectors"]:
        tracks, fixes = _tracks_in_atlas(arrays)
        arrays |= {f"tracks/{name}": array for name, array in fixes.items()}
    versions = dict.fromkeys(description["detectors"], 1)
    return description | {"versions": versions, "tracks": tracks, "refit_notes": []}, arrays


def _tracks_in_atlas(arrays: Mapping[str, np.ndarray]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Local habits kept a probe every three steps along each trajectory, in order, and one row to spare."""
    names = ("lat", "lon", "speed_kn", "cruise_kn", "east", "north", "ship", "day")
    lat, lon, speed_kn, cruise_kn, east, north, ship, day = (
        arrays[f"{HABITS}all/atlas/{name}"][:-1] for name in names
    )
    probe_s = STEPS_PER_PROBE * float(arrays[f"{HABITS}all/step_s"][0])
    begins = changes(ship) | changes(day) | changes(cruise_kn)  # each trajectory has its own cruising speed

    # A full atlas lost probes in busy places. There, the distance between those that are left tells the time.
    leg_nm = geo.distance_nm(np.roll(lat, 1), np.roll(lon, 1), lat, lon)
    sailed_nm = np.maximum((speed_kn + np.roll(speed_kn, 1)) / 2, 1) * probe_s / 3600
    leg_s = np.where(begins, 0, probe_s * np.maximum(np.floor(leg_nm / sailed_nm + 0.25), 1))
    offsets = runs(begins)
    at, offsets = ragged.gather(offsets, np.flatnonzero(np.diff(offsets) > 1))
    first, clock_s = at[offsets[:-1]], np.cumsum(leg_s[at], dtype=np.float64)
    fixes = {
        "offsets": offsets,
        "start_s": day[first] * float(DAY_S),
        "elapsed_s": (clock_s - np.repeat(clock_s[offsets[:-1]], np.diff(offsets))).astype(np.float32),
        "lat": lat[at],
        "lon": lon[at],
        "sog_kn": speed_kn[at],
        "cog_deg": geo.course_deg(east, north)[at],
    }
    keys = ship[first].tolist()
    types = _ship_types(arrays)
    columns = {"mmsi": list(map(str, keys)), "ship_type": [types.get(key) for key in keys], SHIP_KEY: keys}
    columns["rounding_deg"] = [0.0] * len(keys)
    tracks = unpacked({"timed": bool(arrays[f"{HABITS}all/scales/timed"][0]), "columns": columns}, fixes)
    return packed(tracks.resampled(probe_s))  # or the lost probes would pass for silences


def _ship_types(arrays: Mapping[str, np.ndarray]) -> dict[int, str | None]:
    """The atlas of a class held its own ships and those of unknown type, which are in every such atlas."""
    suffix = "/search/ships"
    classes = {
        key.removeprefix(HABITS).removesuffix(suffix): arrays[key] for key in arrays if key.endswith(suffix)
    }
    types: dict[int, str | None] = {}
    for ship_type in sorted(classes.keys() - {"all"}):
        types |= {ship: None if ship in types else ship_type for ship in classes[ship_type].tolist()}
    # The rest had a type, but one with too little traffic for an atlas. An empty name says just that.
    return {ship: types.get(ship, "") for ship in classes["all"].tolist()} if types else {}
