"""The kinds of manoeuvre. Each alters a voyage, or returns None where the voyage gives it no room."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from trajad_core.computing import computed_once
from trajad_core.units import HOUR_S, MINUTE_S

# One trajectory on a flat chart, and the few edits from which every manoeuvre is built.


@dataclass(frozen=True, eq=False)
class Voyage:
    """Positions are complex numbers, miles east + 1j * miles north, so a turn is a multiplication."""

    time_s: np.ndarray  # from the start
    place_nm: np.ndarray
    odd_s: tuple[float, float] = (0.0, 0.0)

    @computed_once
    def sailed_nm(self) -> np.ndarray:
        return np.concatenate([[0.0], np.cumsum(np.abs(np.diff(self.place_nm)))])

    @property
    def length_nm(self) -> float:
        return float(self.sailed_nm[-1])

    def at_share(self, share: float) -> int:
        """The point reached after this share of the distance, never the first or the last."""
        at = np.searchsorted(self.sailed_nm, share * self.length_nm)
        return int(np.clip(at, 1, len(self.time_s) - 2))

    def velocity(self, at: int) -> complex:
        """Miles per second around one point."""
        before, after = max(at - 3, 0), min(at + 3, len(self.time_s) - 1)
        moved_nm = self.place_nm[after] - self.place_nm[before]
        return complex(moved_nm / (self.time_s[after] - self.time_s[before])) or 1e-9

    def phase(self, first: int, last: int) -> np.ndarray:
        """0 up to `first`, rising with the distance sailed to 1 at `last` and beyond."""
        return np.interp(self.sailed_nm, self.sailed_nm[[first, last]], [0.0, 1.0])

    def marked(self, first: int, last: int) -> Voyage:
        return replace(self, odd_s=(float(self.time_s[first]), float(self.time_s[last])))

    def paced(self, pace: np.ndarray) -> Voyage:
        """The same path, each step at `pace` times its speed."""
        return replace(self, time_s=np.concatenate([[0.0], np.cumsum(np.diff(self.time_s) / pace)]))

    def rerouted(self, place_nm: np.ndarray) -> Voyage:
        """Another path through as many points, each step at the speed it had."""
        old_nm, new_nm = (np.abs(np.diff(places)) + 1e-6 for places in (self.place_nm, place_nm))
        return replace(self, place_nm=place_nm).paced(np.clip(old_nm / new_nm, 0.1, 10))

    def pushed_aside(self, first: int, last: int, aside_nm: np.ndarray) -> Voyage:
        """Each point moved to port of the line from `first` to `last`."""
        to_port = 1j * np.exp(1j * np.angle(self.place_nm[last] - self.place_nm[first]))
        return self.rerouted(self.place_nm + to_port * aside_nm).marked(first, last)

    def with_excursion(self, at: int, elapsed_s: np.ndarray, away_nm: np.ndarray) -> Voyage:
        """Leave at one point, sail `away_nm` from it, and rejoin the track where it is nearest ahead."""
        left_s, left_nm = self.time_s[at], self.place_nm[at]
        end_nm = left_nm + away_nm[-1]
        reach_nm = self.sailed_nm[at] + 2 * abs(away_nm[-1])
        back = int(np.clip(np.searchsorted(self.sailed_nm, reach_nm), at + 1, len(self.time_s) - 1))
        back_s = left_s + elapsed_s[-1] + abs(self.place_nm[back] - end_nm) / abs(self.velocity(at)) + 1
        return Voyage(
            np.r_[self.time_s[: at + 1], left_s + elapsed_s, self.time_s[back:] - self.time_s[back] + back_s],
            np.r_[self.place_nm[: at + 1], left_nm + away_nm, self.place_nm[back:]],
            (float(left_s), float(back_s)),
        )

    def steered(self, at: int, legs: list[tuple[float, float]], pace: float = 1.0) -> Voyage:
        """An excursion of legs, each some seconds long and turning evenly by some degrees to port."""
        ends_s, turned_deg = np.cumsum([(0.0, 0.0), *legs], axis=0).T
        elapsed_s, step_s = np.linspace(0, ends_s[-1], 241, retstep=True)
        heading = np.exp(1j * np.radians(np.interp(elapsed_s[1:] - step_s / 2, ends_s, turned_deg)))
        return self.with_excursion(at, elapsed_s[1:], np.cumsum(heading) * self.velocity(at) * pace * step_s)

    def braked(self, at: int, braking_s: float) -> Voyage:
        """Slowing evenly to rest at one point, and gathering way again."""
        from_rest_s = np.abs((self.time_s[1:] + self.time_s[:-1]) / 2 - self.time_s[at])
        return self.paced(np.sqrt(np.minimum(2 * from_rest_s / braking_s, 1)))


# The kinds of manoeuvre. Each alters a voyage, or returns None where the voyage gives it no room.

Alter = Callable[[Voyage, Generator], Voyage | None]


@dataclass(frozen=True)
class Kind:
    label: str
    description: str
    alter: Alter
    needs_times: bool  # the path stays much the same, so a file without times cannot show it


KINDS: dict[str, Kind] = {}


def kind(label: str, description: str, needs_times: bool = False) -> Callable[[Alter], Alter]:
    def register(alter: Alter) -> Alter:
        KINDS[alter.__name__] = Kind(label, description, alter, needs_times)
        return alter

    return register


def _side(rng: Generator) -> float:
    return 1.0 if rng.random() < 0.5 else -1.0


def _minutes(rng: Generator, low: float, high: float) -> float:
    return rng.uniform(low, high) * MINUTE_S


def _midway(voyage: Voyage, rng: Generator) -> int:
    return voyage.at_share(rng.uniform(0.2, 0.8))


def _stretch(voyage: Voyage, rng: Generator, low: float, high: float) -> tuple[int, int]:
    """The ends of a stretch that covers a share of the distance between `low` and `high`."""
    share = rng.uniform(low, high)
    start = rng.uniform(0.08, 0.92 - share)
    first = voyage.at_share(start)
    return first, max(voyage.at_share(start + share), first + 1)


def _reach_nm(voyage: Voyage, rng: Generator) -> float:
    """How far a ship strays: in proportion to its voyage, up to a few miles."""
    return _side(rng) * min(voyage.length_nm, 40.0) * rng.uniform(0.05, 0.12)


def _plateau(phase: np.ndarray, ramp: float) -> np.ndarray:
    return np.interp(phase, [0, ramp, 1 - ramp, 1], [0, 1, 1, 0])


def _lie_still(voyage: Voyage, at: int, rng: Generator, stay_s: float, drift_kn: float = 0.0) -> Voyage:
    elapsed_s = np.linspace(0, stay_s, 41)[1:]
    setting = np.exp(1j * (rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.08, 40))))
    away_nm = np.cumsum(setting) * drift_kn * elapsed_s[0] / HOUR_S + rng.normal(0, 0.003, (40, 2)) @ [1, 1j]
    return voyage.braked(at, _minutes(rng, 3, 8)).with_excursion(at, elapsed_s, away_nm)


@kind("Detour", "Bends away from its route and back.")
def detour(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.25, 0.55)
    bulge = np.abs(np.sin(np.pi * voyage.phase(first, last))) ** 1.5
    return voyage.pushed_aside(first, last, _reach_nm(voyage, rng) * bulge)


@kind("Dog-leg", "Sails straight out to a point off its route, then straight back.")
def dog_leg(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.2, 0.4)
    corner = np.interp(voyage.phase(first, last), [0, rng.uniform(0.3, 0.7), 1], [0, 1, 0])
    return voyage.pushed_aside(first, last, _reach_nm(voyage, rng) * corner)


@kind("Parallel offset", "Sails beside its route for most of the voyage.")
def parallel_offset(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.6, 0.8)
    beside = _plateau(voyage.phase(first, last), 0.2)
    return voyage.pushed_aside(first, last, 0.7 * _reach_nm(voyage, rng) * beside)


@kind("Shortcut", "Cuts straight across a bend of its route.")
def shortcut(voyage: Voyage, rng: Generator) -> Voyage | None:
    first, last = _stretch(voyage, rng, 0.4, 0.75)
    place_nm = voyage.place_nm.copy()
    along = voyage.phase(first, last)[first:last]
    place_nm[first:last] = place_nm[first] + along * (place_nm[last] - place_nm[first])
    if np.abs(place_nm - voyage.place_nm).max() < 0.04 * voyage.length_nm:
        return None
    return voyage.rerouted(place_nm).marked(first, last)


@kind("Veering off", "Turns away from its route and does not come back.")
def veer_off(voyage: Voyage, rng: Generator) -> Voyage:
    at = voyage.at_share(rng.uniform(0.5, 0.75))
    place_nm = voyage.place_nm.copy()
    turn = np.exp(1j * np.radians(_side(rng) * rng.uniform(25, 80)))
    place_nm[at:] = place_nm[at] + turn * (place_nm[at:] - place_nm[at])
    return voyage.rerouted(place_nm).marked(at, -1)


@kind("Zigzag", "Weaves from side to side of its route.")
def zigzag(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.25, 0.5)
    tacks = 2 * int(rng.integers(2, 6))
    tack_nm = (voyage.sailed_nm[last] - voyage.sailed_nm[first]) / tacks
    weave = np.arcsin(np.sin(np.pi * tacks * voyage.phase(first, last))) / np.pi
    return voyage.pushed_aside(first, last, weave * tack_nm * np.tan(np.radians(rng.uniform(20, 50))))


@kind("Loop", "Turns a full circle and carries on.")
def loop(voyage: Voyage, rng: Generator) -> Voyage:
    circle = [(_minutes(rng, 10, 40), 360 * _side(rng))]
    return voyage.steered(_midway(voyage, rng), circle, pace=rng.uniform(0.7, 1))


@kind("U-turn and back", "Doubles back along its track, then turns again and carries on.")
def u_turn(voyage: Voyage, rng: Generator) -> Voyage:
    turn_s, side = _minutes(rng, 2, 5), _side(rng)
    back_s = _minutes(rng, 5, 20)
    legs = [(turn_s, 180 * side), (back_s, 0.0), (turn_s, 180 * side), (back_s, 0.0)]
    return voyage.steered(_midway(voyage, rng), legs)


@kind("Turning back", "Gives up its voyage and returns the way it came.")
def turn_back(voyage: Voyage, rng: Generator) -> Voyage:
    at = voyage.at_share(rng.uniform(0.45, 0.7))
    out = voyage.braked(at, _minutes(rng, 2, 4))
    time_s = np.r_[out.time_s[:at], 2 * out.time_s[at] - out.time_s[at::-1]]
    return Voyage(time_s, np.r_[out.place_nm[:at], out.place_nm[at::-1]]).marked(at, -1)


@kind("Racetrack", "Sails laps of a long oval, as if waiting.")
def racetrack(voyage: Voyage, rng: Generator) -> Voyage:
    half_lap = [(_minutes(rng, 5, 12), 0.0), (_minutes(rng, 3, 6), 180 * _side(rng))]
    return voyage.steered(_midway(voyage, rng), half_lap * 4, pace=rng.uniform(0.5, 0.9))


@kind("Search pattern", "Sails a widening square.")
def search_pattern(voyage: Voyage, rng: Generator) -> Voyage:
    leg_s, turn = _minutes(rng, 1.5, 3.5), (MINUTE_S, 90 * _side(rng))
    legs = [leg for side in range(8) for leg in ((leg_s * (side // 2 + 1), 0.0), turn)]
    return voyage.steered(_midway(voyage, rng), legs, pace=rng.uniform(0.5, 0.9))


@kind("Wrong way", "Sails its route in reverse. Where ships use the water both ways, this is not odd.")
def wrong_way(voyage: Voyage, rng: Generator) -> Voyage:
    return Voyage(voyage.time_s[-1] - voyage.time_s[::-1], voyage.place_nm[::-1]).marked(0, -1)


@kind("Stop", "Lies still on its route for half an hour or more.", needs_times=True)
def stop(voyage: Voyage, rng: Generator) -> Voyage:
    return _lie_still(voyage, _midway(voyage, rng), rng, _minutes(rng, 30, 90))


@kind("Brief stop", "Lies still on its route for a few minutes.", needs_times=True)
def brief_stop(voyage: Voyage, rng: Generator) -> Voyage:
    return _lie_still(voyage, _midway(voyage, rng), rng, _minutes(rng, 6, 15))


@kind("Drifting", "Loses power, drifts, and then returns to its route.", needs_times=True)
def drift(voyage: Voyage, rng: Generator) -> Voyage:
    return _lie_still(voyage, _midway(voyage, rng), rng, _minutes(rng, 20, 70), rng.uniform(0.7, 2))


@kind("Stop off the route", "Leaves its route, lies still as if meeting another ship, and returns.")
def side_trip(voyage: Voyage, rng: Generator) -> Voyage:
    out = dog_leg(voyage, rng)
    assert out is not None
    at = int(np.argmax(np.abs(out.place_nm - voyage.place_nm)))
    stopped = _lie_still(out, at, rng, _minutes(rng, 15, 45))
    return replace(stopped, odd_s=(out.odd_s[0], out.odd_s[1] + stopped.time_s[-1] - out.time_s[-1]))


def _repaced(voyage: Voyage, first: int, last: int, pace: np.ndarray) -> Voyage:
    return voyage.paced(pace[1:]).marked(first, last)


@kind("Slowdown", "Sails part of its route at about half speed.", needs_times=True)
def slowdown(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.15, 0.4)
    return _repaced(
        voyage, first, last, 1 - rng.uniform(0.4, 0.65) * _plateau(voyage.phase(first, last), 0.1)
    )


@kind("Speeding", "Sails part of its route much faster.", needs_times=True)
def speeding(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.25, 0.5)
    return _repaced(voyage, first, last, 1 + rng.uniform(0.4, 0.9) * _plateau(voyage.phase(first, last), 0.1))


@kind("Sprint", "Dashes over a short part of its route.", needs_times=True)
def sprint(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.15, 0.25)
    return _repaced(voyage, first, last, 1 + rng.uniform(0.5, 1) * _plateau(voyage.phase(first, last), 0.15))


@kind("Stop and go", "Slows almost to a halt and speeds up again, several times.", needs_times=True)
def stop_and_go(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.25, 0.45)
    slowing = np.sin(np.pi * rng.integers(3, 6) * voyage.phase(first, last)) ** 2
    return _repaced(voyage, first, last, 1 - rng.uniform(0.7, 0.9) * slowing)


@kind("Anchor drag", "Holds its course but loses a third of its speed, by fits and starts.", needs_times=True)
def anchor_drag(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.25, 0.5)
    phase = voyage.phase(first, last)
    drag = np.interp(phase, np.linspace(0, 1, 12), rng.uniform(0.25, 0.5, 12))
    return _repaced(voyage, first, last, 1 - drag * _plateau(phase, 0.03))


@kind("Position jump", "Its reported position leaps aside, runs on there, and leaps back.")
def position_jump(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.15, 0.35)
    place_nm = voyage.place_nm.copy()
    place_nm[first:last] += rng.uniform(0.4, 1.2) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    return replace(voyage, place_nm=place_nm).marked(first - 1, last)
