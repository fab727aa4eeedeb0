"""`scan --html`, in a real browser where there is one."""

import shutil
import stat

import pytest

from tests.sessions.samples import CODE, DONE, DRAFT, LIST, LOOP, cut, pi, put, run, turn

ATTACK = '</span></pre><script>document.title = "hit"</script><img src=x onerror="document.title = 1"> {{ 7 * 7 }} "\'>'
HOSTILE = f"{ATTACK}\n{'W' * 300}\n{DRAFT}\n```html\n{ATTACK}\n```\n"


@pytest.fixture
def report(tmp_path):
    put(tmp_path / "runs/<b>draft.jsonl", pi(turn(call=LIST, tokens=30_000, model=ATTACK), cut(HOSTILE, model=ATTACK)))
    put(tmp_path / "runs/loop.jsonl", pi(turn(call=LIST), cut(f"\u202e{LOOP}"), DONE, name="s2"))
    path = put(tmp_path / "report.html", b"an older report, which anyone could read")
    assert run("scan", tmp_path / "runs", "--html", path, "--by", "model").exit_code == 0
    return path


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


def test_the_page_is_private_and_holds_no_markup_from_a_model(report):
    text = report.read_text()

    assert stat.S_IMODE(report.stat().st_mode) == 0o600
    assert "&lt;script&gt;" in text
    assert not any(tag in text for tag in ("<script", "<img", "<b>", "\u202e"))


def test_the_page_never_replaces_a_session(tmp_path):
    path = put(tmp_path / "s.jsonl", pi(DONE))
    assert run("scan", path, "--html", path).exit_code == 2
    assert path.read_bytes() == pi(DONE)


@pytest.mark.parametrize(("scheme", "width", "paper"), [("light", 1280, "255, 255, 255"), ("dark", 390, "21, 23, 28")])
def test_in_a_browser(browser, report, scheme, width, paper):
    page, requests, complaints = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report.as_uri())

    assert (page.title(), requests, complaints) == ("midthought scan", [report.as_uri()], [])
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == f"rgb({paper})"
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("pre").first.text_content() == HOSTILE
    assert CODE in page.locator(".draft").first.text_content()
    assert page.locator(".sizes rect.near").count() == 1

    assert not page.locator(".onset").is_visible()
    page.locator(".timeline rect.loop").click()
    page.locator(".onset").wait_for(timeout=10_000)
    assert "let me check the index again" in page.locator(".onset").text_content()
