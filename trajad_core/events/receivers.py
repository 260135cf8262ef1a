"""What receivers do to many ships at once. Each is one note, and the events that it causes are routine.

In an outage they are lost together and regained together. Wrong times that the import could not mend make
them leap to and fro along their own tracks.
"""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from trajad_core.ais.bad_positions import LEAPT, SCATTERED, THROWN
from trajad_core.ais.summary import WRONG_CLOCK
from trajad_core.events.crowds import REACH_NM, SPOT_NM, look_back
from trajad_core.geo import distance_nm, points_nm
from trajad_core.motion.fixes import groups
from trajad_core.towns import place_texts
from trajad_core.units import UNDER_WAY_KN
from trajad_core.words import count_text, duration_text, time_span
from trajad_core.yardsticks import BRIEF_S

OUTAGE, WRONG_TIMES = "a receiver's outage", "wrong times"
BY_WRONG_TIMES = ("jump", "shared_mmsi", "bad_position")
SAME_FAULT_S = 3 * 3600
LEAST_SHIPS = 4  # three may be a tow, or sail one behind the other into a radio shadow
MOSTLY = 0.5  # by chance, a quarter of false positions lie ahead or astern
OUTAGES = pl.Schema(
    {"ships": pl.UInt32(), **dict.fromkeys(("start_s", "end_s", "lat", "lon", "reach_nm"), pl.Float64())}
)


def outages_in(silences: pl.DataFrame) -> pl.DataFrame:
    """OUTAGES, from what the rule of gaps has followed. Boats at rest switch off at the same hour anyway."""
    if silences.is_empty() or (silences := silences.filter(pl.col("usual_kn") > UNDER_WAY_KN)).is_empty():
        return OUTAGES.to_frame()
    silences = silences.sort("start_s", "mmsi")
    points = points_nm(silences["lat"].to_numpy(), silences["lon"].to_numpy())
    key = np.column_stack([points / REACH_NM, silences["start_s", "end_s"].to_numpy() / BRIEF_S])
    apart, other = KDTree(key).query(key, 4 * LEAST_SHIPS, p=np.inf, distance_upper_bound=1)
    is_near = np.isfinite(apart)
    one, rank = np.nonzero(is_near & (is_near.sum(axis=1) >= LEAST_SHIPS)[:, None])
    middle = pl.col("lat", "lon").get(pl.col("lat").arg_sort().get(pl.len() // 2))
    outages = (
        silences.with_columns(outage=groups(len(key), one, other[one, rank]))
        .filter(pl.n_unique("mmsi").over("outage") >= LEAST_SHIPS)
        .with_columns(middle.over("outage").name.prefix("middle_"))
    )
    away_nm = distance_nm(*(outages[name].to_numpy() for name in ("lat", "lon", "middle_lat", "middle_lon")))
    return (
        outages.with_columns(reach_nm=away_nm)
        .group_by("outage", maintain_order=True)
        .agg(pl.median("start_s", "end_s"), middle, pl.max("reach_nm"), ships=pl.n_unique("mmsi"))
        .select(OUTAGES.names())
    )


def with_outages(events: pl.DataFrame, outages: pl.DataFrame) -> pl.DataFrame:
    """Ships also sail into and out of the hole that an outage makes. Their gaps are routine."""
    if outages.is_empty() or events.is_empty():
        return events
    spans = {f"{end}_s": pl.col(end).dt.epoch("s").cast(pl.Float64) for end in ("start", "end")}
    gaps = events.filter(kind="gap").select("event_id", "lat", "lon", **spans)
    pairs = gaps.join_where(
        outages,
        pl.col("start_s") >= pl.col("start_s_right") - BRIEF_S,
        pl.col("end_s") <= pl.col("end_s_right") + BRIEF_S,
    )
    away_nm = distance_nm(*(pairs[name].to_numpy() for name in ("lat", "lon", "lat_right", "lon_right")))
    in_one = pairs["event_id"].filter(away_nm < pairs["reach_nm"].to_numpy() + REACH_NM / 2)
    return _as_routine(events, in_one, OUTAGE)


def has_wrong_times(spells: pl.DataFrame) -> np.ndarray:
    """For spells of bad positions: whether most ships round each that leap do so along their own track."""
    is_late = pl.col("is_late")
    leaps = spells.select(is_late | (pl.col("form").is_in((THROWN, LEAPT, SCATTERED)) & ~pl.col("is_hint")))
    at, wrong = np.flatnonzero(leaps.to_series()), np.zeros(len(spells), bool)
    if (deeds := spells[at])["is_in_line"].sum() < LEAST_SHIPS - 1:
        return wrong

    def ships(some: pl.DataFrame, within_nm: float = REACH_NM, place: str = "") -> np.ndarray:
        ways = (some.with_columns(pl.col("start_s") * way) for way in (1, -1))
        return np.maximum(*(look_back(each, within_nm, SAME_FAULT_S, place).ships for each in ways))

    # A spoofer puts ships on one spot or moves all alike, which may also be along their lane.
    is_far = (pl.col("off_nm") > SPOT_NM) & ~is_late
    alike = deeds.with_columns(
        *(pl.when(is_far).then(f"seen_{x}").alias(f"seen_{x}") for x in ("lat", "lon")),
        *(pl.when(is_far).then(pl.col(f"seen_{x}") - pl.col(x)).alias(f"by_{x}") for x in ("lat", "lon")),
    )
    every = ships(deeds)
    agreeing = np.maximum(ships(alike, SPOT_NM, "seen_"), ships(alike, 1, "by_"))
    is_spoofed = agreeing >= np.maximum(LEAST_SHIPS - 1, MOSTLY * every)
    in_line = ships(
        deeds.with_columns(weight=(deeds["is_in_line"] & ~pl.Series(is_spoofed)).cast(pl.Float64))
    )
    wrong[at] = (in_line >= np.maximum(LEAST_SHIPS - 1, MOSTLY * every)) & ~is_spoofed
    return wrong


def with_wrong_times(events: pl.DataFrame, spells: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The events with what wrong times explain as routine, and a note if there are any."""
    if (
        spells.is_empty()
        or (spells := spells.sort("start_s", "mmsi")).filter(wrong := has_wrong_times(spells)).is_empty()
    ):
        return events, []
    spells, start_s, end_s = spells.filter(wrong), pl.col("start").dt.epoch("s"), pl.col("end").dt.epoch("s")
    explained = events.filter(pl.col("kind").is_in(BY_WRONG_TIMES)).join(
        spells.select("mmsi", "start_s", "end_s"), "mmsi"
    )
    explained = explained.filter(
        start_s <= pl.col("end_s") + SAME_FAULT_S, end_s >= pl.col("start_s") - SAME_FAULT_S
    )
    when = _when(*spells.select(pl.min("start_s"), pl.max("end_s")).row(0))
    ships = count_text(spells["mmsi"].n_unique(), "ship")
    note = f"{WRONG_CLOCK}, {when}: {ships} leapt to and fro, mostly along their own tracks."
    return _as_routine(events, explained["event_id"], WRONG_TIMES), [note]


def _as_routine(events: pl.DataFrame, ids: pl.Series, name: str) -> pl.DataFrame:
    is_among = pl.col("event_id").is_in(ids.implode())
    return events.with_columns(routine=pl.when(is_among).then(pl.lit(name)).otherwise("routine"))


def _when(start_s: float, end_s: float) -> str:
    return time_span(datetime.fromtimestamp(start_s, UTC), datetime.fromtimestamp(end_s, UTC))


def outage_notes(outages: pl.DataFrame) -> list[str]:
    """One for all of them."""
    if outages.is_empty():
        return []
    worst = outages.sort(pl.col("end_s") - pl.col("start_s"), "ships", "start_s").row(-1, named=True)
    # Two receivers may be out at once.
    since_s = pl.max_horizontal("start_s", pl.col("end_s").cum_max().shift())
    out_s = outages.sort("start_s").select((pl.col("end_s") - since_s).clip(0).sum()).item()
    when = _when(worst["start_s"], worst["end_s"])
    more = f" That was the longest of {len(outages):,} outages, which took {duration_text(out_s)} in all."
    more *= len(outages) > 1
    return [
        f"A receiver seems to have been out, {when}: {count_text(worst['ships'], 'ship')} under way, round "
        f"a spot {place_texts(worst['lat'], worst['lon'])[0]}, were lost and regained together.{more}"
    ]
