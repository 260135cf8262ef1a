"""The engine's promises: any split gives the same result, and no rule is silent about what it left out."""

import json
from dataclasses import replace

import polars as pl
import pytest
from archives import MIDNIGHT, both_ways, daily, during, eventful, lane, ship
from polars.testing import assert_frame_equal

import trajad_core as trajad
from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions
from trajad_core.engine import URGENT, Waters, parts_in, parts_of, running, search, survey
from trajad_core.events.rules import RULES
from trajad_core.events.settings import EventSettings
from trajad_core.model.training import train
from trajad_core.motion.tracks import Tracks
from trajad_core.samples import SAMPLES
from trajad_core.services import cases
from trajad_core.store import work
from trajad_core.store.period import Period
from trajad_core.store.store import Store
from trajad_core.waters import paths

COASTAL = EventSettings()


@pytest.fixture(scope="module")
def traffic():
    return load(eventful())


@pytest.fixture(scope="module")
def whole(traffic):
    return search(parts_of(traffic), Waters(COASTAL), train(traffic.trajectories, scores_only=True))


def test_parts_give_the_cases_of_one_load_though_all_samples_overflow(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "TRAINING_REPORTS", 20_000)
    monkeypatch.setattr(paths, "MOST_ROWS", 5000)
    folder = daily(pl.read_parquet(SAMPLES["new_york"].path), tmp_path / "days")
    summary, output = both_ways("cases", folder, "--set-aside", part_rows=30_000)
    assert summary["set_aside"]["common here"] > 5 and "drawn at random" in summary["model_notes"][0]
    kinds = pl.read_csv(output)["kinds"].str.split(",").explode()
    assert {"gap", "odd_track", "rendezvous", "stopped"} <= set(kinds)


def test_a_ship_a_part_and_an_hour_a_window_give_the_same_cases(tmp_path):
    crossing = (
        ship(10, [(40, 12, 90)], -20.2, east=-4, north=-130),
        ship(190, [(40, 12, 0)], -20.2, north=-134),
    )
    dark = ship(1, [(240, 12, 90)], -120).filter(~during(-20, 25))
    meeting = (ship(n, [(150, 1, 90)], -75, north=-70 + n / 2000) for n in (7, 160))
    folder = daily(pl.concat([*lane(6, 20, -150), *crossing, dark, *meeting]), tmp_path / "days")
    kinds = pl.read_csv(both_ways("cases", folder, "--set-aside", part_rows=1)[1])["kinds"].str.split(",")
    assert {"close_encounter", "gap", "rendezvous"} <= set(kinds.explode())


@pytest.mark.parametrize("loaded_rows", [10_000, 10_000_000], ids=["through the disk", "in memory"])
def test_one_large_file_goes_in_parts_by_itself(tmp_path, monkeypatch, loaded_rows):
    eventful().write_parquet(path := tmp_path / "day.parquet")
    at_once, followed = trajad.find_cases(path), []
    monkeypatch.setattr(work, "SEARCHED_FILE_ROWS", loaded_rows)
    for limit in ("work.PART_ROWS", "parts.PART_ROWS", "parts.ARCHIVE_ROWS"):
        monkeypatch.setattr(f"trajad_core.store.{limit}", 5000)
    monkeypatch.setattr(running, "HELD_WINDOW_ROWS", 3000)
    follow = running.follow_ships
    monkeypatch.setattr(
        running, "follow_ships", lambda *given: followed.append(given[0].traffic) or follow(*given)
    )
    assert trajad.find_cases(path).equals(at_once)
    assert len(followed) > 2 and sum(len(each.reports) for each in followed) == len(eventful())
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("period", [None, Period.of_days(MIDNIGHT.date(), MIDNIGHT.date())])
def test_a_data_set_in_parts_gives_its_findings_at_once(traffic, tmp_path, period):
    (store := Store(tmp_path)).create(ImportOptions(), traffic)
    at_once, in_parts = parts_in(store, period), parts_in(store, period, part_rows=3000)
    assert len(at_once) == 1 < len(in_parts)
    one, other = (search(parts, Waters(COASTAL), None).findings for parts in (at_once, in_parts))
    assert len(one) > 3
    assert_frame_equal(one, other, check_exact=True)


def test_waters_that_know_the_traffic_give_the_same_events_without_learning(traffic, whole):
    waters = Waters(COASTAL, (), survey(parts_of(traffic, 5000), COASTAL))
    again = search(parts_of(traffic), waters, None, learn=False)
    assert again.waters is waters
    assert_frame_equal(again.events.rated, whole.events.rated, check_exact=True)


def test_urgent_kinds_skip_what_only_others_need(traffic, whole, monkeypatch):
    assert set(URGENT) == {"close_encounter", "sudden_stop", "jump", "status", "interference", "distress"}
    for name in ("silent", "contacts"):
        monkeypatch.setattr(Tracks, name, property(lambda _, name=name: pytest.fail(f"worked out {name}")))
    urgent = search(parts_of(traffic), whole.waters, None, kinds=URGENT, learn=False)
    assert set(urgent.findings["kind"]) == {"jump", "interference", "sudden_stop"}
    assert_frame_equal(urgent.findings, whole.findings.filter(pl.col("kind").is_in(URGENT)))


def test_waters_of_which_nothing_is_known_and_parts_without_reports(traffic):
    nobody = parts_of(replace(traffic, reports=traffic.reports.clear()))
    for parts in ([], nobody, nobody * 2):
        assert search(parts, Waters(COASTAL), None).findings.is_empty() and survey(parts, COASTAL) is None
    found = search([*nobody, *parts_of(traffic)], Waters(COASTAL), None, learn=False)
    assert {"gap", "sudden_stop", "loitering", "rendezvous"} <= set(found.findings["kind"])
    assert found.waters.record is None


@pytest.mark.parametrize("part_rows", [None, 1])
def test_ships_that_a_rule_cannot_judge_are_counted(part_rows):
    tracks = [ship(n, [(60, 12, 90)], north=n, every_s=every_s) for n, every_s in enumerate((10, 600, 600))]
    reports = pl.concat([tracks[0].drop("heading"), *tracks[1:]], how="diagonal")
    found = search(parts_of(load(reports), part_rows), Waters(COASTAL), None)
    assert {kind: why.partition(". ")[0] for kind, why in found.limited.items()} == {
        "drift": "Not applied to 1 of 3 ships",
        "sudden_stop": "Not applied to 2 of 3 ships",
    }
    assert set(found.off) == {"close_encounter", "status", "identity", "new_mmsi", "zone", "wrong_way"}


def test_findings_keep_their_figures(whole):
    def figures(kind, number):
        return json.loads(whole.findings.filter(kind=kind, mmsi=str(219_000_000 + number))["figures"].item())

    gap, stop, drift = figures("gap", 1), figures("sudden_stop", 6), figures("drift", 5)
    assert (gap["duration_s"], gap["usual_wait_s"]) == (45 * 60, 60)
    assert gap["moved_nm"] == pytest.approx(9, abs=0.02)  # 45 minutes at 12 kn
    assert (stop["from_kn"], stop["to_kn"], stop["braking_s"]) == (12, 0, 30)
    assert (drift["speed_kn"], drift["off_course_deg"]) == (2.5, 90)

    for kind, text in whole.findings["kind", "figures"].rows():
        numbers = json.loads(text)
        assert numbers and all(type(each) in (int, float) for each in numbers.values())
        assert kind == "odd_track" or numbers.keys() <= set(RULES[kind].figures)
    odd = whole.findings.filter(kind="odd_track").row(0, named=True)
    assert json.loads(odd["figures"])["duration_s"] == (odd["end"] - odd["start"]).total_seconds()
    assert {"sailed_nm", "mean_kn", "p_value"} <= json.loads(odd["figures"]).keys()
