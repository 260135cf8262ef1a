"""Cases of an area: GNSS interference, or many ships that do the same at once.

The engine marks each ship's finding as `in_crowd`. Those that follow on from each other at one place are one
case, and what else their ships seemed to do meanwhile is filed under it.
"""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import shapely
from scipy.special import betainc

from trajad_core import geo, ranking
from trajad_core.ais import bad_positions as forms
from trajad_core.cases.routine import AT_ANCHOR, MOVEMENTS, Ships
from trajad_core.events import crowds
from trajad_core.events.rules import MEASURES
from trajad_core.towns import place_texts
from trajad_core.units import DAY_S, HOUR_S
from trajad_core.waters import Waters, rarity
from trajad_core.words import count_text, distance_text, duration_text, position_text
from trajad_core.yardsticks import APPROACH_S, BRIEF_S, LOOK_BACK_S, MOSTLY, NEIGHBOURHOOD_NM

INTERFERENCE = "interference"
# What many ships can do together. Where as many did several of these, the first names the case.
DID = {
    "turned_back": "turned back",
    "stopped": "stopped or slowed in the way of traffic",
    "drift": "drifted",
    "loitering": "lay waiting",
    "gap": "fell silent",
    "interrupted": "broke off their passage",
}
HALTS = ("stopped", "drift", "loitering", "interrupted")
LOOKS_S = (HOUR_S, 6 * HOUR_S)  # a strait that is closed at once, and a queue that grows ship by ship
WITHIN_NM = 1.5 * ranking.SQUARES_NM[0]  # the wide waters in which precedents are counted
LEAST_SHIPS = 6  # five have fallen silent at one spot by chance, in an ordinary day of the Suez Canal
TIMES_USUAL = 4  # weather alone makes one day two or three times as busy as another
LEAST_SIZE = 0.25  # of the full size
CAUSE_NM = 100.0  # a stop in a canal holds up ships at both its ends
NOT_BY_POSITION = ("identity", "new_mmsi", "arrival", "status", "distress")
MARGIN_S = 20 * 60  # round a ship's bad positions, rules see the way out and back
OUTLINE_NM = 1.0  # round the ships
PLACES = {f"{end}_{axis}": f"{end}_{axis}_deg" for end in ("to", "seen") for axis in ("lat", "lon")}
_FIGURES = pl.Struct(dict.fromkeys((*forms.FORMS, *PLACES.values(), "off_nm", "radius_nm"), pl.Float64))


def deeds_in(findings: pl.DataFrame) -> pl.DataFrame:
    """With the columns that `crowds` reads, and the figures of bad positions."""
    figures = findings["figures"].str.json_decode(_FIGURES).struct.unnest()
    seconds = {f"{end}_s": pl.col(end).dt.epoch("ms") / 1000 for end in ("start", "end")}
    return findings.hstack(figures.rename({x: name for name, x in PLACES.items()})).with_columns(**seconds)


# Which findings are in a crowd


def with_crowds(findings: pl.DataFrame, ships: Ships, waters: Waters, outages: pl.DataFrame) -> pl.DataFrame:
    """Ships that do the same at once are each other's precedents. Here their number counts against them."""
    findings = findings.with_columns(row=np.arange(len(findings)))
    heard_s = np.sort(
        ships.particulars.select(pl.col("first_heard", "last_heard").dt.epoch("s")).to_numpy().T
    )
    begins_s = heard_s[0, 0]
    deeds = _deeds(findings, ships, np.append(outages["end_s"], begins_s))
    crowded = [
        _below_its_cause(crowd, findings)
        for its in deeds.partition_by("measure")
        if its["mmsi"].n_unique() >= LEAST_SHIPS and len(crowd := _crowd_among(its, heard_s, waters))
    ]
    crowded += [_latecomers(crowd, deeds) for crowd in crowded]
    jammed = findings.filter(kind=INTERFERENCE).with_columns(
        rarity=ranking.AREA, why_rare=pl.lit(None, pl.String)
    )
    marks = pl.concat(each.select("row", "rarity", "why_rare") for each in (jammed, *crowded))
    marks = marks.unique("row", keep="first").with_columns(
        stakes=1.0, routine=pl.lit(None, pl.String), in_crowd=True
    )
    return findings.update(marks, "row", include_nulls=True).drop("row")


def _deeds(findings: pl.DataFrame, ships: Ships, resumed_s: np.ndarray) -> pl.DataFrame:
    """The findings that can be in a crowd, in order of start, each with the `least` size that counts."""
    full_size = pl.col("measure").replace_strict(
        {x: float(y.full_size) for x, y in MEASURES.items()}, default=None
    )
    # Any bend or wait for a pilot is a small interruption, and in some waters every ship makes one.
    least = pl.when(kind="interrupted").then(full_size).otherwise(LEAST_SIZE * full_size)
    # A ship that blocks a channel and those behind it are one case already.
    blocked = findings.filter((pl.col("ships") > 1) | pl.col("other_mmsi").is_not_null(), kind="stopped")
    others = pl.concat([blocked["mmsi"], ships.particulars.filter("is_small")["mmsi"]])
    deeds = findings.with_columns(least=least).filter(
        pl.col("kind").is_in(list(DID)),
        pl.col("size") >= pl.col("least") / 2,
        pl.col("routine").is_null() | (pl.col("routine") == AT_ANCHOR),
        ~pl.col("mmsi").is_in(others.implode()),
    )
    # A ship that waits for days sets out and stops again and again.
    since_last = pl.col("start") - pl.col("end").shift().over("mmsi", "measure", order_by="start")
    deeds = deeds.filter((since_last >= timedelta(seconds=LOOK_BACK_S)).fill_null(True))
    margin = timedelta(seconds=MARGIN_S)
    spoilt = deeds.join(findings.filter(kind=INTERFERENCE), "mmsi").filter(
        pl.col("start") <= pl.col("end_right") + margin, pl.col("end") >= pl.col("start_right") - margin
    )
    deeds, resumed_s = deeds_in(deeds.join(spoilt, "row", "anti")).sort("start_s", "mmsi"), np.sort(resumed_s)
    latest = (np.searchsorted(resumed_s, deeds["start_s"], "right") - 1).clip(0)
    return deeds.filter(deeds["start_s"] - resumed_s[latest] > APPROACH_S)


def _crowd_among(deeds: pl.DataFrame, heard_s: np.ndarray, waters: Waters) -> pl.DataFrame:
    """Those of one measure that are in a crowd, with `why_rare`. For `heard_s`, see `_ship_seconds`."""
    smaller, deeds = (
        deeds.filter(is_one)
        for is_one in (pl.col("size") < pl.col("least"), pl.col("size") >= pl.col("least"))
    )
    looks = [crowds.look_back(deeds, WITHIN_NM, within_s) for within_s in LOOKS_S]
    if looks[-1].ships.max(initial=0) < LEAST_SHIPS:
        return deeds.clear()
    start_s, a_day, other_days = deeds["start_s"].to_numpy(), np.zeros(len(deeds)), np.zeros(len(deeds))
    ahead = crowds.look_back(deeds.with_columns(-pl.col("start_s")), WITHIN_NM, LOOKS_S[-1])
    together, watch = looks[-1].ships + ahead.ships - 1, start_s // LOOKS_S[-1]
    for each in np.unique(watch[together >= LEAST_SHIPS]):
        a_day[watch == each], other_days[watch == each] = _on_other_days(deeds.filter(watch == each), waters)
    # With no other day to go by, an anchorage may fill and a fleet break off its passage every morning.
    is_odd = ~waters.stays.hold(deeds["lat"].to_numpy(), deeds["lon"].to_numpy()) & (
        deeds["kind"][0] != "interrupted"
    )
    is_odd |= other_days > 0
    is_odd &= together >= TIMES_USUAL * a_day
    in_a_day, alarms = crowds.look_back(deeds, WITHIN_NM, DAY_S), []
    # Where no other day is known, a quiet one is presumed, or a short recording could show no crowd.
    # Not for gaps: ships fall silent all day at the edge of any receiver's reach. Nor for ships that halt
    # in turn, as for a pilot: in a queue they lie together.
    ended = np.searchsorted(np.sort(deeds["end_s"]), start_s)
    is_queue = (np.arange(1, len(deeds) + 1) - ended >= LEAST_SHIPS) & (deeds["kind"][0] in HALTS)
    presumed_s = (other_days == 0) * (is_queue | (deeds["kind"][0] == "turned_back")) * DAY_S
    for look in looks:
        took_s = np.maximum(start_s - look.since_s, HOUR_S)
        # An hour in which half as many ships were heard shows half as much.
        until_now, until_then, until_yesterday = (
            _ship_seconds(heard_s, start_s - s) for s in (0, took_s, DAY_S)
        )
        quiet_s = took_s * (until_then - until_yesterday) / np.maximum(until_now - until_then, 1)
        quiet_s = quiet_s.clip(1, DAY_S) + other_days * DAY_S
        earlier = (in_a_day.ships - look.ships).clip(0) + a_day * other_days
        # That so many of all that are known fall in this time, if the rate were the same throughout.
        chance = betainc(look.ships, earlier + 1, took_s / (took_s + quiet_s + presumed_s))
        is_more = look.ships >= TIMES_USUAL * np.maximum(a_day, earlier * took_s / quiet_s)
        alarms.append(look.alarm(np.where(is_more, chance, 1), LEAST_SHIPS)[is_odd])
    deeds = deeds.with_columns(a_day=a_day, days=other_days).filter(is_odd)
    deeds = deeds.with_columns(
        crowd=crowds.in_crowds(deeds, alarms), is_alarm=np.isfinite(alarms).sum(axis=0) > 0
    )
    as_it_began = pl.col("a_day", "days").filter("is_alarm").first().over("crowd")
    deeds = deeds.filter(pl.col("crowd") >= 0).with_columns(as_it_began)
    # A smaller one makes no crowd, but is of it in its time and among its ships.
    pairs = smaller.join(
        deeds.group_by("crowd").agg(
            pl.first("a_day", "days", "lat", "lon"), since_s=pl.min("start_s"), until_s=pl.max("start_s")
        ),
        how="cross",
    )
    pairs = pairs.filter(
        _apart_nm(pairs) < WITHIN_NM, pl.col("start_s").is_between("since_s", "until_s")
    ).unique("row", keep="first")
    deeds = pl.concat([deeds, pairs], how="diagonal")
    why = [_usually(*each) for each in deeds.select("a_day", "days").rows()]
    return deeds.with_columns(why_rare=pl.Series(why, dtype=pl.String))


def _latecomers(crowd: pl.DataFrame, deeds: pl.DataFrame) -> pl.DataFrame:
    """Ships that halt beside others of a queue. The last to come have waited too briefly to be alike."""
    is_a_halt = pl.col("kind").is_in(HALTS)
    waiting = crowd.filter(is_a_halt).select("start_s", "end_s", "lat", "lon", "rarity", "why_rare")
    pairs = deeds.filter(is_a_halt, ~pl.col("mmsi").is_in(crowd["mmsi"].implode()))
    pairs = pairs.select("row", "start_s", "lat", "lon").join_where(
        waiting, pl.col("start_s") > pl.col("start_s_right"), pl.col("start_s") < pl.col("end_s")
    )
    return pairs.filter(_apart_nm(pairs) < NEIGHBOURHOOD_NM).sort("row", "rarity", "why_rare")


def _apart_nm(pairs: pl.DataFrame) -> np.ndarray:
    return geo.distance_nm(*(pairs[name].to_numpy() for name in ("lat", "lon", "lat_right", "lon_right")))


def _ship_seconds(heard_s: np.ndarray, until_s: np.ndarray) -> np.ndarray:
    """Up to each time, from the sorted times at which ships were first heard, and those at which last."""
    first, last = (
        (count := np.searchsorted(times_s, until_s)) * until_s - np.append(0, np.cumsum(times_s))[count]
        for times_s in heard_s
    )
    return first - last


def _on_other_days(deeds: pl.DataFrame, waters: Waters) -> tuple[np.ndarray, float]:
    """How many ships do as much round each on another day, and how many such days the record holds."""
    if not (record := waters.record):
        return np.zeros(len(deeds)), 0
    start_s = deeds["start_s"].to_numpy()
    first, last = (
        (time_s // DAY_S) for time_s in (start_s.min() - max(LOOKS_S), start_s.max() + max(LOOKS_S))
    )
    day_s = np.array([(day - date(1970, 1, 1)).days for day in record.days]) * DAY_S
    day_s = day_s[(day_s < first * DAY_S) | (day_s > last * DAY_S)]
    days = ((day_s + DAY_S).clip(max=record.ends_s) - day_s.clip(record.begins_s)).sum() / DAY_S
    if days < 0.5:
        return np.zeros(len(deeds)), 0
    others = waters.learnt("precedents").filter((pl.col("first_day") < first) | (pl.col("last_day") > last))
    asked = deeds.with_columns(is_small=False, size="least", mmsi=pl.lit(""), other_mmsi=pl.lit(""))
    alike = asked.with_columns(measure="is_like", size=LEAST_SIZE * ranking.WAIT_HOURS)
    ships = np.maximum(
        *(rarity.others_round(x, others, rarity.WIDE)["weight"].to_numpy() for x in (asked, alike))
    )
    return ships / days, days


def _usually(a_day: float, days: float) -> str:
    if not days:
        return "That is far more than in the hours before. No other day is known here."
    known = f"On the {count_text(max(round(days), 1), 'other day')} known"
    return (
        f"{known}, about {a_day:.2g} a day did as much round here."
        if a_day
        else f"{known}, none did so here."
    )


def _below_its_cause(crowd: pl.DataFrame, findings: pl.DataFrame) -> pl.DataFrame:
    """With `rarity`. A listed stop in traffic that began first, and lasts, matters more than its queue."""
    priority = pl.col("rarity") + pl.col("stakes").log10()
    stops = findings.with_columns(priority=priority).filter(
        pl.col("priority") >= ranking.LISTED_FROM,
        ~pl.col("row").is_in(crowd["row"].implode()),
        kind="stopped",
    )
    heads = crowd.group_by("crowd").agg(pl.first("start", "lat", "lon"))
    pairs = heads.join(stops.filter(pl.col("routine").is_null()), how="cross")
    pairs = pairs.filter(pl.col("start").is_between(pl.col("start_right"), pl.col("end")))
    causes = pairs.filter(_apart_nm(pairs) < CAUSE_NM).group_by("crowd").agg(cause=pl.max("priority"))
    below = (pl.col("cause") - 0.01).clip(ranking.LISTED_FROM, ranking.AREA).round(3)
    return crowd.join(causes, "crowd", "left").with_columns(rarity=below.fill_null(ranking.AREA))


# Which findings are filed under which case


def artefacts(findings: pl.DataFrame) -> np.ndarray:
    """Whether each event or finding is interference, or rests on the positions that it spoilt."""
    is_jammed = (findings["kind"] == INTERFERENCE).to_numpy()
    return areas_of(findings.with_columns(in_crowd=is_jammed, in_zone=None)) >= 0


def areas_of(findings: pl.DataFrame) -> np.ndarray:
    """For each finding the number of its area's case, or -1."""
    area = np.full(len(findings), -1)
    if not findings["in_crowd"].any():
        return area
    rows = findings.with_columns(row=np.arange(len(findings)), is_jammed=pl.col("kind") == INTERFERENCE)
    members = pl.concat(
        its.with_columns(area=2 * crowds.linked(its) + its["is_jammed"][0])
        for its in deeds_in(rows.filter("in_crowd")).partition_by("is_jammed")
    ).filter(pl.n_unique("mmsi").over("area") > 1)
    is_false = pl.any_horizontal(pl.col(form).is_not_null() for form in forms.FORMS if form != forms.LOST)
    spans = members.select(
        "area", "is_jammed", is_false=is_false, ship="mmsi", from_s="start_s", until_s="end_s"
    )
    start_s, end_s = (pl.col(end).dt.epoch("s") for end in ("start", "end"))
    margin_s = pl.when("is_grave").then(BRIEF_S).otherwise(MARGIN_S)
    shared_s = pl.min_horizontal(end_s, pl.col("until_s") + margin_s) - pl.max_horizontal(
        start_s, pl.col("from_s") - margin_s
    )
    # What lasts far longer than the bad positions is real, and so is a collision or a grounding without any.
    is_spoilt = (2 * shared_s >= end_s - start_s) & ~pl.col("kind").is_in(NOT_BY_POSITION)
    is_spoilt &= ~pl.col("is_grave") | pl.col("is_false")
    is_the_same = (
        (shared_s >= 0) & pl.col("kind").is_in(MOVEMENTS) & ~pl.col("is_grave") & pl.col("in_zone").is_null()
    )
    others = rows.drop("is_jammed")
    filed = pl.concat(
        others.join(spans, left_on=ship, right_on="ship").select(*others.columns, *spans.drop("ship").columns)
        for ship in ("mmsi", "other_mmsi")
    )
    filed = filed.filter(pl.when("is_jammed").then(is_spoilt).otherwise(is_the_same)).sort(
        "is_jammed", "from_s"
    )
    for its in (filed.unique("row", keep="last"), members):
        area[its["row"]] = its["area"]
    return area


# The case


def area_case(findings: pl.DataFrame) -> dict[str, object]:
    """The columns of a case, from its weighed findings."""
    members = deeds_in(findings.filter("in_crowd")).sort("start", "mmsi", "kind")
    counts = dict(members.group_by("kind").agg(pl.n_unique("mmsi")).rows())
    # Two rules see one manoeuvre, so a few more ships do not make the vaguer kind lead.
    kinds = sorted(
        counts,
        key=lambda kind: (counts[kind] < MOSTLY * max(counts.values()), [INTERFERENCE, *DID].index(kind)),
    )
    ships = members["mmsi"].unique(maintain_order=True).to_list()
    start, end = members["start_s"].to_numpy().min(), members["end_s"].to_numpy().max()
    (lat, lon), reach_nm, outline = _outline(members)
    where = f"within {distance_text(reach_nm)} of {_place(lat, lon)}"
    if kinds == [INTERFERENCE]:
        sentence = (
            f"Suspected GNSS interference: {len(ships):,} ships had bad positions {_times(start, end)}, "
            f"{where}. {_forms(members)}"
        )
    else:
        leading = members.filter(kind=kinds[0])
        sentence = (
            f"{counts[kinds[0]]:,} ships {DID[kinds[0]]} {where}, beginning "
            f"{_times(*leading['start_s'].gather([0, -1]))}. {leading['why_rare'][0]}"
        )
        if more := len(ships) - counts[kinds[0]]:
            sentence += f" {more:,} more {' or '.join(map(DID.__getitem__, kinds[1:]))}."
    leads = (
        pl.col("in_crowd").fill_null(False) & (pl.col("kind") == kinds[0]),
        pl.col("in_crowd").fill_null(False),
    )
    return {
        "case_id": f"area-{members['start'][0]:%Y%m%dT%H%M%S}",
        "start": members["start"].min(),
        "end": members["end"].max(),
        "lat": lat,
        "lon": lon,
        "kinds": kinds,
        "sentence": sentence,
        "name": f"Area with {len(ships):,} ships",
        "zone": members["in_zone"].drop_nulls().first(),
        "ships": ships,
        "priority": members["priority"].max(),
        "count": 1,
        "outline": shapely.to_wkt(outline, 4),
        "findings": findings.sort(*(~x for x in leads), "start", "mmsi", "kind", "sentence").to_dicts(),
    }


def _outline(members: pl.DataFrame) -> tuple[tuple[float, float], float, shapely.Geometry]:
    """Round where the ships really were: its middle, how far they were from that, and the polygon."""
    lat, lon = (np.append(members[axis], members[f"to_{axis}"].drop_nulls()) for axis in ("lat", "lon"))
    origin = float(np.median(lat)), geo.mean_lon(lon)
    miles = np.column_stack(geo.offset_nm(*origin, lat, lon))
    # A ship that was first heard at a false position may have been taken the wrong way round.
    away_nm = np.hypot(*miles.T)
    is_true = away_nm <= 2 * np.quantile(away_nm, 0.8) + crowds.SPOT_NM
    lat, lon, miles = lat[is_true], lon[is_true], miles[is_true]
    middle = (miles.min(axis=0) + miles.max(axis=0)) / 2
    ring = shapely.get_coordinates(shapely.multipoints(miles).convex_hull.buffer(OUTLINE_NM, quad_segs=3))
    ring_lat, ring_lon = geo.moved(*origin, *ring.T)
    centre_lat, centre_lon = (round(float(x), 4) for x in geo.moved(*origin, *middle))
    reach_nm = np.ceil(geo.distance_nm(centre_lat, centre_lon, lat, lon).max())
    outline = shapely.Polygon(np.column_stack([centre_lon + geo.wrap_deg(ring_lon - centre_lon), ring_lat]))
    return (centre_lat, centre_lon), max(reach_nm, 1), outline


def _forms(members: pl.DataFrame) -> str:
    """How many ships showed each form, and where they appeared."""
    members = members.with_columns(pl.col(forms.THROWN).fill_null(pl.col(forms.LEAPT)))
    parts = []
    for form, words in (
        (forms.LOST, "sent no position"),
        (forms.FROZEN, "froze"),
        (forms.SCATTERED, "scattered"),
        (forms.TOO_FAST, "moved faster than they can"),
        (forms.CIRCLE, "went round an exact circle"),
        (forms.THROWN, "jumped"),
    ):
        if ships := (its := members.drop_nulls(form))["mmsi"].n_unique():
            parts.append((ships, f"{ships:,} {words}{_appeared(its.drop_nulls('seen_lat'), form)}"))
    several = " Some did more than one of these." * (sum(x for x, _ in parts) > members["mmsi"].n_unique())
    return f"Of these, {'; '.join(text for _, text in sorted(parts, key=lambda part: -part[0]))}.{several}"


def _appeared(spells: pl.DataFrame, form: str) -> str:
    if form not in (forms.CIRCLE, forms.THROWN):
        return ""
    seen = spells["seen_lat"].to_numpy(), spells["seen_lon"].to_numpy()
    points = geo.points_nm(*seen)
    middle = int(np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin())
    there = spells["mmsi"].filter(np.linalg.norm(points - points[middle], axis=1) < crowds.SPOT_NM).n_unique()
    ships, where = spells["mmsi"].n_unique(), _place(seen[0][middle], seen[1][middle])
    how_far = f", typically by {distance_text(np.median(spells['off_nm']))}," if form == forms.THROWN else ""
    if 2 * there <= ships:
        return f"{how_far} and appeared in several places round {where}"
    return f"{how_far} and{f' {there:,} of them' * (there < ships)} appeared near {where}"


def _place(lat: float, lon: float) -> str:
    return f"{position_text(lat, lon)}, {place_texts(np.array([lat]), np.array([lon]))[0]}"


def _times(start_s: float, end_s: float) -> str:
    start, end = (datetime.fromtimestamp(time_s, UTC) for time_s in (start_s, end_s))
    if end_s - start_s < 60:
        return f"at {start:%H:%M}"
    return f"from {start:%H:%M} " + (
        f"to {end:%H:%M}" if start.date() == end.date() else f"over {duration_text(end_s - start_s)}"
    )
