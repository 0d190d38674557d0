import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.fakes import FakeTranslator, make_service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def service():
    return make_service(FakeTranslator("fr", "en"), FakeTranslator("de", "en"))


@pytest.fixture
def page(browser):
    """A tab the size of a phone's screen, in which no script may throw."""
    page, errors = browser.new_page(viewport={"width": 360, "height": 640}, is_mobile=True, has_touch=True), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def open_page(page, start_server, service):
    """Opens a path of a new server in `page`, which may load nothing from another origin."""
    external_urls = []

    def block_request(route):
        external_urls.append(route.request.url)
        route.abort()

    def open_path(path="", **options):
        base_url = str(start_server(service, **options).base_url.join("/"))
        page.route(lambda url: not url.startswith(base_url), block_request)
        page.goto(base_url + path)

    yield open_path
    assert not external_urls


def enter_text(page, text, expected_translation):
    page.get_by_label("Text to translate").fill(text)
    expect(page.locator("#translation[aria-busy=false]")).to_have_text(expected_translation)


def respond_with_bad_gateway(route):
    route.fulfill(status=502, content_type="text/html", body="<html>Bad Gateway</html>")


def test_page_works_by_keyboard_alone(page, open_page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_page()
    translation, keyboard = page.get_by_role("status", name="Translation"), page.keyboard
    expect(page.get_by_label("Text to translate")).to_be_focused()
    keyboard.type("cat dog hen")
    expect(translation).to_have_text("hen dog cat")
    expect(page.locator("#alignment button")).to_have_count(3)

    for key in "Tab", "Tab", "Enter":  # past the target language
        keyboard.press(key)
    expect(page.get_by_role("button", name="Copied")).to_be_focused()
    assert page.evaluate("navigator.clipboard.readText()") == "hen dog cat"
    keyboard.press("Tab")
    expect(translation).to_be_focused()

    for key in "Tab", "Tab", "Enter":  # past the glossary
        keyboard.press(key)
    expect(translation).to_have_text("cat dog hen")
    expect(page.locator("#alternatives :focus")).to_have_text("hen dog cat")
    expect(page.locator("#alignment button").first).to_contain_text("cat")
    keyboard.press("Tab")
    expect(page.locator(".highlighted")).to_have_text(page.locator("#alignment :focus small").inner_text())


def test_page_escapes_markup_and_fits_a_phone(page, open_page):
    open_page()
    markup = f"<img/src=x/onerror=fail({'1' * 80})>"
    enter_text(page, f"cat {markup}", f"{markup} cat")
    expect(page.locator("#alternatives button")).to_contain_text(markup)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_clicking_a_stale_alternative_does_not_cancel_the_new_translation(page, open_page):
    open_page()
    enter_text(page, "cat dog", "dog cat")
    pending_routes = []
    page.route("**/translate", lambda route: pending_routes.append(route))
    with page.expect_request("**/translate"):
        page.get_by_label("Text to translate").fill("ant bee")
    page.locator("#alternatives button").click(force=True)
    expect(page.locator("#translation")).to_have_attribute("aria-busy", "true")
    pending_routes[0].continue_()
    expect(page.locator("#translation[aria-busy=false]")).to_have_text("bee ant")


def test_page_asks_for_a_key_that_the_server_requires_later(page, open_page, start_server, service):
    open_page()
    enter_text(page, "cat dog", "dog cat")
    restarted_url = start_server(service, api_key="secret", origins=["*"]).base_url

    def forward_request(route):
        path = route.request.url.split("/", 3)[3]
        route.fulfill(response=route.fetch(url=str(restarted_url.join(path))))

    page.route(lambda url: url.endswith(("/translate", "/align", "/settings")), forward_request)
    enter_text(page, "ant bee", "")
    expect(page.get_by_role("alert")).to_contain_text("API key")
    page.get_by_label("API key").fill("secret")
    expect(page.locator("#translation")).to_have_text("bee ant")
    expect(page.locator("#alignment button")).to_have_count(2)


def test_reload_keeps_the_text_glossary_and_languages(page, open_page):
    open_page()
    page.get_by_label("From").select_option("de")
    page.get_by_label("Glossary").fill("dog = yak")
    enter_text(page, "cat dog", "dog cat")
    page.reload()
    expect(page.locator("#translation")).to_have_text("dog cat")
    expect(page.get_by_label("Glossary")).to_have_value("dog = yak")
    expect(page.get_by_label("From")).to_have_value("de")


def test_glossary_accepts_arrows_keeps_line_order_and_reports_invalid_lines(page, open_page):
    open_page()
    lines = ["chat => feline", "Chat = cat", "chat = kitten", "a -> b", "c → d", "e=1\tf=1", "g\t=\th", "half", "x=y=z"]
    page.get_by_label("Glossary").fill("\n".join(lines))
    with page.expect_request("**/translate") as request:
        page.get_by_label("Text to translate").fill("chat")
    expected = [("chat", "feline"), ("Chat", "cat"), ("a", "b"), ("c", "d"), ("e=1", "f=1"), ("g", "h")]
    assert list(request.value.post_data_json["glossary"].items()) == expected
    expect(page.locator("#glossaryError")).to_contain_text("“half”, “x=y=z”")


def test_failed_alignment_keeps_the_translation(page, open_page):
    open_page()
    page.route("**/align", respond_with_bad_gateway)
    page.get_by_label("Text to translate").fill("cat dog")
    expect(page.locator("#alignmentNote")).to_contain_text("The alignment failed")
    expect(page.locator("#translation")).to_have_text("dog cat")


@pytest.mark.parametrize("path", ["languages", "translate"])
def test_page_explains_a_proxy_error_and_recovers(page, open_page, path):
    page.route(f"**/{path}", respond_with_bad_gateway)
    open_page()
    enter_text(page, "cat dog", "")
    expect(page.get_by_role("alert")).to_have_text("The server is unavailable (HTTP 502).")
    page.unroute(f"**/{path}")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#translation")).to_have_text("dog cat")
    expect(page.locator("#error")).to_be_empty()


def test_page_explains_missing_alternatives_and_alignments(page, open_page):
    open_page()
    for text, note_id, explanation in (
        ("…", "alternativesNote", "no other translation"),
        ("…", "alignmentNote", "no words"),
        ("cat " * 40, "alignmentNote", "length limit"),
        ("cat " * 2000, "alignmentNote", "5,000 characters"),
        ("cat " * 2000, "alternativesNote", "5,000 characters"),
    ):
        page.get_by_label("Text to translate").fill(text)
        expect(page.locator(f"#{note_id}")).to_contain_text(explanation)


def test_page_warns_of_failed_checks(page, open_page):
    open_page()
    enter_text(page, "cat 12", "12 cat")
    expect(page.locator("#failedChecks")).to_contain_text("a number may have changed")
    enter_text(page, "cat dog", "dog cat")
    expect(page.locator("#failedChecks")).to_be_empty()


def test_openapi_page_works_without_external_resources(page, open_page):
    open_page("docs")
    page.get_by_role("button", name="POST /translate").first.click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("translatedText")
