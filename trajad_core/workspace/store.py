"""Saved data sets, models, thresholds and scores.

A thing's files are written whole before its row is, and its row is deleted before its files are. So
whenever the program is killed, everything listed opens.
"""

import io
import itertools
import json
import math
import secrets
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core import machine
from trajad_core.ais.loading import Rows, Traffic
from trajad_core.ais.options import ImportOptions
from trajad_core.errors import TrajadError
from trajad_core.model import file as model_file
from trajad_core.model.model import Model
from trajad_core.saving import Cache, Damaged, cannot_use, read_checked, write_checked
from trajad_core.store.period import Period
from trajad_core.store.store import Added, Store
from trajad_core.workspace import database
from trajad_core.workspace.database import Database, now
from trajad_core.workspace.entries import DatasetEntry, ModelEntry
from trajad_core.workspace.verdicts import Incidents, Mutes, NormalRules, Verdicts
from trajad_core.workspace.watch_list import WatchList

LONGEST_NAME = 200
View = tuple[int, Period | None]  # which of a data set's reports were opened: their revision and period
VIEWS_SCORED = 4  # whose scores are kept, to go back and forth between
# In a data set's folder: its row of the database, and the names that it was watched under. So it keeps both,
# whatever becomes of the database.
ABOUT = "about"
ABANDONED_AFTER_S = 86_400  # a draft this old was left by a kill, and is not another process at work


class Workspace:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = Path(folder or machine.home())
        self.database = Database(self.folder / database.DATABASE)
        self.database.declare_columns("models", "file TEXT")  # null: named by the id alone
        self.verdicts = Verdicts(self.database)
        self.mutes = Mutes(self.database)
        self.normal_rules = NormalRules(self.database)
        self.incidents = Incidents(self.database)
        self.watch_list = WatchList(self.database)
        self._refitting = threading.Lock()
        self._current_models: set[str] = set()  # those known to need no refit

    @classmethod
    def restore(cls, folder: Path, backup: database.Backup | None) -> "Workspace":
        """Mend a workspace whose SQLite file is damaged, from the backup that `WorkspaceDamaged` offers.

        Data sets that it does not list are listed again, and such models as recovered.
        """
        database.put_back(folder, backup)
        Database(folder / database.DATABASE, anew=True)
        workspace = cls(folder)
        listed = {entry.id for entry in workspace.models()}
        for path in sorted(folder.glob("datasets/[!.]*")):
            workspace._list_again(path.name)
        for path in sorted(folder.glob("models/[!.]*.trajad")):
            if path.stem.partition("-")[0] not in listed:
                with suppress(TrajadError):
                    workspace.add_model(model_file.load(path), "Recovered model")
                    path.unlink()
        return workspace

    def add_dataset(
        self, traffic: Traffic | None, name: str, origin: str = "", options: Mapping[str, Any] | None = None
    ) -> str:
        dataset_id, name = _new_id(), _checked(name)
        with self._saving("datasets") as folder:
            draft = folder / f".{dataset_id}"
            try:
                draft.mkdir()
                Store(draft).create(_cleaning_options(options or {}), traffic)
                draft.rename(folder / dataset_id)
            finally:
                _remove(draft)
        self._list_dataset(dataset_id, name, origin, options or {})
        self._write_about(dataset_id, {})
        return dataset_id

    def create_dataset(self, name: str, origin: str = "", options: Mapping[str, Any] | None = None) -> str:
        """An empty one, to `append` to."""
        return self.add_dataset(None, name, origin, options)

    def append(self, dataset_id: str, new: Traffic | Rows, other_waters: bool = False) -> Added:
        """Add what the data set does not have yet, cleaned and split with the data set's own options.

        Without `other_waters`, a file from another sea is refused with a `Question`.
        """
        with self.using(dataset_id) as store:
            return store.append(new, other_waters)

    def dataset_named(self, name: str) -> str | None:
        """The id of the data set that has this name, or else of the one last watched under it."""
        name = name.strip()[:LONGEST_NAME]
        if rows := self.database.rows("SELECT id FROM datasets WHERE name = ?", name):
            return rows[0]["id"]
        watched_s = {
            path.name: about["watched_s"].get(name, 0)
            for path in self.folder.glob("datasets/[!.]*")
            if (about := self._about(path.name)) and name in (about["name"], *about["watched_s"])
        }
        if not watched_s:
            return None
        dataset_id = max(watched_s, key=watched_s.__getitem__)
        self._list_again(dataset_id)  # an older backup may have been copied over the database
        return dataset_id

    def note_watched_as(self, dataset_id: str, name: str) -> None:
        """So that a watch of this name finds the data set after a renaming."""
        self._write_about(dataset_id, {name.strip()[:LONGEST_NAME]: time.time()})

    def keep_days(self, dataset_id: str, days: int | None) -> None:
        """Delete all but the latest so many days of traffic, now and from now on. None keeps all."""
        with self.using(dataset_id) as store:
            store.keep_days(days)

    def dataset(self, dataset_id: str) -> DatasetEntry:
        return self._dataset_entry(self._row("datasets", dataset_id))

    def datasets(self) -> list[DatasetEntry]:
        """Newest first."""
        rows = self.database.rows("SELECT * FROM datasets ORDER BY rowid DESC")
        return list(map(self._dataset_entry, rows))

    def open_dataset(
        self, dataset_id: str, period: Period | None = None, most_reports: int | None = None
    ) -> Traffic:
        """All of it, or one period without reading the rest. For thinning, see `Store.open`."""
        with self.using(dataset_id) as store:
            store.settle()
            return store.open(period, most_reports=most_reports)

    def store(self, dataset_id: str) -> Store:
        """A data set's files. Whatever else is kept in `store.folder` is deleted with it."""
        with self.using(dataset_id) as store:
            return store

    @contextmanager
    def using(self, dataset_id: str) -> Iterator[Store]:
        """As `store`, for a block in which damage beyond repair is put down to this data set."""
        row = self._row("datasets", dataset_id)
        try:
            yield self._store(row)
        except (FileNotFoundError, Damaged) as error:
            self._row("datasets", dataset_id)  # says so if it has just been deleted
            file = error.path if isinstance(error, Damaged) else error.filename
            with suppress(FileNotFoundError, Damaged):
                if mended := self._store(row).repair():  # met by a reader outside `Store.read`
                    raise TrajadError(f'"{row["name"]}" has just been mended: try again. {mended}') from error
            raise TrajadError(
                f'The files of the data set "{row["name"]}" are missing or damaged ("{file}"). Restore them '
                "from a copy, or delete it and import it again: its verdicts are kept."
            ) from error
        except OSError as error:
            raise cannot_use(self.folder / "datasets" / dataset_id, error, "Reading") from error

    def rename_dataset(self, dataset_id: str, name: str) -> None:
        entry = self.dataset(dataset_id)
        self._rename("datasets", dataset_id, name)
        # Trajad 0.2 noted no names, so whatever has grown may be watched under its old one.
        self._write_about(dataset_id, {entry.name: time.time()} if entry.has_grown else {})

    def delete_dataset(self, dataset_id: str) -> None:
        """Models trained on it and verdicts given on it stay."""
        dataset_id = self.dataset(dataset_id).id
        _remove(self.folder / "datasets" / dataset_id / ABOUT)  # or a watch would find what a kill leaves
        self.database.change("DELETE FROM datasets WHERE id = ?", dataset_id)
        _remove(self.folder / "datasets" / dataset_id, *self.folder.glob(f"*/{dataset_id}-*"))

    def add_model(self, model: Model, name: str, dataset_id: str | None = None) -> str:
        model_id, name = _new_id(), _checked(name)
        with self._saving("models"):
            model_file.save(model, self.folder / "models" / f"{model_id}.trajad")
        name = self._unused("models", name)
        entry = (model.settings.title, now().isoformat(), model.chosen, json.dumps(model.names))
        with self.database.writing() as connection:
            # Another tab may have deleted the data set during training; the model is still worth keeping.
            connection.execute(
                "INSERT INTO models VALUES (?, ?, (SELECT id FROM datasets WHERE id = ?), ?, ?, ?, ?, NULL)",
                (model_id, name, dataset_id, *entry),
            )
            connection.executemany(
                "INSERT INTO thresholds VALUES (?, ?, ?)", [(model_id, *each) for each in model.tuned.items()]
            )
        self._current_models.add(model_id)
        return model_id

    def model(self, model_id: str) -> ModelEntry:
        return ModelEntry.of(self._row("models", model_id))

    def models(self) -> list[ModelEntry]:
        """Newest first."""
        return list(map(ModelEntry.of, self.database.rows("SELECT * FROM models ORDER BY rowid DESC")))

    def open_model(self, model_id: str) -> Model:
        """With the detector and the thresholds that the analyst last set."""
        return self._load_model(model_id).with_tuning(*self._stored_tuning(model_id))

    def rename_model(self, model_id: str, name: str) -> None:
        self._rename("models", model_id, name)

    def delete_model(self, model_id: str) -> None:
        model_id = self.model(model_id).id
        self.database.change("DELETE FROM models WHERE id = ?", model_id)
        _remove(*self.folder.glob(f"models/{model_id}*"), *self.folder.glob(f"scores/*-{model_id}*"))

    def set_threshold(self, model_id: str, detector: str, threshold: float | None) -> None:
        """Make `detector` the chosen one, at this threshold or, with None, at its default."""
        detectors = json.loads(self._row("models", model_id)["detectors"])
        if detector not in detectors:
            raise TrajadError(f'This model has no detector "{detector}". It has: {", ".join(detectors)}.')
        if threshold is not None and not math.isfinite(threshold):
            raise TrajadError(f"The threshold must be a number, not {threshold}.")
        self.tuning(model_id)  # a refit that is due must not take this threshold for an old one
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
        if model_id not in self._current_models:
            with suppress(TrajadError):  # a damaged model is still listed, so that it can be deleted
                self._load_model(model_id)
        return self._stored_tuning(model_id)

    def save_scores(
        self, dataset_id: str, model_id: str, scores: Mapping[str, pl.DataFrame], view: View | None = None
    ) -> None:
        """`view` says which reports were scored; by default all that the data set has now."""
        table = pl.concat(frame.with_columns(detector=pl.lit(name)) for name, frame in scores.items())
        table.write_parquet(content := io.BytesIO())
        self._scores(dataset_id, model_id, view).write(content.getvalue(), VIEWS_SCORED)

    def open_scores(
        self, dataset_id: str, model_id: str, view: View | None = None
    ) -> dict[str, pl.DataFrame] | None:
        """None if there are none for these reports and this code: the model can always give them again."""
        if (saved := self._scores(dataset_id, model_id, view).read()) is None:
            return None
        parts = pl.read_parquet(saved).partition_by("detector", as_dict=True, include_key=False)
        return {name: frame for (name,), frame in parts.items()}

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

    def _list_dataset(self, dataset_id: str, name: str, origin: str, options: Mapping[str, Any]) -> None:
        self.database.change(
            "INSERT INTO datasets VALUES (?, ?, ?, ?, ?, '{}')",
            *(dataset_id, self._unused("datasets", name), origin, json.dumps(options), now().isoformat()),
        )

    def _list_again(self, dataset_id: str) -> None:
        """As its own folder has it, which is never older than the database."""
        about = self._about(dataset_id)
        if not self.database.rows("SELECT 1 FROM datasets WHERE id = ?", dataset_id):
            about = about or {"name": "Recovered data set", "origin": "", "options": "{}"}
            self._list_dataset(dataset_id, about["name"], about["origin"], json.loads(about["options"]))
        elif about:
            self._rename("datasets", dataset_id, about["name"])

    def _about(self, dataset_id: str) -> dict[str, Any]:
        with suppress(OSError, Damaged):
            return json.loads(read_checked(self.folder / "datasets" / dataset_id / ABOUT))
        return {}

    def _write_about(self, dataset_id: str, watched_s: dict[str, float]) -> None:
        about = dict(self._row("datasets", dataset_id))
        about["watched_s"] = self._about(dataset_id).get("watched_s", {}) | watched_s
        with suppress(TrajadError):  # the database has the change, so it must not be reported as failed
            write_checked(self.folder / "datasets" / dataset_id / ABOUT, json.dumps(about).encode())

    def _store(self, row: sqlite3.Row) -> Store:
        options = _cleaning_options(json.loads(row["options"]))
        store = Store(self.folder / "datasets" / row["id"], options)
        store.migrate(options)
        return store

    def _dataset_entry(self, row: sqlite3.Row) -> DatasetEntry:
        try:
            return DatasetEntry.of(row).holding(self._store(row).manifest)
        except (OSError, TrajadError):  # still listed, so that it can be deleted; opening it says why
            return DatasetEntry.of(row)

    def _stored_tuning(self, model_id: str) -> tuple[str, dict[str, float]]:
        chosen = self._row("models", model_id)["chosen"]
        rows = self.database.rows("SELECT detector, threshold FROM thresholds WHERE model_id = ?", model_id)
        return chosen, {row["detector"]: row["threshold"] for row in rows}

    def _load_model(self, model_id: str) -> Model:
        """Loading refits outdated detectors. That is saved, so that it is done once."""
        with self._refitting:
            file = self._row("models", model_id)["file"]
            path = self.folder / "models" / (file or f"{model_id}.trajad")
            model = model_file.load(path)
            if model.replaced:
                model = self._save_refitted(model_id, model, file)
                path.unlink(missing_ok=True)
            self._current_models.add(model_id)
            return model

    def _save_refitted(self, model_id: str, model: Model, old_file: str | None) -> Model:
        """One transaction switches to the new file and its thresholds, so that a kill cannot part them."""
        chosen, tuned = self._stored_tuning(model_id)
        tuned = model.carried_over(tuned)
        with self._saving("models") as folder:
            model_file.save(
                model.with_tuning(chosen, tuned), path := folder / f"{model_id}-{_new_id()}.trajad"
            )
        with self.database.writing() as connection:
            switch = "UPDATE models SET file = ? WHERE id = ? AND file IS ?"
            if connection.execute(switch, (path.name, model_id, old_file)).rowcount:
                connection.executemany(
                    "UPDATE thresholds SET threshold = ? WHERE model_id = ? AND detector = ?",
                    [(threshold, model_id, name) for name, threshold in tuned.items()],
                )
            else:  # another program was quicker
                path.unlink()
        return model_file.load(folder / self._row("models", model_id)["file"])

    def _scores(self, dataset_id: str, model_id: str, view: View | None) -> Cache:
        entry = self.dataset(dataset_id)
        name = f"{entry.id}-{self.model(model_id).id}"
        return Cache(self.folder / "scores", name, view or (entry.revision, None))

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
            raise cannot_use(folder, error) from error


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


def _cleaning_options(options: Mapping[str, Any]) -> ImportOptions:
    return ImportOptions.from_dict(
        {name: options[name] for name in ("segmentation", "ship_types") if name in options}
    )
