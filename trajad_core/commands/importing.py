"""`trajad import`"""

from trajad_core.commands.batching import PartRows, Scheduler, WorkFolder
from trajad_core.commands.common import AsJson, Output, StderrProgress, print_summary
from trajad_core.commands.reading import Files, Reading, naming_options, with_reading
from trajad_core.progress import part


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
    from trajad_core.batch.batching import Batching
    from trajad_core.tables import check_output, write_table

    check_output(output, inputs=files)
    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    if batching.needed(files, output):
        from trajad_core.batch.importing import import_archive

        with naming_options():
            summary = import_archive(files, output, reading.options(), batching, progress).to_dict()
    else:
        traffic = reading.load(files, part(progress, 0, 0.8))
        progress(0.8, f"Writing {output.name}")
        write_table(traffic.as_table(), output)
        summary = traffic.summary.to_dict()
    if not as_json:
        del summary["examples"], summary["files"]
    print_summary(summary, as_json)
