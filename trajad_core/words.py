"""Ships, times, distances and positions in words, the same on every page and in every export."""

import re
from datetime import date, datetime

from trajad_core.geo import METRES_PER_NM

DIRECTION_CONTROLS = re.compile("[\u061c\u200f\u202a-\u202e\u2066-\u2069]")
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
END_OF_RIGHT_TO_LEFT = re.compile(f"(?<={_RIGHT_TO_LEFT})(?! *{_RIGHT_TO_LEFT})")


def left_to_right(text: str | None) -> str:
    """A Hebrew or Arabic name, or a direction mark, must not draw the figures after it to its left."""
    return END_OF_RIGHT_TO_LEFT.sub("\u200e", DIRECTION_CONTROLS.sub("", text or ""))


def ship_label(name: str | None, mmsi: object) -> str:
    """A case of an area has no `mmsi`, and its name counts its ships."""
    if mmsi is None:
        return name or ""
    return f"{left_to_right(name)} ({mmsi})" if name else str(mmsi)


def time_span(start: datetime, end: datetime) -> str:
    if f"{start:%Y%m%d%H%M}" == f"{end:%Y%m%d%H%M}":
        return f"{start:%d %b %Y %H:%M} UTC"
    day = "" if end.date() == start.date() else f"{end:%d %b} "
    year = "" if end.year == start.year else f"{end:%Y} "
    return f"{start:%d %b %Y %H:%M} to {day}{year}{end:%H:%M} UTC"


def days_text(first: date, last: date) -> str:
    """Such as "1 – 7 Dec 2020"."""
    end = f"{last.day} {last:%b %Y}"
    if first == last:
        return end
    if first.year != last.year:
        return f"{first.day} {first:%b %Y} – {end}"
    return f"{first.day} – {end}" if first.month == last.month else f"{first.day} {first:%b} – {end}"


def score_text(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 100 else f"{score:.3g}"


def duration_text(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 72:
        return f"{hours / 24:.1f} days"
    return " ".join([f"{hours} h"] * (hours > 0) + [f"{minutes} min"] * (minutes > 0))


def distance_text(nm: float) -> str:
    if nm < 0.5:
        return f"{round(nm * METRES_PER_NM, -1):.0f} m"
    return f"{nm:.1f} nm" if nm < 100 else f"{nm:,.0f} nm"


def position_text(lat: float, lon: float, decimals: int = 1) -> str:
    """In degrees and minutes, as on a chart: 54°31.2′N 018°40.5′E."""
    return f"{_angle_text(lat, 2, decimals, 'NS')} {_angle_text(lon, 3, decimals, 'EW')}"


def _angle_text(angle_deg: float, digits: int, decimals: int, hemispheres: str) -> str:
    per_degree = 60 * 10**decimals
    degrees, rest = divmod(round(abs(angle_deg) * per_degree), per_degree)
    minutes = f"{rest / 10**decimals:0{3 + decimals}.{decimals}f}"
    return f"{degrees:0{digits}d}°{minutes}′{hemispheres[int(angle_deg < 0)]}"


def share_text(share: float) -> str:
    """Such as "35%", "0.4%" and "under 0.1%"."""
    return "under 0.1%" if share < 0.001 else f"{share:.{int(share < 0.0995)}%}"


def count_text(count: int, thing: str, plural: str | None = None) -> str:
    """Such as "1 ship" and "1,200 ships"."""
    return f"{count:,} {thing if count == 1 else plural or thing + 's'}"


def in_a_sentence(label: str) -> str:
    """Without its capital, unless it begins with an abbreviation such as GNSS."""
    return label if label[:2].isupper() else label[:1].lower() + label[1:]
