import csv
import io
import json

import harbour
import polars as pl
import pyogrio
import pytest
from harbour import AWKWARD
from seas import lane_traffic
from shapely import Polygon

from trajad_core.ais.loading import load_frame
from trajad_core.cases.review.evidence import Casebook, Review, subject_of
from trajad_core.cases.review.exports import export_cases
from trajad_core.cases.review.queue import FLAGGED_OR_REVIEWED
from trajad_core.cases.review.report import html_report
from trajad_core.events.settings import EventSettings
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.workspace.store import Workspace


@pytest.fixture
def review():
    """Each odd ship is confirmed, with its own name as the note."""
    workspace = Workspace()
    unjudged = harbour.review_of(workspace)
    for case in unjudged.cases.head(6).to_dicts():
        workspace.verdicts.record(subject_of(case, unjudged.book.trajectories), "anomaly", case["name"])
    return harbour.review_of(workspace)


def exported(review, format):
    return export_cases(review, review.cases.filter(FLAGGED_OR_REVIEWED).sort("mmsi"), format, "Harbour")


def test_csv_holds_scores_and_verdicts_and_no_formula(review):
    gap, *rows = csv.DictReader(io.StringIO(exported(review, "csv").decode()))
    guarded = ["'" + text if text[0] in "=@" else text for text in AWKWARD]
    assert [row["name"] for row in rows] == [row["note"] for row in rows] == guarded
    assert [float(row["score"]) for row in rows] == pytest.approx(
        review.book.run.scores["dbscan"]["score"][-6:]
    )
    assert {(row["verdict"], row["flagged"], row["detector"]) for row in rows} == {
        ("anomaly", "true", "dbscan")
    }
    assert all(row["reason"] for row in rows)
    assert (gap["kind"], gap["start"], gap["score"]) == ("gap", "2023-11-15T00:39:00Z", "")


def test_map_formats_hold_lines_points_and_the_text_as_written(review, tmp_path):
    gap, *features = json.loads(exported(review, "geojson"))["features"]
    assert [(each["properties"]["name"], each["properties"]["note"]) for each in features] == [
        (a, a) for a in AWKWARD
    ]
    assert gap["geometry"]["type"] == "Point"
    first_fix = review.book.traffic.reports.filter(name=AWKWARD[0]).select("lon", "lat").row(0)
    assert features[0]["geometry"]["coordinates"][0] == pytest.approx(first_fix)

    (tmp_path / "cases.gpkg").write_bytes(exported(review, "gpkg"))
    layer = pyogrio.read_dataframe(tmp_path / "cases.gpkg")
    assert layer["note"].tolist()[1:] == layer["name"].tolist()[1:] == AWKWARD
    assert layer.geom_type.tolist() == ["Point"] + ["LineString"] * 6


def test_the_report_opens_offline_shows_text_as_text_and_prints_a_page_per_case(review, page, tmp_path):
    workspace = Workspace()
    data = workspace.dataset(harbour.fill(workspace, AWKWARD[1])[0])
    report = html_report(review, review.cases.filter(FLAGGED_OR_REVIEWED), data, AWKWARD[5], EventSettings())
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_content(report)
    assert page.locator("h1").inner_text() == "Review of <b>x</b> (simulated)"
    assert sorted(page.locator("article p.note").all_inner_texts()) == sorted(AWKWARD)
    assert {title.split(". ")[1] for title in page.locator("article h2").all_inner_texts()} >= set(AWKWARD)
    assert (page.locator("img, script, link, h1 b, h2 b, .note b").count(), requests) == (0, [])
    assert page.locator("article > .map path.track[d^=M]").count() == 7
    assert page.locator("article .chart").count() == 14
    threshold = page.locator("dt:text-is('threshold') + dd").inner_text()
    assert float(threshold) == pytest.approx(harbour.scored()[2], rel=1e-8)
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") == 2 + 7


def test_data_without_times_is_exported_without_invented_ones():
    traffic = load_frame(lane_traffic(12).select("mmsi", "lat", "lon"))
    run = train(traffic.trajectories, Settings(("dbscan",)))
    workspace = Workspace()
    review = Review(Casebook(traffic, run, Polygon()), workspace.verdicts.standing())
    table = pl.read_csv(export_cases(review, review.cases, "csv", "Lines"))
    assert table.select("start", "end", "odd_start", "odd_end").null_count().row(0) == (12,) * 4
    report = html_report(
        review, review.cases.head(2), workspace.dataset(workspace.add_dataset(traffic, "Lines")), "m"
    )
    assert report.count("<article") == 2
    assert f"{review.cases['start'][0]:%b %Y}" not in report
