"""`trajad import`"""

from trajad_core.commands.common import (
    AsJson,
    Output,
    PartRows,
    Scheduler,
    StderrProgress,
    WorkFolder,
    print_summary,
)
from trajad_core.commands.reading import Files, Reading, naming_options, with_reading


@with_reading
def run(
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
