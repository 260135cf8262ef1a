"""Trajectories as columns: flat arrays of all fixes, offsets, and one table row per trajectory."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from trajad_core import ragged
from trajad_core.ais.motion import Resampler, speed_and_course
from trajad_core.ais.options import Segmentation
from trajad_core.ais.steps import Steps, unrounded
from trajad_core.ais.summary import Summary
from trajad_core.computing import computed_once

UTC_TIME = pl.Datetime("ms", "UTC")
FIX_ARRAYS = ("time_s", "lat", "lon", "sog_kn", "cog_deg")
# Always in the table, null where the file did not say.
SHIP_COLUMNS: dict[str, type[pl.DataType]] = {
    "name": pl.String,
    "ship_type": pl.String,
    "imo": pl.String,
    "length": pl.Float32,
    "width": pl.Float32,
    "to_bow": pl.Float32,  # from the aerial, whose position AIS gives
    "draught": pl.Float32,
    "destination": pl.String,
}
# For speed and course, the column of the reports that is true where the ship gave mostly none.
DERIVED_COLUMNS = {"sog": "sog_derived", "cog": "cog_derived"}


def as_times(time_s: np.ndarray) -> pl.Series:
    """Seconds since 1970 as UTC times; NaN becomes null."""
    return pl.Series(np.rint(time_s * 1000), nan_to_null=True).cast(pl.Int64).cast(UTC_TIME)


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Each trajectory has two fixes or more, in rising time, stopped ones included, and no NaN."""

    # trajectory_id, mmsi (both text), start, end, SHIP_COLUMNS, and rounding_deg: the grid that the file's
    # positions were rounded to, or 0
    table: pl.DataFrame
    offsets: np.ndarray  # trajectory i owns the fixes offsets[i]:offsets[i + 1]
    time_s: np.ndarray  # since 1970, UTC
    lat: np.ndarray
    lon: np.ndarray
    sog_kn: np.ndarray
    cog_deg: np.ndarray
    timed: bool = True  # False: the file had no times, so times, speeds and dates are placeholders
    segmentation: Segmentation = field(default_factory=Segmentation)  # how they were cut from the reports
    false_ids: frozenset[str] = frozenset()  # of those with false positions, as under GNSS interference

    @classmethod
    def from_reports(cls, reports: pl.DataFrame, summary: Summary) -> Trajectories:
        """From an import's reports. Positions that were rounded are put on a smooth path."""
        fixes = reports.drop_nulls("trajectory_id")
        if "track" in fixes.columns and fixes["track"].max():
            fixes = fixes.sort(pl.col("mmsi").rle_id(), "track", maintain_order=True)
        reported = cls.from_fixes(fixes, summary.timed)
        reported = replace(reported, segmentation=Segmentation.from_dict(summary.segmentation))
        if not (summary.timed and len(reported)):
            return reported
        steps = reported.steps()
        lat, lon = unrounded(steps)
        table = reported.table.with_columns(rounding_deg=steps.rounding_deg[reported.offsets[:-1]])
        return replace(reported, table=table, lat=lat, lon=lon)

    @classmethod
    def from_fixes(cls, fixes: pl.DataFrame, timed: bool = True) -> Trajectories:
        """From rows of `trajectory_id, mmsi, time, lat, lon, sog, cog`, each trajectory's in one run."""
        counts = fixes["trajectory_id"].rle().struct.field("len").to_numpy()
        offsets = ragged.offsets_of(counts)
        table = fixes[offsets[:-1]].select(
            pl.col("trajectory_id", "mmsi").cast(pl.String),
            pl.col("time").cast(UTC_TIME).alias("start"),
            fixes["time"].gather(offsets[1:] - 1).cast(UTC_TIME).alias("end"),
            *(
                (pl.col(name) if name in fixes.columns else pl.lit(None)).cast(kind).alias(name)
                for name, kind in SHIP_COLUMNS.items()
            ),
            rounding_deg=pl.lit(0.0),
        )
        time_s = fixes["time"].dt.epoch("ms").to_numpy() / 1000
        lat, lon = (fixes[name].cast(pl.Float64).to_numpy() for name in ("lat", "lon"))
        sog_kn, cog_deg = (fixes[name].cast(pl.Float32).to_numpy() for name in ("sog", "cog"))
        return cls(table, offsets, time_s, lat, lon, sog_kn, cog_deg, timed)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @computed_once
    def owner(self) -> np.ndarray:
        """The table row of each fix."""
        return ragged.owners(self.offsets)

    def with_false(self, ids: list[str]) -> Trajectories:
        return replace(self, false_ids=frozenset(ids))

    def teach_nothing(self) -> np.ndarray:
        """Which have false positions, or are a copy of an earlier one under another id."""
        first, last = self.offsets[:-1], self.offsets[1:] - 1
        ends = pl.DataFrame([axis[at] for axis in (self.time_s, self.lat, self.lon) for at in (first, last)])
        is_copy = ~ends.to_struct().is_first_distinct() & self.timed
        return (self.table["trajectory_id"].is_in(list(self.false_ids)) | is_copy).to_numpy()

    def steps(self) -> Steps:
        return Steps.of(self.offsets, self.time_s, self.lat, self.lon)

    def span(self, row: int) -> slice:
        """Where one trajectory's fixes lie in the flat arrays."""
        return slice(int(self.offsets[row]), int(self.offsets[row + 1]))

    def take(self, rows: np.ndarray | list[int]) -> Trajectories:
        """The trajectories at these table rows, in that order."""
        rows = np.asarray(rows, dtype=np.int64)
        at, offsets = ragged.gather(self.offsets, rows)
        arrays = {name: getattr(self, name)[at] for name in FIX_ARRAYS}
        return replace(self, table=self.table[rows], offsets=offsets, **arrays)

    def with_derived_motion(self) -> Trajectories:
        """With speed and course taken from the fixes on either side, whatever was reported."""
        sog_kn, cog_deg = speed_and_course(self.steps())
        return replace(self, sog_kn=sog_kn.astype(np.float32), cog_deg=cog_deg.astype(np.float32))

    def resampled(self, step_s: float) -> Trajectories:
        """One fix every `step_s` from each start, so nothing depends on how often a ship reports.

        A trajectory holds no long gap, so interpolating inside it is safe. One shorter than a step
        keeps its two ends.
        """
        first, last = self.offsets[:-1], self.offsets[1:] - 1
        duration_s = self.time_s[last] - self.time_s[first]
        offsets = ragged.offsets_of(np.maximum(duration_s // step_s, 1).astype(np.int64) + 1)
        owner = ragged.owners(offsets)
        elapsed_s = np.minimum(ragged.places(offsets) * step_s, duration_s[owner])
        time_s = self.time_s[first][owner] + elapsed_s
        new = Resampler.at(self.offsets, self.time_s, owner, time_s)
        lat, lon = new.positions(self.lat, self.lon)
        sog_kn, cog_deg = new.values(self.sog_kn), new.angles(self.cog_deg) % 360
        return replace(self, offsets=offsets, time_s=time_s, lat=lat, lon=lon, sog_kn=sog_kn, cog_deg=cog_deg)
