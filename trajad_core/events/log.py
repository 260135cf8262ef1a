"""From what the rules return to the log of events, and why some rules could not judge every ship."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace

import polars as pl
import polars.selectors as cs

from trajad_core.ais.trajectories import UTC_TIME, as_times
from trajad_core.events.rule import Rule
from trajad_core.events.rules import RULES

EVENTS = pl.Schema(
    {
        **dict.fromkeys(("event_id", "kind", "mmsi", "other_mmsi", "name", "ship_type"), pl.String()),
        **dict.fromkeys(("start", "end"), UTC_TIME),
        **dict.fromkeys(("lat", "lon"), pl.Float64()),
        "trajectory_id": pl.String(),
        "ships": pl.UInt32(),
        **dict.fromkeys(("zone", "sentence"), pl.String()),
        "figures": pl.String(),  # a JSON object of named numbers
        "measure": pl.String(),  # these four: see `Rule`
        "size": pl.Float64(),
        "is_grave": pl.Boolean(),
        "is_like": pl.String(),
        "rarity": pl.Float64(),  # once in ten to the power of this many ship-days
        "why_rare": pl.String(),  # that count, in words
        "routine": pl.String(),  # null, or the name of the ordinary reason for it
        "zones": pl.List(pl.String()),  # that it touched, the gravest first
    }
)
# The columns that only the ranking of cases reads.
RATINGS = ("measure", "size", "is_grave", "is_like", "rarity", "why_rare", "routine", "zones")
# For each `Need` of each rule: how many ships it takes, how many `met` it, and of how many.
NEEDS = pl.Schema(
    {"kind": pl.String(), "why": pl.String(), **dict.fromkeys(("least", "met", "ships"), pl.Int64())}
)


@dataclass(frozen=True, eq=False)
class EventLog:
    rated: pl.DataFrame  # EVENTS, in order of start
    stays: pl.DataFrame  # the learnt berths and anchorages: kind, ships, hours, lat, lon, outline
    off: dict[str, str]  # for each kind whose rule could not run, why
    limited: dict[str, str] = field(default_factory=dict)  # and that left out some ships, how many and why
    notes: Sequence[str] = ()  # on what is no ship's doing, such as a receiver's outage

    @property
    def table(self) -> pl.DataFrame:
        """The events as they are exported."""
        return self.rated.drop(RATINGS, strict=False)

    def counts(self) -> dict[str, int]:
        """The number of events of each kind whose rule ran."""
        return {kind: int((self.table["kind"] == kind).sum()) for kind in RULES if kind not in self.off}


def figures_in(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """These columns as plain numbers, null where one was not measured. Yes and no are 1 and 0."""
    numbers = rows.select(pl.col(name) if name in rows else pl.lit(None).alias(name) for name in names)
    # Rounded, as the last digits of a sum depend on which other ships were in the arrays.
    rounded = pl.when(cs.float().is_finite()).then(cs.float().cast(pl.Float64).round(4))
    return numbers.with_columns(rounded, cs.boolean().cast(pl.Int8))


def as_json(figures: pl.DataFrame) -> pl.Series:
    measured = (
        {name: x for name, x in row.items() if x is not None} for row in figures.iter_rows(named=True)
    )
    return pl.Series(map(json.dumps, measured), dtype=pl.String)


def figure(name: str) -> pl.Expr:
    """One of each finding's `figures`, or null."""
    return pl.col("figures").str.json_path_match(f"$.{name}").cast(pl.Float64)


def events_of(rule: Rule, rows: pl.DataFrame) -> pl.DataFrame:
    """What a rule's last step has returned, as EVENTS without ids and rarity."""
    rows = rows.with_columns(duration_s=pl.col("end_s") - pl.col("start_s"))
    figures = figures_in(rows, rule.figures)
    rows_to_word = figures.hstack(rows.select(cs.string())).iter_rows(named=True)
    events = rows.with_columns(
        pl.col("size").cast(pl.Float64).round(4).clip(1e-4),
        kind=pl.lit(rule.kind),
        start=as_times(rows["start_s"].to_numpy()),
        end=as_times(rows["end_s"].to_numpy()),
        sentence=pl.Series(rule.wording(SimpleNamespace(**event)) for event in rows_to_word),
        figures=as_json(figures),
    )
    return conformed([events], EVENTS).with_columns(
        pl.col("ships").fill_null(1),
        pl.col("measure").fill_null(next(iter(rule.measures))),
        pl.col("is_grave").fill_null(False),
    )


def conformed(tables: Sequence[pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
    """As one table with just these columns, null where a table lacks one."""
    return pl.concat([schema.to_frame(), *tables], how="diagonal_relaxed").select(schema.names()).cast(schema)


def in_order(events: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The events of all rules, sorted and with ids."""
    table = conformed(events, EVENTS).sort("start", "kind", "mmsi", "other_mmsi", "zone", "lat", "sentence")
    # One ship can meet two others, or enter two zones, in the same second.
    repeat = pl.int_range(1, pl.len() + 1).over("kind", "mmsi", pl.col("start").dt.truncate("1s"))
    start = pl.col("start").dt.strftime("%Y%m%dT%H%M%S")
    event_id = pl.concat_str(
        "kind", "mmsi", start, pl.when(repeat > 1).then(repeat), separator="-", ignore_nulls=True
    )
    return table.with_columns(event_id=event_id)


def off_and_limited(needs: pl.DataFrame) -> tuple[dict[str, str], dict[str, str]]:
    """From the NEEDS of all parts, those two of the `EventLog`."""
    off: dict[str, str] = {}
    left_out: dict[str, list[str]] = {}
    totals = needs.group_by("kind", "why", "least", maintain_order=True).sum()
    for kind, why, least, met, ships in totals.rows():
        if met < least:
            off.setdefault(kind, why)
        elif met < ships:
            left_out.setdefault(kind, []).append(f"Not applied to {ships - met:,} of {ships:,} ships. {why}")
    return off, {kind: " ".join(notes) for kind, notes in left_out.items() if kind not in off}
