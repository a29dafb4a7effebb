import html
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import domains
import fdbn
import spi
from spi.results.report import _situation, page

MARKUP = '<img src="x.png">'
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def results():
    world = domains.make("sysadmin", machines=3)
    space = fdbn.Space.of({f"{MARKUP}{x}": [f"{MARKUP}down", "up" * 40] for x in range(3)})
    actions = tuple(f"{MARKUP}{action}" for action in world.actions)
    log = replace(world.simulate(100, 0), space=space, actions=actions)
    log = replace(log, source=MARKUP, notes=(MARKUP,), layout={"action": MARKUP})
    return {
        "improved": spi.improve(log),
        "keep-baseline": spi.improve(log.take(slice(6))),
        "unverified": spi.improve(log, baseline="uniform", learner="flat"),
    }


def test_the_verdict_and_the_bound_come_first(results):
    openings = {"improved": "Improved", "keep-baseline": "Keep", "unverified": "Unverified"}
    for verdict, result in results.items():
        assert result.summary["verdict"] == verdict
        for text in (page(result), result._repr_html_()):
            assert f"<h1>{openings[verdict]}" in text
            assert ("at the least" in text) == (verdict == "improved")
            assert "<img" not in text
    summary, text = results["improved"].summary, page(results["improved"])
    assert text.index(f"{summary['improvement_lower_bound']:+.4g}") < text.index("<h2>")
    assert "None were run" in page(results["unverified"])


def test_a_failed_assumption_is_shown(results):
    finding = {"test": "memory", "handled": False, "message": f"{MARKUP} remembers."}
    result = results["improved"]
    text = page(replace(result, summary=result.summary | {"assumptions": [finding]}))
    assert f"Failed.</b> {MARKUP} remembers." in html.unescape(text)


def test_a_long_state_is_told_in_full_by_label():
    state = {f"m{k}": "down" if k in (3, 7) else "up" for k in range(30)}
    assert _situation(state) == [("m3, m7", "down"), ("all others", "up")]


def test_the_report_loads_no_heavy_library():
    code = "import sys, spi.results.report\n"
    code += "print({'pgmpy', 'matplotlib', 'networkx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_there_are_no_errors_requests_or_overflow(results, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        tab, errors, requests, visited = browser.new_page(), [], [], []
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        for verdict, result in results.items():
            result.save(tmp_path / verdict)
            visited.append((tmp_path / verdict / "report.html").as_uri())
            tab.goto(visited[-1])
            assert f"{MARKUP}2" in tab.inner_text("main")
            assert tab.locator("img, script").count() == 0
            for width in (1200, 360):
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.evaluate("document.documentElement.scrollWidth") <= width
        browser.close()
    assert not errors
    assert requests == visited
