"""Which cases are listed, and in what order, once the analyst has had a say."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from trajad_core import geo, ranking
from trajad_core.cases.routine import MOVEMENTS
from trajad_core.tables import GEOMETRY

MUTED, CALLED_NORMAL, WITHDRAWN = "muted", "marked normal", "withdrawn"
# What `trajad cases` writes, and what an alert holds.
EXPORTED = (
    *("rank", "case_id", "mmsi", "other_mmsi", "start", "end", "lat", "lon", "kinds", "sentence"),
    *("name", "ship_type", "zone", "count", "ships"),
)


@dataclass(frozen=True)
class NormalRule:
    """This ship, doing this, here, is normal."""

    mmsi: str
    kind: str  # the leading kind of a case
    lat: float
    lon: float
    radius_nm: float
    name: str | None = None
    id: int | None = None  # once it is stored


@dataclass(frozen=True)
class AnalystsWord:
    """What the analyst has said about ships. It needs no new search, so it holds at once."""

    watched: Collection[str] = ()
    muted_ships: Collection[str] = ()
    muted_types: Collection[str] = ()
    normal_rules: Sequence[NormalRule] = ()
    watch_lists: Sequence[tuple[str, str]] = ()  # a watched ship, and the name of a list that it is on


def ranked(cases: pl.DataFrame, word: AnalystsWord | None = None, timed: bool = True) -> pl.DataFrame:
    """Cases with `watched` and `rank`, most important first. Those set aside come last, without a rank."""
    cases, listed = with_word(cases, word or AnalystsWord()), pl.col("set_aside").is_null()
    # A watched ship's arrival must not stand above a collision, a grounding or a distress call.
    is_grave = pl.col("findings").list.eval(pl.element().struct["is_grave"]).list.any()
    alike = (listed, pl.coalesce("mmsi", "case_id"), pl.col("kinds").list.first())
    nth = pl.int_range(1, pl.len() + 1).over(alike, order_by=(-pl.col("priority"), "start", "case_id"))
    order = pl.col("priority") - pl.when(is_grave).then(0).otherwise(ranking.REPEATS_YIELD_BY * nth.log10())
    cases = cases.sort(
        *(listed, is_grave, "watched", order, "start", "case_id"), descending=[*[True] * 4, False, False]
    )
    return cases.with_columns(
        pl.when(timed).then(pl.col("start", "end")),
        rank=pl.when(listed).then(pl.int_range(1, pl.len() + 1, dtype=pl.UInt32)),
    )


def shapes(cases: pl.DataFrame) -> np.ndarray:
    """For maps and GIS files: the outline of each case of an area, and the position of any other."""
    points = np.asarray(shapely.points(cases.select("lon", "lat").to_numpy()), object)
    return np.where(cases["outline"].is_null(), points, shapely.from_wkt(cases["outline"].to_numpy()))


def with_shapes(table: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """Some of these cases as they are exported, with the column that GIS formats draw."""
    outlines = table.select("case_id", "lat", "lon").join(
        cases["case_id", "outline"], "case_id", "left", maintain_order="left"
    )
    return table.with_columns(pl.Series(GEOMETRY, list(shapely.to_wkb(shapes(outlines))), pl.Binary))


def with_word(cases: pl.DataFrame, word: AnalystsWord) -> pl.DataFrame:
    """With `watched`, `watch_list`, and the analyst's `set_aside`. A watched ship's routine is listed too."""

    def among(values: Collection[str]) -> pl.Expr:
        return pl.element().is_in(pl.Series(list(map(str, values)), dtype=pl.String).implode())

    watched = pl.col("ships").list.eval(among(word.watched)).list.any()
    muted = pl.col("mmsi").is_in(list(word.muted_ships)) | (
        pl.col("ship_type").is_in(list(word.muted_types)) & ~watched
    )
    # A mute covers a ship's own doings, and not its collision with a ship that is not muted.
    hits_another = pl.col("kinds").list.contains("close_encounter") & (pl.col("ships").list.len() > 1)
    muted &= ~hits_another | pl.col("ships").list.eval(among(word.muted_ships)).list.all()
    set_aside = (
        pl.when(set_aside=WITHDRAWN)
        .then("set_aside")
        .when(muted)
        .then(pl.lit(MUTED))
        .when(pl.Series(_called_normal(cases, word.normal_rules), dtype=pl.Boolean))
        .then(pl.lit(CALLED_NORMAL))
        .when(~watched)
        .then("set_aside")
    )
    return cases.with_columns(watched=watched, watch_list=_watch_lists(cases, word), set_aside=set_aside)


def _watch_lists(cases: pl.DataFrame, word: AnalystsWord) -> pl.Series:
    """For each case, the names of the lists that its ships are on, or null."""
    lists = pl.DataFrame(word.watch_lists, {"ships": pl.String, "names": pl.String}, orient="row")
    named = (
        cases.select("ships").with_row_index("row").explode("ships", empty_as_null=False).join(lists, "ships")
    )
    named = named.group_by("row").agg(pl.col("names").unique().sort().str.join(", "))
    return pl.Series([None] * len(cases), dtype=pl.String).scatter(named["row"], named["names"])


def _called_normal(cases: pl.DataFrame, rules: Sequence[NormalRule]) -> np.ndarray:
    """Several rules see the same movement, so a word on one of them covers the others, and no more."""
    if not rules:
        return np.zeros(len(cases), bool)
    table = pl.DataFrame(
        [(str(rule.mmsi), rule.kind, rule.lat, rule.lon, rule.radius_nm) for rule in rules],
        {
            "mmsi": pl.String,
            "kind": pl.String,
            **dict.fromkeys(("at_lat", "at_lon", "radius_nm"), pl.Float64),
        },
        orient="row",
    )
    finding = pl.element().struct
    is_something_else = finding["set_aside"].is_null() & ~finding["kind"].is_in((*MOVEMENTS, "zone"))
    pairs = (
        cases.with_row_index("row")
        .with_columns(kind=pl.col("kinds").list.first())
        .join(table, ["mmsi", "kind"])
        .filter(~pl.col("findings").list.slice(1).list.eval(is_something_else).list.any())
    )
    apart_nm = geo.distance_nm(*(pairs[name].to_numpy() for name in ("lat", "lon", "at_lat", "at_lon")))
    return np.isin(np.arange(len(cases)), pairs["row"].filter(apart_nm <= pairs["radius_nm"].to_numpy()))
