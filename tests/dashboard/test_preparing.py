"""What the server works out once, for all tabs, and before it is asked."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from seas import lane_traffic
from simulated import voyage

from trajad_core import engine
from trajad_core.ais.loading import load
from trajad_core.dashboard import preparing
from trajad_core.errors import Cancelled
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.services import jobs
from trajad_core.services.findings import LAST_SEARCH, ledger_of
from trajad_core.services.models import train_and_save
from trajad_core.services.opened import Data, add_data, kept, open_data, workspace


def test_tabs_share_one_result_which_is_freed_with_its_data():
    calls, together = [], threading.Barrier(4)

    @kept()
    def work(data, setting):
        calls.append(setting)
        threading.Event().wait(0.05)
        return {setting}

    def tab(data):
        together.wait()
        return work(data, "a")

    data = Data("id", None)
    with ThreadPoolExecutor(4) as tabs:
        result = weakref.ref(next(iter(list(tabs.map(tab, [data] * 4)))))
    assert calls == ["a"] and result() == {"a"}
    del data
    assert result() is None


def test_events_and_review_find_their_work_done(app, monkeypatch):
    monkeypatch.setattr(preparing, "FIRST_PAINT_S", 0)
    data = open_data(workspace().add_dataset(load(lane_traffic(12)), "Lanes"))
    list(preparing.prepare_pages(data.id, None, train_and_save(data, Settings(("dbscan",)), silent)))
    monkeypatch.setattr(engine, "search", None)
    for page in ("events", "review"):
        app.run().switch_page(f"pages/{page}.py").run()
        assert not app.exception and not app.error


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_nothing_is_begun_while_a_page_is_drawn(monkeypatch):
    begun = threading.Event()

    def steps():
        begun.set()
        raise SystemExit  # ends the thread

    monkeypatch.setattr(preparing, "PAUSE_S", 0.01)
    worker = preparing.IdleWorker(steps)
    (thread := threading.Thread(target=worker.work, daemon=True)).start()
    with worker.held_back():
        worker.want()
        assert not begun.wait(0.2)
    thread.join(60)
    assert begun.is_set()


def test_the_search_ahead_gives_way_to_an_import_and_is_finished_later(monkeypatch):
    monkeypatch.setattr(preparing, "FIRST_PAINT_S", 0)
    data_id, imported = workspace().add_dataset(load(lane_traffic(6)), "Lanes"), threading.Event()
    job = jobs.start(lambda progress: imported.wait())
    try:
        with pytest.raises(Cancelled):
            list(preparing.prepare_pages(data_id, None, None))
    finally:
        imported.set()
    job.wait()
    assert ledger_of(data_id).note(LAST_SEARCH) is None
    list(preparing.prepare_pages(data_id, None, None))
    assert ledger_of(data_id).note(LAST_SEARCH)


@pytest.mark.parametrize("left_out", [(), ("trajectory_id",), ("time", "sog", "cog")])
def test_data_that_opens_without_being_read_back_is_what_a_restart_would_read(left_out):
    namesake = voyage([(30, 0), (30, 20)], 261_000_000).with_columns(trajectory_id=pl.lit("namesake"))
    past_midnight = voyage([(0, 0), (0, 20)], 1, day=0.98)
    reports = pl.concat([lane_traffic(12), namesake, past_midnight], how="diagonal").drop(left_out)
    data = open_data(add_data(load(reports), "Lanes", ""))
    stored = workspace().open_dataset(data.id)
    assert_frame_equal(data.traffic.reports, stored.reports)
    assert_frame_equal(data.trajectories.table, stored.trajectories.table)
    assert data.traffic.summary == stored.summary
