"""The workspace's SQLite file: its tables, its format version, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from trajad_core.errors import TrajadError
from trajad_core.workspace import backups
from trajad_core.workspace.backups import WorkspaceDamaged

FORMAT_VERSION = 3  # of the whole workspace folder; kept in SQLite's user_version
WAIT_S = 30  # for another tab or process to finish writing
# A change to one of these is backed up at once. Others, which a live feed writes all the time, wait a little.
BACKED_UP_AT_ONCE = {"verdicts", "mutes", "normal_rules", "incidents", "watch_list", "datasets", "models"}
BACKUP_EVERY_S = 600
# The tables of format 1. Later tables and columns are declared by the modules that use them.
TABLES = (
    """datasets (id TEXT PRIMARY KEY, name TEXT NOT NULL, origin TEXT NOT NULL, options TEXT NOT NULL,
        created TEXT NOT NULL, counts TEXT NOT NULL)""",
    """models (id TEXT PRIMARY KEY, name TEXT NOT NULL,
        dataset_id TEXT REFERENCES datasets ON DELETE SET NULL,
        title TEXT NOT NULL, created TEXT NOT NULL, chosen TEXT NOT NULL, detectors TEXT NOT NULL)""",
    """thresholds (model_id TEXT NOT NULL REFERENCES models ON DELETE CASCADE, detector TEXT NOT NULL,
        threshold REAL NOT NULL, PRIMARY KEY (model_id, detector))""",
    "settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    # Verdicts refer to no other table: they outlive the data set and the model they were given on.
    """verdicts (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, mmsi TEXT NOT NULL,
        start_s REAL NOT NULL, end_s REAL NOT NULL, seen_s REAL NOT NULL, lat REAL NOT NULL,
        lon REAL NOT NULL, timed INTEGER NOT NULL, counterpart TEXT NOT NULL, name TEXT, reason TEXT,
        verdict TEXT NOT NULL, note TEXT NOT NULL, given_on TEXT NOT NULL, given_s REAL NOT NULL)""",
    "mutes (what TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (what, value))",
)


def now() -> datetime:
    return datetime.now(UTC)


class Database:
    """Every call has a connection of its own, so any thread or process may use one at any time."""

    def __init__(self, path: Path, anew: bool = False) -> None:
        """`anew` allows a new file in a folder that has been a workspace before."""
        self.path, self._made = path, False
        with self.reading() as connection:
            if not backups.is_sound(connection):
                raise WorkspaceDamaged(path.parent, "it is damaged")
            current = _version(connection) == FORMAT_VERSION
        if not current:
            with self.writing() as connection:
                if not _version(connection):  # another process may have been quicker
                    if not anew and _has_been_used(path.parent):
                        raise WorkspaceDamaged(path.parent, "it is empty or was deleted")
                    for table in TABLES:
                        connection.execute(f"CREATE TABLE {table}")
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self._made = True

    def declare(self, *tables: str) -> None:
        """Make those of these tables, each written `name (columns)`, that the file does not have yet."""
        present = {row["name"] for row in self.rows("SELECT name FROM sqlite_master")}
        if missing := [table for table in tables if table.split()[0] not in present]:
            with self.writing() as connection:
                for table in missing:
                    connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")

    def declare_columns(self, table: str, *columns: str) -> None:
        """Add those of these columns, each written `name TYPE DEFAULT value`, that the table lacks."""

        def missing(connection: sqlite3.Connection) -> list[str]:
            present = {row["name"] for row in connection.execute(f"PRAGMA table_info({table})")}
            return [column for column in columns if column.split()[0] not in present]

        with self.reading() as connection:
            if not missing(connection):
                return
        with self.writing() as connection:
            for column in missing(connection):
                connection.execute(f"ALTER TABLE {table} ADD COLUMN {column}")

    def declare_by_dataset(self, table: str, columns: str, key: str) -> None:
        """A table whose key ends in `dataset_id`, which is empty in rows that were saved without one.

        One that lacks some of the columns is made again, and they take their defaults.
        """
        names = {"dataset_id", *(column.split()[0] for column in columns.split(", "))}
        columns += f", dataset_id TEXT NOT NULL DEFAULT '', PRIMARY KEY ({key}, dataset_id)"
        create = f"CREATE TABLE {table} ({columns})"
        if names - {row["name"] for row in self.rows(f"PRAGMA table_info({table})")}:
            with self.writing() as connection:  # SQLite cannot add a column to a key
                if not (old := [row["name"] for row in connection.execute(f"PRAGMA table_info({table})")]):
                    connection.execute(create)
                elif names - set(old):  # another program may have been quicker
                    connection.execute(f"ALTER TABLE {table} RENAME TO earlier")
                    connection.execute(create)
                    connection.execute(
                        f"INSERT INTO {table} ({', '.join(old)}) SELECT * FROM earlier ORDER BY rowid"
                    )
                    connection.execute("DROP TABLE earlier")

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self.reading() as connection:
            return connection.execute(query, values).fetchall()

    def change(self, statement: str, *values: object) -> int:
        """Run one statement. For an INSERT, the result is the new row's number."""
        with self.writing() as connection:
            return connection.execute(statement, values).lastrowid or 0

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All of the block is saved, or none of it."""
        changed: set[str | None] = set()

        def note_table(action: int, table: str | None, *_: str | None) -> int:
            if action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE):
                changed.add(table)
            return sqlite3.SQLITE_OK

        with self.reading() as connection:
            connection.set_authorizer(note_table)
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")
            if changed & BACKED_UP_AT_ONCE or backups.backup_age_s(self.path.parent) > BACKUP_EVERY_S:
                # The change itself is saved, so it must not be reported as failed.
                with suppress(OSError, sqlite3.DatabaseError, TrajadError):
                    backups.make_backup(self.path.parent, connection)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=WAIT_S, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
                if (version := _version(connection)) > FORMAT_VERSION:
                    raise TrajadError(
                        f'The workspace in "{self.path.parent}" was saved by a newer trajad (format '
                        f"{version}; this one reads up to {FORMAT_VERSION}) and is left as it is. "
                        "Upgrade trajad, or set TRAJAD_HOME to another folder."
                    )
                if self._made and not version:
                    raise WorkspaceDamaged(self.path.parent, "it is empty or was deleted")
                yield connection
        except (sqlite3.DatabaseError, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise WorkspaceDamaged(self.path.parent, "it is damaged") from error
            cure = (
                "Close the other program that has it open."
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                else "Check that its disk has room and may be written to, restore it from a copy, or set "
                "TRAJAD_HOME to another folder."
            )
            raise TrajadError(f'The workspace file "{self.path}" cannot be used: {error}. {cure}') from error


def _has_been_used(folder: Path) -> bool:
    return any(any((folder / name).glob("[!.]*")) for name in ("datasets", "models", backups.BACKUPS))


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]
