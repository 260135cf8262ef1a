"""The full study on tiny data, in this process and with a few steps of training."""

import subprocess
import sys

import pytest
from seas import lane_traffic, tracks

from trajad_core.detectors import catalogue
from trajad_core.model.settings import Settings
from trajad_core.study import running
from trajad_core.study.advice import recommend
from trajad_core.study.cell import EVOLVED, NETWORKS, selection
from trajad_core.study.trial import Trials

BRIEF = {"ae": {"steps": 2}} | {name: {"updates": 2} for name in NETWORKS}
BRIEF |= {name: {"generations": 4} for name in EVOLVED}


def test_the_full_grid_tries_every_kind_of_setting(tmp_path, monkeypatch):
    def work_through(trajectories, waiting):
        trials = Trials(trajectories)
        while waiting:
            yield [tried for _ in range(len(waiting)) for tried in trials.attempt(waiting.popleft())]

    build = catalogue.build
    monkeypatch.setattr(
        catalogue, "build", lambda name, **settings: build(name, **settings, **BRIEF.get(name, {}))
    )
    monkeypatch.setattr(running, "work_through", work_through)
    monkeypatch.setattr("trajad_core.study.trial.PLANTED_PER_KIND", 1)
    monkeypatch.setattr(Settings, "random_count", 5)
    monkeypatch.setattr("trajad_core.study.cell.DRAWS", 2)
    monkeypatch.setattr("trajad_core.features.representations.MIN_SAMPLE", 0)
    monkeypatch.setattr("trajad_core.features.representations.SAMPLE_PER_POINT", 2)
    monkeypatch.setattr("trajad_core.study.cell.SIGMAS", (0.01, 0.5))
    study = running.Study(tracks(lane_traffic(20)), tmp_path)
    try:
        selection.cache_clear()
        results = study.run(full=True)
    finally:
        selection.cache_clear()

    outcomes = results.outcomes
    assert not any(outcome.problem for outcome in outcomes.values())
    assert {cell.detectors[0] for cell in outcomes} == set(catalogue.DETECTORS)
    # 2D: three sizes of a grid and two draws of five others. 4D: two sizes, no grid. Six vectors of each.
    assert sum(cell.detectors == ("dbscan",) for cell in outcomes) == (3 * 11 + 2 * 10) * 6
    assert recommend(results).settings in outcomes


def test_a_worker_ends_with_the_process_that_it_watches():
    """The watched process is not the worker's parent, so `os.getppid()` never changes, as on Windows."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as watched:
        code = f"from trajad_core.study.trial import _end_with; print(flush=True); _end_with({watched.pid})"
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(0.3)
            watched.communicate(b"\n")
            assert worker.wait(30) == 1
