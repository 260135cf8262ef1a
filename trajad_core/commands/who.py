"""`trajad who`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from trajad_core.commands.common import AsJson, Output, StderrProgress, print_summary
from trajad_core.commands.reading import Files, Reading, with_reading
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
    as_json: AsJson = False,
) -> None:
    """List the ships that came near a point or into --area, between --start and --end."""
    from trajad_core.services.who import surroundings, who
    from trajad_core.tables import check_output, write_table

    check_output(output, inputs=[*files, *([Path(reading.area)] if reading.area else [])])
    surroundings(point, within_nm, reading.area)  # a wrong option is refused before the files are read
    reading.options()
    progress = StderrProgress()
    # Not as filters: the reports outside the area and the period show who crossed it unheard.
    traffic = replace(reading, area=None, start=None, end=None).load(files, part(progress, 0, 0.9))
    found = who(traffic, point, within_nm, reading.area, reading.start, reading.end)
    write_table(found, output)
    print_summary(
        {"ships": len(found), "silent": int(found["silent"].sum()), **traffic.summary.account()}, as_json
    )
