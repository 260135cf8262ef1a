"""`trajad watch`"""

import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trajad_core.commands.common import AsJson, LineWidth, Zones, print_summary, zones_in
from trajad_core.commands.reading import Reading, naming_options, with_reading
from trajad_core.errors import TrajadError
from trajad_core.motion.settings import LINE_WIDTH_M


@with_reading
def run(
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
        with naming_options():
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
