"""Where ships lie stopped."""

from typing import NamedTuple

import numpy as np


class Stops(NamedTuple):
    """Stop i lasts from fix `first[i]` to fix `last[i]` of one track."""

    first: np.ndarray
    last: np.ndarray

    def cover(self, fixes: int) -> np.ndarray:
        """Whether each of so many fixes lies in a stop."""
        edges = np.zeros(fixes + 1, np.int8)
        edges[self.first] = 1
        edges[self.last + 1] -= 1
        return np.cumsum(edges[:-1], dtype=np.int8).astype(bool)


def find_stops(
    stopped: np.ndarray, time_s: np.ndarray, begins: np.ndarray, least_s: float = 0, bridge_s: float = 0
) -> Stops:
    """The runs of `stopped` fixes, such as `speed_kn < STOPPED_KN`, that last `least_s` or longer.

    `begins` marks each track's first fix, and any other that no stop may reach back from, such as the
    first after a long silence. Two stops at most `bridge_s` apart are one: a stray fix ends none.
    """
    goes_on = stopped[1:] & stopped[:-1] & ~begins[1:]
    first = np.flatnonzero(stopped & ~np.append(False, goes_on)[: len(stopped)])
    last = np.flatnonzero(stopped & ~np.append(goes_on, False)[: len(stopped)])
    if bridge_s and len(first):
        track = np.searchsorted(np.flatnonzero(begins), first, side="right")
        apart = (time_s[first[1:]] - time_s[last[:-1]] > bridge_s) | (np.diff(track) > 0)
        first, last = first[np.append(True, apart)], last[np.append(apart, True)]
    long_enough = time_s[last] - time_s[first] >= least_s
    return Stops(first[long_enough], last[long_enough])
