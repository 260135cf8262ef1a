"""What an MMSI says about its owner."""

import re

# Shore stations (00), search aircraft (111), aids to navigation (99) and distress beacons (970, 972, 974).
_NOT_A_SHIP = re.compile(r"(?=\d{9}$)(00|111|99|97[024])")
# An MMSI names one ship everywhere. Any other id, such as a file's own number, does so in one data set.
MMSI = r"^[0-9]{8,9}$"  # with 8 digits it has lost a leading zero


def is_mmsi(ship: str) -> bool:
    return re.match(MMSI, ship) is not None


def is_ship(mmsi: str) -> bool:
    """Short ids, and ids that are no MMSI at all, are ships."""
    return _NOT_A_SHIP.match(mmsi) is None


def flag_state(mmsi: str | int) -> str | None:
    """The country that issued this MMSI, or None when the id is not a ship's MMSI."""
    from pyais.constants import COUNTRY_MAPPING

    if not re.fullmatch(r"[2-7][0-9]{8}", text := str(mmsi)):
        return None
    _, country = COUNTRY_MAPPING.get(int(text[:3]), (None, None))
    return country
