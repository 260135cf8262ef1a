"""Who sent a report: what its MMSI and IMO number say, and the senders that are no ships."""

import re
from datetime import timedelta

import polars as pl

from trajad_core.geo import distance_nm

# What an MMSI says about its owner.

# Shore stations (00), search aircraft (111) and aids to navigation (99).
NOT_A_SHIP = r"^(00[0-9]{7}|111[0-9]{6}|99[0-9]{7})$"
BEACONS = {"970": "AIS-SART", "972": "AIS man-overboard beacon", "974": "EPIRB"}
BEACON = r"^97[024][0-9]{6}$"
# What a transponder sends until it is set up, so that any number of ships may: 1193046 is 123456 in hex.
UNSET = r"^(0|1193046|12345678|123456789|987654321|[1-9]0{8}|2{9}|3{9}|4{9}|5{9}|6{9}|7{9}|8{9})$"
# An MMSI names one ship everywhere. Any other id, such as a file's own number, does so in one data set.
MMSI = r"^[0-9]{8,9}$"  # with 8 digits it has lost a leading zero


def is_mmsi(ship: str) -> bool:
    return re.match(MMSI, ship) is not None


def matching(labels: pl.Series, pattern: str) -> list[str]:
    """The distinct ids or names that match. It is quick on many rows of few ships."""
    distinct = labels.unique().cast(pl.String)
    return distinct.filter(distinct.str.contains(pattern)).to_list()


def flag_state(mmsi: str | int) -> str | None:
    """The country that issued this MMSI, or None when the id is not a ship's MMSI."""
    from pyais.constants import COUNTRY_MAPPING

    if not re.fullmatch(r"[2-7][0-9]{8}", text := str(mmsi)):
        return None
    _, country = COUNTRY_MAPPING.get(int(text[:3]), (None, None))
    return country


# A ship keeps its IMO number for life, under any MMSI, flag and name. But anyone can type one in.

# Typed in to fill the field. Some of them pass the check: 1234567, 9876543, 5555555 and 9999993.
PLACEHOLDER = r"^(0|1234567|9876543|[1-9]0{5}|1{6}|2{6}|3{6}|4{6}|5{6}|6{6}|7{6}|8{6}|9{6})"
# Not a file's own number, and not that of a ship's boat (98), which often gives its parent's IMO number.
OWN_MMSI = r"^([0-8][0-9]{7,8}|9[0-79][0-9]{6,7})$"
LEAST_HEARD_S = 5 * 60  # an MMSI that is heard more briefly came from a garbled message
HANDOVER_S = 15 * 60  # the new transponder may be switched on before the old one is switched off
SAME_LENGTH = 0.15  # two crews measure one ship within this share
FASTEST_KN = 30.0  # that a ship with an IMO number keeps up
SLACK_NM = 1.0  # for clocks that differ


def is_imo(number: pl.Expr) -> pl.Expr:
    """Whether it has seven digits, of which the last checks the others, and is no placeholder."""
    digits = [number.str.slice(at, 1).cast(pl.Int32, strict=False) for at in range(7)]
    weighed = pl.sum_horizontal(digit * (7 - at) for at, digit in enumerate(digits[:-1]))
    is_sound = number.str.contains("^[0-9]{7}$") & (weighed % 10 == digits[-1])
    return (is_sound & ~number.str.contains(PLACEHOLDER)).fill_null(False)


def handovers(spells: pl.DataFrame) -> pl.DataFrame:
    """Each time that an IMO number passed from one MMSI to another, on what can be one ship.

    A spell in which a ship was heard has `imo, mmsi, length, start_s, lat, lon, end_s, to_lat, to_lon`.
    The result has the first spell under the new MMSI, the columns of the one before with `_old`, and
    `silent_s` and `moved_nm` between them. It has nothing of a number that strangers share: ships that were
    heard at the same time, too far apart, or with different lengths.
    """
    heard_s = (pl.max("end_s") - pl.min("start_s")).over("imo", "mmsi")
    spells = spells.filter(
        is_imo(pl.col("imo")), pl.col("mmsi").str.contains(OWN_MMSI), heard_s >= LEAST_HEARD_S
    ).sort("imo", "start_s", "end_s", "mmsi")
    pairs = spells.with_columns(pl.all().shift().name.suffix("_old")).filter(
        pl.col("imo") == pl.col("imo_old"), pl.col("mmsi") != pl.col("mmsi_old")
    )
    moved_nm = distance_nm(*(pairs[name].to_numpy() for name in ("to_lat_old", "to_lon_old", "lat", "lon")))
    pairs = pairs.with_columns(silent_s=pl.col("start_s") - pl.col("end_s_old"), moved_nm=moved_nm)
    silent_s = pl.col("silent_s")
    is_as_long = (pl.col("length") / pl.col("length_old")).log().abs() <= SAME_LENGTH
    is_one_ship = (
        (silent_s >= -HANDOVER_S)
        & (pl.col("moved_nm") <= SLACK_NM + FASTEST_KN * silent_s.abs() / 3600)
        # One that goes on from where the other fell silent is the same, whatever length it now claims.
        & (is_as_long.fill_null(True) | (silent_s <= HANDOVER_S))
    )
    return pairs.filter(is_one_ship.all().over("imo"))


# Senders that pass for ships until their name is known, or how long they send.

# A buoy on a net or a longline has its battery in its name: "NET 07 82%", "BUOY 8 8V6" or "12345-7.9V".
BATTERY = r"(?i)\d ?%|\dV\d$|\d[.,]\d\d? ?V\b|\bV\d\d?[.,]\d$|\bBATT?\W?\d"
SHIP_M = 20  # buoys give no size, or a few metres
ADRIFT_KN = 5.0  # wind and tide carry a raft no faster
LONGER_THAN_A_TEST = timedelta(minutes=5)  # a test is one burst of messages, and a call one every minute


def net_buoys(rows: pl.DataFrame) -> pl.Series:
    """For rows with their particulars."""
    if "name" not in rows.columns or not (names := matching(rows["name"], BATTERY)):
        return pl.repeat(False, len(rows), eager=True)
    is_a_ship = (rows["length"] >= SHIP_M).fill_null(False) if "length" in rows.columns else False
    return rows["name"].is_in(names).fill_null(False) > is_a_ship


def beacon_tests(rows: pl.DataFrame) -> pl.Series:
    """For rows in order of ship and time. The reading has dropped those whose status shows a test."""
    if not (beacons := matching(rows["mmsi"], BEACON)):
        return pl.repeat(False, len(rows), eager=True)
    time, is_beacon = pl.col("time"), pl.col("mmsi").is_in(beacons)
    has_no_status = pl.col("status").is_null() if "status" in rows.columns else pl.lit(True)
    spell = (time.diff() > 3 * LONGER_THAN_A_TEST).fill_null(True).cum_sum()
    goes_on = (time.max() - time.min() >= LONGER_THAN_A_TEST) & (time.dt.truncate("1m").n_unique() > 2)
    # What sails on is a ship with a beacon's number.
    away_nm = (
        60 * (pl.col("lat").diff() ** 2 + (pl.col("lon").diff() * pl.col("lat").radians().cos()) ** 2).sqrt()
    )
    goes_on &= (away_nm * 3600 / time.diff().dt.total_seconds()).median().fill_null(0) < ADRIFT_KN
    return rows.select(is_beacon & has_no_status & ~goes_on.over("mmsi", spell)).to_series()
