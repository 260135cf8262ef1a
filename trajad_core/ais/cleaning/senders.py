"""Senders that pass for ships until their name is known."""

import polars as pl

from trajad_core.ais.flags import matching

# A buoy on a net or a longline ends its name with its battery: "NET 07 82%", "BUOY 8 8V6" or "12345-7.9V".
BATTERY = r"(?i)(\d ?%|(^|\D)1?\dV\d|\d[.,]\d\d? ?V)$"
SHIP_M = 20  # buoys give no size, or a few metres


def net_buoys(rows: pl.DataFrame) -> pl.Series:
    """For rows with their particulars."""
    if "name" not in rows.columns or not (names := matching(rows["name"], BATTERY)):
        return pl.repeat(False, len(rows), eager=True)
    is_a_ship = (rows["length"] >= SHIP_M).fill_null(False) if "length" in rows.columns else False
    return rows["name"].is_in(names).fill_null(False) > is_a_ship
