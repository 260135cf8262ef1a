"""Simulate six weeks of tankers in the Gulf of Gdansk and write gdansk_simulated.parquet and its ports.

    python sample_data/make_gdansk.py

The lanes, anchorages and berths follow the real ones. Every ship, voyage and report is invented.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np
import polars as pl
import shapely
from scipy.ndimage import gaussian_filter1d

from trajad_core.geo import METRES_PER_NM, NM_PER_DEGREE, course_deg, wrap_deg

TRAJECTORIES = 534
JITTERING_SHIPS = 12
START = datetime(2025, 5, 5, tzinfo=UTC)
HOUR_S = 3600
SPAN_S = 42 * 24 * HOUR_S
JAMMED_FROM_S = (7 * 24 + 9) * HOUR_S
RECEIVER = (54.60, 18.81)  # at Hel; positions are worked out as east + i·north, in miles from here
NM_PER_DEGREE_EAST = NM_PER_DEGREE * np.cos(np.radians(RECEIVER[0]))

rng = np.random.default_rng(534)


class Mark(NamedTuple):
    lat: float
    lon: float
    spread_nm: float = 0.0  # how widely ships pass it
    limit_kn: float = 30.0

    @property
    def at(self) -> complex:
        east_nm = (self.lon - RECEIVER[1]) * NM_PER_DEGREE_EAST
        return complex(east_nm, (self.lat - RECEIVER[0]) * NM_PER_DEGREE)


# Every list of marks runs from the sea towards the port, whichever way ships sail it.
FROM_WEST = [Mark(54.925, 18.10, 1.0), Mark(54.915, 18.60, 0.9)]
FROM_NORTH = [Mark(55.20, 19.10, 2.2)]
FROM_NORTH_EAST = [Mark(55.05, 19.70, 1.8)]
ALONG_HEL = [Mark(54.885, 18.10, 0.6), Mark(54.875, 18.48, 0.7)]
ROUND_HEL = Mark(54.757, 18.972, 0.35)
# The two traffic separation schemes, on the lines of the chart's lanes.
WEST_IN = [Mark(54.6693, 18.9403, 0.13), Mark(54.5895, 18.8770, 0.08), Mark(54.5428, 18.8069, 0.08)]
WEST_OUT = [Mark(54.6640, 18.9597, 0.13), Mark(54.5880, 18.8940, 0.08), Mark(54.5372, 18.8177, 0.08)]
EAST_IN = [Mark(54.6800, 19.0450, 0.17), Mark(54.6143, 19.0788, 0.16), Mark(54.4481, 18.9413, 0.14, 11)]
EAST_OUT = [Mark(54.6860, 19.0870, 0.17), Mark(54.6122, 19.1246, 0.16), Mark(54.4372, 18.9800, 0.14, 12)]
# West, south, east and north of each port's basins.
PORT_LIMITS = {
    "Gdansk Northern Port": (18.700, 54.388, 18.740, 54.410),
    "Gdansk Inner Port": (18.650, 54.380, 18.688, 54.412),
    "Gdynia": (18.500, 54.522, 18.560, 54.548),
}


@dataclass(frozen=True)
class Port:
    name: str
    share: float  # of the calls by ships that fit
    lane_in: list[Mark]
    lane_out: list[Mark]
    anchorage: Mark
    pilot: Mark
    channel: list[Mark]
    berths: list[list[Mark]]


NORTHERN_PORT = Port(
    "GDANSK NORTHERN PORT",
    0.40,
    [*EAST_IN, Mark(54.428, 18.875, 0.08, 10)],
    [*EAST_OUT, Mark(54.424, 18.865, 0.08, 10)],
    anchorage=Mark(54.452, 18.865, 0.40),
    pilot=Mark(54.4165, 18.820, 0.03, 8),
    channel=[Mark(54.4052, 18.756, 0.012, 7), Mark(54.4016, 18.733, 0.01, 4)],
    berths=[
        [Mark(54.4022, 18.7250, 0, 2), Mark(54.4042, 18.7190)],
        [Mark(54.4011, 18.7230, 0, 2), Mark(54.4018, 18.7165)],
        [Mark(54.4000, 18.7200, 0, 3), Mark(54.3970, 18.7085)],
        [Mark(54.3992, 18.7225, 0, 3), Mark(54.3925, 18.7185)],
    ],
)
INNER_PORT = Port(
    "GDANSK",
    0.33,
    [*WEST_IN, Mark(54.4774, 18.7087, 0.08), Mark(54.470, 18.697, 0.08, 11)],
    [*WEST_OUT, Mark(54.4719, 18.7194, 0.08, 12)],
    anchorage=Mark(54.462, 18.645, 0.28),
    pilot=Mark(54.4340, 18.6520, 0.04, 8),
    channel=[
        Mark(54.4245, 18.6482, 0.02, 7),
        Mark(54.4150, 18.6576, 0.004, 6),
        Mark(54.4085, 18.6617, 0.003, 5),
        Mark(54.4055, 18.6652, 0.003, 5),
        Mark(54.4040, 18.6750, 0.003, 4),
    ],
    berths=[
        [Mark(54.4026, 18.6801, 0, 3), Mark(54.3995, 18.6803)],
        [Mark(54.4026, 18.6801, 0, 4), Mark(54.3985, 18.6800, 0, 4), Mark(54.3940, 18.6742)],
        [Mark(54.4026, 18.6801, 0, 4), Mark(54.3985, 18.6800, 0, 4), Mark(54.3860, 18.6650)],
    ],
)
GDYNIA = Port(
    "GDYNIA",
    0.27,
    [*WEST_IN, Mark(54.5365, 18.770, 0.07), Mark(54.5381, 18.690, 0.07), Mark(54.538, 18.670, 0.07, 11)],
    [*WEST_OUT, Mark(54.5282, 18.785, 0.07), Mark(54.5300, 18.670, 0.07, 12)],
    anchorage=Mark(54.514, 18.635, 0.28),
    pilot=Mark(54.5348, 18.610, 0.04, 8),
    channel=[Mark(54.5357, 18.566, 0.008, 6), Mark(54.5353, 18.5480, 0.002, 4)],
    berths=[
        [Mark(54.5351, 18.5435, 0, 3), Mark(54.5325, 18.5372, 0, 2), Mark(54.5296, 18.5295)],
        [Mark(54.5355, 18.5400, 0, 4), Mark(54.5402, 18.5215)],
        [Mark(54.5355, 18.5400, 0, 4), Mark(54.5442, 18.5085)],
    ],
)
PORTS = [NORTHERN_PORT, INNER_PORT, GDYNIA]


@dataclass(frozen=True)
class Ship:
    mmsi: int
    name: str
    length_m: int
    cruise_kn: float


class Leg(NamedTuple):
    """Where a ship truly is over one stretch of time."""

    time_s: np.ndarray
    at: np.ndarray
    heading_deg: np.ndarray
    status: int = 0  # as in AIS: 0 under way, 1 at anchor, 2 not under command, 5 moored


def wander(count: int, steps: float) -> np.ndarray:
    """Noise of unit size that changes over about `steps` samples."""
    return gaussian_filter1d(rng.normal(size=count), steps, mode="wrap") * np.sqrt(3.54 * steps)


def scatter(size: int | None = None) -> np.ndarray:
    return np.clip(rng.normal(size=size), -2.3, 2.3) + 1j * np.clip(rng.normal(size=size), -2.3, 2.3)


def spot_in(anchorage: Mark) -> Mark:
    shift = scatter() * anchorage.spread_nm
    lat, lon = anchorage.lat + shift.imag / NM_PER_DEGREE, anchorage.lon + shift.real / NM_PER_DEGREE_EAST
    return Mark(lat, lon)


def sail(ship: Ship, marks: list[Mark], first_kn: float = 30, last_kn: float = 30) -> Leg:
    """Past each mark, with rounded turns, a wandering helm and a tanker's slow changes of speed."""
    points = np.array([mark.at for mark in marks])
    spread_nm = np.array([mark.spread_nm for mark in marks])
    onward = np.gradient(points)
    # A master who keeps wide of one mark tends to keep wide of the next.
    side = np.clip(0.8 * rng.normal() + 0.6 * rng.normal(size=len(marks)), -2.4, 2.4)
    points = points + 1j * onward / abs(onward) * spread_nm * side

    step_nm = 0.01
    mark_nm = np.concatenate([[0], np.cumsum(abs(np.diff(points)))])
    along_nm = np.linspace(0, mark_nm[-1], int(mark_nm[-1] / step_nm) + 2)
    straight = np.interp(along_nm, mark_nm, points)
    room_nm = np.interp(along_nm, mark_nm, spread_nm)
    from_end_nm = np.minimum(along_nm, along_nm[::-1])
    wide = np.clip(room_nm / 0.1, 0, 1) * np.clip(from_end_nm - 0.2, 0, 1)
    tight_turns, wide_turns = (gaussian_filter1d(straight, steps, mode="nearest") for steps in (3, 28))
    at = tight_turns + wide * (wide_turns - tight_turns)
    ahead = np.gradient(at)
    at += 1j * ahead / abs(ahead) * wander(len(at), 130) * np.minimum(room_nm * 0.2, 0.06) * wide

    cruise_kn = ship.cruise_kn * rng.normal(1, 0.05)
    limits_kn = np.minimum([mark.limit_kn for mark in marks], cruise_kn)
    speed_kn = np.interp(along_nm, mark_nm, limits_kn) * rng.normal(1, 0.04)
    speed_kn *= 1 + 0.018 * wander(len(at), 90)
    gain = rng.uniform(45, 75)  # kn² per mile: about two miles from rest to full speed
    speed_kn = np.minimum(speed_kn, np.sqrt(first_kn**2 + gain * along_nm))
    speed_kn = np.minimum(speed_kn, np.sqrt(last_kn**2 + gain * along_nm[::-1]))
    time_s = np.concatenate([[0], np.cumsum(abs(np.diff(at)) / speed_kn[1:] * HOUR_S)])
    ahead = np.gradient(at)
    return Leg(time_s, at, course_deg(ahead.real, ahead.imag) + 1.5 * wander(len(at), 200))


def lie(after: Leg, hours: float, status: int, swing_nm: float = 0, drift_kn: complex = 0) -> Leg:
    """Stay where a leg ended: still, swinging round the anchor, or drifting beam on to the wind."""
    time_s = np.arange(0, hours * HOUR_S, 60.0)
    veer = wander(len(time_s), 100)
    heading_deg = after.heading_deg[-1] + (veer - veer[0]) * (40 if swing_nm else 0)
    stern = -1j * np.exp(-1j * np.radians(heading_deg)) * swing_nm
    if drift_kn:
        beam_on_deg = course_deg(drift_kn.real, drift_kn.imag) + 80 + 6 * veer
        heading_deg += wrap_deg(beam_on_deg - heading_deg) * np.minimum(time_s / 600, 1)
    drift = drift_kn * np.cumsum(1 + 0.1 * wander(len(time_s), 8) + 0.15j * wander(len(time_s), 12)) / 60
    return Leg(time_s, after.at[-1] + stern - stern[0] + drift - drift[0], heading_deg, status)


def end_of(leg: Leg) -> Mark:
    at = leg.at[-1]
    return Mark(RECEIVER[0] + at.imag / NM_PER_DEGREE, RECEIVER[1] + at.real / NM_PER_DEGREE_EAST)


def sea_route(port: Port, inbound: bool) -> list[Mark]:
    """From beyond the receiver's range to the port's end of its traffic lane."""
    if port is NORTHERN_PORT:
        ways = [[*FROM_WEST, Mark(54.770, 18.985, 0.5)], FROM_NORTH, FROM_NORTH_EAST]
        shares = [0.62, 0.14, 0.24]
    else:
        ways = [[*FROM_WEST, ROUND_HEL], ALONG_HEL, FROM_NORTH, FROM_NORTH_EAST]
        shares = [0.52, 0.26, 0.12, 0.10]
    way = ways[rng.choice(len(ways), p=shares)]
    if inbound:
        return [*way, *port.lane_in]
    way = [*FROM_WEST, ROUND_HEL] if way is ALONG_HEL else way
    return [*map(to_starboard, way), *port.lane_out]


def to_starboard(mark: Mark) -> Mark:
    """For an outbound ship, which keeps clear of the stream that comes in by this mark."""
    north, east = (0.07, 0) if mark in FROM_WEST else (-0.05, 0.2) if mark.lat > 55 else (0.015, 0.05)
    return mark._replace(lat=mark.lat + north, lon=mark.lon + east)


def report(ship: Ship, legs: list[Leg], start_s: float, jitter_m: float = 3) -> pl.DataFrame:
    """What the receiver logs: a report about every 70 s under way, and every 15 minutes at rest."""
    parts = []
    for leg in legs:
        every_s = 900 if leg.status in (1, 5) and jitter_m < 10 else 70
        steps_s = every_s * rng.uniform(0.85, 1.15, int(leg.time_s[-1] / every_s * 1.2) + 2)
        time_s = np.cumsum(steps_s) - steps_s[0] + 5
        time_s = time_s[(time_s < leg.time_s[-1]) & (rng.random(len(time_s)) > 0.02 * (every_s < 100))]
        velocity_kn = np.interp(time_s, leg.time_s, np.gradient(leg.at, leg.time_s)) * HOUR_S
        velocity_kn += scatter(len(time_s)) * jitter_m * 0.015
        at = np.interp(time_s, leg.time_s, leg.at) + scatter(len(time_s)) * jitter_m / METRES_PER_NM
        heading_deg = np.interp(time_s, leg.time_s, np.unwrap(leg.heading_deg, period=360))
        columns = {
            "time_s": np.rint(start_s + time_s).astype(np.int64),
            "lat": RECEIVER[0] + at.imag / NM_PER_DEGREE,
            "lon": RECEIVER[1] + at.real / NM_PER_DEGREE_EAST,
            "sog": abs(velocity_kn).round(1),
            "cog": (np.rint(course_deg(velocity_kn.real, velocity_kn.imag) * 10) % 3600) / 10,
            "heading": np.rint(heading_deg).astype(np.int16) % 360,
            "status": np.full(len(time_s), leg.status, np.int8),
            "range_nm": abs(at),
        }
        parts.append(pl.DataFrame(columns))
        start_s += leg.time_s[-1]
    heard = pl.concat(parts).filter(pl.col("range_nm") < rng.normal(22, 0.7)).drop("range_nm")
    return heard.with_columns(mmsi=ship.mmsi, name=pl.lit(ship.name), length=ship.length_m)


def duration_s(legs: list[Leg]) -> float:
    return sum(leg.time_s[-1] for leg in legs)


def squares_of(legs: list[Leg], start_s: float) -> set[tuple[int, int, int]]:
    """Each half minute under way, and the square of 0.12 nm that the ship is then in."""
    squares: set[tuple[int, int, int]] = set()
    for leg in legs:
        if leg.status == 0:
            ticks = np.arange(start_s // 30, (start_s + leg.time_s[-1]) // 30)
            at = np.interp(ticks * 30 - start_s, leg.time_s, leg.at) / 0.12
            squares |= set(map(tuple, np.floor([ticks, at.real, at.imag]).astype(int).T.tolist()))
        start_s += leg.time_s[-1]
    return squares


class Simulation:
    def __init__(self) -> None:
        words = "AMBER BIRCH CORAL DUNE EIDER FULMAR GANNET HERON IBIS JUNIPER KESTREL LARCH MARLIN NARWHAL"
        words += " OSPREY PETREL QUARTZ ROWAN SKUA TERN URCHIN VEGA WILLOW ZEPHYR"
        names = [f"SIM {a} {b}" for b, a in product(["BAY", "STAR", "WAVE", "WIND", "SOUND"], words.split())]
        # No country has the code 200, so no ship is assigned these numbers.
        self.unused = [
            Ship(200_534_001 + n, name, int(rng.uniform(85, 250)), rng.uniform(10, 13.8))
            for n, name in enumerate(rng.permutation(names).tolist())
        ]
        self.regulars = [self.unused.pop() for _ in range(90)]
        self.free_from_s: dict[object, float] = defaultdict(float)  # by ship and by berth
        self.voyages: list[pl.DataFrame] = []
        self.taken: set[tuple[int, int, int]] = set()  # see `squares_of`

    def log(self, reports: pl.DataFrame, destination: str, laden: bool) -> None:
        draught_m = (pl.col("length") * (0.058 if laden else 0.038)).round(1)
        self.voyages.append(
            reports.with_columns(
                trajectory_id=len(self.voyages), destination=pl.lit(destination), draught=draught_m
            )
        )

    def keeping_clear(self, legs: list[Leg], start_s: float) -> float:
        """The first start from this one at which the ship comes near no other under way."""
        while (squares := squares_of(legs, start_s)) & self.taken:
            start_s += 300
        self.take(squares)
        return start_s

    def take(self, squares: set[tuple[int, int, int]]) -> None:
        around = list(product((-1, 0, 1), repeat=2))
        self.taken |= {(tick, x + east, y + north) for tick, x, y in squares for east, north in around}

    def call(self, start_s: float, anchors: bool) -> None:
        """In from the sea, perhaps by way of the anchorage, alongside for some hours, and out again."""
        port = PORTS[rng.choice(len(PORTS), p=[port.share for port in PORTS])]
        fits = [s for s in self.regulars if s.length_m < 190 or port is NORTHERN_PORT]
        free = [s for s in fits if self.free_from_s[s] <= start_s]
        ship = free[rng.choice(len(free))]
        berth = min(port.berths, key=lambda berth: self.free_from_s[berth[-1]])
        harbour = [port.pilot, *port.channel, *berth]
        way_in = sea_route(port, inbound=True)
        if anchors:
            arrival = sail(ship, [*way_in[:-1], spot_in(port.anchorage)], last_kn=0.7)
            wait = lie(arrival, rng.uniform(6, 20), status=1, swing_nm=0.07)
            voyages = [[arrival, wait], [sail(ship, [end_of(wait), *harbour], first_kn=0.7, last_kn=0.7)]]
        else:
            voyages = [[sail(ship, [*way_in, *harbour], last_kn=0.7)]]
        start_s = max(start_s, self.free_from_s[berth[-1]] - sum(map(duration_s, voyages)) + 2 * HOUR_S)
        voyages[-1].append(lie(voyages[-1][-1], rng.uniform(9, 24), status=5))
        departure = sail(ship, [*sea_route(port, inbound=False), *harbour][::-1], first_kn=0.7)
        start_s = self.keeping_clear([leg for legs in (*voyages, [departure]) for leg in legs], start_s)
        for legs in voyages:
            self.log(report(ship, legs, start_s), port.name, laden=True)
            start_s += duration_s(legs)
        self.log(report(ship, [departure], start_s), "FOR ORDERS", laden=False)
        self.free_from_s[berth[-1]] = start_s
        self.free_from_s[ship] = start_s + 72 * HOUR_S

    def jitter(self, start_s: float) -> None:
        """At anchor with a poor GPS, whose scatter reads as a knot or so in every direction."""
        port = PORTS[rng.integers(len(PORTS))]
        anchor = Leg(np.zeros(1), np.array([spot_in(port.anchorage).at]), rng.uniform(0, 360, 1))
        wait = lie(anchor, rng.uniform(1.2, 1.8), status=1, swing_nm=0.07)
        self.log(report(self.unused.pop(), [wait], start_s, jitter_m=rng.uniform(50, 70)), port.name, True)

    def odd_voyages(self) -> None:
        """One ship each, or two for the meeting. README.md lists them."""

        def log(what: str, ship: Ship, legs: list[Leg], day: float) -> None:
            self.log(report(ship, legs, day * 24 * HOUR_S), "FOR ORDERS", laden=True)
            self.take(squares_of(legs, day * 24 * HOUR_S))
            print(ship.mmsi, ship.name, what)

        def inward(port: Port) -> list[Mark]:
            return [port.pilot, *port.channel, *port.berths[0]]

        west = [*FROM_WEST, ROUND_HEL]
        ship = self.unused.pop()
        marks = [*west, *NORTHERN_PORT.lane_out, *inward(NORTHERN_PORT)]
        log("comes in by the outbound lane", ship, [sail(ship, marks, last_kn=0.7)], 4.3)

        ship = self.unused.pop()
        puck_bay = [Mark(54.570, 18.800, 0.1), Mark(54.630, 18.690, 0.1, 9), Mark(54.655, 18.610, 0.1, 6)]
        puck_bay += [Mark(54.625, 18.585, 0.1, 6), Mark(54.545, 18.645, 0.1, 9)]
        marks = [*west, *WEST_IN[:2], *puck_bay, *inward(GDYNIA)]
        log("strays into Puck Bay", ship, [sail(ship, marks, last_kn=0.7)], 9.6)

        ship = self.unused.pop()
        turns = np.linspace(0, 4 * np.pi, 25)
        circles = [
            Mark(54.515 - 0.0012 * t + 0.018 * np.cos(t), 18.885 - 0.031 * np.sin(t), 0.05, 8) for t in turns
        ]
        marks = [
            *west,
            *WEST_IN[:2],
            Mark(54.545, 18.905, 0.1),
            *circles,
            INNER_PORT.lane_in[-1],
            *inward(INNER_PORT),
        ]
        log("circles twice between the lanes", ship, [sail(ship, marks, last_kn=0.7)], 15.4)

        ship = self.unused.pop()
        zigzag = [Mark(54.72 - 0.04 * n, 19.30 - 0.035 * n + 0.06 * (-1) ** n, 0.1) for n in range(7)]
        marks = [*FROM_NORTH_EAST, *zigzag, *NORTHERN_PORT.lane_in[2:], *inward(NORTHERN_PORT)]
        log("zigzags east of the lanes", ship, [sail(ship, marks, last_kn=0.7)], 20.2)

        ship = self.unused.pop()
        before = sail(ship, [*FROM_WEST, Mark(54.800, 18.880)], last_kn=1.8)
        adrift = lie(before, 1.6, status=2, drift_kn=-0.9 - 1.5j)
        after = sail(ship, [end_of(adrift), *GDYNIA.lane_in, *inward(GDYNIA)], first_kn=1.8, last_kn=0.7)
        log("loses power and drifts towards Hel", ship, [before, adrift, after], 25.5)

        for way, lat in ((FROM_NORTH, 54.5600), (FROM_NORTH_EAST, 54.5604)):
            ship = self.unused.pop()
            before = sail(ship, [*way, Mark(54.66, 19.24, 0.8), Mark(lat, 19.27)], last_kn=0.7)
            alongside = lie(before, 1.5, status=0)
            after = sail(ship, [end_of(alongside), Mark(54.60, 19.33, 0.3), *way], first_kn=0.7)
            day = 31.05 - duration_s([before]) / (24 * HOUR_S)
            log("meets another tanker at sea", ship, [before, alongside, after], day)

        ship = self.unused.pop()
        passage = sail(ship, [*west, *INNER_PORT.lane_in, *inward(INNER_PORT)], last_kn=0.7)
        reports = report(ship, [passage], 36.4 * 24 * HOUR_S)
        for part in (reports.filter(pl.col("lat") > 54.72), reports.filter(pl.col("lat") < 54.56)):
            self.log(part, INNER_PORT.name, laden=True)
        print(ship.mmsi, ship.name, "falls silent while rounding Hel")


def with_interference(reports: pl.DataFrame) -> pl.DataFrame:
    """Ships that lie off Gdansk lose their positions for an hour, and then appear on one spot for two more.

    Those that are passing at speed lose theirs only briefly, so that no voyage is cut or looks odd.
    """
    minutes = (pl.col("time_s") - JAMMED_FROM_S) / 60
    east_nm, north_nm = (pl.col("lon") - 18.66) * NM_PER_DEGREE_EAST, (pl.col("lat") - 54.47) * NM_PER_DEGREE
    in_reach, meanwhile = east_nm**2 + north_nm**2 < 9**2, minutes.is_between(0, 180)
    lies = (
        in_reach
        & meanwhile
        & pl.col("status").is_in([1, 5]).filter(minutes.is_between(-30, 210)).all().over("mmsi")
    )
    is_lost = (lies & (minutes < 60)) | (in_reach & minutes.is_between(0, 10) & (pl.col("sog") > 9))
    error_deg = rng.normal(0, 2e-4, (2, len(reports)))
    return reports.with_columns(
        pl.when(is_lost).then(none).when(lies).then(pl.Series(spot + error)).otherwise(axis).alias(axis)
        for axis, none, spot, error in zip(("lat", "lon"), (91, 181), (54.72, 19.33), error_deg, strict=True)
    )


def simulate() -> pl.DataFrame:
    gulf = Simulation()
    gulf.odd_voyages()
    for start_s in rng.uniform(0, SPAN_S, JITTERING_SHIPS):
        gulf.jitter(start_s)
    # A call is two trajectories, or three by way of the anchorage.
    left = TRAJECTORIES - len(gulf.voyages)
    anchoring = 44 + left % 2
    anchors = rng.permutation([True] * anchoring + [False] * ((left - 3 * anchoring) // 2))
    starts_s = rng.uniform(0, SPAN_S, len(anchors))
    starts_s[:11] = JAMMED_FROM_S - rng.uniform(7, 11, 11) * HOUR_S  # so that the ports are busy then
    for start_s, by_anchorage in zip(np.sort(starts_s), anchors, strict=True):
        gulf.call(start_s, by_anchorage)
    reports = with_interference(pl.concat(gulf.voyages).sort("mmsi", "time_s"))
    return reports.select(
        "mmsi",
        (START + pl.duration(seconds="time_s")).dt.cast_time_unit("ms").alias("time"),
        pl.col("lat", "lon").round(5),
        "sog",
        "cog",
        "heading",
        "status",
        "name",
        pl.lit(80, pl.Int16).alias("ship_type"),
        "length",
        "draught",
        "destination",
        "trajectory_id",
    )


if __name__ == "__main__":
    limits = [shapely.box(*corners) for corners in PORT_LIMITS.values()]
    ports = geopandas.GeoDataFrame({"name": list(PORT_LIMITS), "role": "port"}, geometry=limits)
    Path(__file__).with_name("gdansk_ports.geojson").write_text(ports.to_json(drop_id=True) + "\n")
    simulate().write_parquet(Path(__file__).with_name("gdansk_simulated.parquet"), compression_level=19)
