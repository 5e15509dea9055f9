import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from documents import examples, run

import imrc

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def name(path):
    return path.name


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name)
def test_a_page_of_examples_runs_and_fits_a_model(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert 0 < run(page)["model"].error_bound() < 0.6


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    for target in re.findall(r"\]\((?!https?:)(.+?)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


MODULES = [
    found.name
    for found in pkgutil.walk_packages(imrc.__path__, "imrc.")
    if found.name != "imrc.__main__"
]


@pytest.mark.parametrize("module", [name for name in MODULES if "_core" not in name])
def test_the_examples_in_docstrings_hold(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"imrc": imrc, "np": np}
    assert not doctest.testmod(importlib.import_module(module), extraglobs=names).failed


def test_every_public_class_has_an_example():
    public = [imrc, *(importlib.import_module(name) for name in MODULES if "._" not in name)]
    members = [getattr(module, name) for module in public for name in module.__all__]
    classes = [one for one in members if inspect.isclass(one) and not issubclass(one, Exception)]
    assert len(classes) > 10
    assert [one.__name__ for one in classes if ">>>" not in one.__doc__] == []


def printed_by(example, capsys):
    runpy.run_path(str(ROOT / "examples" / example))
    return capsys.readouterr().out


def errors_in(text):
    return [float(number) for number in re.findall(r"\b0\.\d{3}\b", text)]


def test_the_demo_shows_that_learning_across_tasks_helps(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["demo.py", str(tmp_path)])
    errors = errors_in(printed_by("demo.py", capsys))
    single, _, both, robust_single, _, robust_both, auto_single, auto_forward, auto_both = errors[
        :9
    ]
    assert both < single
    assert robust_both < robust_single
    assert auto_both < auto_forward < auto_single
    assert {path.name for path in tmp_path.iterdir()} == {"learning.png", "bounds.png"}


def test_the_monthly_job_stops_at_the_cents_and_follows_the_fraud(capsys):
    text = printed_by("monthly_job.py", capsys)
    assert re.findall(r"(\S+): not scored\n.*amount", text) == ["2025-04"]
    assert text.count("not scored") == 1
    before, after = re.findall(r"app ([\d.]+)%.*web ([\d.]+)%", text)
    assert float(before[0]) < float(before[1])
    assert float(after[0]) > float(after[1])


def test_row_weights_help_the_forest(capsys):
    _, equal, weighted = errors_in(printed_by("pipeline.py", capsys))
    assert weighted < equal
