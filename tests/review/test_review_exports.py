import csv
import io
import json
import re

import harbour
import polars as pl
import pyogrio
import pytest
from harbour import AWKWARD
from seas import lane_traffic

from trajad_core.ais.loading import load
from trajad_core.model.settings import Settings
from trajad_core.model.training import train
from trajad_core.services.opened import open_data, workspace
from trajad_core.services.reporting import export_cases, make_report
from trajad_core.store.period import DAY

A4_TEXT_PX = 688  # 210 mm, less the margins


@pytest.fixture
def ids():
    """Each odd ship is confirmed, with its own name as the note, and the gap is bad data."""
    ids = harbour.fill(workspace(), AWKWARD[1])
    review = harbour.review(ids)
    for case in review.cases.filter("is_case").to_dicts():
        if case["name"] and case["trajectory_ids"]:
            harbour.judge(review, case, "anomaly", case["name"])
        elif "gap" in case["kinds"]:
            harbour.judge(review, case, "bad data")
    return ids


def judged(review):
    return review.cases.drop_nulls("verdict").sort("mmsi")


def exported(ids, format):
    review = harbour.review(ids)
    return export_cases(review, judged(review), format, "Harbour")


def test_csv_holds_scores_and_verdicts_and_no_formula(ids):
    gap, *rows = csv.DictReader(io.StringIO(exported(ids, "csv").decode("utf-8-sig")))
    guarded = ["'" + text if text[0] in "=@" else text for text in AWKWARD]
    assert [row["name"] for row in rows] == [row["note"] for row in rows] == guarded
    scores = harbour.scored()[1].scores["dbscan"]["score"][-6:]
    assert [float(row["score"]) for row in rows] == pytest.approx(scores)
    assert {(row["verdict"], row["flagged"], row["detector"]) for row in rows} == {
        ("anomaly", "true", "dbscan")
    }
    assert all(row["reason"] and row["rank"] for row in rows)
    assert (gap["kind"], gap["start"], gap["score"]) == ("gap", "2023-11-15T00:39:00Z", "")


def test_map_formats_hold_lines_points_and_the_text_as_written(ids, tmp_path):
    gap, *features = json.loads(exported(ids, "geojson"))["features"]
    assert [each["properties"]["note"] for each in features] == AWKWARD
    assert gap["geometry"]["type"] == "Point"
    first_fix = harbour.scored()[0].reports.filter(name=AWKWARD[0]).select("lon", "lat").row(0)
    assert features[0]["geometry"]["coordinates"][0] == pytest.approx(first_fix)

    (tmp_path / "cases.gpkg").write_bytes(exported(ids, "gpkg"))
    layers = pyogrio.list_layers(tmp_path / "cases.gpkg")
    notes = {kind: pyogrio.read_dataframe(tmp_path / "cases.gpkg", name)["note"] for name, kind in layers}
    assert (len(notes["Point"]), notes["LineString"].tolist()) == (1, AWKWARD)


def test_the_report_opens_offline_shows_text_as_text_and_prints_a_page_per_case(ids, page):
    case_ids = judged(harbour.review(ids))["case_id"].reverse().to_list()
    report = make_report(open_data(ids[0]), ids[1], title=AWKWARD[5], summary="Six\nships", case_ids=case_ids)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_content(report)
    assert (page.locator("h1").inner_text(), page.locator(".summary").inner_text()) == (
        AWKWARD[5],
        "Six\nships",
    )
    assert "<b>x</b> (simulated)" in page.locator("h1 + p").inner_text()
    headings = page.locator("h2").all_inner_texts()
    in_brief = pl.DataFrame({"case_id": case_ids}).join(
        harbour.review(ids).cases, "case_id", maintain_order="left"
    )
    number = pl.col("rank").fill_null(pl.col("rank").max() + 1)  # one is set aside
    named = [f"{rank}. {name or mmsi}" for rank, name, mmsi in in_brief.select(number, "name", "mmsi").rows()]
    assert headings == ["Timeline", *named, "Settings"]
    days = [int(text[:2]) for text in page.locator("tr td:nth-child(1)").all_inner_texts()]
    assert days == [15, 15, 16, 17, 18, 19, 20]
    assert all(text.startswith("54°") for text in page.locator("tr td:nth-child(2)").all_inner_texts())
    assert page.locator("article > .note").all_inner_texts() == AWKWARD[::-1]
    assert (page.locator("img, script, link, h1 b, h2 b, .note b").count(), requests) == (0, [])
    assert page.locator("article > .map path.track[d^=M]").count() == 7
    assert page.locator("article .chart").count() == 14
    threshold = page.locator("dt:text-is('threshold') + dd").inner_text()
    assert float(threshold) == pytest.approx(harbour.scored()[2], rel=1e-8)
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") in (7 + 2, 7 + 3)


@pytest.fixture
def on_the_confirmed():
    """The report on one of three collisions of two ships. Another is dismissed, and the third is open."""
    reports = harbour.collision().reports.drop("track", "trajectory_id")
    days = (reports.with_columns(pl.col("time") + day * DAY, pl.col("lat") + day / 4) for day in range(3))
    ids = workspace().add_dataset(load(pl.concat(days)), "Thrice"), None
    dismissed, confirmed, _ = harbour.review(ids).cases.filter(pl.col("rank").is_not_null()).to_dicts()
    harbour.judge(harbour.review(ids), dismissed, "normal", "Only an exercise")
    harbour.judge(harbour.review(ids), confirmed, "anomaly", "Hulls touched")
    return make_report(open_data(ids[0]), case_ids=[confirmed["case_id"]])


def test_a_report_on_some_cases_prints_no_other_cases_note(on_the_confirmed):
    assert "Hulls touched" in on_the_confirmed and "Earlier verdicts" in on_the_confirmed
    assert "Only an exercise" not in on_the_confirmed


def test_a_report_on_some_cases_counts_all_that_are_to_review(on_the_confirmed):
    assert re.findall(r"<b>(\d+)</b>to review", on_the_confirmed) == ["1"]


def test_a_report_names_no_setting_as_the_code_does(on_the_confirmed):
    names = re.findall("<dt>(.*?)</dt>", on_the_confirmed.rpartition("Settings")[2])
    assert names and not [name for name in names if re.search("_| (s|kn|nm|min)$", name)]


def test_long_and_right_to_left_text_neither_widens_nor_reverses_the_report(page):
    long, hebrew, override = "W" * 190, "ספינה", "\u202eabc"
    reports = harbour.collision().reports.with_columns(
        name=pl.when(name="ALPHA").then(pl.lit(override + long)).otherwise(pl.lit(hebrew)),
        destination=pl.lit(long),
    )
    data = open_data(workspace().add_dataset(load(reports.drop("track", "trajectory_id")), override + long))
    review = harbour.review((data.id, None))
    harbour.judge(review, review.cases.row(0, named=True), "anomaly", override + long * 20)
    page.set_viewport_size({"width": A4_TEXT_PX, "height": 900})
    page.emulate_media(media="print")
    page.set_content(make_report(data, title=hebrew + long, summary=override + long * 5))
    assert page.evaluate("document.documentElement.scrollWidth") == A4_TEXT_PX
    # In every piece of text, each Latin letter or digit lies to the right of the one before it, or below.
    reversed_texts = page.evaluate("""() => {
      const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), reversed = [];
      for (let node; (node = walker.nextNode()); ) {
        if (node.parentElement.closest("svg, .chart")) continue;
        const boxes = [...node.data.matchAll(/[A-Za-z0-9]/g)].map(({ index }) => {
          const range = new Range();
          range.setStart(node, index);
          range.setEnd(node, index + 1);
          return range.getBoundingClientRect();
        });
        if (boxes.some((box, i) => i && box.top === boxes[i - 1].top && box.left < boxes[i - 1].left))
          reversed.push(node.data.slice(0, 60));
      }
      return reversed;
    }""")
    assert reversed_texts == []
    assert hebrew in page.locator("article").inner_text()


def test_data_without_times_is_exported_without_invented_ones():
    traffic = load(lane_traffic(12).select("mmsi", "lat", "lon"))
    data_id = workspace().add_dataset(traffic, "Lines")
    ids = data_id, workspace().add_model(train(traffic.trajectories, Settings(("dbscan",))).model, "m")
    workspace().set_threshold(ids[1], "dbscan", -1e9)
    review = harbour.review(ids)
    table = pl.read_csv(export_cases(review, review.cases, "csv", "Lines"))
    assert table.select("start", "end", "odd_start", "odd_end").null_count().row(0) == (len(table),) * 4
    report = make_report(open_data(data_id), ids[1], case_ids=review.cases["case_id"][:2].to_list())
    assert report.count("<article") == 2
    assert f"{review.cases['start'][0]:%b %Y}" not in report
