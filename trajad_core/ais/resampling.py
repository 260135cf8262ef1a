"""Values between fixes, for many tracks at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from trajad_core.geo import wrap_deg


@dataclass(frozen=True, eq=False)
class Resampler:
    """Wanted moment i lies `share[i]` of the way from fix `before[i]` to fix `after[i]`."""

    before: np.ndarray
    after: np.ndarray
    share: np.ndarray

    @classmethod
    def at(cls, offsets: np.ndarray, clock: np.ndarray, track: np.ndarray, wanted: np.ndarray) -> Resampler:
        """For the moments `wanted`, each on its `track`. Beyond a track's ends, the ends hold.

        Track i owns the fixes `offsets[i]:offsets[i + 1]`. `clock` never falls within a track: it is
        the time of each fix, or the distance sailed. `track` and `wanted` may have any one shape.
        """
        first, last = offsets[:-1], offsets[1:] - 1
        # Lay the tracks end to end on one clock, only to find each moment's neighbours.
        shift = np.append(0.0, np.cumsum(np.ceil(clock[last] - clock[first]) + 1))[:-1] - clock[first]
        joined = clock + np.repeat(shift, np.diff(offsets))
        first, last = first[track], last[track]
        before = np.searchsorted(joined, wanted + shift[track], side="right") - 1
        before = np.maximum(np.minimum(before, last - 1), first)
        after = np.minimum(before + 1, last)
        share = (wanted - clock[before]) / np.maximum(clock[after] - clock[before], 1e-12)
        return cls(before, after, np.clip(share, 0, 1))

    def values(self, per_fix: np.ndarray) -> np.ndarray:
        start = per_fix[self.before]
        return (start + self.share * (per_fix[self.after] - start)).astype(per_fix.dtype)

    def angles(self, per_fix_deg: np.ndarray) -> np.ndarray:
        """Courses or longitudes, the short way round. The result may lie just outside their range."""
        start = per_fix_deg[self.before]
        return (start + self.share * wrap_deg(per_fix_deg[self.after] - start)).astype(per_fix_deg.dtype)

    def positions(self, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.values(lat), wrap_deg(self.angles(lon))
