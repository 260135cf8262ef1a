"""Spans of time in seconds, and moments in UTC."""

from datetime import UTC, datetime

MINUTE_S = 60
HOUR_S = 60 * MINUTE_S
DAY_S = 24 * HOUR_S


def in_utc(moment: datetime) -> datetime:
    """A time that names no zone is UTC, as everywhere in trajad."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
