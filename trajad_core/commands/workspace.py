"""`trajad serve`, `analyst`, `data` and `watch`: the commands that work on the workspace."""

import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from trajad_core.commands.common import (
    AsJson,
    LineWidth,
    Reading,
    StderrProgress,
    Zones,
    print_summary,
    with_reading,
    zones_in,
)
from trajad_core.errors import TrajadError
from trajad_core.motion.settings import LINE_WIDTH_M


def open_dashboard(
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 8501, or the next free one.")] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Beyond loopback, analysts sign in.")
    ] = "127.0.0.1",
    host_name: Annotated[list[str] | None, Option(help="A name that browsers may reach it by.")] = None,
    data_folder: Annotated[
        Path | None,
        Option(help="The only folder the Data page may read paths in. Needed for that beyond loopback."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Open the dashboard."""
    from trajad_core.dashboard.server import serve
    from trajad_core.dashboard.views.import_form import confine_to

    if data_folder:
        confine_to(data_folder)
    serve(host, port, host_name or [], browser)


app = Typer(help="Manage who may sign in to a dashboard that others can reach.", rich_markup_mode=None)
Name = Annotated[str, Argument(help="As it stands beside their verdicts and notes.")]


@app.command()
def add(
    name: Name,
    admin: Annotated[
        bool | None,
        Option(help="May delete data and start feeds. Default: the first analyst may.", show_default=False),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a personal sign-in link. It replaces the analyst's earlier one, and is shown only now."""
    from trajad_core.workspace import analysts

    print_summary({"link": analysts.add(name, admin)}, as_json)


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """Name the analysts."""
    from trajad_core.workspace import analysts

    listed = analysts.summary()
    lines = [each["name"] + " (administrator)" * each["administrator"] for each in listed]
    print_summary({"analysts": listed if as_json else lines or "none"}, as_json)


@app.command()
def remove(name: Name, as_json: AsJson = False) -> None:
    """Revoke an analyst's link, also in open tabs. Their verdicts and notes stay."""
    from trajad_core.workspace import analysts

    analysts.remove(name)
    list_all(as_json)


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
def watch_source(
    source: Annotated[
        str, Argument(help="A folder, tcp://HOST:PORT, udp://HOST:PORT, aisstream, or - for standard input.")
    ],
    reading: Reading,
    name: Annotated[str, Option(help="The workspace's data set to add to. It is made if there is none.")],
    once: Annotated[
        bool, Option("--once", help="Stop when the folder is worked off, or the TCP server hangs up.")
    ] = False,
    zones: Zones = None,
    line_width: LineWidth = LINE_WIDTH_M,
    alerts: Annotated[Path | None, Option(help="Append each alert to this JSON Lines file.")] = None,
    webhook: Annotated[
        str | None, Option(metavar="URL", envvar="TRAJAD_WEBHOOK", help="Post each alert here, as JSON.")
    ] = None,
    notify: Annotated[
        list[str] | None,
        Option(
            metavar="URL",
            envvar="TRAJAD_NOTIFY",
            help="Send each alert to chat, mail or a phone, by an Apprise URL. May be repeated.",
        ),
    ] = None,
    api_key: Annotated[
        str | None,
        Option(envvar="AISSTREAM_API_KEY", help="For the source aisstream, which also needs --area."),
    ] = None,
    other_waters: Annotated[
        bool, Option("--other-waters", help="Also add files from another sea than the data set's.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add what is new in a folder or a live feed to a data set, and announce its new cases."""
    from trajad_core.services.opened import workspace
    from trajad_core.services.watch.watching import Watch, dataset_to_fill, options_of
    from trajad_core.services.zones import add_zones

    options = reading.options(options_of(name))
    areas = zones_in(zones, line_width)
    watch = Watch(
        source,
        alerts,
        webhook,
        once,
        other_waters=other_waters,
        notify=notify or (),
        area=options.area,
        api_key=api_key,
    )
    dataset_id = dataset_to_fill(name, options)
    if (own_name := workspace().dataset(dataset_id).name) != name.strip():
        _tell(f'"{name}" is now called "{own_name}". The watch goes on adding to it.')
    # Into the workspace, so that the dashboard shows the cases that were announced.
    for zone in add_zones(areas) if areas else ():
        _tell(f'The zone "{zone.name}" now has the shape that --zones gives it.')

    signals: list[int] = []

    def finish(number: int, _: object) -> None:
        signals.append(number)
        watch.stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once

    usual = {number: signal.signal(number, finish) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        status = watch.run(dataset_id, options, _tell)
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if not signals and (question := status.new_question()):  # a service that is stopped has not failed
        raise TrajadError(question)
    account, reports = status.account(), status.store.manifest.summary.rows_kept
    summary = {"reports": reports, "new_reports": account.rows_kept, "new_cases": status.new_cases}
    print_summary(summary | account.account() | {"notices": status.notices}, as_json)


def _tell(notice: str) -> None:
    with suppress(OSError):  # the log may be on the disk that is full
        print(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {notice}", file=sys.stderr, flush=True)
