"""The units of speed and course, found by holding the reported values against the ships' own positions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.cleaning.tracks import MAX_SPEED_KN
from trajad_core.ais.columns.layout import Layout
from trajad_core.ais.options import UNITS, ImportOptions
from trajad_core.ais.steps import Steps, changes

MOTION = ("sog", "cog", "heading")
NO_UNIT = "none"  # fits the values, so they are not used
SAMPLE_ROWS = 30_000
# Fixes are compared this far apart. Slow ships need the long times, and short recordings the short.
_SPACINGS_S = (60, 240, 600, 1800)
_LEAST_RUN_NM = 0.15  # more than GPS scatter
# Within a long run a ferry can call at a port, so such a run counts only if its reports agree as well.
_SHORT_RUN_S, _LONGEST_RUN_S = 25 * 60, 13 * 3600
_HEADING_KN = 5.0  # a slower ship may be drifting, and point anywhere
_RUNS_OF_A_SHIP = 50  # so that one ship's faulty log does not decide for all
_TO_CHANGE, _TO_REJECT, _TO_BE_SURE = 2, 8, 30  # runs
_NOT_AVAILABLE = {"sog": (0, 102.2, 102.3, 1022, 1023), "cog": (360, 511, 3600), "heading": (511,)}


class Shown(NamedTuple):
    units: dict[str, str]  # field -> unit or NO_UNIT, as far as the positions show it
    sure: bool  # more rows would not change it


def in_doubt(layout: Layout, options: ImportOptions) -> list[str]:
    """The fields to judge, even where the name states a unit; not those that the analyst has settled."""
    if "time" not in layout.columns or not layout.has_positions:
        return []
    return [name for name in MOTION if name in layout.columns and name not in options.units]


def sample_of(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """All rows of some of the ships, with positions in degrees."""
    rows = rows.select(pl.col("mmsi", "time", "lat", "lon"), pl.selectors.by_name(MOTION, require_all=False))
    if (one_in := rows.height // SAMPLE_ROWS) > 1:
        ships = rows["mmsi"].unique().drop_nulls().sort()
        chosen = ships.gather_every(max(min(one_in, len(ships) // 20), 1))
        rows = rows.filter(pl.col("mmsi").is_in(chosen.implode()))
    in_degrees = (pl.col(axis) * UNITS[axis][layout.units.get(axis, "deg")] for axis in ("lat", "lon"))
    return rows.with_columns(in_degrees).drop_nulls(["mmsi", "time", "lat", "lon"])


def shown_by_positions(sample: pl.DataFrame, layout: Layout, fields: list[str]) -> Shown:
    runs = _straight_runs(sample)
    units, sure = {}, True
    for name in fields:
        known = ~pl.col(name).is_in(list(map(float, _NOT_AVAILABLE[name])))
        known &= (pl.col(name) >= 0) | (name != "sog" and not layout.wrapped_negatives)
        telling = runs.filter(pl.col("sailed_kn") > _HEADING_KN) if name == "heading" else runs
        its = telling.filter(known).filter(pl.int_range(pl.len()).over("mmsi") < _RUNS_OF_A_SHIP)
        unit = _fitting_unit(name, its, layout.units.get(name, next(iter(UNITS[name]))))
        if unit and its.height >= _TO_CHANGE:
            units[name] = unit
        # One file may hold one ship with a faulty log: only all of them together can reject a column.
        if name != "heading" and sample.select(known.any()).item():
            sure &= its.height >= _TO_BE_SURE and (
                unit not in (None, NO_UNIT) or its["mmsi"].n_unique() >= 10
            )
    # A heading may truly differ from the course, so it is never rejected, and tenths must also look so.
    heading = units.get("heading")
    if heading == NO_UNIT or (heading == "deg/10" and not (sample["heading"] > 511).any()):
        del units["heading"]
    return Shown(units, sure)


def _fitting_unit(name: str, runs: pl.DataFrame, stated: str) -> str | None:
    """None where the stated unit is neither borne out nor clearly wrong."""
    if runs.is_empty():
        return None

    def errors(unit: str) -> np.ndarray:
        """1 is the most that counts as agreeing."""
        reported = runs[name].to_numpy() * UNITS[name][unit]
        if name == "sog":
            return np.abs(np.log(reported / runs["sailed_kn"].to_numpy())) / 0.15
        return np.abs(geo.wrap_deg(reported - runs["sailed_deg"].to_numpy())) / 20 + (np.abs(reported) > 361)

    usual = {unit: np.median(errors(unit)) for unit in UNITS[name]}
    best = min(usual, key=usual.__getitem__)
    # Miles an hour are only 15% from knots, so they must fit far better, and often.
    far_better = usual[stated] > max(4 * usual[best], 0.75) and runs.height >= _TO_REJECT
    if usual[best] < 1 and (usual[stated] > 1.5 or far_better):
        return best
    if usual[stated] < 1.5:
        return stated
    short = runs["short"].to_numpy()
    if short.sum() >= _TO_REJECT:
        return NO_UNIT if (errors(stated)[short] < 2).mean() < 0.4 else None
    # Long runs may mislead, unless all show the same factor.
    if name != "sog" or runs.height < _TO_REJECT or usual[stated] < 2:
        return None
    factor = np.log(runs["sog"].to_numpy() / runs["sailed_kn"].to_numpy())
    return NO_UNIT if (np.abs(factor - np.median(factor)) < 0.15).mean() > 0.7 else None


def _straight_runs(sample: pl.DataFrame) -> pl.DataFrame:
    """The reports in the middle of a steady, straight run, with the speed and course that it shows."""
    # A polled feed gives the last position again, under a time when the ship had left it.
    sample = sample.sort("mmsi", "time", "lat", "lon").filter(
        pl.any_horizontal(pl.col("lat", "lon").diff().ne_missing(0))
    )
    first, time_ms = (
        changes(sample["mmsi"].to_physical().to_numpy()),
        sample["time"].dt.epoch("ms").to_numpy(),
    )
    found = []
    for spacing_s in _SPACINGS_S:
        at = np.flatnonzero(first | changes(time_ms // (spacing_s * 1000)))
        steps = Steps(first[at], time_ms[at], sample["lat"].to_numpy()[at], sample["lon"].to_numpy()[at])
        east_nm, north_nm = geo.offset_nm(steps.lat[:-2], steps.lon[:-2], steps.lat[2:], steps.lon[2:])
        run_nm, run_s = np.hypot(east_nm, north_nm), np.maximum(steps.seconds[1:-1] + steps.seconds[2:], 1)
        run_kn = run_nm / run_s * 3600
        usable = np.flatnonzero(
            ~(steps.first[1:-1] | steps.first[2:])
            & (run_nm > np.maximum(_LEAST_RUN_NM, 8 * steps.hop_nm[1:-1]))
            & (run_nm > 0.95 * (steps.nm[1:-1] + steps.nm[2:]))
            & (np.abs(steps.kn[1:-1] - steps.kn[2:]) < 0.25 * run_kn)
            & (run_kn < MAX_SPEED_KN)
            & ((run_s <= _SHORT_RUN_S) | ((run_s <= _LONGEST_RUN_S) & _is_steady(sample[at])[1:-1]))
        )
        shown = {"at": at[1:-1], "sailed_kn": run_kn, "sailed_deg": geo.course_deg(east_nm, north_nm)}
        found.append(pl.DataFrame(shown | {"short": run_s <= _SHORT_RUN_S})[usable])
    # The shortest run round each report is the truest.
    runs = pl.concat(found).unique("at", keep="first").sort("at")
    return sample[runs["at"]].hstack(runs)


def _is_steady(reports: pl.DataFrame) -> np.ndarray:
    """Whether the reports before and after each give much the same speed and course, in whatever unit."""
    steady = np.ones(reports.height, bool)
    for name in {"sog", "cog"} & set(reports.columns):
        values = reports[name].to_numpy()
        three = np.stack([np.roll(values, 1), values, np.roll(values, -1)])
        leeway = 0.25 * values if name == "sog" else 0.08 * (reports[name].abs().quantile(0.9) or 0)
        steady &= ~(np.ptp(three, axis=0) > leeway)
    return steady


def shown_by_size(rows: pl.DataFrame) -> dict[str, str]:
    """Raw AIS counts in whole tenths. Few true values lie beyond these limits, but codes for unknown do."""
    found = {}
    for name, unit, limit in (("sog", "kn/10", 64), ("cog", "deg/10", 512), ("draught", "m/10", 26)):
        known = rows.get_column(name, default=pl.Series(dtype=pl.Float64)).head(SAMPLE_ROWS).drop_nulls()
        known = known.filter((known > 0) & ~known.is_in([102.0, 511.0, 999.0, 1023.0, 3600.0]))
        if len(known) and (known == known.round()).all() and (known >= limit).sum() > len(known) / 4:
            found[name] = unit
    return found
