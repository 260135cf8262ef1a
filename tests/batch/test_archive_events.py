import json
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl
from archives import CABLE, MIDNIGHT, both_ways, daily, during, eventful, new_york, ship
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import moved

from trajad_core.store import work


def test_events_across_midnight_parts_and_windows_are_told_once_and_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "MOST_RUNS", 3)  # so that files, sketches and meetings are all merged
    cable = {"type": "Feature", "properties": {"report_entry": True}, "geometry": json.loads(CABLE)}
    (zones := tmp_path / "zones.geojson").write_text(json.dumps(cable))
    # Their reports lie in two parts and two daily files, and the closest point in the last step of the day.
    near_miss = (
        ship(10, [(40, 12, 90)], -20.2, east=-4, north=-130),
        ship(190, [(40, 12, 0)], -20.2, north=-134),
    )
    summary, output = both_ways(
        "events",
        daily(pl.concat([eventful(), *near_miss]), tmp_path / "days"),
        "--zones",
        zones,
        part_rows=1500,
    )
    once = (
        "gap",
        "shared_mmsi",
        "loitering",
        "drift",
        "sudden_stop",
        "rendezvous",
        "close_encounter",
    )
    assert (
        summary["by_kind"].items()
        >= (dict.fromkeys(once, 1) | {"zone": 41, "jump": 3, "interference": 3}).items()
    )
    assert summary["berths_and_anchorages"] == 1

    events = pl.read_csv(output, try_parse_dates=True).filter(pl.col("kind").is_in(once[:-1]))
    # A sudden stop begins once the ship has stopped.
    began = pl.col("start") - pl.duration(minutes=(pl.col("kind") == "sudden_stop").cast(int))
    assert events.select(((began < MIDNIGHT) & (pl.col("end") > MIDNIGHT)).all()).item()
    loitering = events.row(by_predicate=pl.col("kind") == "loitering", named=True)
    assert abs(loitering["end"] - loitering["start"] - timedelta(minutes=3000)) < timedelta(minutes=5)


def test_real_days_give_the_same_events(tmp_path):
    folder = daily(new_york(days=3), tmp_path / "days")
    assert both_ways("events", folder, part_rows=20_000)[0]["events"] > 5


LEGS = st.tuples(
    st.sampled_from([15, 140]), st.sampled_from([0, 0.5, 2, 12]), st.just(90), st.integers(0, 359)
)
MINUTES = st.integers(-150, 150)


@st.composite
def ships(draw):
    legs, every_s = draw(st.lists(LEGS, min_size=1, max_size=3)), draw(st.sampled_from([30, 70, 900]))
    track = ship(draw(st.integers(1, 5)), legs, -100, every_s=every_s)
    track = moved(track, during(draw(MINUTES), draw(MINUTES)), draw(st.sampled_from([0, 20])))
    return pl.concat([track.head(1), track.filter(~during(draw(MINUTES), draw(MINUTES)))])


@settings(max_examples=8)
@given(st.lists(ships(), min_size=2, max_size=6), st.sampled_from(["coastal", "open-sea"]), st.booleans())
def test_any_traffic_gives_the_same_events(tracks, preset, bare):
    reports = pl.concat(tracks).drop(["sog", "cog", "heading"] if bare else [])
    with tempfile.TemporaryDirectory() as scratch:
        both_ways("events", daily(reports, Path(scratch, "days")), "--preset", preset, part_rows=100)
