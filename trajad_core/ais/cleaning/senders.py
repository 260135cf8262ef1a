"""Senders that pass for ships until their name is known, or how long they send."""

from datetime import timedelta

import polars as pl

from trajad_core.ais.flags import BEACON, matching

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
