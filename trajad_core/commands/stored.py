"""`trajad data` and `trajad who`: questions about stored traffic."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
from trajad_core.progress import part


def show_data(
    name: Annotated[str, Argument(help="A data set of the workspace.")],
    keep_days: Annotated[
        int | None,
        Option(metavar="N", help="Delete all but its latest N days, now and from now on. 0 keeps all."),
    ] = None,
    take_out: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Remove the rows that only this file, or this day of a feed, gave."),
    ] = None,
    repair: Annotated[
        bool, Option("--repair", help="Check every stored file, and mend what is damaged.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a data set holds, and from which files. Take a file out, repair it, or limit its days."""
    from trajad_core.services.datasets import manage
    from trajad_core.words import count_text

    summary = manage(name, keep_days, take_out or (), repair, StderrProgress())
    if not as_json:
        summary["files"] = [
            f"{each['file']}: {count_text(each['rows'], 'row')}, {each['first_day']} to {each['last_day']}"
            for each in summary["files"]
        ]
    print_summary(summary, as_json)


@with_reading
def ask_who(
    files: Files,
    reading: Reading,
    output: Output,
    point: Annotated[
        str | None, Option(metavar="LAT,LON", help="In degrees. Or give --area instead.")
    ] = None,
    within_nm: Annotated[
        float | None, Option(metavar="R", help="Nautical miles from the point, or round the area.")
    ] = None,
    visits: Annotated[
        bool, Option("--visits", help="A row for each visit or crossing, not for each ship.")
    ] = False,
    scheduler: Scheduler = None,
    work_folder: WorkFolder = None,
    part_rows: PartRows = None,
    as_json: AsJson = False,
) -> None:
    """List the ships that came near a point, into --area or over its lines, between --start and --end."""
    import polars as pl

    from trajad_core.services.who import VISITS_IN_ORDER, surroundings, who
    from trajad_core.store.archive import opened
    from trajad_core.store.who import NEAREST_FIRST
    from trajad_core.store.work import Batching
    from trajad_core.tables import check_output

    check_output(output, inputs=[*files, *([Path(reading.area)] if reading.area else [])])
    # A wrong place or time is refused before the files are read.
    surroundings(point, within_nm, reading.area)
    replace(reading, area=None).options()
    ask = partial(
        who, point=point, within_nm=within_nm, area=reading.area, start=reading.start, end=reading.end
    )
    # Not as filters: the reports outside the area and the period show who crossed it unheard.
    reading = replace(reading, area=None, start=None, end=None)
    progress, batching = StderrProgress(), Batching(scheduler, work_folder, part_rows)
    with naming_options(), opened(files, output, reading.options(), batching, part(progress, 0, 0.9)) as read:
        progress(0.9, "Following each ship")
        found = pl.concat(ask(each.traffic(), each_visit=visits) for each in read.parts)
        found = found.sort(VISITS_IN_ORDER if visits else NEAREST_FIRST)
        read.write([found], output)
    counts = {"ships": found["mmsi"].n_unique(), **({"visits": len(found)} if visits else {})}
    print_summary({**counts, "silent": int(found["silent"].sum()), **read.summary.account()}, as_json)
