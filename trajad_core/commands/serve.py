"""`trajad serve`"""

from pathlib import Path
from typing import Annotated

from typer import Option


def run(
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
    from trajad_core.dashboard.data_page.server_paths import confine_to
    from trajad_core.dashboard.server import serve

    if data_folder:
        confine_to(data_folder)
    serve(host, port, host_name or [], browser)
