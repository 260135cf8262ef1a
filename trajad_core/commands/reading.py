"""The options that say how files are read, written once for every command that takes files."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.ais.options import FIELDS, UNITS, ImportOptions, Question, Segmentation
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress

if TYPE_CHECKING:
    from trajad_core.ais.summary import Summary
    from trajad_core.ais.trajectories import Trajectories

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="AIS files or folders, read as one.")]

_USUAL = Segmentation()
_UNITS = "; ".join(f"{name}: {', '.join(units)}" for name, units in UNITS.items())
_ANSWERS = {
    "mapping": "Use --column FIELD=COLUMN, for instance --column lat=Y.",
    "units": "Use --unit FIELD=UNIT or --column FIELD=COLUMN; --help lists the units.",
    "date_order": "Use --date-order day-first, month-first or year-first.",
    "time_zone": "Use --time-zone, for instance --time-zone Europe/Warsaw.",
    "other_waters": "Move it out of the folder, or use --other-waters to add it.",
}


def _option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True)
class Reading:
    """The reading options as typed."""

    column: Annotated[
        list[str] | None,
        _option(
            "--column",
            "FIELD=COLUMN",
            f"Name a field's column; FIELD= for none. Fields: {', '.join(FIELDS)}.",
        ),
    ] = None
    unit: Annotated[list[str] | None, _option("--unit", "FIELD=UNIT", f"A field's unit. {_UNITS}.")] = None
    date_order: Annotated[
        str | None, _option("--date-order", "ORDER", "day-first, month-first or year-first, for 03/04/25.")
    ] = None
    time_zone: Annotated[
        str | None,
        _option("--time-zone", "ZONE", "Of times that name none, such as Europe/Warsaw. Default UTC."),
    ] = None
    area: Annotated[
        str | None,
        _option(
            "--area", "AREA", "Keep WEST,SOUTH,EAST,NORTH, a named sea such as gdansk, or a polygon file."
        ),
    ] = None
    start: Annotated[str | None, _option("--start", "TIME", "Keep reports from this UTC date or time.")] = (
        None
    )
    end: Annotated[
        str | None, _option("--end", "TIME", "Keep reports up to this UTC time, or through this date.")
    ] = None
    ship_type: Annotated[
        list[str] | None, _option("--ship-type", "TYPE", f"Keep these ships: {', '.join(SHIP_TYPES)}.")
    ] = None
    min_speed: Annotated[
        float | None,
        _option("--min-speed", "KNOTS", f"A slower ship is stopped. Default {_USUAL.min_speed_kn:g}."),
    ] = None
    max_gap: Annotated[
        float | None,
        _option(
            "--max-gap", "MINUTES", f"A longer silence ends a trajectory. Default {_USUAL.max_gap_min:g}."
        ),
    ] = None
    sparse_gap: Annotated[
        float | None,
        _option(
            "--sparse-gap",
            "MINUTES",
            f"The same for a ship seldom heard. Default {_USUAL.sparse_gap_min:g}; off with --max-gap.",
        ),
    ] = None
    stay: Annotated[
        float | None,
        _option("--stay", "MINUTES", f"A stop this long ends a trajectory. Default {_USUAL.stay_min:g}."),
    ] = None
    min_duration: Annotated[
        float | None,
        _option(
            "--min-duration", "MINUTES", f"The shortest trajectory. Default {_USUAL.min_duration_min:g}."
        ),
    ] = None
    min_fixes: Annotated[
        int | None,
        _option("--min-fixes", "N", f"The fewest fixes in a trajectory. Default {_USUAL.min_fixes}."),
    ] = None

    def options(self, usual: ImportOptions | None = None) -> ImportOptions:
        """`usual` supplies defaults, such as a model's; what the analyst typed overrides them."""
        from trajad_core.services.importing import import_options

        pairs: dict[str, Any] = {
            "column": _pairs(self.column, "--column"),
            "unit": _pairs(self.unit, "--unit"),
        }
        return import_options(usual, **vars(self) | pairs)

    def trajectories(self, files: Sequence[Path], progress: Progress) -> tuple[Trajectories, Summary]:
        """Without the reports, whose memory the work that follows needs."""
        from trajad_core.ais.loading import load

        with naming_options():
            traffic = load(files, self.options(), progress)
        return traffic.trajectories, traffic.summary


@contextmanager
def naming_options() -> Iterator[None]:
    """Add to a question about a file the option that answers it."""
    try:
        yield
    except Question as question:
        raise TrajadError(f"{question} {_ANSWERS[question.about]}") from None


def _pairs(typed: list[str] | None, flag: str) -> dict[str, str]:
    for text in typed or ():
        if "=" not in text:
            raise TrajadError(f'{flag} takes FIELD=VALUE, not "{text}".')
    return {name.strip().lower(): value for name, _, value in (text.partition("=") for text in typed or ())}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a Typer command all of Reading's options, and hand them over as its `reading` parameter."""
    own = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(command, eval_str=True).parameters.values()
        if parameter.name != "reading"
    ]
    # Under other names than the command's own parameters may have.
    shared = [
        inspect.Parameter(f"reading_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        for name, hint in get_type_hints(Reading, include_extras=True).items()
    ]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        typed = {field.name: given.pop(f"reading_{field.name}", None) for field in fields(Reading)}
        command(reading=Reading(**typed), **given)

    with_options.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return with_options
