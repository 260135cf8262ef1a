"""What to look at, most important first."""

from collections.abc import Collection, Sequence

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.cases import episodes, stakes
from trajad_core.cases.log_entry import log_entries
from trajad_core.cases.routine import Normal, called_normal, routines
from trajad_core.cases.ships import Ships
from trajad_core.cases.signs import MOVEMENTS, ODD_TRACK, signs_of
from trajad_core.events.finding import EventLog
from trajad_core.events.places.shore import near_shore
from trajad_core.events.rules.stopped import SHORE_M
from trajad_core.events.zones import Zone
from trajad_core.model.model import Run

COLUMNS = (
    *("rank", "case_id", "mmsi", "other_mmsi", "start", "end", "lat", "lon", "kinds", "sentence"),
    *("name", "other_name", "ship_type", "trajectory_id", "event_ids", "odd_trajectory_ids", "zone"),
    *("priority", "count", "watched", "set_aside"),
)
LISTED_FROM = 0.5  # half the priority of a strong sign by an ordinary ship
EXPLAINED = 0.25  # what is left of its priority to a sign with an ordinary reason
HABIT = 3  # this many times at one spot, a movement is the ship's own routine
MOMENTS, STOPS = ("close_encounter", "sudden_stop"), ("stopped", "interrupted", "loitering", "drift")
MINOR, OWN_HABIT, CALLED_NORMAL = "minor", "the ship's own habit", "marked normal"


def find_cases(
    traffic: Traffic,
    run: Run | None,
    events: EventLog,
    *,
    zones: Sequence[Zone] = (),
    detector: str | None = None,
    threshold: float | None = None,
    watched: Collection[str] = (),
    normal_rules: Sequence[Normal] = (),
) -> pl.DataFrame:
    """One row for each case, with `COLUMNS`. Those set aside come last, and have no rank.

    Every event, and every trajectory that `detector` flags at `threshold`, is in exactly one case.
    """
    ships = Ships.of(traffic).table
    signs = signs_of(events, run, detector, threshold).join(ships, "mmsi", "left", maintain_order="left")
    others = ships.select(
        other_mmsi="mmsi", other_name="name", other_type="ship_type", other_stakes=stakes.of_ship()
    )
    lat, lon = signs["lat"].to_numpy(), signs["lon"].to_numpy()
    signs = signs.join(others, "other_mmsi", "left", maintain_order="left").with_columns(
        sheltered=near_shore(lat, lon, SHORE_M, still=True)
    )
    signs = signs.with_columns(
        routine=routines(signs, traffic, events),
        zone=signs["zone"].fill_null(stakes.zones_at(lat, lon, zones)),
        watched=pl.any_horizontal(
            pl.col("mmsi", "other_mmsi").is_in(list(map(str, watched))).fill_null(False)
        ),
        normal=called_normal(signs, normal_rules),
    )
    cases = _with_repeats_folded(_episodes(_weighed(signs)))
    listed = pl.col("set_aside").is_null()
    cases = cases.sort(listed, "watched", "priority", descending=True, maintain_order=True)
    cases = cases.with_columns(
        rank=pl.when(listed).then(pl.int_range(1, pl.len() + 1, dtype=pl.UInt32)),
        case_id=_case_id(),
        sentence=log_entries(cases, traffic.timed),
    )
    return cases.with_columns(pl.when(traffic.timed).then(pl.col("start", "end"))).select(COLUMNS)


def _weighed(signs: pl.DataFrame) -> pl.DataFrame:
    """With each sign's `priority`, and why it would be `set_aside` if it stood alone."""
    in_zone, explained = pl.col("zone").is_not_null(), pl.col("routine").is_not_null()
    signs = signs.with_columns(pl.col("rarity") * pl.when(explained).then(EXPLAINED).otherwise(1))
    priority = (
        pl.col("rarity")
        * pl.max_horizontal(stakes.of_ship(), "other_stakes")
        * pl.when(in_zone).then(stakes.IN_A_ZONE).otherwise(1)
    )
    # For an odd track, the analyst's threshold has already said that it is not minor.
    minor = pl.when(priority < LISTED_FROM, pl.col("kind") != ODD_TRACK).then(pl.lit(MINOR))
    return signs.with_columns(
        priority=priority, set_aside=pl.when(~in_zone, ~pl.col("watched")).then(pl.coalesce("routine", minor))
    )


def _episodes(signs: pl.DataFrame) -> pl.DataFrame:
    """One row for each episode, in order of precedence, with the columns of its leading sign."""
    listed, kind = pl.col("set_aside").is_null(), pl.col("kind")
    signs = signs.sort(listed, "rarity", descending=True, maintain_order=True)
    # Several rules see the same movement, so a word on one of them covers the others, and no more.
    something_else = (listed & ~pl.col("normal") & ~kind.is_in((*MOVEMENTS, "zone"))).any()
    own_event = (pl.col("mmsi") == pl.col("mmsi").first()) & (kind != ODD_TRACK)
    # A collision or a grounding is over in a minute, but the episode lasts as long as the ship lies there.
    lay_after = (
        own_event & kind.is_in(STOPS) & kind.first().is_in(MOMENTS) & (pl.col("end") > pl.col("end").first())
    )
    return (
        signs.group_by(episode=pl.Series(episodes.leaders(signs)), maintain_order=True)
        .agg(
            pl.col("kind", "mmsi", "other_mmsi", "start", "lat", "lon", "sentence").first(),
            pl.col("name", "other_name", "ship_type", "trajectory_id", "sheltered").first(),
            pl.col("zone").drop_nulls().first(),
            pl.col("watched").any(),
            pl.col("priority").max(),
            set_aside=pl.when(pl.col("normal").first() & ~something_else)
            .then(pl.lit(CALLED_NORMAL))
            .otherwise(pl.col("set_aside").first()),
            end=pl.coalesce(pl.col("end").filter(lay_after).first(), pl.col("end").first()),
            sequel=pl.col("sentence").filter(lay_after).first(),
            kinds=kind,
            event_ids=pl.col("event_id").drop_nulls(),
            odd_trajectory_ids=pl.col("trajectory_id").filter(kind == ODD_TRACK),
            first_event=pl.col("start").filter(own_event).min(),
        )
        .drop("episode")
    )


def _with_repeats_folded(cases: pl.DataFrame) -> pl.DataFrame:
    lists = ("kinds", "event_ids", "odd_trajectory_ids")
    cases = cases.group_by(spot=pl.Series(episodes.first_of_repeats(cases)), maintain_order=True).agg(
        pl.exclude(*lists, "start", "end", "first_event", "priority", "watched").first(),
        pl.col(*lists).explode().drop_nulls().unique(maintain_order=True),
        pl.col("start", "first_event").min(),
        pl.col("end", "priority", "watched").max(),
        began=pl.col("start").first(),
        first_trajectory_id=pl.col("trajectory_id").get(pl.col("start").arg_min()),
        count=pl.len(),
    )
    habit = (
        (pl.col("count") >= HABIT)
        & pl.col("kind").is_in((*MOVEMENTS, "rendezvous"))
        & pl.col("zone").is_null()
        & pl.col("sheltered")  # a ship that keeps returning to one spot offshore does not excuse itself
    )
    return cases.with_columns(
        pl.col("set_aside").fill_null(pl.when(habit, ~pl.col("watched")).then(pl.lit(OWN_HABIT)))
    )


def _case_id() -> pl.Expr:
    """From what does not change as an episode grows: when its first event began, or else its trajectory."""
    by_event = pl.concat_str("mmsi", pl.col("first_event").dt.strftime("%Y%m%dT%H%M%S"), separator="-")
    plain = pl.coalesce(by_event, pl.lit("track-") + pl.col("first_trajectory_id"))
    number = pl.int_range(1, pl.len() + 1).over(plain, order_by=("lat", "lon"))
    return pl.concat_str(plain, pl.when(number > 1).then(number), separator="-", ignore_nulls=True)
