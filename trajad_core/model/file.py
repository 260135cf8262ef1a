"""The model file: one safetensors file, so arrays and JSON only. Opening one runs no code."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from trajad_core.calibration.folds import Folded
from trajad_core.calibration.random_tracks import RandomRoutes
from trajad_core.calibration.thresholds import Calibration
from trajad_core.detectors import catalogue
from trajad_core.errors import TrajadError
from trajad_core.features.choices import Encoding
from trajad_core.features.points import Scaling, Square
from trajad_core.features.views import Space
from trajad_core.model import format_1, tracks
from trajad_core.model.model import Model
from trajad_core.model.settings import Settings
from trajad_core.model.training import refitted
from trajad_core.saving import replacing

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
        kept, fixes = tracks.packed(model.tracks)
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

    chosen, scaled = description["settings"], description["scaling"]
    encoding = Encoding(**chosen["encoding"])
    settings = Settings(**chosen | {"encoding": encoding, "detectors": tuple(chosen["detectors"])})
    settings.check()
    scaled |= {"area": Square(**scaled["area"]), "ordinary_speed_kn": tuple(scaled["ordinary_speed_kn"])}
    scaling = Scaling(**scaled)
    if description["version"] == 1:
        description, arrays = format_1.upgraded(description, arrays, scaling)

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
        Space(scaling, encoding, arrays["diagnostic"]),
        detectors,
        calibrations,
        chosen=description["chosen"],
        tuned=description["tuned"],
        segmentation=description["segmentation"],
        routes=RandomRoutes(**routes) if (routes := under("routes/")) else None,
        tracks=tracks.unpacked(description["tracks"], under("tracks/")) if description["tracks"] else None,
        refit_notes=tuple(description["refit_notes"]),
    )
    return model, outdated
