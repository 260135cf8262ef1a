"""Adding the files that appear in a folder."""

import json
import re
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from trajad_core.ais.formats.archives import some_of
from trajad_core.ais.formats.files import list_files
from trajad_core.ais.formats.text import LONGEST_LINE_BYTES
from trajad_core.ais.loading import Rows, read_rows
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress
from trajad_core.saving import checksum, may_pass
from trajad_core.services.datasets import dropped_text
from trajad_core.services.opened import workspace
from trajad_core.services.watch.status import Status
from trajad_core.store.sources import name_of

LOOK_S = 2.0
BYTES_AT_ONCE, FILES_AT_ONCE = 200_000_000, 250
PROGRESS_EVERY_S = 5.0
MOST_NAMED = 3  # files that cannot be read just now: a full disk fails them all
ADDING = "Adding the folder's files"
# A last line without a line end may be half written: "18.5" of "18.5432". It counts once the file has rested.
RESTED_S = 300.0
LINE_FORMATS = (".csv", ".tsv", ".txt", ".log", ".nmea", ".nm4", ".ais", ".dat", ".jsonl", ".ndjson")
DOWNLOADING = (".part", ".partial", ".crdownload", ".download", ".filepart", ".tmp")
TABLE = """watched_files (dataset_id TEXT NOT NULL REFERENCES datasets ON DELETE CASCADE, path TEXT NOT NULL,
    state TEXT NOT NULL, PRIMARY KEY (dataset_id, path))"""


@dataclass(frozen=True)
class Arrival:
    """A file as it was at one look. Whenever there is more in it to read, it is another arrival."""

    path: Path
    size: int
    changed_ns: int
    ends_in_mid_line: bool

    @classmethod
    def of(cls, path: Path) -> "Arrival":
        status, ends_in_mid_line = path.stat(), False
        if path.suffix.lower() in LINE_FORMATS and time.time() - status.st_mtime < RESTED_S:
            with suppress(PermissionError), path.open("rb") as file:  # reading it will say so
                file.seek(max(status.st_size - 2, 0))  # a line end takes two bytes in UTF-16
                ends_in_mid_line = not file.read(2).rstrip(b"\0").endswith((b"\n", b"\r"))
        return cls(path, status.st_size, status.st_mtime_ns, ends_in_mid_line)

    @property
    def state(self) -> str:
        return f"{self.size} {self.changed_ns} {self.ends_in_mid_line}"


class Folder:
    """A file is read again whenever it changes: the data set takes only the reports that it lacks."""

    def __init__(self, path: Path, options: ImportOptions, status: Status, other_waters: bool) -> None:
        self.path, self.options, self.status, self.other_waters = path, options, status, other_waters
        self._reading = checksum(json.dumps(options.to_dict(), sort_keys=True).encode())
        self._tried: set[Arrival] = set()  # stored, or not to be read until it changes
        self._unreadable: dict[Arrival, Exception] = {}  # for now: locked, or with no room to unpack it
        self._questions: list[Question] = []
        self._last_damage: list[str] = []
        self._told_s = time.monotonic()

    def watch(self, stop: threading.Event, once: bool) -> None:
        while not once:
            began_s = time.monotonic()
            with self.status.surviving(ADDING):
                self._look(stop)
            # A log that is written to all day is read for half of the time at most.
            if stop.wait(max(LOOK_S, time.monotonic() - began_s)):
                return
        self.status.insist(ADDING, lambda: self._work_off(stop))
        if self._questions:  # waiting would not help: it needs an option
            raise self._questions[0]

    def _work_off(self, stop: threading.Event) -> None:
        self._look(stop)
        for arrival, error in () if stop.is_set() else self._unreadable.items():
            raise TrajadError(f"{arrival.path.name} has not been added. {error}") from error

    def _look(self, stop: threading.Event) -> None:
        self._add(self._new_arrivals(), stop)
        self.status.search_changed_days()
        self.status.note_model()
        self.status.note_data()
        if self.status.store.manifest.damage[-1:] != self._last_damage:  # the files to mend it may be here
            self._look(stop)

    def _new_arrivals(self) -> list[Arrival]:
        """Also files that damage has taken rows from, and those taken out if they are now read otherwise."""
        database, manifest = workspace().database, self.status.store.manifest
        database.declare(TABLE)
        database.declare_columns("watched_files", "reading TEXT")
        rows = database.rows("SELECT * FROM watched_files WHERE dataset_id = ?", self.status.dataset_id)
        held, wanted = (set(map(name_of, each)) for each in (manifest.sources(), manifest.to_add_again))
        done = {
            (row["path"], row["state"])
            for row in rows
            if (name := Path(row["path"]).name) not in wanted
            and (name in held or row["reading"] in (None, self._reading))
        }
        if manifest.damage[-1:] != self._last_damage:
            self._last_damage, self._tried = manifest.damage[-1:], set()
        present = _arrivals(self.path, self.status)
        self._tried &= set(present)
        self._unreadable = {each: self._unreadable[each] for each in self._unreadable.keys() & present}
        return [
            each for each in present if each not in self._tried and (str(each.path), each.state) not in done
        ]

    def _add(self, arrivals: Sequence[Arrival], stop: threading.Event) -> None:
        done = 0
        for group in _in_groups(arrivals):
            while group and not stop.is_set():
                some, progress = group[:FILES_AT_ONCE], partial(self._tell_progress, done, len(arrivals))
                try:
                    stored = self._receive(some, progress, may_ask=len(some) < len(group))
                except Question:  # the other files may settle it
                    stored = self._receive(some := group, progress)
                self.status.store.settle()
                with workspace().database.writing() as connection:
                    connection.executemany(
                        "REPLACE INTO watched_files VALUES (?, ?, ?, ?)",
                        [
                            (self.status.dataset_id, str(each.path), each.state, self._reading)
                            for each in stored
                        ],
                    )
                self._tried.update(stored)
                done, group = done + len(some), group[len(some) :]

    def _tell_progress(self, done: int, files: int, _: float, doing: str) -> None:
        if time.monotonic() > self._told_s + PROGRESS_EVERY_S and files > 1:
            self._told_s = time.monotonic()
            self.status.tell(f"{done:,} of {files:,} files are done. {doing}.")

    def _receive(self, group: Sequence[Arrival], progress: Progress, may_ask: bool = False) -> list[Arrival]:
        """Returns those that are safely stored."""
        rows = None
        try:
            rows = _read(group, self.options, progress)
            self.status.receive(rows, self.other_waters)
        except (TrajadError, OSError) as error:
            if isinstance(error, Question):
                if may_ask and not rows:
                    raise
            elif rows:  # storing has failed, which is no fault of these files
                raise
            if len(group) > 1:  # one bad file does not hold up the others
                halves = group[: len(group) // 2], group[len(group) // 2 :]
                return [each for half in halves for each in self._receive(half, progress)]
            self._pass_over(group[0], error)
            return []
        if empty := [PurePath(file.name).name for file in rows.files if not (file.kept or file.particulars)]:
            why = f" Dropped: {dropped_text(rows.summary)}." * bool(
                rows.kept.is_empty() and rows.summary.dropped
            )
            self.status.notice(f"No row of {some_of(empty)} could be used.{why}")
        for each in group:
            self._unreadable.pop(each, None)
            if each.ends_in_mid_line:
                self.status.notice(
                    f"The last line of {each.path.name} has no end yet, and waits for the rest."
                )
        return list(group)

    def _pass_over(self, arrival: Arrival, error: Exception) -> None:
        name = arrival.path.name
        if may_pass(error):
            if arrival not in self._unreadable and len(self._unreadable) < MOST_NAMED:
                self.status.notice(f"{name} cannot be read just now, and is tried again. {error}")
            self._unreadable[arrival] = error
            return
        self._tried.add(arrival)
        self._unreadable.pop(arrival, None)
        cure = ""
        if isinstance(error, Question):
            self._questions.append(error)
            cure = " To add it, watch with --other-waters." * (error.about == "other_waters")
        self.status.notice(f"{name} is not read until it changes. {error}{cure}")


def _arrivals(folder: Path, status: Status) -> list[Arrival]:
    listing, arrivals = Summary(), []
    with suppress(TrajadError):  # an empty folder, or one that is away for now
        for path, _ in list_files([folder], listing):
            with suppress(FileNotFoundError):
                if path.suffix.lower() not in DOWNLOADING and path not in status.own_files:
                    arrivals.append(Arrival.of(path))
    for note in listing.notes:
        status.summary.note(note)
    return [each for each in arrivals if each.size]


def _in_groups(arrivals: Sequence[Arrival]) -> Iterator[list[Arrival]]:
    """Files are read together where they can be, as one may settle another's units or order of dates."""
    group: list[Arrival] = []
    for arrival in arrivals:
        if group and sum(each.size for each in (*group, arrival)) > BYTES_AT_ONCE:
            yield group
            group = []
        group.append(arrival)
    if group:
        yield group


def _read(group: Sequence[Arrival], options: ImportOptions, progress: Progress) -> Rows:
    with workspace().scratch() as scratch:
        paths = [_readable(each, scratch / str(number)) for number, each in enumerate(group)]
        rows = read_rows(paths, options, progress)
    if not rows.summary.timed:
        raise TrajadError("It has no times.")
    if any(
        Arrival.of(each.path) != each for each, path in zip(group, paths, strict=True) if path == each.path
    ):
        raise TrajadError("It is still being written.")
    return rows


def _readable(arrival: Arrival, scratch: Path) -> Path:
    """The file itself or, if it may be growing line by line, a copy of its whole lines."""
    is_fresh = time.time() - arrival.changed_ns / 1e9 < RESTED_S
    if not (arrival.path.suffix.lower() in LINE_FORMATS and (arrival.ends_in_mid_line or is_fresh)):
        return arrival.path
    scratch.mkdir()
    copy = Path(shutil.copyfile(arrival.path, scratch / arrival.path.name))  # its name may be the ship's
    with copy.open("rb+") as file:
        start = file.seek(max(copy.stat().st_size - LONGEST_LINE_BYTES, 0))
        whole = re.match(rb"(?s).*[\r\n]\0?", file.read())
        file.truncate(start + (whole.end() if whole else 0))
    return copy
