import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from scenes import POSITIONS_ONLY, log_of
from simulated import during, moved, ship

from trajad_core.events.settings import PRESETS
from trajad_core.waters.zone_files import read_zones

CABLE = read_zones('{"type": "LineString", "coordinates": [[3, 56.002], [5, 56.002]]}')
COURSES = st.integers(0, 359)
LEGS = st.tuples(st.sampled_from([1, 15, 140]), st.sampled_from([0, 0.5, 2, 12]), COURSES, COURSES)
MINUTES = st.integers(1, 300)


@st.composite
def ships(draw):
    every_s = draw(st.sampled_from([20, 70, 900]))
    track = ship(draw(st.integers(1, 4)), draw(st.lists(LEGS, min_size=1, max_size=4)), every_s=every_s)
    track = moved(track, during(draw(MINUTES), draw(MINUTES)), draw(st.sampled_from([0, 20])))
    return track.filter(~during(draw(MINUTES), draw(MINUTES)))


@given(st.lists(ships(), min_size=1, max_size=5), st.sampled_from(list(PRESETS.values())), st.booleans())
def test_every_event_has_a_ship_a_span_a_place_and_a_sentence(tracks, settings, bare):
    events = log_of(*tracks, columns=POSITIONS_ONLY if bare else None, settings=settings, zones=CABLE).table
    assert events["event_id"].is_unique().all()
    sound = [
        pl.col("mmsi").is_in([str(track["mmsi"][0]) for track in tracks]),
        pl.col("start") <= pl.col("end"),
        pl.col("lat").is_between(53, 59) & pl.col("lon").is_between(0, 8),
        ~pl.col("sentence").str.contains(r"\b(nan|inf)\b"),
    ]
    assert events.filter(sound).equals(events)
