"""The stored verdicts, mutes and normal rules."""

from dataclasses import fields

import polars as pl

from trajad_core.cases.review.verdicts import (
    COLUMNS,
    LONGEST_NOTE,
    ODD_STRETCH,
    VERDICTS,
    Muted,
    NormalRule,
    Subject,
)
from trajad_core.errors import TrajadError
from trajad_core.workspace.database import Database, now

Row = dict[str, object]
SUBJECT_KEY = ("kind", "mmsi", "counterpart", "start_s", "end_s", "lat", "lon", "odd_start_s", "odd_end_s")
SAME_SUBJECT = ", ".join(SUBJECT_KEY)
# Pairs each verdict, `given`, with all on its subject. IS, unlike =, also holds between two nulls.
WITH_OTHERS = "verdicts AS given JOIN verdicts AS other ON " + " AND ".join(
    f"other.{name} IS given.{name}" for name in SUBJECT_KEY
)


def insertion(table: str, row: Row) -> str:
    """The statement that takes `row.values()`."""
    return f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"


def verdict_row(subject: Subject, verdict: str, note: str, given_on: str) -> Row:
    if verdict not in VERDICTS:
        raise TrajadError(f'There is no verdict "{verdict}". Choose from: {", ".join(VERDICTS)}.')
    given = {"verdict": verdict, "note": note.strip(), "given_on": given_on, "given_s": now().timestamp()}
    return vars(subject) | given


class Verdicts:
    """A log: a second verdict on a subject hides the first, and undoing it brings the first back."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare_columns("verdicts", "decision TEXT", *(f"{name} REAL" for name in ODD_STRETCH))

    def record(self, subject: Subject, verdict: str, note: str = "", given_on: str = "") -> int:
        """A verdict on one trajectory or event, and its id. `given_on` names the data set."""
        row = verdict_row(subject, verdict, checked_note(note), given_on)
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

    def standing(self) -> pl.DataFrame:
        """The latest verdict on each subject, oldest first, with the columns of COLUMNS."""
        rows = self._database.rows(
            f"SELECT {', '.join(COLUMNS)} FROM verdicts "
            f"WHERE id IN (SELECT max(id) FROM verdicts GROUP BY {SAME_SUBJECT}) ORDER BY id"
        )
        return pl.DataFrame(list(map(tuple, rows)), schema=COLUMNS, orient="row")


def checked_note(note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise TrajadError(f"A note holds up to {LONGEST_NOTE:,} characters; this has {len(note):,}.")
    return note


class Mutes:
    """Ships and ship types whose cases Review sets aside. They are still scored and exported."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, what: Muted, value: str) -> None:
        self._database.change("INSERT OR IGNORE INTO mutes VALUES (?, ?)", what, value)

    def all(self) -> list[tuple[Muted, str]]:
        return [(what, value) for what, value in self._database.rows("SELECT * FROM mutes ORDER BY rowid")]


class NormalRules:
    """`ReviewActions` makes and withdraws them. They hold in every data set."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.declare(
            """normal_rules (id INTEGER PRIMARY KEY AUTOINCREMENT, mmsi TEXT NOT NULL, kind TEXT NOT NULL,
                lat REAL NOT NULL, lon REAL NOT NULL, radius_nm REAL NOT NULL, name TEXT)"""
        )

    def all(self) -> tuple[NormalRule, ...]:
        """Oldest first. The result can be a cache's key."""
        columns = ", ".join(field.name for field in fields(NormalRule))
        rows = self._database.rows(f"SELECT {columns} FROM normal_rules ORDER BY id")
        return tuple(NormalRule(*row) for row in rows)
