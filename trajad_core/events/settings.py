"""The thresholds of the rules. Each carries the label, help and range that the dashboard shows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from trajad_core.errors import TrajadError

LINE_WIDTH_M = 500.0  # of a zone drawn as a line. Here, and not with the zones, because --help reads it

VERSION = 1


def _setting(default: float, group: str, label: str, least: float, most: float, help_: str) -> Any:
    return field(
        default=default, metadata={"group": group, "label": label, "range": (least, most), "help": help_}
    )


@dataclass(frozen=True)
class EventSettings:
    """The defaults suit coastal receivers."""

    gap_minutes: float = _setting(
        15.0, "Gap", "Silent for at least (min)", 2, 10_000, "Shorter silences are never reported."
    )
    gap_intervals: float = _setting(
        6.0,
        "Gap",
        "Times the ship's own interval",
        2,
        1000,
        "The silence must also be this many times the ship's usual time between reports.",
    )
    gap_longest_hours: float = _setting(
        48.0, "Gap", "Silent for at most (h)", 1, 10_000, "A ship that is away for longer has left the area."
    )
    heard_within_nm: float = _setting(
        25.0,
        "Gap",
        "Others heard within (nm)",
        1,
        2000,
        "With no other ship heard this near during the silence, the receiver was at fault.",
    )

    jump_nm: float = _setting(
        1.0, "Jump", "At least (nm)", 0.1, 1000, "Shorter jumps are taken for errors of the clock or the GPS."
    )
    interference_ships: int = _setting(
        3, "Jump", "Ships for GNSS interference", 2, 100, "This many ships jumping together make one event."
    )

    slow_kn: float = _setting(
        2.0,
        "Loitering and rendezvous",
        "Slower than (kn)",
        0.5,
        8,
        "Measured from positions two minutes or more apart.",
    )
    loitering_minutes: float = _setting(
        120.0,
        "Loitering and rendezvous",
        "Loitering lasts (min)",
        10,
        10_000,
        "A spell spent mostly by the shore, at a berth or in an anchorage does not count.",
    )
    rendezvous_m: float = _setting(
        250.0,
        "Loitering and rendezvous",
        "Rendezvous within (m)",
        20,
        5000,
        "Twice as far apart also counts if it lasts four times as long.",
    )
    rendezvous_minutes: float = _setting(
        30.0,
        "Loitering and rendezvous",
        "Rendezvous lasts (min)",
        10,
        10_000,
        "How long both ships are slow and close.",
    )
    bridge_minutes: float = _setting(
        45.0,
        "Loitering and rendezvous",
        "Bridge silences up to (min)",
        5,
        1440,
        "Across a longer silence, nothing is assumed about what the ship did.",
    )

    stay_ships: int = _setting(
        3,
        "Berths and anchorages",
        "Distinct ships",
        2,
        12,
        "A place is a berth or an anchorage once this many ships have lain there.",
    )
    anchorage_nm: float = _setting(
        0.6,
        "Berths and anchorages",
        "Anchored within (nm)",
        0.1,
        5,
        "How near each other those ships lie in an anchorage.",
    )
    shore_m: float = _setting(
        350.0,
        "Berths and anchorages",
        "Near the shore within (m)",
        0,
        2000,
        "A slow ship this near to land is taken to be berthing. 0 turns this off.",
    )

    drift_least_kn: float = _setting(
        1.0, "Drift", "From (kn)", 0.2, 10, "Slower than this, the course is mostly noise."
    )
    drift_most_kn: float = _setting(5.0, "Drift", "Up to (kn)", 0.5, 15, "Faster ships are under power.")
    drift_deg: float = _setting(
        45.0, "Drift", "Heading off course by (°)", 10, 170, "The angle between the bow and the movement."
    )
    drift_minutes: float = _setting(10.0, "Drift", "Lasts (min)", 2, 1440, "Shorter spells are turns.")
    drift_m: float = _setting(
        500.0, "Drift", "Carries the ship (m)", 50, 50_000, "Less is a swing round the anchor."
    )

    stop_from_kn: float = _setting(7.0, "Sudden stop", "From over (kn)", 3, 40, "The speed before the stop.")
    stop_to_kn: float = _setting(1.0, "Sudden stop", "To under (kn)", 0.2, 2.9, "The speed after it.")
    stop_seconds: float = _setting(
        30.0,
        "Sudden stop",
        "Within (s)",
        5,
        600,
        "Or from one report to the next, if they are at most three times this apart.",
    )
    stop_held_seconds: float = _setting(
        60.0, "Sudden stop", "Held for (s)", 10, 3600, "A shorter stop is taken for a faulty speed."
    )

    zone_slow_kn: float = _setting(
        3.0,
        "Zone",
        "Slow under (kn)",
        0.5,
        20,
        "A ship also counts as slow well below both its own speed and the lane's.",
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, (least, most) = getattr(self, setting.name), setting.metadata["range"]
            if not isinstance(value, int | float) or not least <= value <= most:
                raise TrajadError(
                    f"{setting.name} must be a number from {least:g} to {most:g}, not {value!r}."
                )

    def to_dict(self) -> dict[str, float]:
        return {"version": VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> EventSettings:
        values = dict(stored)
        if values.pop("version", VERSION) != VERSION:
            raise TrajadError("These event settings were saved by another version of trajad. Set them again.")
        known = [setting.name for setting in fields(cls)]
        if unknown := sorted(values.keys() - known):
            raise TrajadError(f'There is no event setting "{unknown[0]}". Choose from: {", ".join(known)}.')
        return cls(**values)


PRESETS: dict[str, EventSettings] = {
    "coastal": EventSettings(),
    # Global Fishing Watch's values, for satellite reception with hours between reports.
    "open_sea": EventSettings(
        gap_minutes=360.0,
        gap_intervals=4.0,
        gap_longest_hours=720.0,
        heard_within_nm=300.0,
        jump_nm=5.0,
        rendezvous_m=500.0,
        rendezvous_minutes=120.0,
        bridge_minutes=240.0,
        anchorage_nm=1.0,
        shore_m=1000.0,
    ),
}


def default_settings(sparse: bool) -> EventSettings:
    """Between sparse reports, the coastal thresholds would find no slow spell at all."""
    return PRESETS["open_sea" if sparse else "coastal"]


def chosen_settings(preset: str | None, changes: Iterable[str] = (), sparse: bool = False) -> EventSettings:
    """A preset by name, or else the default, with changes written as NAME=VALUE."""
    settings = PRESETS.get(preset.lower().replace("-", "_")) if preset else default_settings(sparse)
    if settings is None:
        raise TrajadError(f'There is no preset "{preset}". Choose coastal or open-sea.')
    values = settings.to_dict()
    for change in changes:
        name, _, value = change.partition("=")
        try:
            values[name.strip().replace("-", "_")] = float(value)
        except ValueError:
            raise TrajadError(
                f'Write a threshold as NAME=NUMBER, such as gap_minutes=30, not "{change}".'
            ) from None
    return EventSettings.from_dict(values)
