"""From findings to cases: which findings are one episode, and how much each episode matters."""

import numpy as np
import polars as pl

from trajad_core import geo, ragged, ranking
from trajad_core.cases.areas import area_case, areas_of
from trajad_core.cases.log_entry import BETWEEN_ZONES, log_entries
from trajad_core.cases.routine import MOVEMENTS, ODD_TRACK, OF_ZONES
from trajad_core.cases.signs import FINDINGS, priority
from trajad_core.events.receivers import WRONG_TIMES
from trajad_core.events.rules import MEASURES, RULES
from trajad_core.events.rules.arrival import ARRIVAL
from trajad_core.events.rules.zone import LOGGED
from trajad_core.ranking import LISTED_FROM as LISTED_FROM
from trajad_core.units import UNDER_WAY_KN
from trajad_core.yardsticks import APPROACH_S, CUSTOM, NEARBY_NM, NEIGHBOURHOOD_NM, SAME_SPOT_NM

# A finding as its case holds it. `set_aside` is why it would not be listed if it stood alone.
WEIGHED = pl.Schema({**FINDINGS, "priority": pl.Float64(), "set_aside": pl.String()})
CASES = pl.Schema(
    {
        "case_id": pl.String(),
        **{name: FINDINGS[name] for name in ("mmsi", "other_mmsi", "start", "end", "lat", "lon")},
        "kinds": pl.List(pl.String),  # the leading one first
        **dict.fromkeys(
            ("sentence", "name", "other_name", "ship_type", "trajectory_id", "zone"), pl.String()
        ),
        "ships": pl.List(pl.String),  # all that it is about, its own first
        "priority": pl.Float64(),
        "count": pl.UInt32(),  # how often the ship has done this here, up to this time
        "set_aside": pl.String(),
        "outline": pl.String(),  # as WKT, for a case of an area, which has no `mmsi`
        "findings": pl.List(pl.Struct(WEIGHED)),  # the leading one first
    }
)
MOMENTS = [kind for kind, rule in RULES.items() if rule.is_moment]
STOPS = [kind for kind, rule in RULES.items() if rule.is_movement]
LEADING = [name for name, measure in MEASURES.items() if measure.leads]
COMMON, MINOR, OWN_HABIT = "common here", "minor", "the ship's own habit"
STANDS_ALONE = pl.col("set_aside").is_null()


def join_cases(findings: pl.DataFrame, timed: bool = True) -> pl.DataFrame:
    """A row for each episode, with the columns of CASES. Every finding is in exactly one.

    The result does not depend on the order of the findings. `listing.ranked` makes a list of it.
    """
    findings = _weighed(_with_mistimed(findings.select(FINDINGS.names()))).sort(
        STANDS_ALONE,
        STANDS_ALONE & (pl.col("is_grave") | pl.col("measure").is_in(LEADING)).fill_null(False),
        STANDS_ALONE & (pl.col("kind") != ODD_TRACK),  # a named event says more
        "priority",
        *("start", "kind", "mmsi", "other_mmsi", "zone", "lat"),
        descending=[*[True] * 4, *[False] * 6],
    )
    area = areas_of(findings)
    cases = _with_repeats_counted(_episodes(findings.filter(area < 0)))
    zone = pl.when(pl.col("zones").list.len() > 0).then(pl.col("zones").list.join(BETWEEN_ZONES))
    cases = cases.with_columns(
        case_id=_case_id(), sentence=log_entries(cases, timed), zone=zone, outline=None
    )
    areas = pl.DataFrame(
        [area_case(findings.filter(area == each)) for each in np.unique(area[area >= 0])], CASES
    )
    cases = pl.concat([cases.select(CASES.names()).cast(CASES), areas])
    number = pl.int_range(1, pl.len() + 1).over("case_id", order_by=("lat", "lon"))
    return cases.with_columns(
        pl.concat_str("case_id", pl.when(number > 1).then(number), separator="-", ignore_nulls=True)
    )


def _with_mistimed(findings: pl.DataFrame) -> pl.DataFrame:
    """Wrong times that make a ship leap also make its track odd, and leave holes in it."""
    if (leaps := findings.filter(routine=WRONG_TIMES)).is_empty():
        return findings
    rows = findings.with_row_index("row")
    pairs = rows.filter(pl.col("kind").is_in((ODD_TRACK, "gap"))).join(leaps["mmsi", "start", "end"], "mmsi")
    meet = pairs.filter(pl.col("start") <= pl.col("end_right"), pl.col("end") >= pl.col("start_right"))
    return rows.update(meet.select(pl.col("row").unique(), routine=pl.lit(WRONG_TIMES)), "row").drop("row")


def _weighed(findings: pl.DataFrame) -> pl.DataFrame:
    # An odd track that is not rare has been named so already, unless the analyst's threshold asks for it.
    is_faint = (priority() < LISTED_FROM) & (pl.col("kind") != ODD_TRACK)
    why_faint = pl.when(pl.col("rarity") < LISTED_FROM).then(pl.lit(COMMON)).otherwise(pl.lit(MINOR))
    set_aside = pl.coalesce("routine", pl.when(is_faint).then(why_faint))
    return findings.with_columns(
        priority=(priority() + pl.col("routine").is_not_null() * np.log10(ranking.HARMLESS)).round(4),
        set_aside=pl.when(pl.col("in_zone").is_null()).then(set_aside),
    )


def _episodes(findings: pl.DataFrame) -> pl.DataFrame:
    """From findings in order of precedence, a row for each episode with the columns of its leading one."""
    kind, ship = pl.col("kind"), pl.col("mmsi").first()
    own_event = (pl.col("mmsi") == ship) & (kind != ODD_TRACK)
    # A collision or a grounding is over in a minute, but the episode lasts as long as the ship lies there.
    tells_it_all = pl.col("measure").first().is_in([*LEADING, ARRIVAL]).fill_null(False)
    is_over_at_once = kind.first().is_in(MOMENTS) & ~tells_it_all
    lay_after = own_event & kind.is_in(STOPS) & is_over_at_once & (pl.col("end") > pl.col("end").first())
    # The leading finding may not name the ship that a lesser one brings into the case.
    met_another = (
        STANDS_ALONE
        & pl.col("other_mmsi").is_not_null()
        & ~kind.is_in(MOVEMENTS)
        & pl.col("other_mmsi").first().is_null()
    )
    in_a_zone = STANDS_ALONE & kind.is_in(OF_ZONES) & (kind != kind.first())
    with_its_ship = (
        pl.when(pl.col("mmsi") != ship).then(pl.coalesce("name", "mmsi") + ": ").otherwise(pl.lit(""))
    )
    return (
        findings.with_columns(finding=pl.struct(WEIGHED.names()))
        .group_by(episode=pl.Series(_leaders(findings)), maintain_order=True)
        .agg(
            pl.col("kind", "mmsi", "other_mmsi", "start", "lat", "lon", "sentence", "set_aside").first(),
            pl.col("name", "other_name", "ship_type", "trajectory_id", "sheltered", "why_rare").first(),
            pl.col("priority").max(),
            pl.col("in_zone").drop_nulls().first(),
            zones=_zones_named(),
            end=pl.coalesce(pl.col("end").filter(lay_after).first(), pl.col("end").first()),
            sequel=pl.coalesce(
                pl.col("sentence").filter(lay_after).first(),
                (with_its_ship + pl.col("sentence")).filter(met_another).first(),
                (with_its_ship + pl.col("sentence")).filter(in_a_zone).first(),
            ),
            kinds=kind.unique(maintain_order=True),
            ships=_ships_named(),
            findings="finding",
            first_event=pl.col("start").filter(own_event).min(),
        )
    )


def _zones_named() -> pl.Expr:
    """Of an episode: first those in which a ship did wrong, by precedence, and then those that it lay in."""
    wronged = pl.col("zone").filter(STANDS_ALONE)
    lay_in = pl.col("zones").filter(STANDS_ALONE | (pl.int_range(pl.len()) == 0)).explode()
    return wronged.append(lay_in).drop_nulls().unique(maintain_order=True)


def _ships_named() -> pl.Expr:
    """Of an episode: not those that a routine finding merely mentions, such as a ship that passed by."""
    counts = STANDS_ALONE | (pl.int_range(pl.len()) == 0)
    return (
        pl.concat_list("mmsi", "other_mmsi").filter(counts).explode().drop_nulls().unique(maintain_order=True)
    )


def _leaders(findings: pl.DataFrame) -> np.ndarray:
    """For findings in order of precedence, the row of the one that leads the episode of each.

    A finding follows only the first that it overlaps, so a long, vague one cannot chain two episodes.
    """
    by_ship = (
        findings.with_row_index("row")
        .filter(pl.col("measure").ne_missing(LOGGED))  # a lawful way through an area is no part of an episode
        .with_columns(end=pl.max_horizontal("end", "waits_until"))  # one wait is one case
        .unpivot(["mmsi", "other_mmsi"], index=["row", "start", "end"], value_name="ship")
        .drop_nulls("ship")
        .sort("ship", "start")
    )
    row = by_ship["row"].to_numpy().astype(np.int64)
    # Each ship's times are offset, so that one sorted search never pairs two ships.
    offset_s = by_ship["ship"].rle_id().to_numpy().astype(np.int64) << 36
    start_s, end_s = (by_ship[column].dt.epoch("s").to_numpy() + offset_s for column in ("start", "end"))
    later = np.arange(len(by_ship)) + 1
    offsets = ragged.offsets_of(np.searchsorted(start_s, end_s + APPROACH_S, "right") - later)
    one = ragged.owners(offsets)
    other = later[one] + ragged.places(offsets)

    hours = (end_s - start_s) / 3600
    # Two findings of one long drift may be placed at its two ends.
    reach_nm = NEIGHBOURHOOD_NM + UNDER_WAY_KN * np.maximum(hours[one], hours[other])
    first, second = np.minimum(row[one], row[other]), np.maximum(row[one], row[other])
    lat, lon = findings["lat"].to_numpy(), findings["lon"].to_numpy()
    near = geo.distance_nm(lat[first], lon[first], lat[second], lon[second]) <= reach_nm
    near |= start_s[other] <= end_s[one]  # each is placed at its start, and the ship has sailed on since
    is_stretch = (findings["kind"] == ODD_TRACK).to_numpy()  # it may end many miles from where it is placed
    near |= is_stretch[first] | is_stretch[second]
    first, second = first[near], second[near]

    # A routine finding of two ships that follows another must not draw its second ship's findings in.
    only_mentions = findings.select(~STANDS_ALONE & pl.col("other_mmsi").is_not_null()).to_series().to_numpy()
    draws_in = ~(only_mentions[first] & np.isin(first, second))
    leader = np.arange(len(findings))
    np.minimum.at(leader, second[draws_in], first[draws_in])
    while (leader[leader] != leader).any():
        leader = leader[leader]
    return leader


def _with_repeats_counted(episodes: pl.DataFrame) -> pl.DataFrame:
    """Each repeat is a case of its own, and says how often it has happened before."""
    episodes = episodes.with_columns(spot=_spots(episodes))
    habit = (
        (pl.len().over("spot") >= CUSTOM)
        & pl.col("kind").is_in((*MOVEMENTS, "rendezvous"))
        & pl.col("in_zone").is_null()
        & pl.col("sheltered")  # a ship that keeps returning to one spot offshore does not excuse itself
    )
    return episodes.with_columns(
        pl.col("set_aside").fill_null(pl.when(habit).then(pl.lit(OWN_HABIT))),
        count=pl.int_range(1, pl.len() + 1).over("spot", order_by="start"),
        last_time=pl.col("start").shift().over("spot", order_by="start"),
    )


def _spots(episodes: pl.DataFrame) -> np.ndarray:
    """For each episode, the row of the earliest in which that ship did that at that spot."""
    alike = (
        episodes.with_row_index("row")
        .sort("start", maintain_order=True)
        .group_by("mmsi", "other_mmsi", "kind", "in_zone", "set_aside")
        .agg("row")
    )
    points = geo.points_nm(episodes["lat"].to_numpy(), episodes["lon"].to_numpy())
    spot_nm = np.where(episodes["sheltered"].to_numpy(), SAME_SPOT_NM, NEARBY_NM)
    earliest = np.arange(len(episodes))
    offsets = ragged.offsets_of(alike["row"].list.len().to_numpy())
    waiting, group = alike["row"].explode().drop_nulls().to_numpy(), ragged.owners(offsets)
    # In each round, the earliest that is left of every group takes those at its spot.
    while len(waiting):
        head = waiting[np.searchsorted(group, group)]
        taken = np.linalg.norm(points[waiting] - points[head], axis=1) <= spot_nm[head]
        earliest[waiting[taken]] = head[taken]
        waiting, group = waiting[~taken], group[~taken]
    return earliest


def _case_id() -> pl.Expr:
    """From what does not change as an episode grows: when its first event began, or else its trajectory."""
    by_event = pl.concat_str("mmsi", pl.col("first_event").dt.strftime("%Y%m%dT%H%M%S"), separator="-")
    return pl.coalesce(by_event, pl.lit("track-") + pl.col("trajectory_id"))
