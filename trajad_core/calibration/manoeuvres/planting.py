"""From real trajectories to altered copies that look as if a receiver had recorded them."""

from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl

from trajad_core import geo, ragged
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories, as_times
from trajad_core.calibration.manoeuvres.kinds import KINDS, Alter, Voyage
from trajad_core.errors import TrajadError
from trajad_core.features.clustering import subsample

# A ship swinging at anchor, or a hop across a dock, has no route to depart from.
MIN_EXTENT_NM = 0.5
MIN_DURATION_S = 600.0
DRAWING_STEP_S = 15.0
MAX_DRAWING_POINTS = 4000


@dataclass(frozen=True, eq=False)
class Planted:
    """Altered copies. Each keeps its source's ship and start, so that source never vouches for it."""

    trajectories: Trajectories
    odd_start_s: np.ndarray  # since 1970, like `Trajectories.time_s`
    odd_end_s: np.ndarray


def plant(trajectories: Trajectories, kind: str, seed: int = 0) -> Planted:
    """One altered copy of each trajectory that has room for the manoeuvre; there may be none."""
    if kind not in KINDS:
        raise TrajadError(f'There is no manoeuvre "{kind}". Choose one of: {", ".join(KINDS)}.')
    can_show = trajectories.timed or not KINDS[kind].needs_times
    return plant_with(trajectories if can_show else trajectories.take([]), KINDS[kind].alter, seed)


def plant_with(trajectories: Trajectories, alter: Alter, seed: int) -> Planted:
    """As `plant`, for any function that alters a voyage."""
    kind = alter.__name__
    rng = np.random.default_rng([seed, crc32(kind.encode())])
    copies = {row: _altered(trajectories, row, alter, rng) for row in range(len(trajectories))}
    made = {row: copy for row, copy in copies.items() if copy is not None}
    rows = np.array(list(made), dtype=np.int64)
    if not made:
        return Planted(trajectories.take(rows), np.empty(0), np.empty(0))

    fixes, odd_s = zip(*made.values(), strict=True)
    offsets = ragged.offsets_of(np.array([part.shape[1] for part in fixes]))
    time_s, lat, lon = np.concatenate(fixes, axis=1)
    altered = replace(
        trajectories,
        table=trajectories.table[rows].with_columns(
            pl.col("trajectory_id") + f"-{kind}", end=as_times(time_s[offsets[1:] - 1])
        ),
        offsets=offsets,
        time_s=time_s,
        lat=lat,
        lon=lon,
    ).with_derived_motion()
    return Planted(altered, *np.transpose(odd_s))


def plant_every_kind(trajectories: Trajectories, per_kind: int, seed: int = 0) -> Trajectories:
    """Altered copies, with their `kind` in the table. Each kind has a sample of its own, so that no few
    voyages decide what is caught.
    """
    rows = np.arange(len(trajectories))
    parts = {
        kind: plant(trajectories.take(subsample(rows, per_kind, seed + n)), kind, seed).trajectories
        for n, kind in enumerate(KINDS)
    }
    fixes: dict[str, Any] = {
        name: np.concatenate([getattr(each, name) for each in parts.values()]) for name in FIX_ARRAYS
    }
    return replace(
        trajectories,
        table=pl.concat(each.table.with_columns(kind=pl.lit(kind)) for kind, each in parts.items()),
        offsets=ragged.offsets_of(np.concatenate([np.diff(each.offsets) for each in parts.values()])),
        **fixes,
    )


def _altered(
    trajectories: Trajectories, row: int, alter: Alter, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """Rows of time, latitude and longitude, and the odd stretch's two times."""
    span = trajectories.span(row)
    time_s, lat, lon = trajectories.time_s[span], trajectories.lat[span], trajectories.lon[span]
    elapsed_s = time_s - time_s[0]
    east_nm_per_deg = geo.NM_PER_DEGREE * np.cos(np.radians(lat.mean()))
    east_deg = np.concatenate([[0.0], np.cumsum(geo.wrap_deg(np.diff(lon)))])
    place_nm = east_deg * east_nm_per_deg + 1j * (lat - lat[0]) * geo.NM_PER_DEGREE
    if elapsed_s[-1] < MIN_DURATION_S or np.abs(place_nm).max() < MIN_EXTENT_NM:
        return None

    drawn_s = np.linspace(0, elapsed_s[-1], min(int(elapsed_s[-1] / DRAWING_STEP_S), MAX_DRAWING_POINTS))
    voyage = alter(Voyage(drawn_s, np.interp(drawn_s, elapsed_s, place_nm)), rng)
    if voyage is None:
        return None

    # As many reports an hour as the source has: a satellite's hourly fixes hide a short manoeuvre.
    reports = max(round(voyage.time_s[-1] / elapsed_s[-1] * (len(time_s) - 1)), 1) + 1
    reported_s = np.linspace(0, voyage.time_s[-1], reports)
    reported_nm = np.interp(reported_s, voyage.time_s, voyage.place_nm)
    fixes = [
        time_s[0] + reported_s,
        np.clip(lat[0] + reported_nm.imag / geo.NM_PER_DEGREE, -90, 90),
        geo.wrap_deg(lon[0] + reported_nm.real / east_nm_per_deg),
    ]
    return np.array(fixes), time_s[0] + np.clip(voyage.odd_s, 0, voyage.time_s[-1])
