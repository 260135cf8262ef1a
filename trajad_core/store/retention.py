"""Which days a data set keeps when it is set to keep only so many.

They are counted back from `Manifest.counted_to`, which moves on only over days that have really passed. Days
with a wrong date lie beyond it: they are stored, push nothing out, and the analyst is asked.
"""

import time
from datetime import date

import numpy as np

from trajad_core.ais.plausible import usual_count
from trajad_core.store.manifest import Manifest
from trajad_core.store.period import ALL_TIME, DAY
from trajad_core.store.sources import name_of
from trajad_core.words import count_text, days_text

LONGEST_STEP_DAYS = 7  # to the next day of traffic. With day and month swapped, days lie a month apart
THIN_DAY_SHARE = 0.1  # of a usual day's reports


def count_from_latest_day(manifest: Manifest) -> None:
    latest = manifest.latest_day
    manifest.counted_to, manifest.counted_s = latest.isoformat() if latest else None, time.time()


def move_on(manifest: Manifest) -> None:
    """A day has passed if it follows on from the one before, or if as much time has passed on the clock."""
    latest = manifest.latest_day
    if not (latest and manifest.counted_to and manifest.counted_to <= latest.isoformat()):
        return count_from_latest_day(manifest)
    start = last = date.fromisoformat(manifest.counted_to)
    passed_days = round((time.time() - manifest.counted_s) / DAY.total_seconds())
    reports = manifest.reports_per_day
    thin = THIN_DAY_SHARE * usual_count(np.array(list(reports.values())))
    for day in days_in_doubt(manifest):
        follows = (day - last).days <= LONGEST_STEP_DAYS and max(reports.get(last, 0), reports[day]) >= thin
        if not (follows or (day - start).days <= passed_days):
            break
        last, manifest.counted_to, manifest.counted_s = day, day.isoformat(), time.time()


def days_in_doubt(manifest: Manifest) -> list[date]:
    counted_to = manifest.counted_to
    return [day for day in manifest.traffic_days if day.isoformat() > counted_to] if counted_to else []


def oldest_day_kept(manifest: Manifest) -> date:
    in_doubt = set(days_in_doubt(manifest))
    return _oldest_of([day for day in manifest.traffic_days if day not in in_doubt], manifest.keep_days)


def days_to_delete(manifest: Manifest, keep_days: int | None) -> dict[date, int]:
    """With their reports, if so many are kept back from the very latest day."""
    oldest = _oldest_of(manifest.traffic_days, keep_days)
    return {day: reports for day, reports in manifest.reports_per_day.items() if day < oldest}


def question(manifest: Manifest) -> str | None:
    """While days are held that only days in doubt would push out. It lacks the ways to answer."""
    in_doubt, held = days_in_doubt(manifest), days_to_delete(manifest, manifest.keep_days)
    if not (in_doubt and held and manifest.keep_days):
        return None
    files = sorted({name_of(source) for day in in_doubt for source in manifest.days[day].sources})
    more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
    return (
        f"The reports of {days_text(in_doubt[0], in_doubt[-1])} ({', '.join(files[:3])}{more}) do not follow "
        f"on from the days before. Keeping only {count_text(manifest.keep_days, 'day')} back from them would "
        f"delete {count_text(sum(held.values()), 'report')} of {days_text(min(held), max(held))}, so these "
        "are still kept."
    )


def _oldest_of(days: list[date], keep_days: int | None) -> date:
    return days[-keep_days] if keep_days and len(days) >= keep_days else ALL_TIME.first_day
