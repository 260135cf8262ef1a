"""The stored verdicts, mutes, normal rules and incidents."""

import getpass
import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from operator import itemgetter
from typing import Any

import polars as pl

from trajad_core.ais.senders import is_mmsi
from trajad_core.cases.listing import NormalRule
from trajad_core.cases.review.verdicts import (
    COLUMNS,
    LONGEST_NOTE,
    ODD_STRETCH,
    VERDICTS,
    Muted,
    Subject,
)
from trajad_core.errors import TrajadError
from trajad_core.workspace.database import Database, now

Row = dict[str, object]
SUBJECT_KEY = ("kind", "mmsi", "counterpart", "start_s", "end_s", "lat", "lon", "odd_start_s", "odd_end_s")
# Pairs each verdict, `given`, with all on its subject or its case. IS, unlike =, holds between two nulls.
WITH_OTHERS = (
    "verdicts AS given JOIN verdicts AS other ON ("
    + " AND ".join(f"other.{name} IS given.{name}" for name in SUBJECT_KEY)
    + " OR other.case_id = given.case_id AND other.dataset_id = given.dataset_id"
    " AND other.decision != given.decision)"
)
_SAID = ", ".join(f"other.{name}" for name in ("case_id", "verdict", "note", "author", "given_s"))
EVERYWHERE = ""  # in the place of a data set's id


def insertion(table: str, row: Row) -> str:
    """The statement that takes `row.values()`."""
    return f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"


def verdict_row(subject: Subject, verdict: str, note: str, given_on: str, author: str | None) -> Row:
    if verdict not in VERDICTS:
        raise TrajadError(f'There is no verdict "{verdict}". Choose from: {", ".join(VERDICTS)}.')
    given = {"verdict": verdict, "note": note.strip(), "given_on": given_on, "given_s": now().timestamp()}
    return vars(subject) | given | {"author": author}


def system_user() -> str | None:
    with suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return None


def scope_of(ship: str, dataset_id: str) -> str:
    """Where a word on this ship holds, if it was said in this data set."""
    return EVERYWHERE if is_mmsi(ship) else dataset_id


class Verdicts:
    """A log: a second verdict on a case or a subject hides the first, until it is undone."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare_columns("verdicts", "decision TEXT", *(f"{name} REAL" for name in ODD_STRETCH))
        if not database.rows("SELECT 1 FROM sqlite_master WHERE name = 'verdicts_by_case'"):
            texts = ("case_id", "author", "figures", "dataset_id")
            database.declare_columns("verdicts", "priority REAL", *(f"{name} TEXT" for name in texts))
            with database.writing() as connection:
                connection.execute("CREATE INDEX IF NOT EXISTS verdicts_by_ship ON verdicts (mmsi, start_s)")
                connection.execute("CREATE INDEX IF NOT EXISTS verdicts_by_case ON verdicts (case_id)")
                connection.execute(
                    "UPDATE verdicts SET dataset_id = (SELECT id FROM datasets "
                    "WHERE given_on IN (name, name || ' (simulated)')) WHERE dataset_id IS NULL"
                )

    def record(self, subject: Subject, verdict: str, note: str = "", given_on: str = "") -> int:
        """A verdict on one trajectory or event, and its id. `given_on` names the data set."""
        row = verdict_row(subject, verdict, checked_note(note), given_on, system_user())
        return self._database.change(insertion("verdicts", row), *row.values())

    def delete(self, *verdict_ids: int) -> None:
        """Remove verdicts from all parts of their cases, together with the earlier ones that they hide."""
        on_its_subjects = (
            f"SELECT other.id FROM {WITH_OTHERS} "
            "WHERE given.id = :id OR given.decision = (SELECT decision FROM verdicts WHERE id = :id)"
        )
        with self._database.writing() as connection:
            connection.executemany(
                f"DELETE FROM verdicts WHERE id IN ({on_its_subjects})",
                ({"id": verdict_id} for verdict_id in verdict_ids),
            )

    def log(self, dataset_id: str, since_s: float = 0) -> list[dict[str, Any]]:
        """All that was said on the cases of this data set since then, oldest first. See `_as_said`."""
        # What was said earlier on those cases is read too, as it tells what each entry changed.
        cases = "SELECT case_id FROM verdicts WHERE dataset_id = ? AND given_s > ?"
        query = f"SELECT {_SAID} FROM verdicts AS other WHERE dataset_id = ? AND case_id IN ({cases})"
        rows = self._database.rows(
            f"{query} GROUP BY decision ORDER BY min(id)", dataset_id, dataset_id, since_s
        )
        return [each for each in _as_said(rows, itemgetter("case_id")) if each["given_s"] > since_s]

    def log_behind(self, verdict_ids: Sequence[int]) -> list[dict[str, Any]]:
        """The same for one case: these standing verdicts and those that they hide, from any data set."""
        query = f"SELECT {_SAID} FROM {WITH_OTHERS} WHERE given.id IN (SELECT value FROM json_each(?))"
        order = "GROUP BY coalesce(other.decision, other.id) ORDER BY min(other.id)"
        return _as_said(self._database.rows(f"{query} {order}", json.dumps(verdict_ids)), lambda _: None)

    def standing(self) -> pl.DataFrame:
        """The latest verdict on each subject, oldest first, with the columns of COLUMNS."""
        rows = self._database.rows(
            f"SELECT {', '.join(COLUMNS)} FROM verdicts "
            f"WHERE id NOT IN (SELECT given.id FROM {WITH_OTHERS} WHERE other.id > given.id) ORDER BY id"
        )
        return pl.DataFrame(list(map(tuple, rows)), schema=COLUMNS, orient="row")


def _as_said(rows: Sequence[sqlite3.Row], case_of: Callable[[Any], object]) -> list[dict[str, Any]]:
    """A row repeats the verdict or the note that its author left as it was. Here that one is None."""
    before: dict[object, tuple[str, str]] = {}
    said = []
    for row in rows:
        verdict, note = before.get(case_of(row), (None, ""))
        before[case_of(row)] = (row["verdict"], row["note"])
        is_only_a_note = row["verdict"] == verdict and row["note"] != note
        changes = {
            "verdict": None if is_only_a_note else row["verdict"],
            "note": None if row["note"] == note else _added(note, row["note"]),
            "replaces": None if row["verdict"] == verdict else verdict,
        }
        said.append(dict(row) | changes)
    return said


def _added(before: str, note: str) -> str:
    """Whoever writes on after a colleague's note has said only the rest."""
    rest = note.removeprefix(before)
    return rest.strip() if before and rest[:1].isspace() and rest.strip() else note


def checked_note(note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise TrajadError(f"A note holds up to {LONGEST_NOTE:,} characters; this has {len(note):,}.")
    return note


class Mutes:
    """Ships and ship types whose cases are set aside, and not alerted. They are still scored and exported."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare_by_dataset("mutes", "what TEXT NOT NULL, value TEXT NOT NULL", key="what, value")

    def all(self, dataset_id: str = EVERYWHERE) -> list[tuple[Muted, str]]:
        """Those that hold in this data set."""
        query = "SELECT what, value FROM mutes WHERE dataset_id IN ('', ?) ORDER BY rowid"
        return [(what, value) for what, value in self._database.rows(query, dataset_id)]


class NormalRules:
    """`ReviewActions` makes and withdraws them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare(
            """normal_rules (id INTEGER PRIMARY KEY AUTOINCREMENT, mmsi TEXT NOT NULL, kind TEXT NOT NULL,
                lat REAL NOT NULL, lon REAL NOT NULL, radius_nm REAL NOT NULL, name TEXT)"""
        )
        database.declare_columns("normal_rules", "dataset_id TEXT NOT NULL DEFAULT ''")

    def all(self, dataset_id: str = EVERYWHERE) -> tuple[NormalRule, ...]:
        """Those that hold in this data set, oldest first. The result can be a cache's key."""
        columns = ", ".join(field.name for field in fields(NormalRule))
        query = f"SELECT {columns} FROM normal_rules WHERE dataset_id IN ('', ?) ORDER BY id"
        return tuple(NormalRule(*row) for row in self._database.rows(query, dataset_id))


class Incidents:
    """Labels that join cases. `ReviewActions` sets them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare(
            """incidents (dataset_id TEXT NOT NULL, case_id TEXT NOT NULL, incident TEXT NOT NULL,
                PRIMARY KEY (dataset_id, case_id))"""
        )

    def all(self, dataset_id: str) -> tuple[tuple[str, str], ...]:
        """Pairs of a case's id and its incident. The result can be a cache's key."""
        query = "SELECT case_id, incident FROM incidents WHERE dataset_id = ? ORDER BY case_id"
        return tuple(map(tuple, self._database.rows(query, dataset_id)))
