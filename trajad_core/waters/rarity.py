"""How seldom such ships do as much in such waters. It is counted here, for findings of every kind.

A rule gives each finding a `measure` and a `size`. A ship-day is one ship heard in a place on one day. The
count starts from the default figures, and goes on in the wide and then the near waters round the finding:

    one in = (ship-days here + known) / (precedents here + known / one in so far)

What is known so far weighs as the ship-days of one precedent, and at most as `KNOWN_SHIP_DAYS`. So it stands
where few ships come, and yields where several do as much.
A precedent is another ship's: no ship excuses itself, and a confirmed anomaly excuses nobody.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.ais.steps import changes
from trajad_core.geo import METRES_PER_NM, Grid
from trajad_core.motion.stops import is_haul, table_of
from trajad_core.motion.tracks import Tracks
from trajad_core.units import DAY_S, UNDER_WAY_KN
from trajad_core.waters.shore import land_around, near_shore
from trajad_core.words import count_text

WIDE, NEAR = GRIDS = tuple(Grid(square_nm) for square_nm in ranking.SQUARES_NM)
# The record holds the hours for which any ship lay slow, slowed or went unheard at a place, also where no
# rule makes an event of it, as in an anchorage. They are precedents for a finding that `is_like` them.
WAIT, BERTHED, SLOWED, SILENCE = BY_THE_HOUR = "wait off the shore", "wait by the shore", "slowed", "silence"
DEFAULTS_FILE = Path(__file__).with_name("default_figures.csv")  # from `benchmarks.default_figures`
DEFAULTS = pl.Schema(
    {
        "measure": pl.String(),
        "is_small": pl.Boolean(),
        "waters": pl.String(),
        "ship_days": pl.Int64(),
        "size": pl.Float64(),
        "days": pl.Int64(),  # of those ship-days, on which a ship did about this much
    }
)
ALIKE = ("measure", "is_small", "cell")
Confirmed = Sequence[tuple[str, float, float]]  # anomalies: the MMSI, and from when to when in seconds


# The two tables of the record


def ship_days_of(tracks: Tracks) -> pl.DataFrame:
    """For each `cell` of each `grid`, the `ship_days` of small craft and of ships."""
    fixes, tables = tracks.fixes.thinned, []
    day = (fixes.time_s // DAY_S).astype(np.int32)
    for number, grid in enumerate(GRIDS):
        cell = grid.cells(fixes.lat, fixes.lon)
        at = np.flatnonzero(changes(cell) | changes(day) | changes(fixes.ship))
        heard = {"ship": fixes.ship[at], "day": day[at], "cell": cell[at]}
        visits = pl.DataFrame(heard | {"is_small": tracks.is_small(fixes.take(at))}).unique()
        tables.append(
            visits.select("cell", "is_small", grid=pl.lit(number, pl.Int8), ship_days=pl.lit(1, pl.Int32))
        )
    return pl.concat(tables)


def merged_ship_days(ship_days: pl.DataFrame) -> pl.DataFrame:
    return ship_days.group_by("grid", "cell", "is_small").sum().sort("grid", "cell", "is_small")


def waits_and_silences_of(tracks: Tracks) -> pl.DataFrame:
    """The precedents that take no rule to find. The engine adds those of the rules."""
    fixes, tables = tracks.fixes.thinned, []
    slow = tracks.slow & ~tracks.silent
    # A trawler that hauls its net does not make that a place to stop.
    hauls = table_of(fixes, tracks.stops).select(is_haul() & (pl.col("approach_kn") > UNDER_WAY_KN))
    slow[tracks.stops.where(hauls.to_series().to_numpy()).steps()] = False
    berthed = slow.copy()
    berthed[slow] = near_shore(fixes.lat[slow], fixes.lon[slow], tracks.settings.shore_m, still=True)
    own_kn = tracks.particulars["own_kn"].to_numpy()[fixes.ship]
    slowed = tracks.heard & ~tracks.silent & ~berthed & (tracks.knots < ranking.SLOWED_TO * own_kn)
    for measure, marked in zip(BY_THE_HOUR, (slow & ~berthed, berthed, slowed, tracks.silent), strict=True):
        there = fixes.take(at := np.flatnonzero(marked))
        steps = {
            "mmsi": fixes.mmsi(at),
            "is_small": tracks.is_small(there),
            "cell": NEAR.cells(there.lat, there.lon),
            "day": (there.time_s // DAY_S).astype(np.int32),
            "seconds": np.rint(fixes.step_s[at]),  # whole ones add up exactly in any order
        }
        days = pl.DataFrame(steps).group_by(pl.exclude("seconds")).agg(size=pl.sum("seconds") / 3600)
        tables.append(_by_ship(days.with_columns(measure=pl.lit(measure))))
    return pl.concat(tables)


def precedents_in(findings: pl.DataFrame) -> pl.DataFrame:
    """From rows of `mmsi, is_small, measure, size, start, lat, lon`."""
    cell = NEAR.cells(findings["lat"].to_numpy(), findings["lon"].to_numpy())
    return _by_ship(findings.with_columns(cell=cell, day=pl.col("start").dt.date().cast(pl.Int32)))


def _by_ship(deeds: pl.DataFrame) -> pl.DataFrame:
    """One row for each ship and place, however often it comes back, so that the table stays small."""
    return deeds.group_by(*ALIKE, "mmsi").agg(
        pl.max("size"), days=pl.n_unique("day"), first_day=pl.min("day"), last_day=pl.max("day")
    )


def merged_precedents(precedents: pl.DataFrame) -> pl.DataFrame:
    merged = precedents.group_by(*ALIKE, "mmsi").agg(
        pl.max("size"), pl.sum("days"), pl.min("first_day"), pl.max("last_day")
    )
    return merged.sort(*ALIKE, "mmsi")


def without_confirmed(
    rows: pl.DataFrame, confirmed: Confirmed, from_s: pl.Expr, until_s: pl.Expr
) -> pl.DataFrame:
    """The rows whose `mmsi` did nothing in that span that an analyst has confirmed as an anomaly."""
    if not confirmed:
        return rows
    spans = pl.DataFrame(
        confirmed, {"mmsi": pl.String, "since": pl.Float64, "till": pl.Float64}, orient="row"
    )
    met = rows.with_row_index("row").join(spans, "mmsi")
    met = met.filter(from_s <= pl.col("till"), until_s >= pl.col("since"))
    return rows.filter(~pl.int_range(pl.len()).is_in(met["row"].implode()))


# The count


def counted(
    findings: pl.DataFrame, ship_days: pl.DataFrame, precedents: pl.DataFrame, confirmed: Confirmed = ()
) -> pl.DataFrame:
    """`rarity` and `why_rare` for events with `is_small, full_size, is_local` and `times_full`."""
    from_s, until_s = (pl.col(day).cast(pl.Float64) * DAY_S for day in ("first_day", "last_day"))
    precedents = without_confirmed(precedents, confirmed, from_s, until_s + DAY_S)
    one_in = _default_one_in(findings)
    # Any precedent of the full size counts in full, but no brief stop nearby excuses a day in a fairway.
    asked = findings.with_columns(
        size=pl.min_horizontal("size", pl.when(~pl.col("is_local")).then("full_size"))
    )
    hours = (pl.col("end") - pl.col("start")).dt.total_seconds().clip(1) / 3600
    alike = findings.with_columns(size=hours.clip(upper_bound=ranking.WAIT_HOURS))
    here, lowest = [], []
    for grid in GRIDS:
        counts = pl.lit(grid is NEAR) | ~pl.col("is_local")
        like = alike.with_columns(measure=pl.when(counts).then("is_like"))
        ships, weight = np.maximum(*(others_round(x, precedents, grid).to_numpy() for x in (asked, like))).T
        heard = ship_days_round(asked, ship_days, grid)
        known = np.minimum(one_in, ranking.KNOWN_SHIP_DAYS)
        one_in = (np.maximum(heard, weight) + known) / (weight + known / one_in)
        here.append((heard, ships.astype(int)))
        lowest.append(one_in)
    # Where in a wide manoeuvre a finding is placed is chance, so what is common round it is common.
    one_in = np.min(lowest, axis=0)
    one_in = 1 / (1 / one_in + 1 / ranking.RAREST_ONE_IN)
    is_grave = findings["is_grave"].to_numpy()
    wide_share, near_share = (ships / (heard + 1) for heard, ships in here)
    shown = np.where(near_share > wide_share, here[1], here[0])
    why = map(_why_rare, one_in, is_grave, findings["is_like"], *shown)
    return pl.DataFrame(
        {
            "rarity": np.where(is_grave, ranking.GRAVE, np.log10(one_in)).round(2),
            "why_rare": pl.Series(why, dtype=pl.String),
        }
    )


@cache
def default_figures() -> pl.DataFrame:
    return pl.read_csv(DEFAULTS_FILE, schema=DEFAULTS)


def kind_of_waters(lat: np.ndarray, lon: np.ndarray) -> pl.Series:
    """By how far it is to land: one of `ranking.WATERS_NM`, or else "ocean"."""
    cells, place = np.unique(NEAR.cells(lat, lon), return_inverse=True)
    has_land = [
        np.any([land_around(*NEAR.centres(cells), nm * METRES_PER_NM) for nm in (reach / 2, reach)], (0, 1))
        for reach in ranking.WATERS_NM.values()
    ]
    return pl.Series(np.select(has_land, list(ranking.WATERS_NM), "ocean")[place], dtype=pl.String)


def about(size: pl.Expr) -> pl.Expr:
    """Sizes are tallied in steps of a fifth, so that a crowd is a few rows."""
    return (2 ** ((size.log(2) * 4).round() / 4)).alias("size")


def _weight() -> pl.Expr:
    """What the precedents of one `size` count against a finding of its `own` size."""
    return pl.col("days") * (pl.col("size") / pl.col("own")).clip(0, 1) ** ranking.SMALLER_COUNTS_BY


def _default_one_in(findings: pl.DataFrame) -> np.ndarray:
    waters = kind_of_waters(findings["lat"].to_numpy(), findings["lon"].to_numpy())
    asked = findings.select("measure", "is_small", "times_full", own="size", waters=waters).with_row_index(
        "row"
    )
    seen = asked.join(default_figures(), ["measure", "is_small", "waters"], "left").group_by("row")
    unseen = 1 / pl.first("times_full")  # of what was never seen, twice as much is half as likely
    one_in = (pl.max("ship_days").fill_null(0) + ranking.UNSEEN_ONE_IN) / (_weight().sum().round(6) + unseen)
    return seen.agg(one_in=one_in).sort("row")["one_in"].to_numpy()


def _squares_round(cells: np.ndarray, grid: Grid) -> pl.DataFrame:
    """Each distinct `cell` with the nine squares round it, as `square`."""
    cells = np.unique(cells)
    steps = product((-1, 0, 1), repeat=2)
    return pl.concat(pl.DataFrame({"cell": cells, "square": grid.beside(cells, *step)}) for step in steps)


def ship_days_round(findings: pl.DataFrame, ship_days: pl.DataFrame, grid: Grid) -> np.ndarray:
    """Of other such ships, at least: a ship crosses several squares, so only the busiest is counted."""
    cell = grid.cells(findings["lat"].to_numpy(), findings["lon"].to_numpy())
    squares = _squares_round(cell, grid)
    known = ship_days.filter(pl.col("cell").is_in(squares["square"].implode()), grid=GRIDS.index(grid))
    busiest = squares.join(known, left_on="square", right_on="cell").group_by("cell", "is_small").max()
    asked = findings.select("is_small", cell=cell).join(
        busiest, ["cell", "is_small"], "left", maintain_order="left"
    )
    others = (asked["ship_days"].fill_null(0).to_numpy() - 1).clip(0)
    # To one digit, or every ship that passes would change all findings in a ledger.
    return others - others % 10 ** np.log10(others.clip(1)).astype(int)


def others_round(findings: pl.DataFrame, precedents: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """For each finding, the other `ships` that did about as much round it, and the `weight` of all."""
    cell = grid.cells(findings["lat"].to_numpy(), findings["lon"].to_numpy())
    asked = findings.select(
        "measure", "is_small", "mmsi", "other_mmsi", own="size", cell=cell
    ).with_row_index("row")
    squares = asked.select(ALIKE).unique().join(_squares_round(cell, grid), "cell")
    placed = precedents.with_columns(square=grid.cells(*NEAR.centres(precedents["cell"].to_numpy())))
    # A ship adrift spends its hours in several squares.
    is_hours = pl.first("measure").is_in(BY_THE_HOUR)
    size = pl.when(is_hours).then(pl.sum("size").round(6)).otherwise(pl.max("size"))
    by_ship = (
        squares.join(placed.drop("cell"), ["measure", "is_small", "square"])
        .group_by(*ALIKE, "mmsi")
        .agg(about(size), pl.max("days").cast(pl.Int64), ships=pl.lit(1, pl.Int64))
    )
    everyone = asked.join(by_ship.group_by(*ALIKE, "size").agg(pl.sum("days", "ships")), ALIKE)
    its_ships = pl.concat([asked, asked.with_columns(mmsi="other_mmsi")])
    itself = its_ships.join(by_ship, [*ALIKE, "mmsi"]).with_columns(-pl.col("days", "ships"))
    others = (
        pl.concat([everyone, itself], how="diagonal")
        .group_by("row")
        .agg(
            pl.col("ships").filter(pl.col("size") >= about(pl.col("own"))).sum(),
            weight=_weight().sum().round(6).abs(),
        )
    )
    return asked.select("row").join(others, "row", "left", maintain_order="left").fill_null(0).drop("row")


def _why_rare(one_in: float, is_grave: bool, is_like: str | None, ship_days: int, ships: int) -> str:
    if is_grave:
        return "This is listed however often it happens."
    how_often = "most days" if one_in < 1.5 else f"about 1 in {float(f'{one_in:.1g}'):,.0f} ship-days"
    estimate = f"Such ships do as much on {how_often}"
    if not (ship_days or ships):
        return f"{estimate}, going by other waters."
    if ship_days < min(one_in, ranking.KNOWN_SHIP_DAYS) / 3:
        estimate += ", going mostly by other waters"
    others = count_text(ships, "other") if ships else "no other"
    heard = f", in {count_text(ship_days, 'ship-day')} or more" if ship_days >= ships else ""
    instead = " or slowed instead" if ships and is_like == SLOWED else ""
    return f"{estimate}. Round here {others} did much the same{instead}{heard}."
