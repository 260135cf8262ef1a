"""Real worker processes, the command and the page."""

import io
import json
import shutil
import zipfile
from contextlib import suppress

import polars as pl
import pytest
from browsing import settle, shown
from playwright.sync_api import expect
from seas import OFF_LANE, lane_traffic
from simulated import voyage
from typer.testing import CliRunner

from trajad_core import cli
from trajad_core.ais.loading import load
from trajad_core.errors import Cancelled
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.services.opened import workspace
from trajad_core.study import running
from trajad_core.study.running import Study


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    """A quick study that was cancelled once and resumed, with the cells that each run asked for."""
    folder = tmp_path_factory.mktemp("studied")
    pl.concat([lane_traffic(24), voyage(OFF_LANE, 261_999_999)]).write_parquet(folder / "traffic.parquet")
    study = Study(load([folder / "traffic.parquet"]).trajectories, folder / "studies")

    def cancel(share, doing):
        if share > 0.05:
            raise Cancelled

    with suppress(Cancelled):
        study.run(progress=cancel)
    kept, unfinished = set(study.done()), study.finished() is None and study.is_begun()
    study = Study(study.trajectories, folder / "studies")
    asked, work_through = [], running.work_through

    def watched(trajectories, waiting):
        for finished in work_through(trajectories, waiting):
            asked.extend(tried.settings for tried in finished)
            yield finished

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "work_through", watched)
        return folder, unfinished, kept, asked, study.run()


@pytest.fixture
def traffic_file(studied, home):
    shutil.copytree(studied[0] / "studies", home / "studies")
    return studied[0] / "traffic.parquet"


def test_a_cancelled_study_resumes_where_it_stopped(studied):
    _, unfinished, kept, asked, results = studied
    assert unfinished
    assert kept.isdisjoint(asked)
    assert len(kept) + len(asked) == len(results.outcomes)
    assert not any(outcome.problem for outcome in results.outcomes.values())


def test_the_command_writes_the_tables(traffic_file, tmp_path):
    output = tmp_path / "new" / "tables"
    ran = CliRunner().invoke(cli.app, ["study", str(traffic_file), "--output", str(output), "--json"])
    summary = json.loads(ran.stdout)
    assert summary["trajectories_studied"] == 25
    assert sorted(summary["tables"]) == sorted(file.name for file in output.iterdir())

    # Only the one ship that leaves the lanes can be mistaken for a random track.
    barcode = pl.read_csv(output / "table_3.csv").filter(row="SIMP", column="REGULAR").row(0, named=True)
    assert barcode["false_positives_held_out"] <= 1
    assert set(pl.read_csv(output / "table_7.csv")["detector"]) >= {"ae", "dbscan", "rnn", "lstm", "habits"}
    # Among 25, a manoeuvre is caught only if it scores above that ship too.
    ranking = pl.read_csv(output / "ranking.csv")
    assert (ranking["detector"][0], ranking["manoeuvres_caught"].arg_max()) == ("habits", 0)


def test_the_page_shows_every_view_and_a_click_on_a_cell_trains_it(traffic_file, server, page):
    workspace().remember("visited", True)
    workspace().add_dataset(load([traffic_file]), "Lanes")
    page.goto(f"{server.start().url}/compare")
    expect(shown(page.get_by_role("tab", selected=True))).to_have_text("Manoeuvres caught")
    expect(page.get_by_role("columnheader").first).to_contain_text("Manoeuvres caught")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "table_1.csv" in zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())).namelist()

    for tab, text in {
        "By detector": "Position, speed and course (4D; the paper's table 7)",
        "Scores and maps": "Auto-encoder only",
        "Neural networks": "Prediction error",
        "The paper's conclusions": "The auto-encoder is the best detector",
        "Your trained detectors": "two trained detectors",
        "By representation": "4D, K=400; the paper's table 5",
    }.items():
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel", name=tab).get_by_text(text).first).to_be_visible()
        settle(page)

    page.locator('button[title^="DBSCAN (2D, SOM, DIST, K=25)"]').click()
    shown(page.locator("#real-flagged"))
    assert [model.title for model in workspace().models()] == ["DBSCAN (2D, SOM, DIST, K=25)"]


def test_the_page_compares_trained_detectors_without_a_study(app):
    traffic = load(lane_traffic(12))
    data_id = workspace().add_dataset(traffic, "Few")
    workspace().add_model(train(traffic.trajectories, Settings(("dbscan", "som"))).model, "Two", data_id)
    app.session_state["compare_tab_2"] = "Your trained detectors"
    app.run().switch_page("pages/compare.py").run()
    assert not app.error
    assert "at least 20 trajectories" in app.info[0].value
    assert [control.label for control in app.segmented_control] == ["Each detector flags"]
