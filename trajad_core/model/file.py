"""The model file: one safetensors file, so arrays and JSON only. Opening one runs no code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy
from safetensors import SafetensorError

from trajad_core import geo, ragged
from trajad_core.ais.steps import changes, runs
from trajad_core.ais.trajectories import SHIP_COLUMNS, Trajectories, as_times
from trajad_core.calibration.folds import Folded
from trajad_core.calibration.random_tracks import RandomRoutes
from trajad_core.calibration.thresholds import Calibration
from trajad_core.detectors import catalogue
from trajad_core.detectors.contract import SHIP_KEY
from trajad_core.errors import TrajadError
from trajad_core.features.points import Scaling, Square
from trajad_core.features.views import Space
from trajad_core.model.model import Model
from trajad_core.model.settings import Settings
from trajad_core.model.training import refitted
from trajad_core.saving import replacing
from trajad_core.units import DAY_S

FORMAT_VERSION = 2
DESCRIPTION = "trajad_model"  # the array that holds the JSON description
DIGEST = "sha256"  # the array that holds the digest of all others


def to_bytes(model: Model) -> bytes:
    arrays = {"diagnostic": model.space.diagnostic}
    for name, folded in model.detectors.items():
        for i, copy in enumerate(folded.copies):
            arrays |= {f"detector/{name}/{i}/{key}": array for key, array in copy.learnt.items()}
    for name, calibration in model.calibrations.items():
        arrays |= {f"real/{name}": calibration.real, f"random/{name}": calibration.random}
        arrays |= {f"planted/{name}/{kind}": scores for kind, scores in calibration.manoeuvres.items()}
    if model.routes is not None:
        arrays |= {f"routes/{name}": array for name, array in vars(model.routes).items()}
    kept = None
    if model.tracks is not None:
        kept, fixes = packed(model.tracks)
        arrays |= {f"tracks/{name}": array for name, array in fixes.items()}
    description = {
        "version": FORMAT_VERSION,
        "settings": asdict(model.settings),
        "scaling": asdict(model.space.scaling),
        "detectors": {name: [c.settings() for c in each.copies] for name, each in model.detectors.items()},
        "versions": {name: each.copies[0].version for name, each in model.detectors.items()},
        "calibrations": {name: list(each.manoeuvres) for name, each in model.calibrations.items()},
        "chosen": model.chosen,
        "tuned": model.tuned,
        "segmentation": model.segmentation,
        "tracks": kept,
        "refit_notes": model.refit_notes,
    }
    arrays[DESCRIPTION] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    return safetensors.numpy.save(arrays | {DIGEST: _digest(arrays)})


def from_bytes(content: bytes, source: str = "This file") -> Model:
    """A detector that has changed since the file was made is fitted again: see `Model.notes`."""
    try:
        arrays = safetensors.numpy.load(content)
        description = json.loads(arrays[DESCRIPTION].tobytes())
        if description["version"] > FORMAT_VERSION:
            raise TrajadError(
                f"{source} was made by a newer trajad (model format {description['version']}; this one reads "
                f"up to {FORMAT_VERSION}). Upgrade trajad to open it."
            )
        if not np.array_equal(arrays.pop(DIGEST), _digest(arrays)):
            raise TrajadError(f"{source} is damaged: its checksum does not match. Copy it again, or retrain.")
        model, outdated = _model(description, arrays, source)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise TrajadError(
            f"{source} is not a trajad model, or it is cut off. "
            "Use a whole .trajad file from `trajad fit` or from the dashboard."
        ) from error
    return refitted(model, outdated) if outdated else model


def save(model: Model, path: Path | str) -> None:
    with replacing(Path(path)) as draft:
        draft.write_bytes(to_bytes(model))


def load(path: Path | str) -> Model:
    path = Path(path)
    if not path.is_file():
        raise TrajadError(f'There is no model file "{path}". Make one with `trajad fit`.')
    return from_bytes(path.read_bytes(), f'"{path.name}"')


def _digest(arrays: dict[str, np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256()
    for key in sorted(arrays):
        digest.update(f"{key}{arrays[key].dtype}{arrays[key].shape}".encode())
        digest.update(arrays[key].tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _model(
    description: dict[str, Any], arrays: dict[str, np.ndarray], source: str
) -> tuple[Model, list[str]]:
    """The model without its outdated detectors, and the names of those."""

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

    settings, scaled = Settings.from_dict(description["settings"]), description["scaling"]
    settings.check()
    scaled |= {"area": Square(**scaled["area"]), "ordinary_speed_kn": tuple(scaled["ordinary_speed_kn"])}
    scaling = Scaling(**scaled)
    if description["version"] == 1:
        description, arrays = _from_format_1(description, arrays, scaling)

    detectors, outdated = {}, []
    for name, copies in description["detectors"].items():
        behind = catalogue.class_of(name).version - description["versions"][name]
        if behind < 0:
            title = catalogue.title(name)
            raise TrajadError(f"{source} was made by a newer trajad, with a newer {title}. Upgrade trajad.")
        if behind:
            outdated.append(name)
        else:
            learnt = (under(f"detector/{name}/{i}/") for i in range(len(copies)))
            detectors[name] = Folded(
                [
                    catalogue.build(name, learnt=each, **copy)
                    for each, copy in zip(learnt, copies, strict=True)
                ]
            )
    calibrations = {
        name: Calibration(
            arrays[f"real/{name}"],
            arrays[f"random/{name}"],
            {kind: arrays[f"planted/{name}/{kind}"] for kind in kinds},
        )
        for name, kinds in description["calibrations"].items()
    }
    model = Model(
        settings,
        Space(scaling, settings.encoding, arrays["diagnostic"]),
        detectors,
        calibrations,
        chosen=description["chosen"],
        tuned=description["tuned"],
        segmentation=description["segmentation"],
        routes=RandomRoutes(**routes) if (routes := under("routes/")) else None,
        tracks=unpacked(description["tracks"], under("tracks/")) if description["tracks"] else None,
        refit_notes=tuple(description["refit_notes"]),
    )
    return model, outdated


# The tracks that a model keeps of its training traffic, so that a later trajad can learn from them again.

KEPT_COLUMNS = ("mmsi", "ship_type", "rounding_deg", SHIP_KEY)
MEASURES = ("lat", "lon", "sog_kn", "cog_deg")


def packed(tracks: Trajectories) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """As JSON values and arrays. Names, destinations and other particulars are left out."""
    start_s = tracks.time_s[tracks.offsets[:-1]]
    elapsed_s = tracks.time_s - np.repeat(start_s, np.diff(tracks.offsets))
    arrays = {name: getattr(tracks, name).astype(np.float32) for name in MEASURES}
    arrays |= {"offsets": tracks.offsets, "start_s": start_s, "elapsed_s": elapsed_s.astype(np.float32)}
    columns = {name: tracks.table[name].to_list() for name in KEPT_COLUMNS if name in tracks.table.columns}
    return {"timed": tracks.timed, "columns": columns}, arrays


def unpacked(described: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Trajectories:
    offsets = arrays["offsets"]
    # In a voyage of months, 32 bits may not tell two fixes apart, and their times must still rise.
    time_s = (
        np.repeat(arrays["start_s"], np.diff(offsets)) + arrays["elapsed_s"] + ragged.places(offsets) * 1e-6
    )
    table = pl.DataFrame(described["columns"], schema_overrides={"ship_type": pl.String})
    table = table.with_columns(
        *(pl.lit(None, kind).alias(name) for name, kind in SHIP_COLUMNS.items() if name not in table.columns),
        trajectory_id=pl.format("kept-{}", pl.int_range(pl.len())),
        start=as_times(time_s[offsets[:-1]]),
        end=as_times(time_s[offsets[1:] - 1]),
    )
    lat, lon = arrays["lat"].astype(np.float64), arrays["lon"].astype(np.float64)
    return Trajectories(
        table, offsets, time_s, lat, lon, arrays["sog_kn"], arrays["cog_deg"], described["timed"]
    )


# Model files of format 1, which kept no tracks, no random routes and no versions of their detectors.

HABITS = "detector/habits/0/"
STEPS_PER_PROBE = 3


def _from_format_1(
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
