import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(
    not BROWSER and not os.environ.get("CI"), reason="There is no Chromium on PATH."
)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser, server):
    """Fails the test if the page raises, opens a dialog, or asks any other host for anything."""
    page, faults = browser.new_page(base_url=server), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda r: r.url.removeprefix("blob:").startswith(server) or faults.append(r.url))
    page.goto("/")
    expect(page.locator(".card")).to_have_count(24)
    yield page
    page.close()
    assert not faults


def test_upload_type_and_go_on_from_a_result(page, fashion):
    page.locator("#file").set_input_files(fashion / "women/test/red-bar-0.jpeg")
    expect(page.locator("#heading")).to_have_text("Photos that look alike")
    page.get_by_label("What should change?").fill("replace red with blue")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".card").first).to_contain_text("Blue · bar")
    page.locator(".card").first.click()
    expect(page.locator("#heading")).to_have_text("Photos that look alike")
    assert "blue-bar" in page.locator("#source").get_attribute("src")
    page.get_by_role("button", name="Back").click()
    expect(page.locator("#text")).to_have_value("replace red with blue")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".card")).to_have_count(48)


def test_a_dropped_photo(page, fashion):
    content = list((fashion / "women/test/green-disc-0.jpeg").read_bytes())
    script = (
        "c => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(c)], 'a.jpg')); return d }"
    )
    page.dispatch_event("#photo", "drop", {"dataTransfer": page.evaluate_handle(script, content)})
    expect(page.locator("#heading")).to_have_text("Photos that look alike")
    expect(page.locator(".card").first).to_contain_text("Green · disc")


def test_by_keyboard_alone_and_markup_stays_text(page):
    for _ in range(7):
        page.keyboard.press("Tab")
    expect(page.locator(".card").first).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.type("<b>mauve</b>")
    page.keyboard.press("Enter")
    expect(page.locator("#heading")).to_contain_text("“<b>mauve</b>”")
    expect(page.get_by_role("status")).to_have_text("Ignored, as the model has never seen them: b, mauve")
    expect(page.locator(".card").first).to_contain_text("<img src=x")


def test_the_loading_empty_and_error_states(page):
    held = []
    page.route("**/api/search*", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/search*"):
        page.locator(".card").first.click()
    expect(page.locator("#heading")).to_have_text("Searching…")
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.get_by_text("Filters").click()
    page.locator("[data-column=product]").select_option("test-red-bar-0")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.locator("[data-column=shape]").select_option("disc")
    expect(page.get_by_role("status")).to_contain_text("Nothing passes these filters")
    page.locator("#file").set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"no photo"})
    expect(page.get_by_role("alert")).to_contain_text("in no image format")


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_text("Filters").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    expect(page.locator("#text")).to_be_in_viewport()


def test_the_api_docs_list_every_route(page):
    page.get_by_role("link", name="API").click()
    expect(page.locator("h2")).to_have_text(
        ["GET /api/about", "GET /api/gallery", "GET /api/image", "POST /api/search"]
    )


def test_mark_refine_and_undo(page, fashion):
    page.locator("#file").set_input_files(fashion / "women/test/red-bar-0.jpeg")
    expect(page.locator(".card").first).to_contain_text("Red · bar")
    cards = page.locator("#grid li")
    liked = cards.filter(has_not_text="Red · bar").first
    kind = " · ".join(liked.locator("small").inner_text().split(" · ")[:2])
    cards.first.get_by_label("Less like this").click()
    liked.get_by_label("More like this").click()
    page.get_by_role("button", name="Refine with 2 marks").click()
    expect(page.locator("#heading")).to_have_text("Photos that look alike, refined by 2 marks")
    expect(cards.first).to_contain_text(kind)
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    page.get_by_role("button", name="Undo").click()
    expect(cards.first).to_contain_text("Red · bar")
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
