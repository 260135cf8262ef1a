"""What a growing data set has shown about berths, anchorages and fairways, kept for each day."""

import hashlib
from contextlib import suppress
from datetime import date
from functools import lru_cache

from trajad_core.engine import record_of
from trajad_core.errors import TrajadError
from trajad_core.events.settings import EventSettings
from trajad_core.services.opened import workspace
from trajad_core.store.checksums import Damaged, read_checked, write_checked
from trajad_core.store.period import Period
from trajad_core.waters.record import TrafficRecord
from trajad_core.workspace.caches import code_digest

NEAREST_DAYS = 28  # so that a day costs the same in a year's data as in a month's
MOST_REPORTS = 2_000_000  # of a day: who lies where shows in thinned reports too


def record_beside(dataset_id: str, period: Period | None, settings: EventSettings) -> TrafficRecord | None:
    """Of the nearest days that the period does not wholly cover. None if there are none."""
    if period is None:
        return None
    days = workspace().dataset(dataset_id).days
    newest = max(days, default=None)

    def is_beside(day: date) -> bool:
        whole = Period.of_days(day, day)
        if day == newest:  # a feed may be filling it
            return period.end <= whole.start
        return whole.start < period.start or period.end < whole.end

    beside = sorted(
        filter(is_beside, days), key=lambda day: max(period.first_day - day, day - period.last_day)
    )
    return _merged(dataset_id, tuple((day, days[day]) for day in sorted(beside[:NEAREST_DAYS])), settings)


@lru_cache(maxsize=2)
def _merged(
    dataset_id: str, days: tuple[tuple[date, int], ...], settings: EventSettings
) -> TrafficRecord | None:
    return TrafficRecord.merged(_of_day(dataset_id, day, reports, settings) for day, reports in days)


def _of_day(dataset_id: str, day: date, reports: int, settings: EventSettings) -> TrafficRecord:
    folder = workspace().store(dataset_id).folder / "places"
    digest = hashlib.sha256(f"{code_digest()} {reports} {settings}".encode()).hexdigest()[:16]
    path = folder / f"{day}-{digest}.record"
    with suppress(OSError, Damaged):
        return TrafficRecord.from_bytes(read_checked(path))

    record = record_of(
        workspace().open_dataset(dataset_id, Period.of_days(day, day), most_reports=MOST_REPORTS), settings
    )
    with suppress(OSError, TrajadError):  # a full disk is no reason to withhold it
        folder.mkdir(exist_ok=True)
        kept_days = {str(each) for each in workspace().dataset(dataset_id).days} - {str(day)}
        for old in folder.glob("*.record"):
            if old.name.rpartition("-")[0] not in kept_days:
                old.unlink()
        write_checked(path, record.to_bytes())
    return record
