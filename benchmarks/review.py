"""The review desk in a browser: python -m benchmarks.review [TRAJECTORIES...]

`python -m benchmarks.review year` times Review and a ship's page on a year of the New York harbour, in which
a closed area across the ferries' routes gives 50,000 cases.
"""

import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import shapely
from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks import traffic as simulated
from benchmarks.dashboard import AT_REST, seconds, settle
from benchmarks.growing import YEAR, build
from benchmarks.measuring import SIZES, print_table
from tests.browsing import CHROMIUM_FLAGS, NO_PAINT, Server
from trajad_core.ais.loading import Traffic, load
from trajad_core.model.training import train
from trajad_core.samples import SAMPLES
from trajad_core.services import growing
from trajad_core.services.opened import workspace
from trajad_core.services.reviewing import ledger_cases
from trajad_core.services.zones import add_zones
from trajad_core.waters.zones import Zone
from trajad_core.workspace.store import Workspace

PRESSES = 15
PAUSE_S = 10
# From the key going down to the next case standing in the page, which is before it is painted.
TIME_A_KEY = """(desk, key) => new Promise(done => {
    const shown = desk.dataset.shows, start = performance.now();
    new MutationObserver(() => desk.dataset.shows !== shown && done(performance.now() - start))
        .observe(desk, {attributeFilter: ['data-shows']});
    document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
})"""


def save(traffic: Traffic, home: Path) -> None:
    workspace, run = Workspace(home), train(traffic.trajectories)
    data_id = workspace.add_dataset(traffic, "Benchmark")
    model_id = workspace.add_model(run.model, "Benchmark", data_id)
    workspace.save_scores(data_id, model_id, run.scores)
    workspace.remember(f"model/{data_id}", model_id)


def measure(page: Page, home: Path) -> Iterator[str]:
    def wait_for_paint() -> None:
        """Without a GPU, painting the last screen would take the cores from the next."""
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        page.wait_for_timeout(700)

    def open_page(title: str, ready: str) -> str:
        wait_for_paint()
        link = page.get_by_test_id("stHeader").get_by_role("link", name=title)
        return f"{seconds(page, lambda: link.dispatch_event('click'), ready):.2f} s"

    def open_workspace() -> None:
        page.goto(f"{server.url}/workspace")
        page.locator("h3:has-text('Verdicts')").wait_for()

    server = Server(home).start()
    try:
        open_workspace()
        yield open_page("Review", ".desk .brief")
        server.kill()
        page.goto("about:blank")
        server.start()
        open_workspace()
        page.wait_for_timeout(PAUSE_S * 1000)
        yield open_page("Review", ".desk .brief")
        page.get_by_label("Cases", exact=True).select_option("All trajectories")
        page.get_by_text("Back to all cases").wait_for()
        page.locator(".desk").evaluate(TIME_A_KEY, "j")
        for key in ("j", "n"):
            took_ms = []
            for _ in range(PRESSES):
                wait_for_paint()
                took_ms.append(page.locator(".desk").evaluate(TIME_A_KEY, key))
            yield f"{statistics.median(took_ms):.0f} ms (slowest {max(took_ms):.0f})"
        open_page("Workspace", "h3:has-text('Verdicts')")
        yield open_page("Review", ".desk .brief")
    finally:
        server.kill()


def fill_with_a_year(home: Path) -> tuple[int, list[str]]:
    """Returns the number of cases, and the two ships that have most."""
    os.environ["TRAJAD_HOME"] = str(home)
    build("New York", YEAR, YEAR)
    add_zones([Zone("Closed", shapely.box(-74.04, 40.68, -74.0, 40.70))])
    growing.search_changed_days(data_id := workspace().datasets()[0].id)
    workspace().remember("visited", True)
    cases = ledger_cases(data_id)
    return len(cases), cases["mmsi"].value_counts(sort=True)["mmsi"][:2].to_list()


def measure_a_year(page: Page, home: Path, ships: list[str]) -> Iterator[tuple[str, str]]:
    def follow(link: Locator, ready: str) -> str:
        settle(page)
        return f"{seconds(page, lambda: link.dispatch_event('click'), ready):.2f} s"

    def open_page(title: str, ready: str) -> str:
        return follow(page.get_by_test_id("stHeader").get_by_role("link", name=title), ready)

    server = Server(home).start()
    try:
        page.add_init_script(NO_PAINT)
        page.goto(f"{server.url}/workspace")
        page.locator("h3:has-text('Verdicts')").wait_for()
        page.wait_for_timeout(PAUSE_S * 1000)
        yield f"Review, {PAUSE_S} s after the start", open_page("Review", ".desk .brief")
        for name, key in (("Next case", "j"), ("Verdict and next case", "n")):
            took_ms = [page.locator(".desk").evaluate(TIME_A_KEY, key) for _ in range(PRESSES)]
            yield name, f"{statistics.median(took_ms) / 1000:.2f} s"
        open_page("Ships", ".st-key-ship_search, .row")
        for mmsi in ships:
            settle(page)
            (search := page.get_by_role("textbox").first).fill(mmsi)
            ready = f"body:has(.st-key-log_kind):has({AT_REST}):has-text('MMSI {mmsi}')"
            yield "A ship's page", f"{seconds(page, partial(search.press, 'Enter'), ready):.2f} s"
        yield "Back to Review", open_page("Review", ".desk[aria-busy=false]")
    finally:
        server.kill()


def year() -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        count, ships = fill_with_a_year(Path(home))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        print_table([f"With {count:,} cases", "Time"], measure_a_year(page, Path(home), ships))


def main() -> None:
    sizes = [int(size) for size in sys.argv[1:]] or SIZES
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        rows = []
        for size in (None, *sizes):
            home = Path(folder, str(size))
            save(load(simulated.reports(size)) if size else load([SAMPLES["new_york"].path]), home)
            rows.append([f"{size:,} simulated" if size else "New York sample", *measure(page, home)])
    print_table(
        [
            "Trajectories",
            "First opening, at once",
            f"After a restart and {PAUSE_S} s",
            *("Next case", "Verdict and next case", "Back to the page"),
        ],
        rows,
    )


if __name__ == "__main__":
    year() if sys.argv[1:] == ["year"] else main()
