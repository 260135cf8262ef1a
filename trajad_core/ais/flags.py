"""What an MMSI says about its owner."""

import re

import polars as pl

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
