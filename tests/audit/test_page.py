"""`scan --html`, in a real browser where there is one."""

import html
import re
import shlex
import shutil
import stat

import pytest

from midthought.archives.audit import exhibits
from tests.sessions.samples import CODE, DONE, DRAFT, LIST, LOOP, WRITE, cut, pi, put, recorded, run, turn

ATTACK = '</span></pre><script>document.title = "hit"</script><img src=x onerror="document.title = 1"> {{ 7 * 7 }} "\'>'
HOSTILE = f"{ATTACK}\n{'W' * 300}\n{DRAFT}\n```html\n{ATTACK}\n```\n"


@pytest.fixture
def report(tmp_path):
    put(tmp_path / "runs/<b>draft.jsonl", pi(turn(call=LIST, tokens=30_000, model=ATTACK), cut(HOSTILE, model=ATTACK)))
    put(tmp_path / "runs/loop.jsonl", pi(turn(call=LIST), cut(f"\u202e{LOOP}"), DONE, name="s2"))
    put(tmp_path / "runs" / ("with-a-long-name" * 9), pi(cut("Hm.", tokens=32_768), name="s3"))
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


@pytest.mark.parametrize("content", [pi(DONE), b"{torn"], ids=["readable", "unreadable"])
def test_the_page_replaces_no_scanned_file_but_an_earlier_report(tmp_path, content):
    path, page = put(tmp_path / "s.jsonl", content), tmp_path / "page.html"
    put(tmp_path / "other.jsonl", pi(DONE))

    assert [run("scan", tmp_path, "--html", each).exit_code for each in (path, page, page)] == [2, 0, 0]
    assert path.read_bytes() == content


def page_of(folder, *sessions):
    for number, content in enumerate(sessions):
        put(folder / "my runs" / f"{number}.jsonl", content)
    run("scan", folder / "my runs", "--html", folder / "page.html")
    return (folder / "page.html").read_text()


def test_the_salvage_command_works_where_no_scan_was_made(tmp_path, monkeypatch):
    project = tmp_path / "a project"
    project.mkdir()
    session = pi(cut(), turn(text="I could not finish.")).replace(b"/project", bytes(project))
    command = re.search(r">midthought (salvage .*?)<", page_of(tmp_path, session))[1]
    monkeypatch.setenv("MIDTHOUGHT_HOME", str(tmp_path / "elsewhere"))

    assert "+def merge(pairs):" in run(*shlex.split(html.unescape(command))).stdout


def test_a_full_page_keeps_the_cuts_that_lost_runs_and_has_no_dead_link(tmp_path, monkeypatch):
    monkeypatch.setattr(exhibits, "MOST_CUTS", 2)
    recovered = pi(*[cut("Recovered.")] * 3, turn(call=WRITE), DONE)

    text = page_of(tmp_path, recovered, pi(cut("Earlier."), cut("Fatal."), DONE), pi(turn(call=WRITE), cut("Last.")))

    assert ">Fatal.<" in text and ">Last.<" in text and "4 more cuts did not fit" in text
    assert set(re.findall(r'href="#(.*?)"', text)) <= set(re.findall(r'id="(.*?)"', text))


def test_a_loop_in_the_answer_and_a_cut_call_are_shown(tmp_path):
    text = page_of(tmp_path, pi(cut("", text=LOOP)), recorded("mini-swe-agent/cut-call.json"))

    assert re.search(r'onset">[^<]*check the index again', text)
    assert "merge.py &lt;&lt;END\ndef merge(pa" in text


def test_bars_are_drawn_against_a_cap_that_other_runs_showed(tmp_path):
    text = page_of(tmp_path, pi(cut()), *(pi(turn(text="Done.", tokens=tokens)) for tokens in (3_200, 27_000)))
    assert sorted(map(int, re.findall(r'100v-(\d+)"', text))) == [10, 84, 100]


@pytest.mark.parametrize(
    ("scheme", "width", "paper"),
    [("light", 1280, "255, 255, 255"), ("light", 1024, "255, 255, 255"), ("dark", 390, "21, 23, 28")],
)
@pytest.mark.slow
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
    assert page.evaluate(
        f"[...document.querySelectorAll('td')].every(td => td.getBoundingClientRect().right <= {width})"
    )
    one, other = (label.bounding_box() for label in page.locator(".sizes").last.locator(".cap").all())
    assert abs(one["y"] - other["y"]) >= one["height"]
    page.locator("tr", has=page.locator("rect.loop")).click()
    page.locator(".onset").wait_for(timeout=10_000)
    assert "let me check the index again" in page.locator(".onset").text_content()
