"""Copies of the workspace's SQLite file, which holds what cannot be made again: the verdicts."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from trajad_core.errors import TrajadError
from trajad_core.saving import replacing
from trajad_core.words import count_text

DATABASE, BACKUPS = "workspace.sqlite", "backups"
DAYS_KEPT = 7  # a copy for each day of work, renewed all through that day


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
