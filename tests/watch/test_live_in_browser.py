import signal
import socket

import polars as pl
from browsing import PATIENCE_S, Server, go, shown
from playwright.sync_api import expect
from strait import Service, at, nmea, ordinary, soon, stopping

from trajad_core.ais.loading import load
from trajad_core.dashboard.views import live_view
from trajad_core.services.opened import workspace


def test_a_feed_started_on_the_data_page_brings_a_case_without_a_reload(server, page):
    workspace().remember("visited", True)
    workspace().add_dataset(load(ordinary(0)), "Live")
    day = pl.concat([ordinary(1), stopping(1500)])
    with socket.create_server(("127.0.0.1", 0)) as receiver, Service() as chat:
        page.goto(server.start().url + "/data")
        shown(page.get_by_role("button", name="Live feed")).click()
        page.get_by_role("textbox", name="Your receiver's NMEA").fill(
            f"tcp://127.0.0.1:{receiver.getsockname()[1]}"
        )
        page.get_by_role("textbox", name="Send alerts to").fill(chat.url.replace("http", "json"))
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("The test was sent.")).to_be_visible()
        assert chat.calls[0].body["message"].startswith("A test from trajad.")
        chat.answer = lambda path, body: 404
        page.get_by_role("button", name="Start the feed").click()
        expect(page.locator(".feed-state")).to_be_visible()
        receiver.settimeout(PATIENCE_S)
        with receiver.accept()[0] as connection:
            connection.sendall(nmea(day.filter(pl.col("time") <= at(1550))))
            expect(page.locator(".feed-facts")).to_contain_text("15 Mar 2025 01:50 UTC")
            expect(page.locator(".map-scale:not(:empty)")).to_be_visible()

            connection.sendall(nmea(day.filter(pl.col("time").is_between(at(1551), at(1590)))))
            case = page.locator(".feed-cases li", has_text="219009001")
            expect(case).to_contain_text("Provisional")
            undelivered = "not delivered. The JSON service: "
            expect(page.locator(".feed-notice", has_text=undelivered)).to_be_visible()

        expect(page.locator(".feed-state")).to_have_text("No connection")
        with receiver.accept()[0] as connection:
            connection.sendall(nmea(day.filter(pl.col("time").is_between(at(1591), at(1595)))))
            expect(page.locator(".feed-state")).to_have_text("Live")
            expect(page.locator(".feed-notice", has_text="Nothing comes")).to_have_count(0)

            go(page, "Data")
            expect(page.get_by_text(undelivered)).to_be_visible()
            page.get_by_role("button", name="Give up").click()
            expect(page.get_by_text(undelivered)).to_have_count(0)
            go(page, "Map")
            page.get_by_role("button", name="Stop the feed").click()
            expect(page.get_by_text("The feed has ended.")).to_be_visible()


def test_only_an_administrator_starts_a_feed(app, monkeypatch):
    def labels():
        return [button.label for button in app.run().switch_page("pages/data.py").run().button]

    monkeypatch.setattr(live_view, "is_administrator", lambda: True)
    assert "Start the feed" in labels()
    monkeypatch.setattr(live_view, "is_administrator", lambda: False)
    assert "Start the feed" not in labels()


def test_ctrl_c_ends_the_server_and_its_feed_and_keeps_what_came(home):
    workspace().remember("visited", True)
    reports, server = ordinary(0).head(50), Server(home)
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        receiver.settimeout(PATIENCE_S)
        feed = f"start_feed('tcp://127.0.0.1:{receiver.getsockname()[1]}', 'Live')"
        server.start(f"from trajad_core.services.watch.watching import start_feed; {feed}")
        try:
            with receiver.accept()[0] as connection:
                connection.sendall(nmea(reports))
                soon(lambda: workspace().store(workspace().dataset_named("Live")).last_received_s())
                server.process.send_signal(signal.SIGINT)
                assert server.process.wait(PATIENCE_S) == 0
        finally:
            server.kill()
    assert workspace().datasets()[0].counts["reports"] == len(reports)
