import harbour
from browsing import go, save_download, shown
from harbour import AWKWARD
from playwright.sync_api import expect

from trajad_core.model import file as model_file
from trajad_core.services.opened import workspace


def test_awkward_names_stay_text_on_every_page_and_verdicts_outlive_their_data(server, page):
    everything = " ".join(AWKWARD)
    review = harbour.review(harbour.fill(workspace(), everything))
    for case in review.cases.filter(flagged=True, is_case=True).unique("mmsi").to_dicts():
        harbour.judge(review, case, "unsure", case["name"])
    page.goto(f"{server.start().url}/review")
    shown(page.locator(".brief"))

    for title in ("Data", "Train", "Map", "Events", "Compare", "Workspace"):
        go(page, title)
        assert everything in page.locator("body").inner_text().replace("\u2060", "")
        assert (
            page.locator("img[src=x], img[src=y], b:text-is('x'), [data-testid=stAlertContentError]").count()
            == 0
        )

    _, content = save_download(shown(page.get_by_role("button", name="Download", exact=True)))
    assert model_file.from_bytes(content).threshold() == harbour.scored()[2]
    page.get_by_role("heading", name="Verdicts").click()  # or the button's tooltip covers the next
    page.get_by_role("button", name="Upload a model").click()
    dialog = page.get_by_role("dialog")
    for name, buffer in (
        ("cut.trajad", content[:-9]),
        ("photo.trajad", b"\x89PNG" * 99),
        ("whole.trajad", content),
    ):
        uploader = shown(dialog.get_by_test_id("stFileUploader"))
        uploader.locator("input").set_input_files({"name": name, "mimeType": "", "buffer": buffer})
        if buffer != content:
            expect(dialog).to_contain_text(f'"{name}" is not a trajad model, or it is cut off')
    shown(page.get_by_role("button", name="Use", exact=True)).click()
    shown(page.get_by_text("whole flags 6 of 78 trajectories"))

    page.get_by_role("button", name="Rename").first.click()
    shown(page.get_by_role("textbox", name="Name")).fill("Monday")
    page.keyboard.press("Enter")
    shown(page.get_by_text("trajectories in Monday (simulated)"))
    expect(dialog).to_have_count(0)
    page.get_by_role("button", name="Delete").first.click()
    expect(shown(dialog)).to_contain_text("Monday will be deleted")
    assert len(workspace().datasets()) == 1
    page.get_by_role("button", name="Delete for good").click()
    shown(page.get_by_text("6 saved; 6 without a match"))
