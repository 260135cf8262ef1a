"""The result of an import."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import polars as pl

from trajad_core.ais.bad_positions import BadPositions
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.senders import flag_state
from trajad_core.ais.summary import Summary
from trajad_core.ais.trajectories import DERIVED_COLUMNS, SHIP_COLUMNS, UTC_TIME, Trajectories
from trajad_core.computing import computed_once
from trajad_core.words import count_text

if TYPE_CHECKING:
    from trajad_core.ais.columns.layout import Preview

FIX_SCHEMA = pl.Schema({"mmsi": pl.Categorical(), "time": UTC_TIME, "lat": pl.Float64(), "lon": pl.Float64()})


Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def exported(reports: Frame, summary: Summary) -> Frame:
    table = reports.drop("track", *DERIVED_COLUMNS.values(), strict=False)
    blank = [] if summary.timed else ["time", *({"sog"} & set(summary.derived))]
    return table.with_columns(pl.lit(None, table.collect_schema()[name]).alias(name) for name in blank)


class FileRows(NamedTuple):
    """How many of the kept rows and of the particulars came from one file."""

    name: str
    kept: int
    particulars: int


@dataclass(frozen=True, eq=False)
class Rows:
    """Valid rows in our fields and units, in the order read. Without times there is no `time` column."""

    kept: pl.DataFrame
    particulars: pl.DataFrame  # mmsi, time, and what rows that were not kept said about the ship
    summary: Summary
    preview: Preview | None = None  # of the first table
    files: tuple[FileRows, ...] = ()  # in the order of their rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Uncleaned(Rows):
    """What a Traffic was made from. A stored data set cleans it again when the next file continues it."""

    options: ImportOptions
    left_out: pl.DataFrame  # mmsi, time, lat, lon and reason of each row that cleaning dropped


@dataclass(frozen=True, eq=False)
class Traffic:
    # Every kept report, sorted by ship and time: mmsi, time, lat, lon, sog, cog, trajectory_id (null
    # outside a trajectory), track (above 0 for a further ship on the same MMSI), and where the file had
    # them heading, status, name, ship_type, imo, length, draught, destination. Text is Categorical.
    # DERIVED_COLUMNS come last. Reports stored by release 0.2 or earlier have none, or nulls in them.
    reports: pl.DataFrame
    summary: Summary = field(default_factory=Summary)
    # The wild fixes, and with null for lat and lon the reports that came without a position.
    bad_fixes: pl.DataFrame = field(default_factory=FIX_SCHEMA.to_frame)
    uncleaned: Uncleaned | None = field(default=None, repr=False)

    @property
    def timed(self) -> bool:
        """False when the files had no times, so that times and derived speeds are placeholders."""
        return self.summary.timed

    def derived(self, field: str) -> np.ndarray:
        """For each report, whether its ship's "sog" or "cog" around then comes from its positions."""
        of_most = field in self.summary.derived
        if DERIVED_COLUMNS[field] not in self.reports.columns:
            return np.full(len(self.reports), of_most)
        return self.reports[DERIVED_COLUMNS[field]].fill_null(of_most).to_numpy()

    @computed_once
    def bad_positions(self) -> BadPositions:
        return BadPositions(self.reports, self.bad_fixes, self.timed)

    @computed_once
    def trajectories(self) -> Trajectories:
        return Trajectories.from_reports(self.reports, self.summary).with_false(self.false_trajectories())

    def false_trajectories(self) -> list[str]:
        """The ids of those whose positions are mostly false, or for longer than a glitch lasts."""
        if not (misplaced := self.bad_positions.misplaced).any():
            return []
        voyages = self.reports.select("trajectory_id", false=misplaced).drop_nulls().group_by("trajectory_id")
        counts = voyages.agg(is_false=(pl.mean("false") >= 0.5) | (pl.sum("false") >= 20))
        return counts.filter("is_false")["trajectory_id"].to_list()

    def __repr__(self) -> str:
        reports, first, last = self.reports, self.summary.first, self.summary.last
        trajectories = count_text(reports["trajectory_id"].unique().count(), "trajectory", "trajectories")
        ships = count_text(reports["mmsi"].n_unique(), "ship")
        span = f", {first[:10]} to {last[:10]}" if first and last else ""
        return f"<Traffic: {count_text(len(reports), 'report')} of {ships}, {trajectories}{span}>"

    def ships(self) -> pl.DataFrame:
        """One row per MMSI: its flag state, its latest particulars, and its reports and trajectories."""
        ships = self.reports.group_by("mmsi", maintain_order=True).agg(
            *(pl.col(name).last() for name in SHIP_COLUMNS if name in self.reports.columns),
            reports=pl.len(),
            trajectories=pl.col("trajectory_id").drop_nulls().n_unique(),
        )
        ships = ships.cast({pl.Categorical: pl.String})
        return ships.with_columns(
            flag=pl.Series([flag_state(mmsi) for mmsi in ships["mmsi"]], dtype=pl.String)
        )

    def as_table(self) -> pl.DataFrame:
        """The reports as they are exported: without placeholders."""
        return exported(self.reports, self.summary)
