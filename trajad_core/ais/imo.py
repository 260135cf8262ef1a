"""A ship keeps its IMO number for life, under any MMSI, flag and name. But anyone can type one in."""

import polars as pl

from trajad_core.geo import distance_nm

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
