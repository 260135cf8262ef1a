"""The stored verdicts, mutes, normal rules and incidents, and the actions of Review that change them.

Each action is saved once, however often it is sent.
"""

import getpass
import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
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


@dataclass(frozen=True)
class JudgedCase:
    """A case as the analyst saw it."""

    subjects: Sequence[Subject]
    verdict: str | None
    note: str
    seen_id: int  # the newest verdict that they could see
    dataset_id: str | None = None  # None in an action that the page of trajad 0.2 left in the browser
    case_id: str | None = None


@dataclass
class _Changes:
    """The rows that one action adds and removes, each with its table."""

    connection: sqlite3.Connection
    added: list[tuple[str, Row]] = field(default_factory=list)
    removed: list[tuple[str, Row]] = field(default_factory=list)

    def add(self, table: str, row: Row) -> None:
        """Nothing, if it is there or if a colleague's later row has taken its key."""
        columns, places = ", ".join(row), ", ".join("?" * len(row))
        statement = f"INSERT INTO {table} ({columns}) VALUES ({places}) ON CONFLICT DO NOTHING"
        if not self.find(table, row) and self.connection.execute(statement, list(row.values())).rowcount:
            self.added.append((table, row))

    def remove(self, table: str, like: Row) -> None:
        self.removed += [(table, dict(row)) for row in self.find(table, like)]
        self.connection.execute(f"DELETE FROM {table} WHERE {_equals(like)}", list(like.values()))

    def find(self, table: str, like: Row) -> list[sqlite3.Row]:
        query = f"SELECT * FROM {table} WHERE {_equals(like)} ORDER BY rowid"
        return self.connection.execute(query, list(like.values())).fetchall()


class ReviewActions:
    """`token` names an action. Every method returns whether that action changed anything."""

    def __init__(self, database: Database, author: str | None = None) -> None:
        self._database, self._author = database, author or system_user()
        database.declare(
            "review_actions (token TEXT PRIMARY KEY, added TEXT NOT NULL, removed TEXT NOT NULL)"
        )

    def judge(
        self,
        token: str,
        cases: Sequence[JudgedCase],
        verdict: str | None = None,
        note: str | None = None,
        given_on: str = "",
        rule: NormalRule | None = None,
    ) -> bool:
        """Set the verdict, the note or both. What is None stays, also if another tab has just changed it."""

        def act(changes: _Changes) -> None:
            for number, case in enumerate(cases):
                _judge(changes, case, verdict, note, given_on, self._author, decision=f"{token}/{number}")
            if rule:
                scope = {"dataset_id": scope_of(rule.mmsi, cases[0].dataset_id or EVERYWHERE)}
                changes.add("normal_rules", {k: v for k, v in vars(rule).items() if k != "id"} | scope)

        return self._once(token, act)

    def set_incident(self, token: str, dataset_id: str, case_ids: Sequence[str], incident: str) -> bool:
        """An empty one takes the cases out of theirs."""

        def act(changes: _Changes) -> None:
            for case_id in case_ids:
                case: Row = {"dataset_id": dataset_id, "case_id": case_id}
                if not changes.find("incidents", row := case | {"incident": incident}):
                    changes.remove("incidents", case)
                    if incident:
                        changes.add("incidents", row)

        return self._once(token, act)

    def withdraw_rule(self, token: str, rule_id: int) -> bool:
        return self._once(token, lambda changes: changes.remove("normal_rules", {"id": rule_id}))

    def set_muted(
        self, token: str, what: Muted, value: str, muted: bool, dataset_id: str = EVERYWHERE
    ) -> bool:
        """`dataset_id` is where it was said."""

        def act(changes: _Changes) -> None:
            if muted:
                scope = scope_of(value, dataset_id) if what == "mmsi" else EVERYWHERE
                changes.add("mutes", {"what": what, "value": value, "dataset_id": scope})
            else:
                for scope in (EVERYWHERE, dataset_id):
                    changes.remove("mutes", {"what": what, "value": value, "dataset_id": scope})

        return self._once(token, act)

    def undo(self, token: str, undone_token: str) -> bool:
        """False if there is nothing left to take back, as when the verdict has been deleted since."""

        def act(changes: _Changes) -> None:
            for action in changes.find("review_actions", {"token": undone_token}):
                for table, row in json.loads(action["added"]):
                    changes.remove(table, row)
                for table, row in json.loads(action["removed"]):
                    changes.add(table, row)

        return self._once(token, act)

    def is_overruled(self, token: str) -> bool:
        """Whether a later verdict hides one that this action gave."""
        query = f"SELECT 1 FROM {WITH_OTHERS} WHERE given.decision LIKE ? || '/%' AND other.id > given.id"
        return bool(self._database.rows(query, token))

    def _once(self, token: str, act: Callable[[_Changes], None]) -> bool:
        """An action may be saved already: its answer was lost, and the browser has sent it again."""
        with self._database.writing() as connection:
            changes = _Changes(connection)
            if not changes.find("review_actions", {"token": token}):
                act(changes)
                logged = (json.dumps(_without_notes(rows)) for rows in (changes.added, changes.removed))
                connection.execute("INSERT INTO review_actions VALUES (?, ?, ?)", (token, *logged))
            (saved,) = changes.find("review_actions", {"token": token})
        return not saved["added"] == saved["removed"] == "[]"


def _judge(
    changes: _Changes,
    case: JudgedCase,
    verdict: str | None,
    note: str | None,
    given_on: str,
    author: str | None,
    decision: str,
) -> None:
    histories = [
        changes.find("verdicts", {name: getattr(subject, name) for name in SUBJECT_KEY})
        for subject in case.subjects
    ]
    standing = [history[-1] for history in histories if history]
    its_case: Row = {"dataset_id": case.dataset_id, "case_id": case.case_id}
    on_case = changes.find("verdicts", its_case)[-1:] if case.case_id else []
    unseen = max(
        (row for row in (*standing, *on_case) if row["id"] > case.seen_id),
        key=lambda row: row["id"],
        default=None,
    )
    # A second analyst's agreement is worth a line in the log. A row of trajad 0.2 has no author.
    is_second_opinion = verdict and any(row["author"] not in (author, None) for row in (*standing, *on_case))
    verdict = verdict or (unseen["verdict"] if unseen else case.verdict)
    note = (unseen["note"] if unseen else case.note) if note is None else note.strip()
    is_saved = len(standing) == len(case.subjects) and all(
        (row["verdict"], row["note"]) == (verdict, note) for row in (*standing, *on_case)
    )
    if verdict not in VERDICTS:
        raise TrajadError(f'There is no verdict "{verdict}". Choose from: {", ".join(VERDICTS)}.')
    if is_second_opinion or not is_saved:
        said = {"verdict": verdict, "note": note.strip(), "author": author, "decision": decision}
        given = {"given_on": given_on, "given_s": now().timestamp()}
        for subject in case.subjects:
            changes.add("verdicts", vars(subject) | its_case | said | given)


def _without_notes(rows: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    """A verdict is logged by its decision alone, so that a deleted note leaves no copy behind."""
    return [(table, {"decision": row["decision"]} if table == "verdicts" else row) for table, row in rows]


def _equals(like: Row) -> str:
    return " AND ".join(f"{name} IS ?" for name in like)
