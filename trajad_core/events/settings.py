"""The thresholds of all rules, as one value that can be stored, and the presets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, make_dataclass
from typing import TYPE_CHECKING, Any

from trajad_core.errors import TrajadError
from trajad_core.events.rules import RULES
from trajad_core.motion.settings import BERTHS, SLOW_SPELLS

VERSION = 1
# By the heading under which the dashboard shows them.
GROUPS = {rule.label: rule.settings for rule in RULES.values() if rule.settings} | {
    "Slow spells": SLOW_SPELLS,
    "Berths and anchorages": BERTHS,
}
SETTINGS = {setting.name: setting for group in GROUPS.values() for setting in group}
_Fields: Any = make_dataclass(
    "EventSettings", [(name, float, setting.default) for name, setting in SETTINGS.items()], frozen=True
)


class EventSettings(_Fields):
    """A frozen dataclass with a field for each of the SETTINGS. The defaults suit coastal receivers."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> float: ...

    def __init__(self, **values: float) -> None:
        super().__init__(**values)
        for setting in SETTINGS.values():
            value, (least, most) = getattr(self, setting.name), setting.range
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
        if unknown := sorted(values.keys() - SETTINGS):
            raise TrajadError(
                f'There is no event setting "{unknown[0]}". Choose from: {", ".join(SETTINGS)}.'
            )
        return cls(**values)


PRESETS: dict[str, EventSettings] = {
    "coastal": EventSettings(),
    "open_sea": EventSettings(**{name: each.open_sea for name, each in SETTINGS.items() if each.open_sea}),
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
