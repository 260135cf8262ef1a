"""The shipped samples: few false alarms, and planted cases found with the same settings."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from scenes import GRADED, POSITIONS_ONLY, log_of
from simulated import during, moved, ship

from trajad_core.ais.loading import load
from trajad_core.engine import find_events
from trajad_core.samples import SAMPLES

NOON = datetime(2020, 12, 3, 15, tzinfo=UTC)
LOWER_BAY = {"origin": (40.53, -74.09), "dawn": NOON, "every_s": 70}


@pytest.fixture(scope="module")
def week():
    return pl.read_parquet(SAMPLES["new_york"].path)


def test_new_york_raises_few_events(week):
    log = log_of(week)
    assert 0 < len(log.table.filter(~pl.col("kind").is_in(GRADED))) <= 60
    assert log.table["event_id"].is_unique().all()
    assert set(log.stays["kind"]) == {"berth", "anchorage"}


def test_events_planted_in_new_york_are_found(week):
    up_the_bay = [(40, 8, 30), (40, 8, 210)] * 2
    planted = {
        ("gap", 1): ship(1, up_the_bay, **LOWER_BAY).filter(~during(10, 35, NOON)),
        ("jump", 2): moved(ship(2, up_the_bay, **LOWER_BAY), during(60, 999, NOON), -6),
        ("shared_mmsi", 3): pl.concat(
            [ship(3, up_the_bay, north=-n, start=n / 10, **LOWER_BAY) for n in (0, 5)]
        ),
        ("loitering", 4): ship(4, [(20, 5, 90), (75, 0.8, 0), (75, 0.8, 180), (20, 5, 90)], **LOWER_BAY),
        ("sudden_stop", 5): ship(5, [(20.4, 12, 100), (15, 0, 100)], start=300, **LOWER_BAY),
        ("rendezvous", 6): pl.concat(
            [ship(n, [(45, 0.3, 0)], east=n / 30, north=-1, **LOWER_BAY) for n in (6, 7)]
        ),
    }
    drifting = ship(8, [(10, 8, 90), (30, 2, 180, 90)], start=600, **LOWER_BAY)
    events = log_of(week, *(track.select(POSITIONS_ONLY) for track in planted.values()), drifting).table
    ours = events.with_columns(number=pl.col("mmsi").cast(int) - 219_000_000).filter(
        pl.col("number").is_between(1, 8), ~pl.col("kind").is_in(GRADED)
    )
    assert sorted(ours.select("kind", "number").rows()) == sorted([*planted, ("drift", 8)])


def test_gdansk_sample_raises_only_what_its_readme_lists():
    events = find_events(load([SAMPLES["gdansk"].path])).table
    is_jammed = pl.col("start").dt.strftime("%d %b %H").is_in(["12 May 09", "12 May 11", "12 May 12"])
    is_jammed &= pl.col("kind").is_in(["interference", "jump", "bad_position"])
    events = events.filter(~pl.col("kind").is_in(GRADED), ~is_jammed)
    assert set(events.select("kind", "mmsi", "other_mmsi").rows()) == {
        ("drift", "200534026", None),
        ("status", "200534026", None),
        ("rendezvous", "200534024", "200534025"),
        ("gap", "200534023", None),
    }
    assert len(events) == 4
    assert events["trajectory_id"].null_count() == 0


def test_fast_ferries_with_inexact_times_are_no_interference(week):
    late = pl.Series(np.random.default_rng(0).integers(0, 60_000, len(week))).cast(pl.Duration("ms"))
    assert "interference" not in log_of(week.with_columns(pl.col("time") + late)).table["kind"]
