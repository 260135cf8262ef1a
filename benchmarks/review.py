"""The review desk in a browser: python -m benchmarks.review [TRAJECTORIES...]"""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks import traffic as simulated
from benchmarks.dashboard import seconds
from benchmarks.measuring import SIZES, print_table
from tests.browsing import CHROMIUM_FLAGS, Server
from trajad_core.ais.loading import Traffic, load
from trajad_core.model.training import train
from trajad_core.samples import SAMPLES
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
    main()
