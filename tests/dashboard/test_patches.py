"""Each patch to Streamlit still does its job. Run these first after upgrading it.

Those of a restart are in test_map_in_browser.py and test_review_in_browser.py.
"""

from unittest.mock import Mock

from browsing import go, settle, shown, until
from playwright.sync_api import expect
from seas import lane_traffic
from streamlit.components.v2 import manifest_scanner

from trajad_core.services.opened import workspace

# Reports what Streamlit itself holds of uploads, a moment after trajad has taken them.
COUNT_UPLOADS = """
from streamlit import runtime
from trajad_core.dashboard import actions

def counted(files, release=actions.release_uploads):
    def held():
        return sum(map(len, runtime.get_instance()._uploaded_file_mgr.file_storage.values()))

    before = held()
    release(files)
    open({!r}, "w").write(f"{{before}} then {{held()}}")

actions.release_uploads = counted
"""


def test_no_installed_package_is_searched_for_components(app, monkeypatch):
    monkeypatch.setattr(manifest_scanner, "scan_component_manifests", searched := Mock(return_value=[]))
    assert not app.run().exception and not searched.called


def test_an_upload_is_released_and_back_leads_to_the_last_page(server, page, tmp_path):
    workspace().remember("visited", True)
    lane_traffic(2).write_csv(tmp_path / "lanes.csv")
    page.goto(server.start(COUNT_UPLOADS.format(str(tmp_path / "held"))).url + "/workspace")
    go(page, "Data")
    shown(page.locator("[class*=st-key-drop_box]")).locator("input").set_input_files(tmp_path / "lanes.csv")
    until(page, lambda: page.url, lambda url: "data=" in url)
    assert (tmp_path / "held").read_text() == "1 then 0"
    settle(page)
    page.go_back()
    expect(page).to_have_title("Workspace · trajad")


def test_the_first_upload_and_the_first_edit_after_a_restart_count(server, page, tmp_path):
    def restart():
        server.kill()
        expect(page.get_by_role("dialog")).to_be_visible()
        server.start()

    workspace().remember("visited", True)
    lane_traffic(3).write_csv(tmp_path / "lanes.csv")
    page.goto(server.start().url + "/data")
    drop_box = shown(page.locator("[class*=st-key-drop_box]"))
    restart()
    drop_box.hover()  # as a hand does, this waits for the dialog to go
    drop_box.locator("input").set_input_files(tmp_path / "lanes.csv")
    until(page, lambda: page.url, lambda url: "data=" in url)
    assert [entry.counts["ships"] for entry in workspace().datasets() if "lanes" in entry.name] == [3]

    go(page, "Ships")
    search = shown(page.get_by_role("textbox").first)
    restart()
    search.click(delay=100)
    search.fill("261000001")
    search.press("Enter")
    until(page, lambda: page.url, lambda url: "261000001" in url)
