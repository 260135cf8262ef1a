"""An analyst's sitting in Chromium at each size. Times run until the page holds the answer, paint aside.

`python -m benchmarks.dashboard 500 5000` runs those sizes alone, without the long sitting.
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import traffic
from benchmarks.measuring import SIZES, best_of, print_table
from tests.browsing import CHROMIUM_FLAGS, NO_PAINT, Server

PATIENCE_S = 120
MAP = ".map-scale:not(:empty)"
AT_REST = "[data-test-script-state=notRunning]"
READY = {
    "Data": ".st-key-path",
    "Train": f"body:has(.st-key-train) {MAP}",
    "Map": "#real-flagged",
    "Review": ".brief h2",
    "Events": ".trends",
}
# Moves the slider and waits for the count, which arrives in the same run as the map's colour rule.
MOVE = """async (input, [value, event]) => {
  const counts = () => document.querySelector(".tallies")?.textContent;
  const [before, start] = [counts(), performance.now()];
  input.value = value;
  input.dispatchEvent(new Event(event));
  while (counts() === before) await new Promise((next) => setTimeout(next, 1));
  return performance.now() - start;
}"""


@contextmanager
def sitting(browser: Browser) -> Iterator[tuple[Page, Server]]:
    with tempfile.TemporaryDirectory() as home:
        page, server = browser.new_page(viewport={"width": 1440, "height": 900}), Server(Path(home))
        page.set_default_timeout(PATIENCE_S * 1000)
        try:
            yield page, server
        finally:
            page.close()
            server.kill()


def seconds(page: Page, act: Callable[[], object], until: str) -> float:
    def act_and_wait() -> None:
        act()
        start_s = time.monotonic()
        while not page.locator(until).count():  # wait_for would look only twice a second
            if (waited_s := time.monotonic() - start_s) > PATIENCE_S:
                raise TimeoutError(until)
            time.sleep(0.04 + waited_s / 50)  # each look takes a core from the server

    return best_of(act_and_wait, repeats=1)


def settle(page: Page) -> None:
    """Wait for the last screen's paint, which would take the cores from the next step."""
    for _ in range(40):
        psutil.cpu_percent()
        page.wait_for_timeout(250)
        if psutil.cpu_percent() < 15:
            return


def go(page: Page, title: str) -> float:
    settle(page)
    link = page.get_by_test_id("stHeader").get_by_role("link", name=title)
    return seconds(page, lambda: link.dispatch_event("click"), READY[title])


def train(page: Page) -> float:
    settle(page)
    return seconds(page, lambda: page.get_by_role("button", name="Train on").click(), READY["Map"])


def slider_ms(page: Page, event: str, moves: int, paced: bool = True) -> float:
    slider, taken = page.get_by_role("slider", name="Threshold"), []
    for move in range(moves):
        if paced:
            settle(page)
        taken.append(slider.evaluate(MOVE, [100 + move % 50 + 150 * (move % 2), event]))
    return statistics.median(taken)


def memory_gb(server: Server) -> float:
    return psutil.Process(server.process.pid).memory_info().rss / 1e9


def open_and_import(page: Page, server: Server, source: Path) -> tuple[float, float]:
    """Seconds from the server's start to its first map, and from choosing the file to its scored map."""
    first_map_s = seconds(page, lambda: page.goto(server.start().url), f"body:has(#real-flagged) {MAP}")
    page.evaluate(NO_PAINT)
    go(page, "Data")
    page.locator(".st-key-path input").fill(str(source))
    settle(page)

    def read_and_go_to_the_map() -> None:
        page.get_by_role("button", name="Read", exact=True).click()
        page.locator(f"[data-testid=stProgress], {names(source.stem)}").first.wait_for()
        page.get_by_test_id("stHeader").get_by_role("link", name="Map").dispatch_event("click")

    scored = f"body:has({names(source.stem)}):has({names('Local habits')}):has({AT_REST}) #real-flagged"
    return first_map_s, seconds(page, read_and_go_to_the_map, scored)


def names(text: str) -> str:
    return f".st-key-what_is_open:has-text('{text}')"


def one_size(browser: Browser, source: Path, count: int) -> dict[str, str]:
    with sitting(browser) as (page, server):
        first_map_s, scored_s = open_and_import(page, server, source)
        if (tallies := page.locator(".tallies").inner_text()).split()[2] != f"{count:,}":
            raise RuntimeError(f"The map is not of all {count:,} trajectories: {tallies}")
        found = {
            "Start to first map, on the sample": f"{first_map_s:.1f} s",
            "From choosing the file to the scored map": f"{scored_s:.1f} s",
        }
        go(page, "Train")
        found["Train again, until the map opens"] = f"{train(page):.1f} s"
        found["Slider move during a drag"] = f"{slider_ms(page, 'input', 9):.0f} ms"
        found["Slider release"] = f"{slider_ms(page, 'change', 9):.0f} ms"
        page.get_by_role("button", name="Default").click()
        found["First look at Events"] = f"{go(page, 'Events'):.1f} s"
        found["First look at Review"] = f"{go(page, 'Review'):.1f} s"
        for title in ("Data", "Map", "Train", "Events", "Review"):
            found[f"Switch to {title}"] = f"{go(page, title):.2f} s"
        return found | {"Server's memory at the end": f"{memory_gb(server):.1f} GB"}


def long_sitting(browser: Browser, source: Path) -> Iterator[tuple[str, str]]:
    with sitting(browser) as (page, server):
        open_and_import(page, server, source)
        for retrains in range(1, 21):
            go(page, "Train")
            train(page)
            if retrains % 5 == 0:
                yield f"{retrains} trainings", f"{memory_gb(server):.2f} GB"
        for moves in range(250, 1001, 250):
            slider_ms(page, "change", 250, paced=False)
            yield f"and {moves:,} slider moves", f"{memory_gb(server):.2f} GB"


def main(*sizes_given: str) -> None:
    sizes = [int(size) for size in sizes_given] or list(SIZES)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        sources = [traffic.write(size, Path(folder, f"simulated{size}.csv")) for size in sizes]
        found = [one_size(browser, source, size) for source, size in zip(sources, sizes, strict=True)]
        rows = ([step, *(each[step] for each in found)] for step in found[0])
        print_table(["In the dashboard", *(f"{size:,}" for size in sizes)], rows)
        if not sizes_given:
            heading = [f"At {sizes[0]:,} trajectories, after", "Server's memory"]
            print_table(heading, long_sitting(browser, sources[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
