"""The kinds of event, and what a rule hands back."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Kind:
    label: str
    colour: tuple[int, int, int]  # mostly from Okabe and Ito's colour-blind-safe set
    meaning: str


KINDS: dict[str, Kind] = {
    "gap": Kind("Gap", (40, 40, 40), "A ship falls silent where and while other ships are heard."),
    "jump": Kind("Jump", (204, 121, 167), "A position moves faster than any ship can."),
    "shared_mmsi": Kind("Shared MMSI", (120, 70, 170), "Two ships send on one MMSI at the same time."),
    "loitering": Kind("Loitering", (230, 159, 0), "A ship stays slow, away from where ships usually stay."),
    "drift": Kind("Drift", (86, 180, 233), "A ship moves slowly in another direction than its bow points."),
    "sudden_stop": Kind("Sudden stop", (213, 94, 0), "A ship loses all its speed within seconds."),
    "rendezvous": Kind("Rendezvous", (0, 158, 115), "Two slow ships stay close together in open water."),
    "interrupted": Kind(
        "Passage interrupted",
        (0, 114, 178),
        "A ship breaks off a steady passage: it loops, turns back or stops.",
    ),
    "stopped": Kind("Stopped in traffic", (140, 81, 10), "A ship stops where other ships pass through."),
    "zone": Kind("Zone", (165, 15, 55), "A ship enters one of your zones, or slows or stops in it."),
}


class Event(NamedTuple):
    row: int  # the report that gives the ship, its trajectory and, unless `at` is set, the place
    start_s: float
    end_s: float
    sentence: str
    at: tuple[float, float] | None = None  # lat, lon
    other_row: int | None = None  # a report of the second ship
    ships: int = 1
    zone: str | None = None
    # For the ranking of cases. How unusual this is for such a ship in such a place: near 0 for an everyday
    # example of its kind, 1 for a strong one, and more for an extreme one.
    rarity: float = 0.5
    routine: str | None = None  # the ordinary reason that the rule sees for it, such as "poor reception"


class RuleOff(Exception):
    """The data lacks what a rule needs. The message tells the analyst what."""
