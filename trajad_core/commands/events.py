"""`trajad events`"""

from functools import partial

from trajad_core.commands.batching import PartRows, Scheduler, WorkFolder
from trajad_core.commands.common import AsJson, Output, StderrProgress, print_summary
from trajad_core.commands.event_options import Changes, LineWidth, Preset, Zones, zones_in
from trajad_core.commands.reading import Files, Reading, naming_options, with_reading
from trajad_core.events.settings import LINE_WIDTH_M, chosen_settings
from trajad_core.progress import part


@with_reading
def run(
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
    from trajad_core.batch.batching import Batching
    from trajad_core.events.finding import find_events
    from trajad_core.tables import check_output, write_table

    check_output(output, inputs=[*files, *([zones] if zones else [])])
    settings = partial(chosen_settings, preset, changes or ())
    settings()  # a wrong option is refused before the files are read
    areas = zones_in(zones, line_width)
    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    if batching.needed(files, output):
        from trajad_core.batch.events import events_of_archive

        with naming_options():
            log, read = events_of_archive(
                files, output, reading.options(), settings, areas, batching, progress
            )
    else:
        traffic = reading.load(files, part(progress, 0, 0.6))
        read = traffic.summary
        log = find_events(traffic, settings(read.sparse), areas, part(progress, 0.6, 1))
        write_table(log.table, output)
    summary = {
        **read.account(),
        "events": len(log.table),
        "by_kind": log.counts(),
        "berths_and_anchorages": len(log.stays),
        "rules_off": log.off,
    }
    print_summary(summary, as_json)
