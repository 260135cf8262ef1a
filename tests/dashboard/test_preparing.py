"""What the server works out once, for all tabs, and before it is asked."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from seas import lane_traffic

from trajad_core import engine
from trajad_core.ais.loading import load
from trajad_core.dashboard import preparing
from trajad_core.model.settings import Settings
from trajad_core.progress import silent
from trajad_core.services.models import train_and_save
from trajad_core.services.opened import Data, kept, open_data, workspace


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
