"""Each figure in a sentence, worked out again from the reports."""

import re

import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import log_of
from simulated import DAWN, during, ship

from trajad_core.waters.zones import Zone

UNITS = {"s": 1, "min": 60, "h": 3600, "m": 1, "nm": 1852}
TIME, DISTANCE, SPEED = r"(\d+ h \d+ min|\d+ (?:h|min|s))", r"([\d.]+ n?m)\b", r"([\d.]+) kn"
MILE = 1 / 33.5516
AREA = Zone("Area", shapely.box(4 + 1.03 * MILE, 55.99, 4 + 2.53 * MILE, 56.01))


def said(pattern, event):
    """The figures that a pattern finds in the sentence, in seconds, metres or as they stand."""
    return [
        sum(float(number) * UNITS.get(unit, 1) for number, unit in re.findall(r"([\d.]+) ?(\w*)", figure))
        for figure in re.search(pattern, event["sentence"]).groups()
    ]


def seconds(moment):
    return (moment - DAWN).total_seconds()


class Track:
    """One ship's reports in seconds and metres."""

    def __init__(self, reports, mmsi):
        self.reports = own = reports.filter(pl.col("mmsi") == int(mmsi))
        self.time, self.sog = np.array([seconds(moment) for moment in own["time"]]), own["sog"].to_numpy()
        self.place = self.metres(own["lat"].to_numpy(), own["lon"].to_numpy())

    @staticmethod
    def metres(lat, lon):
        return ((lon - 4) * np.cos(np.radians(lat)) + 1j * (lat - 56)) * 60 * 1852

    def at(self, moments):
        return np.interp(moments, self.time, self.place)

    def within(self, start, end):
        return (self.time >= start) & (self.time <= end)


def near(figure, spare):
    return pytest.approx(figure, abs=spare, rel=0.03)


def check_loitering(event, own, _, start, end):
    lasted, radius, mean, most = said(f"for {TIME} within {DISTANCE}.* at {SPEED}.* up to {SPEED}", event)
    inside = own.within(start, end)
    assert lasted == near(end - start, 30)
    places = own.place[inside]
    assert radius == near(np.abs(places - places[np.abs(places - places.mean()).argmin()]).max(), 100)
    assert mean == near(np.abs(np.diff(own.place[inside])).sum() / (end - start) * 3600 / 1852, 0.2)
    assert most == near(max(own.sog[inside][1:-1].max(), mean), 0.1)
    if (longest := np.diff(own.time[inside]).max()) > 1200:
        assert said(f"Silences make up {TIME}", event)[0] >= longest - 30


def check_rendezvous(event, own, other, start, end):
    apart, lasted = said(f"about {DISTANCE} .* for {TIME},", event)
    moments = np.arange(start, end + 1, 120)
    distances = np.abs(own.at(moments) - other.at(moments))
    assert lasted == near(end - start, 30)
    assert apart == near(np.median(distances), 40)
    assert distances.max() < 700  # neither ran off in between


def check_close_encounter(event, own, other, start, _):
    if "last heard" not in event["sentence"]:
        moments = start + np.arange(-60, 60, 0.5)
        moments = moments[
            (moments >= max(own.time[0], other.time[0])) & (moments <= min(own.time[-1], other.time[-1]))
        ]
        assert said(f"about {DISTANCE}", event)[0] == near(
            np.abs(own.at(moments) - other.at(moments)).min(), 12
        )
    assert said(r"at ([\d.]+) and", event)[0] in own.sog[own.within(start - 200, start + 3)]


def check_gap(event, own, _, start, end):
    lasted, moved = said(f"heard for {TIME},.* reappeared {DISTANCE}", event)
    assert (lasted, moved) == (near(end - start, 30), near(abs(own.at(end) - own.at(start)), 100))
    assert own.within(start, end).sum() == 2 or "Hardly" in event["sentence"]


def check_drift(event, own, _, start, end):
    moved, lasted, knots, off = said(rf"Moved {DISTANCE} in {TIME}.* at {SPEED}.* (\d+)°", event)
    assert (lasted, moved) == (near(end - start, 30), near(abs(own.at(end) - own.at(start)), 100))
    reports = own.reports.filter(own.within(start, end))
    assert knots in reports["sog"] and off == 90
    assert ((reports["heading"] - reports["cog"]) % 360 == 90).sum() >= 2


def check_sudden_stop(event, own, _, start, end):
    before, after, took, ran, later, moved = said(
        f"from {SPEED} to {SPEED} within {TIME} and {DISTANCE}, and {TIME} .* {DISTANCE}", event
    )
    assert [before, after] == [own.sog[np.abs(own.time - each).argmin()] for each in (start - took, start)]
    assert ran >= abs(own.at(start) - own.at(start - took)) - 10
    assert moved == near(abs(own.at(start + later) - own.at(start)), 10)


def check_zone(event, own, _, start, end):
    inside = shapely.intersects_xy(AREA.area, own.reports.select("lon", "lat").to_numpy()) & own.within(
        start, end
    )
    steps = np.diff(own.time) * (inside[1:] & inside[:-1])
    steps[steps > 1200] = 0  # a silence
    if steps.sum():
        assert said(f"(?:inside|times,) for {TIME}", event)[0] == near(steps.sum(), 30)
    if "Stopped there" in event["sentence"]:
        stopped = (own.sog[1:] < 0.5) & (own.sog[:-1] < 0.5)
        assert said(f"Stopped there for {TIME}", event)[0] == near(steps[stopped].sum(), 30)


CHECKS = {
    name.removeprefix("check_"): check for name, check in globals().items() if name.startswith("check_")
}


def check_all(tracks):
    reports = pl.concat(tracks)
    events = log_of(reports, zones=[AREA]).table.filter(pl.col("kind").is_in(list(CHECKS)))
    for event in events.iter_rows(named=True):
        own, other = (mmsi and Track(reports, mmsi) for mmsi in (event["mmsi"], event["other_mmsi"]))
        if event["kind"] != "zone":  # a case says "From 04:06, near …" of the others
            place = own.metres(event["lat"], event["lon"])
            assert abs(place - own.at(seconds(event["start"]))) < 100
        CHECKS[event["kind"]](event, own, other, seconds(event["start"]), seconds(event["end"]))
    return events


EPISODES = [
    [(70, 0, 90, 90)],
    [(70, 0.4, 0, 0)],
    [(6, 17, 0, 0), (6, 17, 180, 180)],  # runs off and comes back
    [(3, 6.5, 90, 90)],
    [(20, 2.5, 270, 0)],  # beam on
    [(10, 12, 90, 90), (10, 12, 270, 270)],
]


@st.composite
def traffic(draw):
    tracks = []
    for number in (1, 2, 3):
        episodes = draw(st.lists(st.sampled_from(EPISODES), min_size=2, max_size=5))
        legs = [(10, 12, 90, 90), *(leg for episode in episodes for leg in episode)]
        track = ship(number, legs, north=0.03 * number, every_s=draw(st.sampled_from([20, 70])), noise_m=1)
        silent_from = draw(st.integers(15, 300))
        tracks.append(track.filter(~during(silent_from, silent_from + 35)))
    return tracks


@settings(max_examples=25, derandomize=True)
@given(traffic())
def test_every_figure_is_true_of_the_reports(tracks):
    check_all(tracks)


def test_the_checks_meet_every_kind():
    wait, creep, errand, burst, adrift, shuttle = EPISODES
    arrives = [(10, 12, 90, 90)]
    events = check_all(
        [
            ship(1, arrives + wait + burst + creep + adrift, north=0.03),
            ship(2, arrives + wait + errand + wait, north=0.06),
            ship(3, shuttle * 9, east=1, north=0.01).filter(~during(101, 137)),
            *(ship(n, [(200, 3, 90)], east=-2, north=north) for n, north in ((4, 3), (5, -3))),
            ship(6, [(30, 12, 0)], east=3, north=-1, start=100),
            ship(7, [(30, 12, 0), (10, 0, 0)], east=20, every_s=10),
            ship(8, [(20, 12, 90)], east=18, north=2),
        ]
    )
    assert set(events["kind"]) == set(CHECKS)
