"""What earlier days have shown is known when a later one is judged."""

import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scenes import lane
from simulated import ship

from trajad_core.ais.loading import load
from trajad_core.engine import find_events, record_of
from trajad_core.events.settings import EventSettings
from trajad_core.waters import Waters
from trajad_core.waters.paths import MOST_IN_A_CELL
from trajad_core.waters.record import TrafficRecord

DAY = 1440


def anchoring(day):
    legs = [(60, 10, 90), (300, 0, 0), (60, 10, 90)]
    return ship(day + 1, legs, north=0.1 * day, start=DAY * day)


def test_a_day_knows_the_anchorage_that_other_days_showed():
    days = [load(anchoring(day)) for day in range(4)]
    record = TrafficRecord.merged(TrafficRecord.from_bytes(record_of(day).to_bytes()) for day in days[:3])
    alone, knowing = find_events(days[3]), find_events(days[3], record=record)
    assert (alone.counts()["loitering"], len(alone.stays)) == (1, 0)
    assert knowing.counts()["loitering"] == 0
    assert knowing.stays.select("kind", "ships", pl.col("hours").round()).rows() == [("anchorage", 4, 20)]


@pytest.mark.parametrize("recorded", [[], [1], [0, 2], [0, 1, 2, 3]])
def test_a_recorded_day_is_not_counted_twice(recorded):
    record = TrafficRecord.merged(record_of(load(anchoring(day))) for day in recorded)
    stays = find_events(load(pl.concat(anchoring(day) for day in range(4))), record=record).stays
    assert stays.select("ships", pl.col("hours").round()).rows() == [(4, 20)]


def test_a_name_is_new_against_earlier_days_and_only_once():
    names = ("ANNA", "BERTA", "BERTA")
    days = [
        load(ship(1, [(60, 12, 90)], start=DAY * n).with_columns(name=pl.lit(name)))
        for n, name in enumerate(names)
    ]
    record = TrafficRecord.merged(map(record_of, days))
    assert [find_events(day, record=record).counts()["identity"] for day in days] == [0, 1, 0]


def test_the_sample_of_a_busy_lane_is_bounded_and_the_same_however_it_is_merged():
    traffic = load(pl.concat(ship(n, [(20, 3, 90)], start=30 * n, every_s=120) for n in range(150)))
    ships = traffic.reports.partition_by("mmsi")
    random.Random(0).shuffle(ships)
    parts = [
        record_of(replace(traffic, reports=pl.concat(ships[n::6]).sort("mmsi", "time"))) for n in range(6)
    ]
    whole = record_of(traffic).tables["passing"].drop("fading", "emerging")  # these depend on the span
    assert whole["cell"].value_counts()["count"].max() == MOST_IN_A_CELL
    assert_frame_equal(
        TrafficRecord.merged(parts).tables["passing"].select(whole.columns), whole, check_row_order=False
    )


def test_who_passed_near_a_position_between_sparse_reports():
    passing = Waters(EventSettings(), record=record_of(load(pl.concat(lane(3, every_s=1200))))).passing
    lat, lon = np.array([56 - 0.2 / 60, 56.1]), np.full(2, 4 + 10 / 33.55)
    near = passing.near(lat, lon, 0.25).sort("mmsi")
    assert near.select("at", "mmsi").rows() == [(0, "219000100"), (0, "219000101")]
    assert near["north_nm"].to_list() == pytest.approx([0.2, 0.23], abs=0.01)
