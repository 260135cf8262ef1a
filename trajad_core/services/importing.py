"""Reading traffic, with the options named as the command line names them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from trajad_core.ais.areas import parse_area
from trajad_core.ais.columns.vocabulary import SHIP_TYPES
from trajad_core.ais.loading import Rows, assemble, load
from trajad_core.ais.options import ImportOptions, Segmentation
from trajad_core.ais.traffic import Traffic
from trajad_core.errors import TrajadError
from trajad_core.progress import Progress, silent
from trajad_core.services.settings import names_in


def import_options(
    usual: ImportOptions | None = None,
    *,
    column: Mapping[str, str] | None = None,
    unit: Mapping[str, str] | None = None,
    date_order: str | None = None,
    time_zone: str | None = None,
    area: str | Path | Sequence[float] | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    ship_type: str | Sequence[str] | None = None,
    min_speed: float | None = None,
    max_gap: float | None = None,
    sparse_gap: float | None = None,
    stay: float | None = None,
    min_duration: float | None = None,
    min_fixes: int | None = None,
) -> ImportOptions:
    """`usual`, such as a model's or a data set's options, changed by what the analyst gave."""
    usual = usual or ImportOptions()
    if max_gap is not None and sparse_gap is None:  # a limit that was asked for is not stretched unasked
        sparse_gap = 0.0
    splitting = _given(
        min_speed_kn=min_speed,
        max_gap_min=max_gap,
        sparse_gap_min=sparse_gap,
        stay_min=stay,
        min_duration_min=min_duration,
        min_fixes=min_fixes,
    )
    if area is not None and not isinstance(area, str | Path):
        area = ",".join(map(str, area))
    spelling = {name.lower(): name for name in SHIP_TYPES}
    reading = _given(
        mapping=column or None,
        units=unit or None,
        date_order=date_order,
        time_zone=time_zone,
        area=parse_area(str(area)) if area else None,
        start=str(start) if start else None,
        end=str(end) if end else None,
        ship_types=tuple(spelling.get(name.lower(), name) for name in names_in(ship_type)) or None,
    )
    return replace(usual, **reading, segmentation=replace(usual.segmentation, **splitting))


def options_of_model(segmentation: Mapping[str, Any]) -> ImportOptions:
    """New traffic is split as the traffic was that a model learnt from."""
    return ImportOptions(segmentation=Segmentation.from_dict(segmentation))


def read(
    source: Any, usual: ImportOptions | None = None, progress: Progress = silent, **options: Any
) -> Traffic:
    """Paths or a data frame as traffic. Traffic that was split by default is split again as `usual` says."""
    if not isinstance(source, Traffic):
        return load(source, import_options(usual, **options), progress)
    if options:
        raise TrajadError(f"This traffic is already read. Give {', '.join(options)} to trajad.read instead.")
    rows = source.uncleaned
    if usual and rows and rows.options.segmentation == Segmentation() != usual.segmentation:
        summary = replace(rows.summary, segmentation=usual.segmentation.to_dict())
        splitting = replace(rows.options, segmentation=usual.segmentation)
        return assemble(Rows(rows.kept, rows.particulars, summary), splitting, progress)
    return source


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
