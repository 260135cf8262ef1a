"""What the commands share: their options, and how they print progress and their summary."""

import functools
import inspect
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from io import TextIOWrapper
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.ais.options import FIELDS, UNITS, ImportOptions, Question, Segmentation
from trajad_core.errors import TrajadError

if TYPE_CHECKING:
    from trajad_core.waters.zones import Zone

Output = Annotated[Path, Option("--output", "-o", help="A .csv, .parquet, .geojson or .gpkg file.")]
AsJson = Annotated[bool, Option("--json", help="Print the summary as one JSON object.")]


# For the commands that look for events
Preset = Annotated[
    str | None,
    Option(help="The thresholds to start from: coastal or open-sea. Open-sea if reports are sparse."),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change one threshold, such as gap_minutes=30."),
]
Zones = Annotated[
    list[Path] | None,
    Option(help="A GIS file of zones, such as cables or a chart. May be given several times."),
]
LineWidth = Annotated[float, Option(help="Metres, for zone lines without a width_m property.")]


def zones_in(paths: Sequence[Path] | None, line_width_m: float) -> Sequence["Zone"]:
    """What was left out of the file is said on standard error."""
    from trajad_core.waters.zone_files import read_zones

    zones = read_zones(paths or (), line_width_m)
    for note in zones.notes:
        print(note, file=sys.stderr)
    return zones


class StderrProgress:
    """One line on standard error each time the work moves on to something else, or by a tenth."""

    def __init__(self) -> None:
        self._last: tuple[int, str] | None = None

    def __call__(self, share: float, doing: str) -> None:
        if (now := (int(share * 10), doing)) != self._last:
            self._last = now
            print(f"{share:4.0%} {doing}", file=sys.stderr)


def print_summary(summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary, default=str))
    else:
        # Column and file names may have letters that a Windows pipe lacks.
        cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
        _print_lines(summary, indent="")


def _print_lines(summary: Mapping[str, Any], indent: str) -> None:
    for key, value in summary.items():
        label = f"{indent}{key.replace('_', ' ')}:"
        if value is None or (isinstance(value, Mapping | list) and not value):
            continue
        if isinstance(value, Mapping):
            print(label)
            _print_lines(value, indent + "  ")
        elif isinstance(value, list):
            print(label, *(f"{indent}  {item}" for item in value), sep="\n")
        else:
            print(label, f"{value:.6g}" if isinstance(value, float) else value)


# The options that say how files are read, written once for every command that takes files.

Files = Annotated[list[Path], Argument(metavar="FILE...", help="AIS files or folders, read as one.")]

_USUAL = Segmentation()
_FIELDS = ", ".join(FIELDS)
_UNITS = "; ".join(f"{name}: {', '.join(units)}" for name, units in UNITS.items())
_ANSWERS = {
    "mapping": "Use --column FIELD=COLUMN, for instance --column lat=Y.",
    "units": "Use --unit FIELD=UNIT or --column FIELD=COLUMN; --help lists the units.",
    "date_order": "Use --date-order day-first, month-first or year-first.",
    "time_zone": "Use --time-zone, for instance --time-zone Europe/Warsaw.",
    "other_waters": "Move it out of the folder, or use --other-waters to add it.",
}


# Each is named as `import_options` names it: its type, what --help calls its value, and its help.
READING: dict[str, tuple[Any, str, str]] = {
    "column": (list[str], "FIELD=COLUMN", f"Name a field's column; FIELD= for none. Fields: {_FIELDS}."),
    "unit": (list[str], "FIELD=UNIT", f"A field's unit. {_UNITS}."),
    "date_order": (str, "ORDER", "day-first, month-first or year-first, for 03/04/25."),
    "time_zone": (str, "ZONE", "Of times that name none, such as Europe/Warsaw. Default UTC."),
    "area": (str, "AREA", "Keep WEST,SOUTH,EAST,NORTH, a named sea such as gdansk, or a polygon file."),
    "start": (str, "TIME", "Keep reports from this UTC date or time."),
    "end": (str, "TIME", "Keep reports up to this UTC time, or through this date."),
    "ship_type": (list[str], "TYPE", f"Keep these ships: {', '.join(SHIP_TYPES)}."),
    "min_speed": (float, "KNOTS", f"A slower ship is stopped. Default {_USUAL.min_speed_kn:g}."),
    "max_gap": (float, "MINUTES", f"A longer silence ends a trajectory. Default {_USUAL.max_gap_min:g}."),
    "sparse_gap": (
        float,
        "MINUTES",
        f"The same for a ship seldom heard. Default {_USUAL.sparse_gap_min:g}; off with --max-gap.",
    ),
    "stay": (float, "MINUTES", f"A stop this long ends a trajectory. Default {_USUAL.stay_min:g}."),
    "min_duration": (float, "MINUTES", f"The shortest trajectory. Default {_USUAL.min_duration_min:g}."),
    "min_fixes": (int, "N", f"The fewest fixes in a trajectory. Default {_USUAL.min_fixes}."),
}
# For archives that are too large to load at once. Each is named as in `Batching`.
BATCHING: dict[str, tuple[Any, str, str]] = {
    "scheduler": (str, "ADDRESS", "Run on a Dask cluster that shares these files, such as tcp://HOST:8786."),
    "work_folder": (
        Path,
        "FOLDER",
        "Where a large job keeps its work, to resume. Default: beside the output.",
    ),
    "part_rows": (int, "N", "Rows that a large job holds at once; fewer need less memory. Default 2000000."),
}


class Reading(SimpleNamespace):
    """The READING options as typed."""

    def options(self, usual: ImportOptions | None = None) -> ImportOptions:
        """`usual` supplies defaults, such as a model's; what the analyst typed overrides them."""
        from trajad_core.services.importing import import_options

        typed = dict(vars(self))
        for name in ("column", "unit"):
            typed[name] = _pairs(typed.get(name), f"--{name}")
        return import_options(usual, **typed)

    def without(self, *names: str) -> "Reading":
        return Reading(**vars(self) | dict.fromkeys(names))


def _pairs(typed: list[str] | None, flag: str) -> dict[str, str]:
    for text in typed or ():
        if "=" not in text:
            raise TrajadError(f'{flag} takes FIELD=VALUE, not "{text}".')
    return {name.strip().lower(): value for name, _, value in (text.partition("=") for text in typed or ())}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a Typer command the READING options as its `reading`, and the BATCHING ones if it has `batching`.

    To a question about a file it adds the option that answers it.
    """
    own = dict(inspect.signature(command).parameters)
    batching = BATCHING if own.pop("batching", None) else {}
    del own["reading"]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own.values()]
    for name, (kind, metavar, help) in (batching | READING).items():
        option = Option(f"--{name.replace('_', '-')}", metavar=metavar, help=help, show_default=False)
        hint = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint))

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        given["reading"] = Reading(**{name: given.pop(name) for name in READING})
        if batching:
            from trajad_core.store.work import Batching

            given["batching"] = Batching(**{name: given.pop(name) for name in batching})
        try:
            command(**given)
        except Question as question:
            raise TrajadError(f"{question} {_ANSWERS[question.about]}") from None

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
