"""The thresholds that several rules share. Free of heavy imports: --help reads it."""

from typing import NamedTuple, Protocol

LINE_WIDTH_M = 500.0  # of a zone drawn as a line


class Setting(NamedTuple):
    """One threshold, as the dashboard shows it and `--set` names it."""

    name: str
    default: float  # suits coastal receivers. An int allows only whole numbers in the dashboard.
    range: tuple[float, float]
    label: str
    help: str
    open_sea: float | None = None  # Global Fishing Watch's value, for hours between reports


class Thresholds(Protocol):
    """The value of each `Setting`, under its name. `EventSettings` is the one in use."""

    def __getattr__(self, name: str) -> float: ...
    def __hash__(self) -> int: ...


SILENCES = (
    Setting("gap_minutes", 15.0, (2, 10_000), "Silent for at least (min)",
            "Shorter silences are never reported.", open_sea=360.0),
    Setting("gap_intervals", 6.0, (2, 1000), "Times the ship's own interval",
            "The silence must also be this many times the ship's usual time between reports.", open_sea=4.0),
)  # fmt: skip
JUMPS = (
    Setting("jump_nm", 1.0, (0.1, 1000), "At least (nm)",
            "Shorter jumps are taken for errors of the clock or the GPS.", open_sea=5.0),
)  # fmt: skip
SLOW_SPELLS = (
    Setting("slow_kn", 2.0, (0.5, 8), "Slower than (kn)",
            "Measured from positions two minutes or more apart."),
    Setting("bridge_minutes", 45.0, (5, 1440), "Bridge silences up to (min)",
            "Across a longer silence, nothing is assumed about what the ship did.", open_sea=240.0),
)  # fmt: skip
BRISK_STOPS = (
    Setting("stop_from_kn", 7.0, (3, 40), "From over (kn)", "The speed before the stop."),
    Setting("stop_to_kn", 1.0, (0.2, 2.9), "To under (kn)", "The speed after it."),
    Setting("stop_seconds", 30.0, (5, 600), "Within (s)",
            "Or from one report to the next, if they are at most three times this apart."),
)  # fmt: skip
BERTHS = (
    Setting("stay_ships", 3, (2, 12), "Distinct ships",
            "A place is a berth or an anchorage once this many ships have lain there."),
    Setting("anchorage_nm", 0.6, (0.1, 5), "Anchored within (nm)",
            "How near each other those ships lie in an anchorage.", open_sea=1.0),
    Setting("shore_m", 350.0, (0, 2000), "Near the shore within (m)",
            "A slow ship this near to land is taken to be berthing. 0 turns this off.", open_sea=1000.0),
)  # fmt: skip
