"""Right positions under wrong times. The true times are known, as the faults are put in here."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from simulated import DAWN, during, ship

from trajad_core.ais.loading import load
from trajad_core.ais.options import ImportOptions
from trajad_core.cases.finding import join_cases
from trajad_core.engine import Waters, find_events, parts_of, search
from trajad_core.events.settings import EventSettings
from trajad_core.services.opened import workspace

BENDS = [(80, 12, 90), (80, 11, 130), (80, 13, 60)]


def ships(count=4, every_s=60, **where):
    tracks = (
        ship(n, BENDS, north=n, start=7 * n + 0.1, every_s=every_s, **where) for n in range(1, count + 1)
    )
    return pl.concat(tracks).with_columns(pl.col("time").dt.truncate("1s").cast(pl.Datetime("ms", "UTC")))


def shifted(reports, which, minutes):
    return reports.with_columns(
        pl.col("time") + pl.when(which).then(timedelta(minutes=minutes)).otherwise(timedelta(0))
    )


def one_note_and_no_case(traffic):
    (note,) = traffic.summary.notes
    assert note.startswith("A clock was wrong")
    cases = join_cases(search(parts_of(traffic), Waters(EventSettings()), None).findings)
    assert cases["set_aside"].is_not_null().all()
    assert traffic.summary.rows_read == len(traffic.reports) + sum(traffic.summary.dropped.values())
    return note


@pytest.mark.parametrize("seed", range(8))
def test_a_receiver_whose_clock_is_off_is_set_right(seed):
    rng = np.random.default_rng(seed)
    true = ships(every_s=int(rng.choice([10, 60, 120])))
    true = true.drop("sog", "cog") if seed % 2 else true
    minutes, is_its = (
        int(rng.choice([-120, -60, -7, 10, 17, 30, 60, 120])),
        pl.Series(rng.random(len(true)) < 0.3),
    )
    traffic = load(shifted(true, is_its, minutes))
    one_note_and_no_case(traffic)
    right = traffic.reports.join(true, ["lat", "lon"]).filter(
        (pl.col("time") - pl.col("time_right")).abs() < 3000
    )
    assert len(right) > 0.95 * len(true) and traffic.summary.trajectories == 4


@pytest.mark.parametrize(("minutes", "every_s"), [(10, 120), (17, 120), (17, 360), (-120, 120)])
def test_a_delay_of_a_few_reports_is_mended_too(minutes, every_s):
    true = ships(every_s=every_s)
    traffic = load(shifted(true, pl.Series(np.random.default_rng(0).random(len(true)) < 0.3), minutes))
    off = traffic.reports.join(true, ["lat", "lon"]).select(pl.col("time") - pl.col("time_right"))
    assert (off["time"].dt.total_seconds().abs() < 10).sum() > 0.98 * len(true)


def test_ships_that_pass_to_a_receiver_whose_clock_is_ahead_are_not_spoofed():
    # Both hear them for an hour, so each seems to leap 12 nm astern at one spot.
    true = pl.concat(ship(n, [(240, 12, 90)], north=n / 5, start=20 * n, every_s=120) for n in range(8))
    minute = pl.int_range(pl.len()).over("mmsi") * 2
    traffic = load(shifted(true, (minute > 150) | ((minute > 90) & (minute % 4 == 0)), 60))
    one_note_and_no_case(traffic)
    assert traffic.reports.select(pl.col("time").diff().over("mmsi").max()).item() == timedelta(minutes=2)


def test_a_clock_that_is_set_back_makes_no_second_ship():
    traffic = load(shifted(ships(), during(150, 999), -45))
    assert "typically by 45 min" in one_note_and_no_case(traffic)
    assert traffic.reports.select(pl.col("time").diff().over("mmsi").max()).item() == timedelta(minutes=1)


def test_the_autumn_hour_in_sorted_local_times_is_told_by_the_positions():
    true = ships(dawn=datetime(2025, 10, 25, 23, tzinfo=UTC))
    local = true.with_columns(pl.col("time").dt.convert_time_zone("Europe/Warsaw").dt.replace_time_zone(None))
    traffic = load(local.sort("time"), ImportOptions(time_zone="Europe/Warsaw"))
    one_note_and_no_case(traffic)
    assert traffic.reports["time"].to_list() == true["time"].to_list()


def test_late_bursts_that_bear_the_time_of_their_delivery_are_dropped():
    true = ships()
    bursts = [
        true.filter(during(since, since + 8)).with_columns(
            pl.col("lat") + 1e-5,
            time=pl.lit(DAWN + timedelta(minutes=until))
            + pl.duration(seconds=pl.int_range(pl.len()).over("mmsi") + 10),
        )
        for since, until in ((40, 95), (70, 150), (170, 200))
    ]
    traffic = load(pl.concat([true, *bursts], how="vertical_relaxed"))
    assert "were dropped as late copies" in one_note_and_no_case(traffic)
    assert len(true) <= len(traffic.reports) < len(true) + 96 / 5


def test_a_position_thrown_along_the_track_and_a_second_ship_are_no_matter_of_the_clock():
    track = ship(1, [(240, 12, 90)])
    astern = track.with_columns(pl.col("lon") - during(100, 160) * 0.3)
    twin = ship(1, [(200, 9, 90)], start=60.2)
    for reports, kind in ((astern, "jump"), (pl.concat([track, twin]), "shared_mmsi")):
        traffic = load(reports)
        assert traffic.reports["time"].sort().to_list() == reports["time"].sort().to_list()
        assert kind in find_events(traffic).table["kind"]


def test_a_report_that_is_mended_into_the_day_before_is_stored_once():
    true = ships(2, dawn=datetime(2025, 3, 1, 0, 30, tzinfo=UTC))
    steady = ship(9, BENDS, north=9, dawn=datetime(2025, 2, 28, 20, tzinfo=UTC), every_s=60)
    sent = pl.concat([shifted(true, pl.int_range(pl.len()) % 4 == 0, -60), steady], how="vertical_relaxed")
    dataset_id = workspace().add_dataset(load(sent), "night")
    workspace().append(dataset_id, load(ship(8, BENDS, dawn=datetime(2025, 3, 1, 9, tzinfo=UTC))))
    stored = workspace().store(dataset_id).open(mmsis=["219000001", "219000002"])
    assert stored.reports["time"].to_list() == true["time"].to_list() and not stored.summary.dropped


@pytest.mark.parametrize(
    ("name", "length", "is_ship"),
    [
        ("NET 07 82%", None, False),
        ("BUOY 8 8V6", 0, False),
        ("04512-7.9V", 10, False),
        ("82% NET 7", None, False),
        ("LL 3 [71%]", None, False),
        ("MAR 2 V8.4", None, False),
        ("BUOY TENDER 2", None, True),
        ("MV 4V", None, True),
        ("PROOF 40%", 90, True),
    ],
)
def test_a_battery_level_in_its_name_gives_a_net_buoy_away(name, length, is_ship):
    sender = ship(9, [(60, 0.7, 45)]).with_columns(name=pl.lit(name), length=pl.lit(length, pl.Float64))
    summary = load(pl.concat([ships(1), sender], how="diagonal_relaxed")).summary
    assert summary.dropped == ({} if is_ship else {"not a ship": 120})


@pytest.mark.parametrize(
    ("mmsi", "imo", "events"),
    [(219000001, 9074729, 1), (219000001, 9074728, 0), (219000001, 907472, 0), (123456789, 9074729, 0)],
)
def test_only_a_real_imo_number_on_a_real_mmsi_is_a_new_identity(mmsi, imo, events):
    # 9·7 + 0·6 + 7·5 + 4·4 + 7·3 + 2·2 = 139, so 9074729 is one.
    track = ship(1, BENDS).with_columns(mmsi=mmsi, imo=pl.when(during(100, 999)).then(imo).otherwise(9850551))
    assert len(find_events(load(track)).table.filter(kind="identity")) == events
