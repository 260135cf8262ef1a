"""Makes the default figures that rarity leans on where a water has little traffic of its own.

    python -m benchmarks.default_figures FILE...

Each file is one water. The table holds only tallies: how many ship-days, and on how many a ship did how much.
Run it again when a rule's measure changes.
"""

import sys
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from trajad_core.ais.traffic import Traffic
from trajad_core.engine import find_events
from trajad_core.events.log import EventLog
from trajad_core.events.rules import RULES
from trajad_core.events.settings import EventSettings
from trajad_core.geo import Grid
from trajad_core.motion.tracks import Tracks
from trajad_core.services import importing
from trajad_core.waters import rarity

PLACES = Grid(3 * rarity.WIDE.cell_nm)  # as wide as the waters that a finding is counted in
SUCH = ["is_small", "waters"]
KIND_OF = {name: kind for kind, rule in RULES.items() for name in rule.measures}


class Tally(NamedTuple):
    ship_days: pl.DataFrame  # kind, is_small, waters, ship_days: for each rule that could run
    deeds: pl.DataFrame  # measure, is_small, waters, size: one for each ship-day


def tally(traffic: Traffic, log: EventLog) -> Tally:
    tracks = Tracks(traffic, EventSettings())
    small = tracks.particulars.select("mmsi", "is_small")

    def placed(rows: pl.DataFrame, time: str) -> pl.DataFrame:
        lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
        return rows.with_columns(
            pl.col("mmsi").cast(pl.String),
            day=pl.col(time).dt.date(),
            place=PLACES.cells(lat, lon),
            waters=rarity.kind_of_waters(lat, lon),
        ).join(small, "mmsi")

    ship_day = ["mmsi", "day", "place", *SUCH]
    heard = placed(traffic.reports["mmsi", "time", "lat", "lon"][tracks.fixes.one_in(1200).row], "time")
    ship_days = heard.unique(ship_day).group_by(SUCH).agg(ship_days=pl.len())
    kinds = pl.DataFrame({"kind": [kind for kind in RULES if kind not in log.off]})
    deeds = placed(log.rated.filter(~pl.col("is_grave")), "start").group_by("measure", *ship_day)
    return Tally(
        kinds.join(ship_days, how="cross"),
        deeds.agg(rarity.about(pl.max("size")).round_sig_figs(3)).select("measure", *SUCH, "size"),
    )


def figures_of(tallies: Iterable[Tally]) -> pl.DataFrame:
    """A measure that no water showed is left out, as those waters may not have been able to."""
    ship_days, deeds = map(pl.concat, zip(*tallies, strict=True))
    measures = deeds.select("measure", kind=pl.col("measure").replace_strict(KIND_OF)).unique()
    table = measures.join(ship_days.group_by("kind", *SUCH).sum(), "kind").join(
        deeds.group_by(deeds.columns).agg(days=pl.len()), ["measure", *SUCH], "left"
    )
    return table.select(rarity.DEFAULTS.names()).cast(rarity.DEFAULTS).sort(rarity.DEFAULTS.names())


if __name__ == "__main__":
    waters = (importing.read(path, None) for path in sys.argv[1:])
    figures_of(tally(traffic, find_events(traffic)) for traffic in waters).write_csv(rarity.DEFAULTS_FILE)
