"""What the commands share: how they print progress and their summary."""

import json
import sys
from collections.abc import Mapping
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, cast

import typer

Output = Annotated[Path, typer.Option("--output", "-o", help="A .csv, .parquet, .geojson or .gpkg file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as one JSON object.")]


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
