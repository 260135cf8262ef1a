"""Events and a detector's odd stretches as one table of findings, each with how much it could matter."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from trajad_core import ranking
from trajad_core.cases.areas import artefacts
from trajad_core.cases.routine import MOVEMENTS, ODD_TRACK, OF_ZONES, Ships, routines, waits_until
from trajad_core.events.log import EVENTS, conformed
from trajad_core.events.rules import MEASURES
from trajad_core.events.rules.zone import WATCHED
from trajad_core.geo import Grid
from trajad_core.waters import Waters, rarity
from trajad_core.waters.shore import CHANNEL_M, near_shore

HAZARDOUS = ("Tanker", "Passenger")
FULL_SIZES = {name: float(measure.full_size) for name, measure in MEASURES.items()}
FULL_SIZES[ODD_TRACK] = ranking.ASTRAY_NM
LOCAL = [name for name, measure in MEASURES.items() if measure.is_local]
HARMLESS = [name for name, measure in MEASURES.items() if measure.is_harmless]
UNCOUNTED = {name: measure.rarity for name, measure in MEASURES.items() if measure.rarity}
NOT_RARE = "flagged, but not rare"

# An event or an odd track. The latter has no `event_id`, and `is_wanted` if the analyst set the threshold.
SIGNS = pl.Schema({**EVENTS, "is_wanted": pl.Boolean(), "is_flagged": pl.Boolean()})
# A finding holds all that its case needs, so that it can be kept and joined again without the traffic.
FINDINGS = pl.Schema(
    {
        **EVENTS,
        "other_name": pl.String(),
        "in_zone": pl.String(),  # one of its zones that keeps it in the list: see `_with_zones`
        "stakes": pl.Float64(),
        "sheltered": pl.Boolean(),  # by the shore, and not in a fairway
        "waits_until": EVENTS["end"],  # if the ship lay stopped or adrift, when it was last known to
        "in_crowd": pl.Boolean(),  # see `areas`
    }
)


def priority() -> pl.Expr:
    """Rarity times stakes, in powers of ten."""
    return pl.col("rarity") + pl.col("stakes").log10()


def with_rarity(
    events: pl.DataFrame, ships: Ships, waters: Waters, new_days: Sequence[date]
) -> tuple[pl.DataFrame, Waters]:
    """The events, counted. The waters learn those of the `new_days`."""
    if events.is_empty():
        return events, waters
    asked = events.join(ships.particulars["mmsi", "is_small"], "mmsi", "left", maintain_order="left")
    asked = asked.with_columns(full_size=_full_size(), is_local=pl.col("measure").is_in(LOCAL))
    # A fault of the data is no rarer for being larger.
    times_full = pl.when(pl.col("kind").is_in(MOVEMENTS)).then(pl.col("size") / pl.col("full_size"))
    asked = asked.with_columns(times_full=times_full.fill_null(1).clip(1))
    deeds = asked.filter(~pl.col("is_grave"), ~artefacts(events))
    if new_days:
        new = deeds.filter(pl.col("start").dt.date().is_in(new_days))
        waters = waters.with_rows("precedents", [rarity.precedents_in(new)])
    # What the waters have not learnt counts all the same. What they have does not count twice.
    precedents = pl.concat([waters.learnt("precedents"), rarity.precedents_in(deeds)])
    counted = rarity.counted(asked, waters.learnt("ship_days"), precedents, waters.confirmed)
    given = pl.col("measure").replace_strict(UNCOUNTED, default=None, return_dtype=pl.Float64)
    return events.with_columns(*counted).with_columns(
        rarity=pl.coalesce(given, "rarity"), why_rare=pl.when(given.is_null()).then("why_rare")
    ), waters


def as_findings(events: pl.DataFrame, odd: pl.DataFrame, ships: Ships, waters: Waters) -> pl.DataFrame:
    """Events that have their rarity, and `odd_tracks`, as FINDINGS."""
    signs = conformed([events, odd], SIGNS).drop("name", "ship_type")
    if signs.is_empty():
        return FINDINGS.to_frame()
    others = ships.particulars.select(
        other_mmsi="mmsi", other_name="name", other_type="ship_type", other_stakes=_stakes_of_ship()
    )
    signs = (
        signs.join(ships.particulars, "mmsi", "left", maintain_order="left")
        .join(others, "other_mmsi", "left", maintain_order="left")
        .with_columns(
            pl.col("ships").fill_null(1),
            pl.col("is_grave", "is_wanted").fill_null(False),
            sheltered=_sheltered(signs, waters),
            waits_until=waits_until(signs, ships),
        )
    )
    signs = _with_zones(signs, waters)
    for_zone = pl.when("zone_matters").then(ranking.IN_A_ZONE).otherwise(1)
    for_harm = pl.when(pl.col("measure").is_in(HARMLESS)).then(ranking.HARMLESS).otherwise(1)
    for_harm = pl.when(kind=ODD_TRACK, is_small=False).then(ranking.ODD_TRACK).otherwise(for_harm)
    for_size = ((pl.col("size") / _full_size()).clip(0, 1) ** ranking.SMALLER_COUNTS_BY).fill_null(1)
    for_harm = pl.when("is_grave").then(1).otherwise(for_harm * for_size)
    for_harm = pl.when(kind="distress").then(ranking.LIVES).otherwise(for_harm)
    # Among harbour craft, one that gives neither its type nor its length is most likely one of them.
    is_unknown = pl.col("kind").is_in(MOVEMENTS) & pl.col("ship_type").is_null() & pl.col("length").is_null()
    for_harm *= pl.when(is_unknown, ~pl.col("is_small")).then(_share_of_ships(signs, waters)).otherwise(1)
    for_ship = pl.max_horizontal(_stakes_of_ship(), "other_stakes", pl.when(kind="arrival").then(1))
    is_odd_track = pl.col("kind") == ODD_TRACK
    of_track = pl.col("rarity") - (1 + ranking.WAITS_LOOK_ODD * _share_waiting(signs, waters)).log10()
    # The detector's scale was learnt in other waters. Beyond what those weigh, it only orders the tracks.
    of_track = pl.min_horizontal(of_track, np.log10(ranking.KNOWN_SHIP_DAYS) + of_track / 100).round(3)
    signs = signs.with_columns(
        routine=routines(signs, ships, waters),
        stakes=for_ship * for_zone * for_harm,
        in_crowd=False,
        rarity=pl.when(is_odd_track).then(of_track).otherwise("rarity"),
    )
    not_rare = pl.when(is_odd_track, ~pl.col("is_wanted"), priority() < ranking.LISTED_FROM)
    signs = signs.with_columns(pl.col("routine").fill_null(not_rare.then(pl.lit(NOT_RARE))))
    # A track under the default threshold is a finding only if it is rare, in or out of a zone.
    is_rare = pl.col("routine").is_null() & (priority() - for_zone.log10() >= ranking.LISTED_FROM)
    return conformed([signs.filter(pl.col("is_flagged").fill_null(True) | is_rare)], FINDINGS)


def _with_zones(signs: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    """A chart has cables and closed areas everywhere, so these matter only to a rule that names them.

    The analyst's own matter to all that happens in them, and no count sets aside what they were drawn for.
    What a chart forbids is listed however brief it is, unless many ships do it.
    """
    own = [zone for zone in waters.zones if not zone.chart]
    closed = [zone.name for zone in own if zone.is_always_closed]
    cables = [zone.name for zone in own if zone.role == "cable"]
    guarded = [zone.name for zone in own if zone.role in ("cable", "restricted")]
    watched = [zone.name for zone in waters.zones_of(*WATCHED)]

    def first_of(names: list[str]) -> pl.Expr:
        return (
            pl.col("lies_in")
            .list.filter(pl.element().is_in(pl.Series(names, dtype=pl.String).implode()))
            .list.first()
        )

    def is_about(names: list[str]) -> pl.Expr:
        return pl.col("zone").is_in(pl.Series(names, dtype=pl.String).implode()) & pl.col("routine").is_null()

    there = waters.all_zones_at(signs["lat"].to_numpy(), signs["lon"].to_numpy())
    zones = pl.concat_list("zone", pl.col("zones").fill_null([]), there)
    # What the rules for zones have found is judged by its own zone, and not by those that overlap it.
    is_seldom = (pl.col("kind") == "zone") & (pl.col("rarity") >= ranking.EVER_LISTED_FROM)
    that_day = ("zone", "measure", "routine", pl.col("start").dt.date())
    is_seldom &= pl.col("mmsi").n_unique().over(that_day) <= ranking.CHART_FEW_SHIPS
    by_place = ~pl.col("kind").is_in(OF_ZONES)
    return signs.with_columns(lies_in=pl.concat_list("zone", there)).with_columns(
        zones=zones.list.drop_nulls().list.unique(maintain_order=True),
        in_zone=pl.when(is_about(guarded) | is_seldom & is_about(watched))
        .then("zone")
        .when(by_place)
        .then(first_of(closed)),
        zone_matters=is_about(watched) | by_place & first_of(closed + cables).is_not_null(),
    )


def _full_size() -> pl.Expr:
    return pl.col("measure").replace_strict(FULL_SIZES, default=None, return_dtype=pl.Float64)


def _share_of_ships(signs: pl.DataFrame, waters: Waters) -> pl.Series:
    """The chance that what moved so is no small craft, by the traffic round each sign."""
    ships, small = (
        rarity.ship_days_round(signs.with_columns(is_small=each), waters.learnt("ship_days"), rarity.WIDE)
        for each in (False, True)
    )
    return pl.Series((ships + 1) / (ships + 1 + ranking.BOATS_LOOK_ODD * small))


def _share_waiting(signs: pl.DataFrame, waters: Waters) -> pl.Series:
    """Of such ships near each odd track, the share that waited or berthed, or slowed if it did.

    A detector does not see ships at rest. If this one came to wait, those in the wider waters count too.
    """

    def share(measure: pl.Expr, grid: Grid) -> pl.Series:
        asked = signs.with_columns(measure=measure, size=ranking.BRIEF_WAIT_HOURS)
        ships = rarity.others_round(asked, waters.learnt("precedents"), grid)["ships"]
        return ships / (ships + rarity.ship_days_round(asked, waters.learnt("ship_days"), grid)).clip(1)

    wide, near = (share(pl.col("is_like").fill_null(rarity.WAIT), grid) for grid in rarity.GRIDS)
    berthed = share(pl.lit(rarity.BERTHED), rarity.NEAR)
    return wide.zip_with(signs["waits_until"].is_not_null(), near) + berthed


def _sheltered(signs: pl.DataFrame, waters: Waters) -> np.ndarray:
    sheltered = near_shore(signs["lat"].to_numpy(), signs["lon"].to_numpy(), CHANNEL_M, still=True)
    if sheltered.any():
        sheltered[sheltered] = ~waters.in_fairway(signs.filter(sheltered))
    return sheltered


def _stakes_of_ship() -> pl.Expr:
    """From the columns of `Ships.particulars`."""
    usual_m = pl.when("is_small").then(ranking.SMALL_CRAFT_M).otherwise(ranking.ORDINARY_LENGTH_M)
    length_m = pl.when(pl.col("length") > 0).then("length").otherwise(usual_m)
    by_size = length_m.clip(ranking.SMALL_CRAFT_M, ranking.LARGE_SHIP_M) / ranking.ORDINARY_LENGTH_M
    return by_size.sqrt() * pl.when(pl.col("ship_type").is_in(HAZARDOUS)).then(ranking.FOR_HAZARD).otherwise(
        1
    )
