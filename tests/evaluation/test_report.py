import html
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from imrc import IMRC
from imrc.evaluation import _report, compare

MARKUP = '<img src=x onerror=alert(1)>"</title><script>$\\frac$\x1b[2J'


@pytest.fixture(scope="module")
def result():
    """A rule that moves from a number to a category, with markup in every text."""
    rng = np.random.default_rng(0)
    period = np.arange(900) // 150
    size, kind = rng.normal(size=900), rng.integers(2, size=900)
    odds = np.where(period < 3, 3 * size, 5 * kind - 2.5)
    table = {
        f"0{MARKUP}": size,
        f"1{MARKUP}": np.array(["a", "b"], object)[kind] + MARKUP,
        "2": rng.normal(period / 3),
    }
    y = np.where(odds > rng.logistic(size=900), f"{MARKUP}1", f"{MARKUP}0")
    return compare(
        IMRC(),
        pd.DataFrame(table),
        y,
        period,
        title=MARKUP,
        label=MARKUP,
        period_name=lambda j: f"$第{j}$<b>",
        notices=[("warning", f"w{MARKUP}"), ("note", f"n{MARKUP}")],
    )


@pytest.fixture(scope="module")
def report(result):
    return result.to_html()


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_text_as_text(result, report):
    page = Page(report)
    assert all(sentence in page.text for answer in result.verdict.values() for sentence in answer)
    assert all(text in page.text for text in (f"0{MARKUP}", f"{MARKUP}1", f"w{MARKUP}"))
    assert page.tags.count("figure") >= 7
    assert "script" not in page.tags
    for name, value in page.attributes:
        assert not name.startswith("on")
        assert not name.endswith(("src", "href")) or value.startswith("data:")


def test_the_text_form_cannot_steer_a_terminal(result):
    assert "\x1b" not in str(result)
    assert "\\x1b[2J" in str(result)


def test_the_notebook_view_styles_nothing_but_itself(result, monkeypatch):
    monkeypatch.setattr(_report, "_paint", lambda chart, periods: "")
    view = result._repr_html_()
    assert not {"html", "body"} & set(Page(view).tags)
    rules = re.findall(r"^(.*?) \{", view.split("<style>")[1].split("</style>")[0], re.MULTILINE)
    assert len(rules) > 10
    assert all(selector.startswith(".imrc-report") for selector in rules)


def test_the_effects_follow_the_rule_from_a_number_to_a_category(result):
    charts = _report._chart_effects(result._result)
    drawn = {c.question.split("'")[1][0]: c.series[0].y - c.series[1].y for c in charts}
    number, category = np.abs(drawn["0"]), np.abs(drawn["1"])
    assert number[0] > 2 * number[-1]
    assert category[-1] > 2 * category[0]


def test_periods_are_merged_until_a_rare_class_shows():
    period = np.arange(60) // 10
    rare = np.arange(60) % 10 < np.array([2, 4, 0, 7, 5, 1])[period]
    middles, runs = _report._merge(period, rare, enough=5, most=10)
    assert middles.tolist() == [1, 3, 4.5]
    assert [rare[run].sum() for run in runs] == [6, 7, 6]
    assert len(_report._merge(period, period < 0, enough=5, most=10)[1]) == 1


# The report allows no script, so a page around it measures it.
FRAME = """<iframe id="report" src="report.html" style="width: {width}px; height: 900px; border: 0">
</iframe><pre id="found"></pre><script>
onload = () => {{
  const page = report.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  found.textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: all("img").map(picture => picture.naturalWidth && picture.width),
    answers: all(".answer").map(text => [text.innerText, text.getBoundingClientRect().bottom]),
  }});
}};
</script>"""


@pytest.mark.browser
@pytest.mark.parametrize("width", [1280, 375])
def test_a_browser_shows_the_answers_and_every_chart(result, report, width, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    (tmp_path / "report.html").write_text(report, encoding="utf-8")
    (frame := tmp_path / "frame.html").write_text(FRAME.format(width=width))
    flags = ["headless", "no-sandbox", "disable-background-networking", "dump-dom"]
    flags += ["allow-file-access-from-files", f"user-data-dir={tmp_path / 'profile'}"]
    command = [browser, *(f"--{flag}" for flag in flags), frame.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    found = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', shown)[1]))
    assert found["overflow"] == 0
    assert len(found["pictures"]) >= 7
    assert min(found["pictures"]) > 280
    texts, bottoms = zip(*found["answers"], strict=True)
    assert list(texts) == [answer[0] for answer in result.verdict.values()]
    assert (max if width > 1000 else min)(bottoms) < 900
