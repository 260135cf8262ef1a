"""What the analyst does on the Review page. Each action is saved once, however often it is sent."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from trajad_core.cases.listing import NormalRule
from trajad_core.cases.review.verdicts import Muted, Subject
from trajad_core.workspace.database import Database
from trajad_core.workspace.verdicts import (
    EVERYWHERE,
    SUBJECT_KEY,
    WITH_OTHERS,
    Row,
    insertion,
    scope_of,
    system_user,
    verdict_row,
)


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
        statement = f"{insertion(table, row)} ON CONFLICT DO NOTHING"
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
        with self._once(token) as changes:
            if changes:
                for number, case in enumerate(cases):
                    _judge(changes, case, verdict, note, given_on, self._author, decision=f"{token}/{number}")
                if rule:
                    scope = {"dataset_id": scope_of(rule.mmsi, cases[0].dataset_id or EVERYWHERE)}
                    changes.add("normal_rules", {k: v for k, v in vars(rule).items() if k != "id"} | scope)
        return self._changed(token)

    def set_incident(self, token: str, dataset_id: str, case_ids: Sequence[str], incident: str) -> bool:
        """An empty one takes the cases out of theirs."""
        with self._once(token) as changes:
            for case_id in case_ids if changes else ():
                case: Row = {"dataset_id": dataset_id, "case_id": case_id}
                if changes and not changes.find("incidents", row := case | {"incident": incident}):
                    changes.remove("incidents", case)
                    if incident:
                        changes.add("incidents", row)
        return self._changed(token)

    def withdraw_rule(self, token: str, rule_id: int) -> bool:
        with self._once(token) as changes:
            if changes:
                changes.remove("normal_rules", {"id": rule_id})
        return self._changed(token)

    def set_muted(
        self, token: str, what: Muted, value: str, muted: bool, dataset_id: str = EVERYWHERE
    ) -> bool:
        """`dataset_id` is where it was said."""
        with self._once(token) as changes:
            if changes and muted:
                scope = scope_of(value, dataset_id) if what == "mmsi" else EVERYWHERE
                changes.add("mutes", {"what": what, "value": value, "dataset_id": scope})
            elif changes:
                for scope in (EVERYWHERE, dataset_id):
                    changes.remove("mutes", {"what": what, "value": value, "dataset_id": scope})
        return self._changed(token)

    def undo(self, token: str, undone_token: str) -> bool:
        """False if there is nothing left to take back, as when the verdict has been deleted since."""
        with self._once(token) as changes:
            if changes:
                for action in changes.find("review_actions", {"token": undone_token}):
                    for table, row in json.loads(action["added"]):
                        changes.remove(table, row)
                    for table, row in json.loads(action["removed"]):
                        changes.add(table, row)
        return self._changed(token)

    def is_overruled(self, token: str) -> bool:
        """Whether a later verdict hides one that this action gave."""
        return bool(
            self._database.rows(
                f"SELECT 1 FROM {WITH_OTHERS} WHERE given.decision LIKE ? || '/%' AND other.id > given.id",
                token,
            )
        )

    @contextmanager
    def _once(self, token: str) -> Iterator[_Changes | None]:
        """None if the action is saved already: its answer was lost, and the browser has sent it again."""
        with self._database.writing() as connection:
            changes = _Changes(connection)
            if changes.find("review_actions", {"token": token}):
                yield None
                return
            yield changes
            logged = (json.dumps(_without_notes(rows)) for rows in (changes.added, changes.removed))
            connection.execute("INSERT INTO review_actions VALUES (?, ?, ?)", (token, *logged))

    def _changed(self, token: str) -> bool:
        query = "SELECT 1 FROM review_actions WHERE token = ? AND (added != '[]' OR removed != '[]')"
        return bool(self._database.rows(query, token))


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
    if is_second_opinion or not is_saved:
        for subject in case.subjects:
            changes.add(
                "verdicts",
                verdict_row(subject, verdict or "", note, given_on, author)
                | its_case
                | {"decision": decision},
            )


def _without_notes(rows: list[tuple[str, Row]]) -> list[tuple[str, Row]]:
    """A verdict is logged by its decision alone, so that a deleted note leaves no copy behind."""
    return [(table, {"decision": row["decision"]} if table == "verdicts" else row) for table, row in rows]


def _equals(like: Row) -> str:
    return " AND ".join(f"{name} IS ?" for name in like)
