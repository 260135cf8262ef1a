"""Finished cells on disk, so that nothing is computed twice: one SQLite file per body of traffic."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories
from trajad_core.calibration.thresholds import Calibration
from trajad_core.errors import TrajadError
from trajad_core.features.choices import Encoding
from trajad_core.model.settings import Settings
from trajad_core.study.cell import Outcome, Tried

FORMAT_VERSION = 1
METHOD_CODE = ("features/**/*.py", "detectors/**/*.py", "calibration/**/*.py", "study/trial.py")


@cache
def _method_digest() -> bytes:
    """Part of every file's name, so that an upgraded detector never shows its forerunner's results."""
    files = sorted(file for pattern in METHOD_CODE for file in Path(__file__).parents[1].glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _key(settings: Settings) -> str:
    return json.dumps(asdict(settings))


def _settings(key: str) -> Settings:
    given = json.loads(key)
    return Settings(
        **given | {"detectors": tuple(given["detectors"]), "encoding": Encoding(**given["encoding"])}
    )


def _row(tried: Tried) -> tuple[str, str, bytes]:
    arrays: dict[str, np.ndarray] = {}
    for way, scores in tried.scores.items():
        arrays |= {f"{way}/real": scores.real, f"{way}/random": scores.random}
    return _key(tried.settings), json.dumps(asdict(tried.outcome)), safetensors.numpy.save(arrays)


class SavedTrials:
    def __init__(self, folder: Path, trajectories: Trajectories) -> None:
        digest = hashlib.sha256(_method_digest())
        digest.update(json.dumps([trajectories.timed, trajectories.table["mmsi"].to_list()]).encode())
        for name in ("offsets", *FIX_ARRAYS):
            digest.update(getattr(trajectories, name).tobytes())
        self.path = folder / f"{digest.hexdigest()[:24]}-v{FORMAT_VERSION}.sqlite"

    def outcomes(self) -> dict[Settings, Outcome]:
        if not self.path.exists():
            return {}
        with self._open() as cells:
            rows = cells.execute("SELECT settings, outcome FROM cells")
            return {_settings(key): Outcome(**json.loads(outcome)) for key, outcome in rows}

    def scores(self, settings: Settings, way: str) -> Calibration:
        with self._open() as cells:
            [stored] = cells.execute(
                "SELECT scores FROM cells WHERE settings = ?", [_key(settings)]
            ).fetchone()
        arrays = safetensors.numpy.load(stored)
        return Calibration(arrays[f"{way}/real"], arrays[f"{way}/random"], {})

    def add(self, finished: list[Tried]) -> None:
        with self._open() as cells:
            cells.executemany("INSERT OR REPLACE INTO cells VALUES (?, ?, ?)", map(_row, finished))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as cells, cells:
                cells.execute("CREATE TABLE IF NOT EXISTS cells (settings TEXT PRIMARY KEY, outcome, scores)")
                yield cells
        except (OSError, sqlite3.DatabaseError) as error:
            raise TrajadError(
                f'The study cannot keep its results in "{self.path}": {error}. If that file is damaged, '
                "delete it and run the study again; otherwise free some space or set TRAJAD_HOME."
            ) from error
