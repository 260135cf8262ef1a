"""A distress beacon is active. The import has dropped those in test mode."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.columns.vocabulary import BEACON_ACTIVE
from trajad_core.ais.senders import BEACON, BEACONS
from trajad_core.events.rule import Measure, Rule, Scene
from trajad_core.geo import course_deg, offset_nm
from trajad_core.motion.fixes import Stretches
from trajad_core.words import distance_text, duration_text, position_text, ship_label
from trajad_core.yardsticks import AWAY_S, CONTACT_S

NEAREST = 3


def follow(scene: Scene) -> pl.DataFrame:
    fixes = scene.fixes
    at = np.flatnonzero(fixes.mmsi_of_ships.str.contains(BEACON).to_numpy()[fixes.ship])
    ends = fixes.step_s[at] > AWAY_S
    calls = Stretches(at[np.roll(ends, 1)], at[ends])
    return fixes.spans(calls).with_columns(
        last_lat_deg=fixes.lat[calls.last],
        last_lon_deg=fixes.lon[calls.last],
        size=1.0,
        is_grave=True,
        says_so=fixes.take(calls.first).says("status", BEACON_ACTIVE),
    )


def compare(scene: Scene, calls: pl.DataFrame) -> pl.DataFrame:
    """With the `nearest` ships as each began, in words."""
    calls, fixes = calls.filter(scene.owns(pl.col("start_s"))), scene.fixes
    is_ship, nearest = ~fixes.mmsi_of_ships.str.contains(BEACON).to_numpy()[fixes.ship], []
    for start_s, lat, lon in calls.select("start_s", "lat", "lon").rows():
        at = np.flatnonzero(is_ship & (fixes.time_s <= start_s) & (fixes.time_s > start_s - CONTACT_S))
        ships = fixes.cited(at).unique("mmsi", keep="last")
        east, north = offset_nm(lat, lon, ships["lat"].to_numpy(), ships["lon"].to_numpy())
        ships = ships.select("name", "mmsi", nm=np.hypot(east, north), bearing=course_deg(east, north))
        nearest.append(
            "; ".join(
                f"{ship_label(name, mmsi)}, {distance_text(nm)} bearing {round(bearing) % 360:03d}°"
                for name, mmsi, nm, bearing in ships.sort("nm", "mmsi").head(NEAREST).rows()
            )
        )
    return calls.with_columns(nearest=pl.Series(nearest, dtype=pl.String))


def wording(call: Any) -> str:
    last = position_text(call.last_lat_deg, call.last_lon_deg)
    heard = (
        f" It was last heard {duration_text(call.duration_s)} later, at {last}." if call.duration_s else ""
    )
    near = (
        f"The nearest ships as it began: {call.nearest}."
        if call.nearest
        else "No ship was heard as it began."
    )
    state = "is active" if call.says_so else "seems active: the data has no status, but no test lasts so long"
    return f"Distress: an {BEACONS[call.mmsi[:3]]} {state}.{heard} {near}"


RULE = Rule(
    kind="distress",
    label="Distress beacon",
    colour=(220, 20, 20),
    meaning="An AIS-SART, a man-overboard beacon or an EPIRB is active.",
    look_back_s=CONTACT_S,
    figures=("duration_s", "last_lat_deg", "last_lon_deg", "says_so"),
    measures={"distress": Measure("beacons")},
    wording=wording,
    follow=follow,
    compare=compare,
    is_moment=True,
)
