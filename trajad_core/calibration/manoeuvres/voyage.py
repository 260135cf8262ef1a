"""One trajectory on a flat chart, and the few edits from which every manoeuvre is built."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from trajad_core.memo import computed_once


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
