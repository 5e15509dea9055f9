from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from imrc.datasets import synthetic_stream

HOSTILE = '<img src=x onerror=alert(1)>"</title><script>$\\frac$'


def write(drift, n_tasks=3, **more):
    stream = synthetic_stream(drift, n_tasks=n_tasks, n=60, n_features=4)
    columns = {f"x{j}": column.round(4) for j, column in enumerate(stream.X.T)}
    rows = pl.DataFrame({**columns, "y": stream.y, "year": 2000 + stream.task}).with_columns(**more)
    rows.write_csv("data.csv")
    return rows


def test_every_released_key_is_there(cli):
    write("none", note=pl.lit(None))
    facts = cli("evaluate data.csv --label y --time year --gap 1 --json").json
    keys = """method classes rows label time every columns left_out periods verdict drifting errors
        comparison class_movement leaks held_out_rows unlabelled_rows notices"""
    assert facts.keys() >= set(keys.split())
    keys = "period rows ess estimated_error error_bound drift class_shares errors"
    assert facts["periods"][0].keys() >= set(keys.split())
    assert facts["columns"][0].keys() >= {"name", "kind", "movement"}
    assert facts["left_out"] == {"note": "empty"}
    assert not facts["drifting"]


def test_rows_of_one_subject_stay_together(cli):
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(120), 4)
    X = rng.normal(size=(120, 4))[subject] + rng.normal(scale=0.01, size=(480, 4))
    columns = {
        "who": subject,
        "year": 2000 + subject // 30,
        "y": rng.integers(2, size=120)[subject],
    }
    pl.DataFrame(X).with_columns(**columns).write_csv("data.csv")
    facts = cli("evaluate data.csv --label y --time year --group who --json").json
    assert "who" not in [column["name"] for column in facts["columns"]]
    assert facts["errors"]["current"]["model"] > 0.3


def test_a_column_that_gives_the_label_away_is_named(cli):
    write("none", z=pl.col("y") * (1 + pl.col("x0").abs()))
    assert "'z' gives the label away" in cli("fit data.csv --label y --time year -o m.imrc").err


def test_the_demo_writes_a_table_and_its_report(cli, monkeypatch):
    monkeypatch.setattr("imrc._cli.commands.customers.__defaults__", (3,))
    assert "180 rows" in cli("demo -o shown").out
    assert sorted(file.name for file in Path("shown").iterdir()) == [
        "imrc-demo.csv",
        "imrc-demo.html",
    ]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_text_as_text(cli):
    rows = write("abrupt", y=pl.format("{}{}", pl.lit(HOSTILE), pl.col("y")))
    rows.rename({"x0": f"0{HOSTILE}", "x1": f"1{HOSTILE}"}).write_csv("data.csv")
    facts = cli("evaluate data.csv --label y --time year --json --report r.html").json
    page = Page(Path("r.html").read_text(encoding="utf-8"))
    assert facts["verdict"]["help"][0] in page.text
    assert HOSTILE in page.text
    assert "script" not in page.tags
    for name, value in page.attributes:
        assert not name.startswith("on")
        assert not name.endswith(("src", "href")) or value.startswith(("#", "data:"))


@pytest.mark.parametrize(
    ("name", "label", "time", "leaks"),
    [
        ("weather_perth", "raintomorrow", "year", {"risk_mm"}),
        ("storms", "status", "year", set()),
        ("bechdel", "binary", "year", {"test", "clean_test", "code"}),
        ("penguins_raw", "Species", "Date Egg", set()),
    ],
)
def test_published_tables_need_only_a_label_and_a_time(cli, data_dir, name, label, time, leaks):
    result = cli(
        "fit -o m.imrc", data_dir / "csv" / f"{name}.csv", "--label", label, "--time", time
    )
    assert result.status == 0
    warnings = "".join(line for line in result.err.splitlines() if line.startswith("warning"))
    assert all(f"'{column}'" in warnings for column in leaks - {"code"})
    assert all(f"'{column}'" in result.err for column in leaks)
