import html
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import domains
import fdbn
import spi
from fdbn.display import policy_html
from fdbn.display.markup import percent
from spi.results.drawing import Scale, lead_plot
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


def trial():
    """Single decisions. A drug adds 1 over the age of 50, costs 1 below, and starts at 35."""
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 1500).round(1)
    drug = (rng.random(1500) < 0.5) & (age > 35)
    actions = np.where(drug, f"{MARKUP}drug", "none")
    reward = drug * np.sign(age - 50) + rng.normal(size=1500)
    table = pd.DataFrame({f"{MARKUP}2": age, "action": actions, "reward": reward})
    return fdbn.read_log(table, episode="each")


@pytest.fixture(scope="module")
def others():
    season = domains.make("season").simulate(seed=1)
    return {
        "single": spi.improve(trial(), hidden_odds=1.2),
        "limited": spi.improve(trial(), never=f"{MARKUP}drug"),
        "deadline": spi.improve(season, discount=1, rules=3),
        "assessed": spi.assess(trial(), {f"{MARKUP}2": f"{MARKUP}drug", "none": "none"}),
    }


def both(result):
    """The short answer, and the words of the report."""
    words = re.sub(r"<style>.*?</style>|<[^>]*>", "", page(result), flags=re.DOTALL)
    return repr(result), " ".join(html.unescape(words).replace("−", "-").split())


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


def test_a_value_that_outruns_the_logged_episodes_says_so(results):
    result = results["improved"]
    assert "total reward for ever, discount 0.99" in repr(result)
    assert "going on past the log's last step" in page(result)


def test_rules_come_first_with_their_own_bound(others):
    result = others["single"]
    summary, rules = result.summary, result.summary["rules"]
    full = replace(
        result, summary=summary | {"expected_gain": 7.0, "improvement_lower_bound": 6.125}
    )
    for text in both(full):
        places = [rules["rules"][0]["when"], f"{rules['improvement_lower_bound']:+.4g}", "+6.125"]
        assert sorted(places, key=text.index) == places
    for text in both(replace(result, summary=summary | {"rules": None})):
        assert "No short rules" in text
    assert not any("By themselves" in text for text in both(others["deadline"]))


def test_the_evidence_and_hidden_causes_are_told(others):
    summary = others["single"].summary
    for text in both(others["single"]):
        assert "stands on the logged outcomes" in text and "marginal sensitivity model" in text
        for figure in (*summary["log_check"].values(), summary["model_gain"]):
            assert f"{figure:+.4g}" in text
        assert f"{summary['tipping_odds']:.3g} times" in text and "up to 1.2 times" in text
        assert f"strongest logged variable, {MARKUP}2" in text
        assert "used nothing but" not in text


def test_a_broken_limit_is_told_with_its_loss(others):
    summary = others["limited"].summary
    assert summary["verdict"] == "limited" and summary["expected_gain"] < 0
    for text in both(others["limited"]):
        assert f"Never {MARKUP}drug." in text and f"{summary['expected_gain']:+.4g}" in text
        assert "at least" not in text and "at the least" not in text


def test_nothing_is_said_of_what_did_not_happen(others, results):
    untrue = ["in the learned model", "for ever", "Cases with enough data", "discounted"]
    for text in both(others["deadline"]):
        assert "deadline of 6 decisions" in text
        assert not [words for words in untrue if words in text]
    assert "Not tested: this test is for logs without raw numbers" in page(others["deadline"])
    assert "Not tested" not in page(results["improved"])
    untrue += ["next step", "deadline", "episode,", "No evidence against"]
    assert not [words for text in both(others["single"]) for words in untrue if words in text]


def test_a_lead_is_drawn_on_its_axes(others):
    found = {"at": [10, 20, 30], "lead": [-1, 0, 2], "low": [-90, -1, 1], "high": [90, 1, 3]}
    plot = lead_plot(found | {"rows": [4, 8, 2], "uses": [0, 4, 2], "supported": [0, 1, 1]})
    across, up = ({text: place for place, text in plot[axis].ticks()} for axis in "xy")
    points = [f"{across[x]},{up[y]}" for x, y in (("10", "−1"), ("20", "0"), ("30", "2"))]
    assert plot["line"].split() == points and up["2"] < up["0"]
    assert [stretch[-1] for stretch in plot["stretches"]] == [True, False, False]
    assert page(others["single"]).count("<polyline") == 1


@pytest.mark.parametrize(
    "ends", [(0, 0), (-3e-9, 1e-9), (36.6, 36.9), (1.7e9, 1.7e9 + 50), (0, 4e12)]
)
def test_ticks_are_distinct_and_say_where_they_are(ends):
    scale = Scale.over(ends, 0, 100)
    assert 2 <= len(scale.ticks()) <= 6
    for place, text in scale.ticks():
        assert scale(float(text.replace("−", "-"))) == pytest.approx(place, abs=0.1)


def test_a_policy_is_displayed_with_answers_that_it_gives(others):
    for name in ("single", "limited", "deadline"):
        policy = others[name].policy
        rows = re.findall(r"<tr>(.*?)</tr>", policy_html(policy), re.DOTALL)
        head, *cells = (
            [html.unescape(c) for c in re.findall(r">([^<>]*)</t[hd]>", r)] for r in rows
        )
        shown = pd.DataFrame(cells, columns=head)
        assert ("step" in shown) == bool(policy.clock)
        for action, chances in policy.probabilities(shown).items():
            assert list(shown[f"→ {action}"]) == list(map(percent, chances))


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
def test_in_a_browser_there_are_no_errors_requests_or_overflow(results, others, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        tab, errors, requests, visited = browser.new_page(), [], [], []
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        for verdict, result in (results | others).items():
            result.save(tmp_path / verdict)
            visited.append((tmp_path / verdict / "report.html").as_uri())
            tab.goto(visited[-1])
            assert verdict == "deadline" or f"{MARKUP}2" in tab.inner_text("main")
            assert tab.locator("img, script").count() == 0
            for width in (1200, 360):
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.evaluate("document.documentElement.scrollWidth") <= width
        browser.close()
    assert not errors
    assert requests == visited
