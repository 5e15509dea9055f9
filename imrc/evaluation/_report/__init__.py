"""The report: HTML that needs no other file, no script and no network."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined

from ... import __version__
from .. import _tables
from .._findings import Findings
from .._trial import HELD_OUT
from .._verdict import QUESTIONS
from . import changes, effects, results


def render(found: Findings, verdict: dict[str, list[str]], template: str) -> str:
    """As "page.html", a whole page; as "report.html", a part of another one."""
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        found=found,
        title=found.title or "Evaluation",
        questions=QUESTIONS,
        verdict=verdict,
        results=results.charts(found),
        changes=changes.charts(found),
        effects=effects.charts(found),
        tables=_tables.all_tables(found),
        held_out=f"{HELD_OUT:.0%}",
        version=__version__,
    )
