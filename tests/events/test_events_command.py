import json
from importlib import import_module

import polars as pl
import pytest
import typer
from scenes import log_of
from simulated import ship
from typer.testing import CliRunner

from trajad_core.commands.tables import list_events
from trajad_core.errors import TrajadError
from trajad_core.events.rules import RULES
from trajad_core.events.settings import PRESETS, EventSettings, chosen_settings


def events(tmp_path, *options):
    ship(1, [(60, 3, 90), (150, 1, 90), (60, 3, 90)]).write_csv(tmp_path / "in.csv")
    app = typer.Typer()
    app.command()(list_events)
    arguments = [tmp_path / "in.csv", "--output", tmp_path / "out.csv", "--json", *options]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return json.loads(result.stdout), pl.read_csv(tmp_path / "out.csv")


def test_command_writes_one_row_for_each_event(tmp_path):
    (tmp_path / "zones.geojson").write_text('{"type": "LineString", "coordinates": [[4.01, 55], [4.01, 57]]}')
    summary, table = events(tmp_path, "--zones", tmp_path / "zones.geojson")
    assert table.select("kind", "mmsi").rows() == [("zone", 219000001), ("loitering", 219000001)]
    assert {"start", "end", "lat", "lon", "sentence"} <= set(table.columns)
    assert summary["events"] == 2
    assert set(summary["rules_off"]) == {
        "gap",
        "wrong_way",
        "rendezvous",
        "close_encounter",
        "status",
        "identity",
        "new_mmsi",
    }


def test_changed_threshold_can_leave_an_empty_table(tmp_path):
    summary, table = events(tmp_path, "--set", "loitering_minutes=180")
    assert (summary["events"], table.height, "kind" in table.columns) == (0, 0, True)


@pytest.mark.parametrize(
    ("preset", "change", "cause"),
    [
        ("lake", "slow_kn=1", "no preset"),
        ("coastal", "slow=1", "no event setting"),
        ("coastal", "slow_kn", "NAME=NUMBER"),
        ("open-sea", "slow_kn=nan", "from 0.5 to 8"),
    ],
)
def test_bad_setting_names_the_cause(preset, change, cause):
    with pytest.raises(TrajadError, match=cause):
        chosen_settings(preset, [change])


@pytest.mark.parametrize("settings", PRESETS.values())
def test_settings_survive_being_stored(settings):
    assert EventSettings.from_dict(json.loads(json.dumps(settings.to_dict()))) == settings


def test_without_times_every_rule_is_off():
    log = log_of(ship(1, [(60, 10, 90)]), columns=["mmsi", "lat", "lon"])
    assert log.table.is_empty()
    assert set(log.off) == set(RULES)


@pytest.mark.parametrize("ships", [1, 2])
def test_one_report_for_each_ship_is_no_event(ships):
    assert log_of(*(ship(n, [(0.1, 0, 0)]) for n in range(ships))).table.is_empty()


def test_settings_that_a_release_stored_still_open():
    stored = dict(  # noqa: C408
        version=1, gap_minutes=30.0, gap_intervals=6.0, gap_longest_hours=48.0, heard_within_nm=25.0,
        jump_nm=1.0, interference_ships=3, slow_kn=2.0, loitering_minutes=120.0, rendezvous_m=250.0,
        rendezvous_minutes=30.0, bridge_minutes=45.0, stay_ships=3, anchorage_nm=0.6, shore_m=350.0,
        drift_least_kn=1.0, drift_most_kn=5.0, drift_deg=45.0, drift_minutes=10.0, drift_m=500.0,
        stop_from_kn=7.0, stop_to_kn=1.0, stop_seconds=30.0, stop_held_seconds=60.0, zone_slow_kn=3.0,
    )  # fmt: skip
    assert EventSettings.from_dict(stored) == EventSettings(gap_minutes=30)


@pytest.mark.parametrize(
    "path",
    [
        *("events.finding.find_events", "events.finding.record_of", "events.record.TrafficRecord"),
        *("events.settings.EventSettings", "events.zones.read_zones", "batch.batching.Batching"),
        *("batch.importing.import_archive", "batch.scoring.score_archive", "batch.events.events_of_archive"),
    ],
)
def test_import_paths_of_released_manuals_still_work(path):
    module, _, name = path.rpartition(".")
    assert getattr(import_module(f"trajad_core.{module}"), name).__name__ == name
