import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest
from judging import give
from other_process import subject
from seas import lane_traffic

from trajad_core import saving
from trajad_core.ais.loading import load
from trajad_core.saving import Cache
from trajad_core.services import watched_ships
from trajad_core.services.opened import workspace
from trajad_core.workspace import database
from trajad_core.workspace.database import WorkspaceDamaged
from trajad_core.workspace.store import Workspace

DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "overwritten": lambda path: path.write_bytes(b"something else" * 500),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_workspace_offers_its_backup_with_the_very_last_verdict(home, damage):
    running = Workspace()
    data_id = running.add_dataset(load(lane_traffic(2)), "Monday")
    for number in range(3):
        give(running, subject(number), "normal", f"note {number}")
    DAMAGE[damage](home / "workspace.sqlite")
    for attempt in (running.datasets, Workspace, Workspace):
        with pytest.raises(WorkspaceDamaged, match=r"backup of .* with 3 verdicts") as raised:
            attempt()

    restored = Workspace.restore(home, raised.value.backup)
    assert restored.verdicts.standing()["note"].to_list() == ["note 0", "note 1", "note 2"]
    assert [entry.name for entry in running.datasets()] == ["Monday"]
    assert len(restored.open_dataset(data_id).trajectories) == 2


def test_without_a_backup_the_data_sets_are_recovered(home):
    Workspace().add_dataset(load(lane_traffic(2)), "Monday")
    shutil.rmtree(home / "backups")
    DAMAGE["emptied"](home / "workspace.sqlite")
    with pytest.raises(WorkspaceDamaged, match="no backup"):
        Workspace()
    (entry,) = Workspace.restore(home, None).datasets()
    assert (entry.name, entry.counts["ships"]) == ("Monday", 2)


def test_a_week_of_backups_is_kept_and_a_damaged_one_is_passed_over(home):
    workspace = Workspace()
    give(workspace, subject(1), "normal")
    today = database.latest_backup(home).path
    for day in range(1, 10):
        shutil.copy(today, today.with_name(f"workspace-2001-01-0{day}.sqlite"))
    give(workspace, subject(2), "normal")
    assert len(list(today.parent.glob("*.sqlite"))) == 7
    with closing(sqlite3.connect(today)) as copy:
        assert copy.execute("SELECT count(*) FROM verdicts").fetchone() == (2,)
    DAMAGE["cut"](today)
    assert (database.latest_backup(home).path.name, database.latest_backup(home).verdicts) == (
        "workspace-2001-01-09.sqlite",
        1,
    )


@pytest.mark.parametrize("wrong_year", [1970, 2001, datetime.now(UTC).year + 1])
def test_the_backup_made_last_is_offered_whatever_the_clock_said(home, monkeypatch, wrong_year):
    workspace = Workspace()
    for number, is_wrong in enumerate([False, True, False, True]):
        with monkeypatch.context() as clock:
            if is_wrong:
                clock.setattr(
                    database, "datetime", Mock(now=lambda zone: datetime(wrong_year, 6, 1, tzinfo=zone))
                )
            give(workspace, subject(number), "normal")
        assert database.latest_backup(home).verdicts == number + 1


def test_a_long_watch_list_with_notes_is_backed_up_once(monkeypatch):
    workspace()
    monkeypatch.setattr(database, "make_backup", made := Mock())
    watched_ships.watch("\n".join(f"{219_000_000 + number}, note {number}" for number in range(10_000)))
    assert (made.call_count, workspace().watch_list.all()[-1].note) == (1, "note 9999")


def test_a_cached_result_is_served_only_whole_and_for_its_key_and_code(tmp_path, monkeypatch):
    cache, rng = Cache(tmp_path, "scores", (1, None)), random.Random(0)
    cache.write(content := rng.randbytes(100))
    assert Cache(tmp_path, "scores", (1, None)).read() == content
    assert Cache(tmp_path, "scores", (2, None)).read() is None
    monkeypatch.setattr(saving, "code_digest", lambda: "changed")
    assert Cache(tmp_path, "scores", (1, None)).read() is None

    sound = cache.path.read_bytes()
    for at in rng.sample(range(len(sound)), 40):
        cache.path.write_bytes(sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :])
        assert cache.read() is None
