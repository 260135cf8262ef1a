"""`trajad who`"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from trajad_core.commands.batching import PartRows, Scheduler, WorkFolder
from trajad_core.commands.common import AsJson, Output, StderrProgress, print_summary
from trajad_core.commands.reading import Files, Reading, naming_options, with_reading
from trajad_core.progress import part


@with_reading
def run(
    files: Files,
    reading: Reading,
    output: Output,
    point: Annotated[
        str | None, Option(metavar="LAT,LON", help="In degrees. Or give --area instead.")
    ] = None,
    within_nm: Annotated[
        float | None, Option(metavar="R", help="Nautical miles from the point, or round the area.")
    ] = None,
    scheduler: Scheduler = None,
    work_folder: WorkFolder = None,
    part_rows: PartRows = None,
    as_json: AsJson = False,
) -> None:
    """List the ships that came near a point or into --area, between --start and --end."""
    from trajad_core.batch.batching import Batching
    from trajad_core.batch.who import who_in_archive
    from trajad_core.services.who import surroundings, who
    from trajad_core.tables import check_output, write_table

    check_output(output, inputs=[*files, *([Path(reading.area)] if reading.area else [])])
    # A wrong place or time is refused before the files are read.
    surroundings(point, within_nm, reading.area)
    reading.options()
    ask = partial(
        who, point=point, within_nm=within_nm, area=reading.area, start=reading.start, end=reading.end
    )
    # Not as filters: the reports outside the area and the period show who crossed it unheard.
    reading = replace(reading, area=None, start=None, end=None)
    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    if batching.needed(files, output):
        with naming_options():
            found, read = who_in_archive(files, output, reading.options(), ask, batching, progress)
    else:
        traffic = reading.load(files, part(progress, 0, 0.9))
        found, read = ask(traffic), traffic.summary
    write_table(found, output)
    print_summary({"ships": len(found), "silent": int(found["silent"].sum()), **read.account()}, as_json)
