"""Saved data sets, models, thresholds and scores.

A thing's files are written whole before its row is, and its row is deleted before its files are. So
whenever the program is killed, everything listed opens.
"""

import itertools
import json
import math
import os
import secrets
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core import paths
from trajad_core.ais.loading import Traffic
from trajad_core.errors import TrajadError
from trajad_core.model import file as model_file
from trajad_core.model.model import Model
from trajad_core.saving import replacing
from trajad_core.workspace.database import Database, now
from trajad_core.workspace.verdicts import Mutes, Verdicts
from trajad_core.workspace.watch_list import WatchList

LONGEST_NAME = 200
ABANDONED_AFTER_S = 86_400  # a draft this old was left by a kill, and is not another process at work


@dataclass(frozen=True)
class DatasetEntry:
    id: str
    name: str
    origin: str  # a sentence shown with the data, such as that it is simulated
    options: dict[str, Any]  # how it was imported
    created: datetime
    counts: dict[str, int]  # reports, ships, trajectories

    @property
    def label(self) -> str:
        """The name, which says that the data is simulated even after a renaming."""
        unsaid = "simulated" in self.origin.lower() and "simulated" not in self.name.lower()
        return f"{self.name} (simulated)" if unsaid else self.name


@dataclass(frozen=True)
class ModelEntry:
    id: str
    name: str
    dataset_id: str | None  # trained on; None if the model was uploaded or that data set is deleted
    title: str  # its detectors and settings
    created: datetime


class Workspace:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = Path(folder or paths.home())
        self.database = Database(self.folder / "workspace.sqlite")
        self.verdicts = Verdicts(self.database)
        self.mutes = Mutes(self.database)
        self.watch_list = WatchList(self.database)

    def add_dataset(
        self, traffic: Traffic, name: str, origin: str = "", options: Mapping[str, Any] | None = None
    ) -> str:
        dataset_id, name = _new_id(), _checked(name)
        counts = {
            "reports": len(traffic.reports),
            "ships": traffic.reports["mmsi"].n_unique(),
            "trajectories": traffic.reports["trajectory_id"].drop_nulls().n_unique(),
        }
        with self._saving("datasets") as folder:
            draft = folder / f".{dataset_id}"
            try:
                draft.mkdir()
                traffic.save(draft)
                for path in draft.iterdir():
                    with path.open("rb+") as written:
                        os.fsync(written.fileno())
                draft.rename(folder / dataset_id)
            finally:
                _remove(draft)
        self.database.change(
            "INSERT INTO datasets VALUES (?, ?, ?, ?, ?, ?)",
            *(dataset_id, self._unused("datasets", name), origin, json.dumps(options or {})),
            *(now().isoformat(), json.dumps(counts)),
        )
        return dataset_id

    def dataset(self, dataset_id: str) -> DatasetEntry:
        return _dataset_entry(self._row("datasets", dataset_id))

    def datasets(self) -> list[DatasetEntry]:
        """Newest first."""
        return list(map(_dataset_entry, self.database.rows("SELECT * FROM datasets ORDER BY rowid DESC")))

    def open_dataset(self, dataset_id: str) -> Traffic:
        entry = self.dataset(dataset_id)
        try:
            return Traffic.open(self.folder / "datasets" / entry.id)
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            raise TrajadError(
                f'The files of the data set "{entry.name}" are missing or damaged. Delete it and import it '
                "again: its verdicts are kept."
            ) from error

    def rename_dataset(self, dataset_id: str, name: str) -> None:
        self._rename("datasets", dataset_id, name)

    def delete_dataset(self, dataset_id: str) -> None:
        """Models trained on it and verdicts given on it stay."""
        dataset_id = self.dataset(dataset_id).id
        self.database.change("DELETE FROM datasets WHERE id = ?", dataset_id)
        _remove(self.folder / "datasets" / dataset_id, *self.folder.glob(f"*/{dataset_id}-*.parquet"))

    def add_model(self, model: Model, name: str, dataset_id: str | None = None) -> str:
        model_id, name = _new_id(), _checked(name)
        with self._saving("models"):
            model_file.save(model, self._model_path(model_id))
        name = self._unused("models", name)
        entry = (model.settings.title, now().isoformat(), model.chosen, json.dumps(model.names))
        with self.database.writing() as connection:
            # Another tab may have deleted the data set during training; the model is still worth keeping.
            connection.execute(
                "INSERT INTO models VALUES (?, ?, (SELECT id FROM datasets WHERE id = ?), ?, ?, ?, ?)",
                (model_id, name, dataset_id, *entry),
            )
            connection.executemany(
                "INSERT INTO thresholds VALUES (?, ?, ?)", [(model_id, *each) for each in model.tuned.items()]
            )
        return model_id

    def model(self, model_id: str) -> ModelEntry:
        return _model_entry(self._row("models", model_id))

    def models(self) -> list[ModelEntry]:
        """Newest first."""
        return list(map(_model_entry, self.database.rows("SELECT * FROM models ORDER BY rowid DESC")))

    def open_model(self, model_id: str) -> Model:
        """With the detector and the thresholds that the analyst last set."""
        chosen, tuned = self.tuning(model_id)
        return replace(model_file.load(self._model_path(model_id)), chosen=chosen, tuned=tuned)

    def rename_model(self, model_id: str, name: str) -> None:
        self._rename("models", model_id, name)

    def delete_model(self, model_id: str) -> None:
        model_id = self.model(model_id).id
        self.database.change("DELETE FROM models WHERE id = ?", model_id)
        _remove(self._model_path(model_id), *self.folder.glob(f"scores/*-{model_id}.parquet"))

    def set_threshold(self, model_id: str, detector: str, threshold: float | None) -> None:
        """Make `detector` the chosen one, at this threshold or, with None, at its default."""
        detectors = json.loads(self._row("models", model_id)["detectors"])
        if detector not in detectors:
            raise TrajadError(f'This model has no detector "{detector}". It has: {", ".join(detectors)}.')
        if threshold is not None and not math.isfinite(threshold):
            raise TrajadError(f"The threshold must be a number, not {threshold}.")
        key = (model_id, detector)
        with self.database.writing() as connection:
            connection.execute("UPDATE models SET chosen = ? WHERE id = ?", (detector, model_id))
            connection.execute("DELETE FROM thresholds WHERE model_id = ? AND detector = ?", key)
            if threshold is not None:
                connection.execute("INSERT INTO thresholds VALUES (?, ?, ?)", (*key, float(threshold)))

    def choose_detector(self, model_id: str, detector: str) -> None:
        """Make `detector` the chosen one, at the threshold that it had."""
        self.set_threshold(model_id, detector, self.tuning(model_id)[1].get(detector))

    def tuning(self, model_id: str) -> tuple[str, dict[str, float]]:
        """The chosen detector, and the thresholds that differ from their defaults."""
        chosen = self._row("models", model_id)["chosen"]
        rows = self.database.rows("SELECT detector, threshold FROM thresholds WHERE model_id = ?", model_id)
        return chosen, {row["detector"]: row["threshold"] for row in rows}

    def save_scores(self, dataset_id: str, model_id: str, scores: Mapping[str, pl.DataFrame]) -> None:
        table = pl.concat(frame.with_columns(detector=pl.lit(name)) for name, frame in scores.items())
        path = self._scores_path(dataset_id, model_id)
        with self._saving("scores"), replacing(path) as draft:
            table.write_parquet(draft)

    def open_scores(self, dataset_id: str, model_id: str) -> dict[str, pl.DataFrame] | None:
        """None if there are none that can be read: the model can always give them again."""
        try:
            table = pl.read_parquet(self._scores_path(dataset_id, model_id).read_bytes())
        except (OSError, pl.exceptions.PolarsError):
            return None
        parts = table.partition_by("detector", as_dict=True, include_key=False)
        return {name: frame for (name,), frame in parts.items()}

    @contextmanager
    def saving_events(self, dataset_id: str) -> Iterator[Path]:
        with self._saving("events"), replacing(self.events_path(dataset_id)) as draft:
            yield draft

    def events_path(self, dataset_id: str) -> Path:
        """Where `found_events` keeps this data set's."""
        return self.folder / "events" / f"{self.dataset(dataset_id).id}-events.parquet"

    def remember(self, key: str, value: Any) -> None:
        """Keep a small JSON value, such as the id of the data set last opened."""
        self.database.change("REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    def recall(self, key: str, default: Any = None) -> Any:
        rows = self.database.rows("SELECT value FROM settings WHERE key = ?", key)
        return json.loads(rows[0]["value"]) if rows else default

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for the length of a block. One that a kill leaves behind goes as abandoned drafts do."""
        with self._saving("datasets") as parent:
            folder = tempfile.TemporaryDirectory(prefix=".", dir=parent, ignore_cleanup_errors=True)
        with folder as path:
            yield Path(path)

    def _unused(self, table: str, name: str) -> str:
        """The name, with a number if it is taken: menus tell things apart by name."""
        taken = {row["name"] for row in self.database.rows(f"SELECT name FROM {table}")}
        numbered = (f"{name} ({number})" for number in itertools.count(2))
        return next(free for free in itertools.chain([name], numbered) if free not in taken)

    def _row(self, table: str, wanted_id: str) -> sqlite3.Row:
        if rows := self.database.rows(f"SELECT * FROM {table} WHERE id = ?", wanted_id):
            return rows[0]
        what = "data set" if table == "datasets" else "model"
        raise TrajadError(f"That {what} is not in the workspace: it may have been deleted. Open another.")

    def _rename(self, table: str, wanted_id: str, name: str) -> None:
        if (name := _checked(name)) != self._row(table, wanted_id)["name"]:
            name = self._unused(table, name)
            self.database.change(f"UPDATE {table} SET name = ? WHERE id = ?", name, wanted_id)

    def _model_path(self, model_id: str) -> Path:
        return self.folder / "models" / f"{model_id}.trajad"

    def _scores_path(self, dataset_id: str, model_id: str) -> Path:
        return self.folder / "scores" / f"{self.dataset(dataset_id).id}-{self.model(model_id).id}.parquet"

    @contextmanager
    def _saving(self, subfolder: str) -> Iterator[Path]:
        self.database.rows("SELECT 1")  # refuses a workspace that a newer trajad has taken over meanwhile
        folder = self.folder / subfolder
        try:
            folder.mkdir(exist_ok=True)
            for draft in folder.glob(".*"):
                with suppress(FileNotFoundError):
                    if time.time() - draft.stat().st_mtime > ABANDONED_AFTER_S:
                        _remove(draft)
            yield folder
        except OSError as error:
            raise TrajadError(
                f'Saving in "{folder}" failed: {error}. Check that its disk has room and may be written to.'
            ) from error


def _new_id() -> str:
    return secrets.token_hex(5)


def _checked(name: str) -> str:
    if not name.strip():
        raise TrajadError("A name cannot be empty.")
    return name.strip()[:LONGEST_NAME]


def _remove(*unwanted: Path) -> None:
    for path in unwanted:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _dataset_entry(row: sqlite3.Row) -> DatasetEntry:
    options, counts = json.loads(row["options"]), json.loads(row["counts"])
    created = datetime.fromisoformat(row["created"])
    return DatasetEntry(row["id"], row["name"], row["origin"], options, created, counts)


def _model_entry(row: sqlite3.Row) -> ModelEntry:
    created = datetime.fromisoformat(row["created"])
    return ModelEntry(row["id"], row["name"], row["dataset_id"], row["title"], created)
