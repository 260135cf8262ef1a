"""A data set's cases, and all that has happened to each. Whatever shows or sends a case reads it here.

It is a SQLite file in the data set's folder. So restoring the workspace's own file from a backup turns back
neither the cases nor the record of which alerts have been delivered.
"""

import json
import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from trajad_core.cases.changes import CHANGED, NEW, RECORDS, Change, Record, Update, changes
from trajad_core.cases.finding import LISTED_FROM, WEIGHED
from trajad_core.cases.listing import EXPORTED, WITHDRAWN, AnalystsWord, ranked
from trajad_core.errors import TrajadError
from trajad_core.tables import TIME_FORMAT, with_plain_types
from trajad_core.workspace.database import Database

FILE, FORMAT_VERSION = "ledger.sqlite", 1
WAIT_S = 60  # for another thread or program to finish writing
TABLES = (
    # `record` is JSON. `version` rises with every change, so that a reader need only fetch what is newer.
    "TABLE cases (case_id TEXT PRIMARY KEY, version INTEGER NOT NULL, record TEXT NOT NULL)",
    "INDEX cases_by_version ON cases (version)",
    # `alert` is the JSON that is sent, or null.
    """TABLE log (number INTEGER PRIMARY KEY AUTOINCREMENT, case_id TEXT NOT NULL, logged_s REAL NOT NULL,
        change TEXT NOT NULL, reason TEXT NOT NULL, sentence TEXT NOT NULL, alert TEXT)""",
    "INDEX log_by_case ON log (case_id)",
    "TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

EARLIER = "Found by an earlier trajad."
DELIVERED = "delivered/"  # how the keys of the ledger's notes on recipients begin


@dataclass(frozen=True)
class Delivery:
    """How far one recipient has been served, in numbers of the ledger's log.

    A ledger that was begun anew after damage has no note, and its alerts are those that came since.
    """

    since: int = 0  # the latest entry when it began to listen
    up_to: int = 0
    passed_over: list[int] = field(default_factory=list)  # still owed, though they are below `up_to`
    trouble: str | None = None  # who did not take the last alert that failed, and why; None once none is owed

    def has_brought(self, number: int) -> bool:
        return self.since < number <= self.up_to and number not in self.passed_over

    def owed(self, ledger: "Ledger") -> list[tuple[int, dict[str, Any]]]:
        alerts = ledger.alerts_after(min([self.up_to + 1, *self.passed_over]) - 1, self.since)
        return [(number, alert) for number, alert in alerts if not self.has_brought(number)]


class Ledger:
    """Any thread or program may use one at any time. Keep it: it holds the cases that it has read."""

    def __init__(self, folder: Path) -> None:
        self.path, self.damaged_path = folder / FILE, folder / f"damaged-{FILE}"
        self._reading = threading.Lock()
        self._read: tuple[str | None, int, pl.DataFrame] = (None, 0, RECORDS.to_frame())

    def records(self) -> pl.DataFrame:
        """Every case that it has ever held, as RECORDS. It is the same object until one of them changes."""
        with self._connected() as connection:
            return self._records(connection)

    def version(self) -> tuple[str | None, int]:
        """Differs whenever `records` does."""
        self.records()
        return self._read[:2]

    def update(self, update: Update, word: AnalystsWord) -> int:
        """Take in a search. Returns how many cases are new, and news."""
        with self._writing() as connection:
            records = self._records(connection)
            made = changes(records, update, word)
            self._save(connection, made, records, word)
        return sum(each.is_news and each.change == NEW for each in made)

    def begin(self, earlier: Callable[[], tuple[Sequence[Change], Mapping[str, Any]]]) -> None:
        """Once, and again after damage: the cases and notes that it starts with."""
        if not self.note("begun"):
            with self._writing() as connection:
                if not _note(connection, "begun"):  # another program may have been quicker
                    cases, notes = earlier()
                    self._save(connection, cases, RECORDS.to_frame(), AnalystsWord())
                    for key, value in {**notes, "begun": True}.items():
                        _set_note(connection, key, value)

    def mark_as_seen(self, case_ids: Collection[str], up_to_number: int) -> bool:
        """What happened to them after that log entry stays unseen. Returns whether any was marked."""
        with self._writing() as connection:
            records = self._records(connection)
            seen = records.filter(pl.col("case_id").is_in(list(case_ids)), pl.col("unseen") <= up_to_number)
            _write_records(connection, seen.with_columns(unseen=None))
        return seen.height > 0

    def history(self, case_id: str) -> list[dict[str, Any]]:
        """`logged_s, change, reason, sentence, is_alerted`, oldest first. Only a delivered alert counts."""
        columns = "number, logged_s, change, reason, sentence, alert IS NOT NULL AS is_alerted"
        with self._connected() as connection:
            query = f"SELECT {columns} FROM log WHERE case_id = ? ORDER BY number"
            entries = list(map(dict, connection.execute(query, (case_id,))))
        deliveries = [Delivery(**note) for note in self.notes(DELIVERED).values()]
        for entry in entries:
            entry["is_alerted"] &= any(delivery.has_brought(entry["number"]) for delivery in deliveries)
        return entries

    def news_since(self, time_s: float) -> list[str]:
        """The ids of the cases that have been new, raised or withdrawn since."""
        with self._connected() as connection:
            query = "SELECT DISTINCT case_id FROM log WHERE logged_s > ? AND change != ?"
            return [case_id for (case_id,) in connection.execute(query, (time_s, CHANGED))]

    def latest_number(self) -> int:
        with self._connected() as connection:
            return connection.execute("SELECT max(number) FROM log").fetchone()[0] or 0

    def alerts_after(self, number: int, listening_since: int = 0) -> list[tuple[int, dict[str, Any]]]:
        """Each with its number. No withdrawal of a case that was last alerted before `listening_since`."""
        query = """SELECT number, alert FROM log WHERE number > ? AND alert IS NOT NULL AND (change != ? OR
            EXISTS (SELECT 1 FROM log AS told WHERE told.case_id = log.case_id AND told.alert IS NOT NULL
                AND told.number > ? AND told.number < log.number)) ORDER BY number"""
        with self._connected() as connection:
            rows = connection.execute(query, (number, WITHDRAWN, listening_since))
            return [(number, json.loads(alert)) for number, alert in rows]

    def note(self, key: str, default: Any = None) -> Any:
        with self._connected() as connection:
            return _note(connection, key, default)

    def notes(self, prefix: str) -> dict[str, Any]:
        with self._connected() as connection:
            keys = connection.execute("SELECT key FROM notes WHERE instr(key, ?) = 1", (prefix,)).fetchall()
            return {key: _note(connection, key) for (key,) in keys}

    def set_note(self, key: str, value: Any) -> None:
        """Keep a small JSON value, such as how far alerts have been delivered."""
        with self._writing() as connection:
            _set_note(connection, key, value)

    def _records(self, connection: sqlite3.Connection) -> pl.DataFrame:
        with self._reading:
            file_id, version, records = self._read
            if file_id != (current_id := _note(connection, "file_id")):
                version, records = 0, RECORDS.to_frame()
            query = "SELECT version, CAST(record AS BLOB) FROM cases WHERE version > ?"
            if rows := connection.execute(query, (version,)).fetchall():
                version, texts = max(row[0] for row in rows), pl.Series([row[1] for row in rows])
                try:
                    newer = texts.cast(pl.String).str.json_decode(pl.Struct(RECORDS)).struct.unnest()
                except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError) as error:
                    raise LedgerDamaged(self.path) from error
                records = _with(records, newer)
            self._read = (current_id, version, records)
            return records

    def _save(
        self, connection: sqlite3.Connection, made: Sequence[Change], before: pl.DataFrame, word: AnalystsWord
    ) -> None:
        table = pl.DataFrame([each.record for each in made], RECORDS)
        news = [each.record["case_id"] for each in made if each.is_news]
        alerts = (
            _alerts(ranked(_with(before, table), word).filter(pl.col("case_id").is_in(news))) if news else {}
        )
        unseen = []
        for record, change, reason, is_news, is_seen in made:
            alert = alerts[record["case_id"]] | {"change": change, "reason": reason} if is_news else None
            number = _log(connection, record, change, reason, alert) if change else None
            unseen.append(record["unseen"] if is_seen else number)
        _write_records(connection, table.with_columns(unseen=pl.Series(unseen, dtype=pl.Int64)))

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """All of the block is saved, or none of it."""
        with self._connected() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=WAIT_S, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
                _check_format(connection)
                yield connection
        except (sqlite3.DatabaseError, LedgerDamaged) as error:
            if (
                isinstance(error, sqlite3.DatabaseError)
                and getattr(error, "sqlite_errorcode", 0) not in _DAMAGE
            ):
                raise TrajadError(
                    f'The ledger "{self.path}" cannot be used: {error}. '
                    "Check that its disk has room and may be written to."
                ) from error
            with suppress(OSError):
                self.path.replace(self.damaged_path)
            raise LedgerDamaged(self.path) from error


class LedgerDamaged(TrajadError):
    def __init__(self, path: Path) -> None:
        super().__init__(f'The ledger "{path}" is damaged. Try again: its cases are then found anew.')


def _check_format(connection: sqlite3.Connection) -> None:
    def version() -> int:
        return connection.execute("PRAGMA user_version").fetchone()[0]

    if version() > FORMAT_VERSION:
        raise TrajadError("This ledger was saved by a newer trajad and is left as it is. Upgrade trajad.")
    if not version():
        connection.execute("BEGIN IMMEDIATE")
        if not version():  # another program may have been quicker
            for table in TABLES:
                connection.execute(f"CREATE {table}")
            _set_note(connection, "file_id", secrets.token_hex(8))
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        connection.execute("COMMIT")


def _with(records: pl.DataFrame, newer: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([records.join(newer, "case_id", "anti"), newer], rechunk=True)


def _write_records(connection: sqlite3.Connection, records: pl.DataFrame) -> None:
    version = 1 + (connection.execute("SELECT max(version) FROM cases").fetchone()[0] or 0)
    rows = records.select("case_id", pl.lit(version), record=pl.struct(pl.all()).struct.json_encode())
    connection.executemany("REPLACE INTO cases VALUES (?, ?, ?)", rows.iter_rows())


def _log(
    connection: sqlite3.Connection, record: Record, change: str, reason: str, alert: Record | None
) -> int:
    if change == CHANGED:  # a feed changes a running case every few seconds: the last of a row is kept
        latest = "SELECT max(number) FROM log WHERE case_id = ?"
        connection.execute(
            f"DELETE FROM log WHERE number = ({latest}) AND change = ?", (record["case_id"], change)
        )
    entry = (record["case_id"], time.time(), change, reason, record["sentence"], alert and json.dumps(alert))
    return connection.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?)", entry).lastrowid or 0


def _alerts(cases: pl.DataFrame) -> dict[str, Record]:
    """By case: its row of `trajad cases`, as plain JSON."""
    table = cases.select(*EXPORTED, "watch_list").with_columns(
        pl.col("start", "end").dt.strftime(TIME_FORMAT), pl.col("lat", "lon").round(6)
    )
    return {row["case_id"]: row for row in with_plain_types([table.lazy()])[0].collect().to_dicts()}


def _note(connection: sqlite3.Connection, key: str, default: Any = None) -> Any:
    row = connection.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else default


def _set_note(connection: sqlite3.Connection, key: str, value: Any) -> None:
    connection.execute("REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))


def known_cases(database: Database, dataset_id: str) -> tuple[list[Change], dict[str, Any]]:
    """The cases, under their ids, and the ledger's notes on how far each recipient has been alerted."""
    tables = {row["name"] for row in database.rows("SELECT name FROM sqlite_master")}
    if "known_cases" not in tables:
        return [], {}
    rows = database.rows("SELECT * FROM known_cases WHERE dataset_id = ? ORDER BY number", dataset_id)
    query = "SELECT case_id FROM shown_cases WHERE dataset_id = ?"
    shown = {row[0] for row in database.rows(query, dataset_id)} if "shown_cases" in tables else set()
    cases = [_case(dict(row), row["case_id"] in shown) for row in rows]

    # A new ledger numbers its log from 1, with an entry for each of these cases.
    notes, prefix = {}, f"last_alert/{dataset_id}/"
    for key, value in database.rows("SELECT key, value FROM settings WHERE instr(key, ?) = 1", prefix):
        delivered = sum(row["number"] <= json.loads(value) for row in rows)
        notes[f"delivered/{key.removeprefix(prefix)}"] = {"since": 0, "up_to": delivered}
    return cases, notes


def _case(row: dict[str, Any], was_shown: bool) -> Change:
    """It had no findings. One is made of its leading kind, by which the first search recognises it."""
    row |= {end: datetime.fromtimestamp(row[end] / 1000, UTC) for end in ("start", "end")}
    kinds, ships = row["kinds"].split(","), list(filter(None, (row["mmsi"], row["other_mmsi"])))
    finding = {name: row.get(name) for name in WEIGHED} | {
        "event_id": row["case_id"],
        "kind": kinds[0],
        "zone": row["zone"] if kinds[0] == "zone" else None,
        "in_zone": row["zone"],
        "ships": len(ships),
        "rarity": LISTED_FROM,
        "stakes": 1.0,
        "priority": LISTED_FROM,
        "sheltered": False,
        "figures": "{}",
    }
    is_news = bool(row["is_news"] and not row["withdrawn"])
    record = {name: row.get(name) for name in RECORDS} | {
        "kinds": kinds,
        "ships": ships,
        "findings": [finding],
        "priority": LISTED_FROM,
        "set_aside": WITHDRAWN if row["withdrawn"] else None,
        "withdrawn": "Withdrawn by an earlier trajad." if row["withdrawn"] else None,
        "is_found": not row["withdrawn"],
        "listed_grounds": [*ships, *kinds, *filter(None, [row["zone"]])],
        "was_alerted": bool(row["is_news"]),
    }
    return Change(record, NEW, EARLIER, is_news, is_seen=was_shown or not is_news)
