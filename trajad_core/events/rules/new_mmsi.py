"""A ship goes on under another MMSI, and gives the same IMO number as before."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.senders import flag_state, handovers
from trajad_core.ais.steps import changes
from trajad_core.events.rule import Measure, Need, Rule, Scene, giving
from trajad_core.motion.fixes import Stretches
from trajad_core.units import HOUR_S, STOPPED_KN
from trajad_core.waters import Waters
from trajad_core.words import distance_text, duration_text, left_to_right
from trajad_core.yardsticks import PASSAGE_S

# Ships are sold and reflagged every day: in port, or while they wait at anchor.
REFLAGGED = "reflagged between voyages"
PORT_CALL_S = 12 * HOUR_S  # a ship that has lost less time than this out of hearing has made none


def follow(scene: Scene) -> pl.DataFrame:
    """Each spell in which a ship was heard with one IMO number, and what it did at both ends."""
    fixes = scene.fixes.thinned
    imo = fixes.reports["imo"].gather(fixes.row)
    begins = changes(scene.contacts.first) | changes(imo.rle_id().to_numpy())
    spells = Stretches(np.flatnonzero(begins), np.flatnonzero(np.roll(begins, -1)))
    first, last = spells = spells.where(imo.is_not_null().to_numpy()[spells.first])
    longest_s = scene.settings.bridge_minutes * 60

    def at_end(end: np.ndarray, hour: Stretches, prefix: str) -> dict[str, np.ndarray]:
        there = fixes.take(end)
        knots = np.where(hour.first < hour.last, fixes.knots(hour), there.sog)
        is_moored = there.says("status", "Moored") & (there.sog < STOPPED_KN)
        return {f"{prefix}kn": knots, f"{prefix}sog": there.sog, f"{prefix}moored": is_moored}

    return fixes.spans(spells).with_columns(
        imo=imo.gather(first).cast(pl.String),
        length=pl.Series(fixes.take(first).numbers("length"), nan_to_null=True),
        to_lat=fixes.lat[last],
        to_lon=fixes.lon[last],
        **at_end(first, Stretches(first, fixes.reach(first, PASSAGE_S, longest_s)), ""),
        **at_end(last, Stretches(fixes.reach(last, -PASSAGE_S, longest_s), last), "to_"),
    )


def conclude(spells: pl.DataFrame, waters: Waters) -> pl.DataFrame:
    if (changed := handovers(spells)).is_empty():
        return changed

    def in_port(*names: str) -> np.ndarray:
        lat, lon, sog, is_moored = (changed[name].to_numpy() for name in names)
        ashore = waters.by_shore(lat, lon, True) | waters.at_berth(lat, lon)
        ashore |= waters.zones_at(lat, lon, "port").is_not_null().to_numpy()
        return is_moored | ashore & (sog < STOPPED_KN)

    was_in_port = in_port("lat", "lon", "sog", "moored") | in_port(
        "to_lat_old", "to_lon_old", "to_sog_old", "to_moored_old"
    )
    knots = pl.max_horizontal("kn", "to_kn_old")
    lost_s = pl.col("silent_s") - HOUR_S * pl.col("moved_nm") / knots
    on_passage = ~pl.Series(was_in_port) & (knots >= STOPPED_KN) & (lost_s < PORT_CALL_S)
    return changed.with_columns(
        other_mmsi="mmsi_old",
        other_name="name_old",
        # Between voyages it is placed at the return, or it would join all that the ship did before it left.
        start_s=pl.when(on_passage).then(pl.min_horizontal("end_s_old", "start_s")).otherwise("start_s"),
        end_s=pl.max_horizontal("end_s_old", "start_s"),
        **{axis: pl.when(on_passage).then(f"to_{axis}_old").otherwise(axis) for axis in ("lat", "lon")},
        on_passage=on_passage,
        measure=pl.when(on_passage).then(pl.lit("new MMSI")).otherwise(pl.lit("reflagged")),
        routine=pl.when(~on_passage).then(pl.lit(REFLAGGED)),
        size=1,
    )


def _identity_text(name: str | None, mmsi: str) -> str:
    about = ", ".join(filter(None, [name and mmsi, flag_state(mmsi)]))
    return (left_to_right(name) or mmsi) + (f" ({about})" if about else "")


def wording(change: Any) -> str:
    when = f"{duration_text(abs(change.silent_s))} {'later' if change.silent_s >= 0 else 'earlier'}"
    return (
        f"Changed its MMSI{' in mid-passage' * change.on_passage}: IMO {change.imo} was last heard as "
        f"{_identity_text(change.other_name, change.other_mmsi)}, and first as "
        f"{_identity_text(change.name, change.mmsi)} {when}, {distance_text(change.moved_nm)} away."
    )


RULE = Rule(
    kind="new_mmsi",
    label="New MMSI",
    colour=(60, 70, 150),
    meaning="A ship goes on under another MMSI, with the same IMO number.",
    look_back_s=PORT_CALL_S,
    figures=("silent_s", "moved_nm", "on_passage"),
    measures={"new MMSI": Measure("changes", leads=True), "reflagged": Measure("changes", is_harmless=True)},
    wording=wording,
    needs=lambda scene: [Need(giving(scene, "imo"), "It takes an IMO number.")],
    follow=follow,
    conclude=conclude,
    is_moment=True,
)
