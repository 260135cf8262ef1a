"""Spans of time, moments in UTC, and telling speeds. Free of heavy imports: --help reads it."""

from datetime import UTC, datetime

MINUTE_S = 60
HOUR_S = 60 * MINUTE_S
DAY_S = 24 * HOUR_S


def in_utc(moment: datetime) -> datetime:
    """A time that names no zone is UTC, as everywhere in trajad."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


# The speeds that part a ship at rest from one under way.
MOORED_KN = 0.2  # under it a ship is made fast or aground: one at anchor or adrift moves more
MOVING_KN = 0.5  # under it, what looks like movement is GPS noise or a swing at anchor
STOPPED_KN = 1.0  # under it a ship has stopped, though wind and current may still carry it
STEERAGE_KN = 1.5  # under it a course taken from positions is mostly noise
UNDER_WAY_KN = 2.0  # above it a ship is surely going somewhere
UNDER_POWER_KN = 4.0  # no current or gale carries a ship faster, and a pilot boards at more
PASSING_KN = 5.0  # a slower ship is manoeuvring, berthing or fishing
