"""`trajad import`, `events`, `who` and `cases`: from files to a table."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from trajad_core.ais.options import ImportOptions
from trajad_core.commands.common import (
    AsJson,
    Changes,
    Files,
    LineWidth,
    Output,
    Preset,
    Reading,
    StderrProgress,
    Zones,
    print_summary,
    with_reading,
    zones_in,
)
from trajad_core.errors import TrajadError
from trajad_core.motion.settings import LINE_WIDTH_M
from trajad_core.progress import part

if TYPE_CHECKING:
    from trajad_core.store.work import Batching


@with_reading
def import_files(
    files: Files,
    reading: Reading,
    batching: "Batching",
    output: Output,
    as_json: AsJson = False,
) -> None:
    """Clean AIS files, split them into trajectories, and write every kept report."""
    from trajad_core.store.archive import import_archive

    progress = StderrProgress()
    summary = import_archive(files, output, reading.options(), batching, progress).to_dict()
    if not as_json:
        del summary["examples"], summary["files"]
    print_summary(summary, as_json)


@with_reading
def list_events(
    files: Files,
    reading: Reading,
    batching: "Batching",
    output: Output,
    preset: Preset = None,
    changes: Changes = None,
    zones: Zones = None,
    line_width: LineWidth = LINE_WIDTH_M,
    as_json: AsJson = False,
) -> None:
    """List every named event, unranked: stops, gaps, meetings, visits to zones and the rest."""
    from trajad_core.events.settings import chosen_settings
    from trajad_core.services.cases import events_of_archive
    from trajad_core.tables import check_output

    check_output(output, inputs=[*files, *(zones or ())])
    settings = partial(chosen_settings, preset, changes or ())
    settings()  # a wrong option is refused before the files are read
    areas = zones_in(zones, line_width)
    progress = StderrProgress()
    log, read = events_of_archive(files, output, reading.options(), settings, areas, batching, progress)
    summary = {
        **read.account(log.notes),
        "events": len(log.table),
        "by_kind": log.counts(),
        "berths_and_anchorages": len(log.stays),
        "rules_off": log.off,
        "rules_limited": log.limited,
    }
    print_summary(summary, as_json)


@with_reading
def ask_who(
    files: Files,
    reading: Reading,
    batching: "Batching",
    output: Output,
    point: Annotated[
        str | None,
        Option(metavar="LAT,LON", help="In degrees, or as 54°31.2′N 018°40.5′E. Or give --area instead."),
    ] = None,
    within_nm: Annotated[
        float | None, Option(metavar="R", help="Nautical miles from the point, or round the area.")
    ] = None,
    visits: Annotated[
        bool, Option("--visits", help="A row for each visit or crossing, not for each ship.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the ships that came near a point, into --area or over its lines, between --start and --end."""
    import polars as pl

    from trajad_core.services.who import VISITS_IN_ORDER, surroundings, who
    from trajad_core.store.archive import opened
    from trajad_core.store.who import NEAREST_FIRST
    from trajad_core.tables import check_output

    check_output(output, inputs=[*files, *([Path(reading.area)] if reading.area else [])])
    # A wrong place or time is refused before the files are read.
    surroundings(point, within_nm, reading.area)
    reading.without("area").options()
    ask = partial(
        who, point=point, within_nm=within_nm, area=reading.area, start=reading.start, end=reading.end
    )
    # Not as filters: the reports outside the area and the period show who crossed it unheard.
    reading = reading.without("area", "start", "end")
    progress = StderrProgress()
    with opened(files, output, reading.options(), batching, part(progress, 0, 0.9)) as read:
        progress(0.9, "Following each ship")
        found = pl.concat(ask(each.traffic(), each_visit=visits) for each in read.parts)
        found = found.sort(VISITS_IN_ORDER if visits else NEAREST_FIRST)
        read.write([found], output)
    counts = {"ships": found["mmsi"].n_unique(), **({"visits": len(found)} if visits else {})}
    print_summary({**counts, "silent": int(found["silent"].sum()), **read.summary.account()}, as_json)


@with_reading
def list_cases(
    reading: Reading,
    batching: "Batching",
    output: Output,
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE...", help="AIS files or folders, read as one.")
    ] = None,
    name: Annotated[
        str | None, Option(help="Instead of files: a data set of the workspace, whose ledger is listed.")
    ] = None,
    model: Annotated[Path | None, Option(help="Without one, a model is fitted on these files.")] = None,
    zones: Zones = None,
    line_width: LineWidth = LINE_WIDTH_M,
    preset: Preset = None,
    changes: Changes = None,
    set_aside: Annotated[
        bool, Option("--set-aside", help="Also write the routine that was set aside, after the cases.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List what to look at, most important first."""
    from trajad_core.cases.listing import with_shapes
    from trajad_core.events.settings import chosen_settings
    from trajad_core.model import file
    from trajad_core.services.cases import brief
    from trajad_core.services.importing import options_of_model
    from trajad_core.store.archive import opened
    from trajad_core.tables import check_output, is_map

    check_output(output, inputs=[*(files or ()), *(zones or ()), *filter(None, [model])])
    if name is not None:
        others = (files, model, zones, preset, changes, *vars(batching).values())
        if any(others) or reading.options() != ImportOptions():
            raise TrajadError(
                "With --name, the data set's own reports, model, zones and thresholds count. Give only "
                "--output, --set-aside and --json, or leave out --name to search files."
            )
        return _list_the_ledger(name, output, set_aside, as_json)
    if not files:
        raise TrajadError("Give AIS files to search, or --name and a data set of the workspace.")
    chosen_settings(preset, changes or ())  # a wrong option is refused before the files are read
    areas = zones_in(zones, line_width)
    trained = file.load(model) if model else None

    progress = StderrProgress()
    options = reading.options(options_of_model(trained.segmentation) if trained else None)
    with (
        opened(files, output, options, batching, part(progress, 0, 0.3), searched=True) as read,
    ):
        settings = chosen_settings(preset, changes or (), read.summary.sparse)
        briefing = brief(read, trained, settings, areas, part(progress, 0.3, 1))
        table = briefing.table(set_aside)
        read.write([with_shapes(table, briefing.cases) if is_map(output) else table], output)
    summary = {
        "cases": len(briefing.table()),
        "set_aside": briefing.set_aside_counts(),
        "model": briefing.model.settings.title if briefing.model else "none: too few trajectories",
        "rules_off": briefing.events.off,
        "rules_limited": briefing.events.limited,
        **read.summary.account(briefing.events.notes),
        "model_notes": briefing.model_notes,
    }
    print_summary(summary, as_json)


def _list_the_ledger(name: str, output: Path, set_aside: bool, as_json: bool) -> None:
    from trajad_core.cases.listing import with_shapes
    from trajad_core.services import findings, models, reviewing
    from trajad_core.services.datasets import dataset_called
    from trajad_core.services.opened import workspace
    from trajad_core.tables import is_map, write_table

    dataset_id = dataset_called(name)
    cases = reviewing.standing_cases(dataset_id, set_aside, StderrProgress())
    everything, log = reviewing.ledger_cases(dataset_id), findings.event_log(dataset_id)
    write_table(with_shapes(cases, everything) if is_map(output) else cases, output)
    model_id = models.model_id_of(dataset_id)
    summary = {
        "cases": len(reviewing.standing_cases(dataset_id)) if set_aside else len(cases),
        "set_aside": dict(everything["set_aside"].drop_nulls().value_counts(sort=True).rows()),
        "model": workspace().model(model_id).name if model_id else "none",
        "rules_off": log.off,
        "rules_limited": log.limited,
        "notes": list(log.notes),
        "reports": workspace().dataset(dataset_id).counts["reports"],
    }
    print_summary(summary, as_json)
