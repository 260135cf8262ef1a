"""The workspace's SQLite file: its tables, transactions on it, and the copies that keep its verdicts safe."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from trajad_core.errors import TrajadError
from trajad_core.saving import replacing
from trajad_core.words import count_text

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

DATABASE, BACKUPS = "workspace.sqlite", "backups"
DAYS_KEPT = 7  # a copy for each day of work, renewed all through that day


def now() -> datetime:
    return datetime.now(UTC)


class Database:
    """Every call has a connection of its own, so any thread or process may use one at any time."""

    def __init__(self, path: Path, anew: bool = False) -> None:
        """`anew` allows a new file in a folder that has been a workspace before."""
        self.path, self._made = path, False
        with self.reading() as connection:
            if not is_sound(connection):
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

    def change(self, statement: str, *values: object) -> None:
        with self.writing() as connection:
            connection.execute(statement, values)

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
            if changed & BACKED_UP_AT_ONCE or backup_age_s(self.path.parent) > BACKUP_EVERY_S:
                # The change itself is saved, so it must not be reported as failed.
                with suppress(OSError, sqlite3.DatabaseError, TrajadError):
                    make_backup(self.path.parent, connection)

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
    return any(any((folder / name).glob("[!.]*")) for name in ("datasets", "models", BACKUPS))


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


@dataclass(frozen=True)
class Backup:
    path: Path
    made: datetime
    verdicts: int

    def __str__(self) -> str:
        return f"{self.made:%Y-%m-%d %H:%M} UTC, with {count_text(self.verdicts, 'verdict')}"


class WorkspaceDamaged(TrajadError):
    """`backup` is the latest sound copy, if there is one. See `Workspace.restore`."""

    def __init__(self, folder: Path, fault: str) -> None:
        self.folder, self.backup = folder, latest_backup(folder)
        cure = (
            f'There is a backup of {self.backup}. Restore it in the dashboard, or copy "{self.backup.path}" '
            "over that file."
            if self.backup
            else "There is no backup. Restore it from a copy of your own, start anew in the dashboard, or "
            "set TRAJAD_HOME to another folder."
        )
        super().__init__(f'The workspace file "{folder / DATABASE}" cannot be used: {fault}. {cure}')


def is_sound(connection: sqlite3.Connection) -> bool:
    return connection.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok"


def backup_age_s(folder: Path) -> float:
    with suppress(FileNotFoundError):
        return abs(time.time() - _todays(folder).stat().st_mtime)
    return float("inf")


def make_backup(folder: Path, source: sqlite3.Connection) -> None:
    (folder / BACKUPS).mkdir(exist_ok=True)
    # Locked, or a slower program could put an older copy over a newer one.
    with FileLock(folder / BACKUPS / "lock"):
        for left_by_a_kill in (folder / BACKUPS).glob(".*"):
            left_by_a_kill.unlink()
        with replacing(_todays(folder)) as draft, closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            source.backup(copy)
            copy.execute(f"PRAGMA application_id = {max(map(_number, _backups(folder)), default=0) + 1}")
            if not is_sound(copy):
                raise WorkspaceDamaged(folder, "it is damaged")
        for old in _backups(folder)[DAYS_KEPT:]:
            old.unlink()


def latest_backup(folder: Path) -> Backup | None:
    for path in _backups(folder):
        with suppress(sqlite3.DatabaseError, OSError), closing(sqlite3.connect(path)) as copy:
            if is_sound(copy):
                count = copy.execute("SELECT count(*) FROM verdicts").fetchone()[0]
                return Backup(path, datetime.fromtimestamp(path.stat().st_mtime, UTC), count)
    return None


def put_back(folder: Path, backup: Backup | None) -> None:
    """Set the damaged file aside, and put the backup, if one is given, in its place."""
    stamp = f"damaged-{datetime.now(UTC):%Y%m%dT%H%M%S}"
    for name in (DATABASE, f"{DATABASE}-journal"):
        with suppress(FileNotFoundError):
            (folder / name).replace(folder / f"{stamp}-{name}")
    if backup:
        with replacing(folder / DATABASE) as draft:
            shutil.copyfile(backup.path, draft)


def _todays(folder: Path) -> Path:
    return folder / BACKUPS / f"workspace-{datetime.now(UTC):%Y-%m-%d}.sqlite"


def _number(backup: Path) -> int:
    """Each copy is numbered in SQLite's `application_id`: a date depends on a clock that may be wrong."""
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(backup)) as copy:
        return copy.execute("PRAGMA application_id").fetchone()[0]
    return 0


def _backups(folder: Path) -> list[Path]:
    """Newest first. Those of trajad 0.2 have no number, so there one dated in the future comes last."""
    paths, todays = (folder / BACKUPS).glob("workspace-*.sqlite"), _todays(folder)
    return sorted(paths, key=lambda path: (_number(path), path <= todays, path), reverse=True)
