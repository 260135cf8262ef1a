"""Adding the files that appear in a folder."""

import re
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trajad_core.ais.formats.files import list_files
from trajad_core.ais.formats.text import LONGEST_LINE_BYTES
from trajad_core.ais.loading import read_rows
from trajad_core.ais.options import ImportOptions, Question
from trajad_core.ais.summary import Summary
from trajad_core.errors import TrajadError
from trajad_core.services import growing
from trajad_core.services.opened import workspace
from trajad_core.services.watch.status import Status

LOOK_S = 2.0
BYTES_AT_ONCE = 200_000_000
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
            with path.open("rb") as file:
                file.seek(max(status.st_size - 2, 0))  # a line end takes two bytes in UTF-16
                ends_in_mid_line = not file.read(2).rstrip(b"\0").endswith((b"\n", b"\r"))
        return cls(path, status.st_size, status.st_mtime_ns, ends_in_mid_line)

    @property
    def state(self) -> str:
        return f"{self.size} {self.changed_ns} {self.ends_in_mid_line}"


def watch_folder(
    folder: Path, options: ImportOptions, status: Status, stop: threading.Event, once: bool
) -> None:
    """A file is read again whenever it changes: the data set takes only the reports that it lacks."""
    database, dataset_id = workspace().database, status.dataset_id
    database.declare(TABLE)
    tried: set[Arrival] = set()
    questions: list[Question] = []
    while True:
        began_s = time.monotonic()
        rows = database.rows("SELECT path, state FROM watched_files WHERE dataset_id = ?", dataset_id)
        done, present = set(map(tuple, rows)), _arrivals(folder, status)
        new = [each for each in present if each not in tried and (str(each.path), each.state) not in done]
        tried = set(present)
        for group in _in_groups(new):
            for each in () if stop.is_set() else _receive(group, options, status, questions):
                database.change(
                    "REPLACE INTO watched_files VALUES (?, ?, ?)", dataset_id, str(each.path), each.state
                )
        status.new_cases += growing.search_changed_days(dataset_id)
        status.note_model()
        # A log that is written to all day is read for half of the time at most.
        if once or stop.wait(max(LOOK_S, time.monotonic() - began_s)):
            break
    if once and questions:  # waiting would not help: it needs an option
        raise questions[0]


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


def _receive(
    group: Sequence[Arrival], options: ImportOptions, status: Status, questions: list[Question]
) -> list[Arrival]:
    """Returns those that are safely stored."""
    try:
        with workspace().scratch() as scratch:
            paths = [_readable(each, scratch / str(number)) for number, each in enumerate(group)]
            rows = read_rows(paths, options)
        if not rows.summary.timed:
            raise TrajadError("It has no times.")
        if any(
            Arrival.of(each.path) != each
            for each, path in zip(group, paths, strict=True)
            if path == each.path
        ):
            raise TrajadError("It is still being written.")
    except (TrajadError, OSError) as error:
        if len(group) > 1:  # one bad file does not hold up the others
            halves = group[: len(group) // 2], group[len(group) // 2 :]
            return [each for half in halves for each in _receive(half, options, status, questions)]
        if isinstance(error, Question):
            questions.append(error)
        status.notice(f"{group[0].path.name} is not read until it changes. {error}")
        return []
    status.receive(rows)
    for each in group:
        if each.ends_in_mid_line:
            status.notice(f"The last line of {each.path.name} has no end yet, and waits for the rest.")
    return list(group)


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
