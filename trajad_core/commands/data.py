"""`trajad data`"""

from typing import Annotated

from typer import Argument, Option

from trajad_core.commands.common import AsJson, StderrProgress, print_summary


def run(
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
