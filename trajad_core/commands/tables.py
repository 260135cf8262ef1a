"""`trajad import` and `trajad events`: from files to a table, with no model."""

from functools import partial

from trajad_core.commands.common import (
    AsJson,
    Changes,
    LineWidth,
    Output,
    PartRows,
    Preset,
    Scheduler,
    StderrProgress,
    WorkFolder,
    Zones,
    print_summary,
    zones_in,
)
from trajad_core.commands.reading import Files, Reading, naming_options, with_reading
from trajad_core.motion.settings import LINE_WIDTH_M


@with_reading
def import_files(
    files: Files,
    reading: Reading,
    output: Output,
    scheduler: Scheduler = None,
    work_folder: WorkFolder = None,
    part_rows: PartRows = None,
    as_json: AsJson = False,
) -> None:
    """Clean AIS files, split them into trajectories, and write every kept report."""
    from trajad_core.store.archive import import_archive
    from trajad_core.store.work import Batching

    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    with naming_options():
        summary = import_archive(files, output, reading.options(), batching, progress).to_dict()
    if not as_json:
        del summary["examples"], summary["files"]
    print_summary(summary, as_json)


@with_reading
def list_events(
    files: Files,
    reading: Reading,
    output: Output,
    preset: Preset = None,
    changes: Changes = None,
    zones: Zones = None,
    line_width: LineWidth = LINE_WIDTH_M,
    scheduler: Scheduler = None,
    work_folder: WorkFolder = None,
    part_rows: PartRows = None,
    as_json: AsJson = False,
) -> None:
    """List every named event, unranked: stops, gaps, meetings, visits to zones and the rest."""
    from trajad_core.events.settings import chosen_settings
    from trajad_core.services.cases import events_of_archive
    from trajad_core.store.work import Batching
    from trajad_core.tables import check_output

    check_output(output, inputs=[*files, *(zones or ())])
    settings = partial(chosen_settings, preset, changes or ())
    settings()  # a wrong option is refused before the files are read
    areas = zones_in(zones, line_width)
    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    with naming_options():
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
