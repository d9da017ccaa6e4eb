"""The server's web page and the evaluation report, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from boustro import Candidate
from boustro.memory.match import MemoryMatch
from boustro.translation.schema import serialize_translation
from support.factories import NUMBER_WORDS, make_number_pairs
from support.servers import start_server, train_dictionary_model

MARKUP = "<img src=x onerror=alert(1)><script>"  # also a valid directory name
SCRIPT = "<script>alert(1)</script>"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def markup_model(tmp_path_factory):
    return train_dictionary_model(tmp_path_factory.mktemp("page") / MARKUP, NUMBER_WORDS | {"two": SCRIPT})


@pytest.fixture(scope="module")
def server(browser, numbers_directory, markup_model):
    with start_server(numbers_directory, markup_model, "--api-key", "sesame") as running_server:
        yield running_server


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, a dialog or an external request.

    It bypasses the content security policy, so that only escaping keeps an injected script from running.
    """
    page = browser.new_page(bypass_csp=True)
    violations = []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:")):
            violations.append(request.url)

    page.on("pageerror", lambda error: violations.append(error))
    page.on("dialog", lambda dialog: violations.append(dialog))
    page.on("request", check_request)
    yield page
    page.close()
    assert violations == []


def log_in(page, server):
    page.goto(server.url)
    page.get_by_label("needs its API key").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#source")).to_be_focused()
    return page


def test_translation_attribution_and_trace_are_keyboard_accessible(page, server, numbers_model):
    keyboard = log_in(page, server).keyboard
    output = page.locator(".output").first
    keyboard.type("Four five six.")
    expect(output.locator(".word")).to_have_text(["Vier", "fünf", "sechs", "."])
    for key in ["Tab"] * 3 + ["ArrowRight"] * 2:  # tab past the file and copy buttons
        keyboard.press(key)
    expect(page.locator("#source-highlights mark")).to_have_text(["five"])
    expect(page.locator(".attribution").first).to_contain_text("“fünf” from “five”")

    alternatives = [candidate.text for candidate in numbers_model.candidates("Four five six.", 4)[1:]]
    expect(page.locator(".alternatives button")).to_have_text(alternatives)
    keyboard.press("Tab")
    keyboard.press("Enter")
    expect(output).to_have_text(alternatives[0])
    expect(output.locator(".low-confidence").first).to_be_visible()

    expect(page.locator("#beams li").first).to_contain_text("Vier fünf sechs.")
    page.locator("#step").press("Home")
    keyboard.press("ArrowRight")
    expect(page.locator("ul.forward .head").first).to_have_text("Vier fünf")
    expect(page.locator("ul.backward .tail").first).to_have_text("sechs.")
    page.get_by_role("button", name="Play").press("Enter")
    expect(page.locator("#step-label")).to_have_text("Final ranking")


def test_markup_in_source_translation_and_model_name_is_escaped(page, server):
    log_in(page, server).select_option("#comparison", MARKUP)
    page.fill("#source", f"one two {MARKUP}")
    comparison_panel = page.locator(".result").last
    expect(comparison_panel.locator(".output")).to_contain_text(SCRIPT)
    expect(comparison_panel.locator(".model-name")).to_contain_text(MARKUP)
    expect(comparison_panel.locator(".difference").first).to_be_visible()
    expect(page.locator("#trace-description")).to_contain_text(MARKUP)
    assert page.locator("main script, main img").count() == 0


def test_flag_is_shown_with_its_omitted_word(page, server):
    candidate = Candidate("Eins.", 0, "forward", 0, ("omission",), review=True, omitted_words=("not",))
    page.route(
        "**/api/translate", lambda route: route.fulfill(json=serialize_translation("", [candidate], 1))
    )
    log_in(page, server).fill("#source", "Not one.")
    expect(page.locator(".result .warnings").first).to_contain_text('lack a translation of "not".')


def test_memory_match_is_shown_as_text(page, server):
    candidate = Candidate("Eins.", 0, "forward", 0, memory_match=MemoryMatch(MARKUP, SCRIPT, 87.5))
    page.route(
        "**/api/translate", lambda route: route.fulfill(json=serialize_translation("", [candidate], 1))
    )
    log_in(page, server).fill("#source", "One.")
    match = page.locator(".memory-match").first
    expect(match.locator("> *")).to_have_text(["Translation memory: 87% match", MARKUP, SCRIPT])
    page.fill("#source", "")
    expect(match).to_be_hidden()


def test_dropped_file_is_translated(page, server):
    drop_script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    log_in(page, server).evaluate(drop_script, ["notes.md", "# One two.\n"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download notes").click()
    assert Path(download.value.path()).read_text() == "# Eins zwei.\n"
    page.evaluate(drop_script, [f"{MARKUP}.pdf", "x"])
    expect(page.locator("#file-status")).to_contain_text(f"{MARKUP}.pdf: .pdf files cannot")


def test_page_fits_a_narrow_viewport_and_follows_the_dark_color_scheme(page, server):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    log_in(page, server).select_option("#comparison", MARKUP)
    page.fill("#source", "One two three four five six.")
    expect(page.locator("#beams li").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    background_color = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background_color))) < 60


def test_report_shows_the_scores_and_escapes_markup(
    page, run_cli, write_file, numbers_directory, markup_model
):
    pairs = [*make_number_pairs(80, 3), (f"Two {SCRIPT}", "§§§ </dd><script>")]
    data_path = write_file("test.tsv", "".join(f"{source}\t{target}\n" for source, target in pairs))
    report_path = data_path.with_name("report.html")
    stdout = run_cli(
        "evaluate", numbers_directory, markup_model, "--data", data_path, "--json", "--report", report_path
    ).stdout
    page.goto(report_path.as_uri())
    for row, scores in zip(page.locator("#scores tbody tr").all(), json.loads(stdout), strict=True):
        expect(row.locator("th")).to_contain_text(Path(scores["model"]).name)
        for cell, key in zip(row.locator("td").all(), ("bleu", "chrf", "rouge_l", "exact"), strict=False):
            value, low, high = re.findall(r"[\d.]+", cell.inner_text())
            assert value == f"{scores[key]:.1f}" and float(low) <= float(value) <= float(high)
    assert str(numbers_directory) not in report_path.read_text(encoding="utf-8")
    expect(page.locator("#differences td").first).to_have_class("significant")
    assert page.locator(".plots > svg").count() == 6 and page.locator("script, img").count() == 0
    expect(page.locator("dd", has_text=f"Two {SCRIPT}").first).to_be_visible()
    assert page.locator("dd mark", has_text=SCRIPT).count() > 0
