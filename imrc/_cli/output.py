"""What the commands print and write: notices, facts, predictions, and where files may go.

Programs read the keys of the facts: add new ones, but never rename one or change its meaning.
"""

import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from filelock import FileLock, Timeout
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

import imrc

from .._arrays import groups
from .._errors import InputError, Message, Option, collecting, counted, listed, printable
from .._files import Model
from .._files.file import FileNote, as_text, name_key, note
from .._files.learning import count_rows
from .._files.query import Query
from .._files.recipe import Recipe, recipe_of
from .._files.rows import Labelled
from .._storage import container

Facts = dict[str, Any]


def flag(option: Option) -> str:
    """An argument of the library as the command line spells it."""
    renamed = {"row_id": "id", "allow_far_tasks": "allow_far_times", "add_columns": "add_column"}
    name = "--" + renamed.get(option.name, option.name).replace("_", "-")
    gap = "=" if str(option.value).startswith("-") else " "
    return name if option.value in (None, True) else f"{name}{gap}{option.value}"


def worded(message: object) -> str:
    return message.worded(option=flag) if isinstance(message, Message) else str(message)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def telling() -> Iterator[Callable[[], list[tuple[str, str]]]]:
    """Hold warnings back until the work is done, so that a mistake stays a single line."""

    def notices() -> list[tuple[str, str]]:
        told = (("note" if isinstance(w, FileNote) else "warning", worded(w)) for w in caught)
        return list(dict.fromkeys(told))

    with collecting() as caught:
        yield notices
    for level, text in notices():
        say(f"{level}: {text}")


def progress(items: Iterable[Any], doing: str, total: int | None = None) -> Iterable[Any]:
    if not (console := Console(stderr=True)).is_terminal:
        return items
    return track(items, doing, total, console=console, transient=True)


def check_path(path: Path, what: str, *inputs: Path) -> None:
    """Before any long work, refuse a path where `what` must not go, such as a "model"."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not path.is_file():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input and would be overwritten; give another name")
    # Files are replaced rather than written to, which their own permissions do not prevent.
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only")
    with path.open("rb") as file:
        is_model = (start := file.read(5)) == b"\x89IMRC"
    is_table = re.fullmatch(r"(?i)\.([ct]sv|xlsx?|parquet|feather|jsonl)", path.suffix)
    fits = {"model": is_model or path.suffix == ".imrc", "report": not (is_model or is_table)}
    if what == "scoring file":  # which must not replace a model, whose rows may be nowhere else
        fits[what] = False
        with suppress(ValueError):
            fits[what] = "scorer" in container.read(path)[1].content
    if start and not fits.get(what, not is_model):
        raise InputError(f"{path} exists and is not a {what}; give another name, or delete it")


def sole_writer(path: Path) -> AbstractContextManager[Any]:
    """Refuse a second writer. The system frees the lock when its holder ends, however it ends."""
    with suppress(Timeout):
        return FileLock(path.resolve().with_name(f".{path.resolve().name}.lock")).acquire(timeout=0)
    raise InputError(f"{path} is being written by another imrc command; try again after that")


@contextmanager
def changing(path: Path) -> Iterator[Model]:
    """A saved model, which is saved again unless the change fails."""
    path.stat()  # before a lock file is made for a model that is not there
    check_path(path, "model")
    with sole_writer(path):
        yield (model := load_whole(path))
        model.save(path)


def load_whole(path: Path) -> Model:
    """A model, for a command that a scoring file cannot serve."""
    if isinstance(model := imrc.load(path), imrc.Scorer):
        raise InputError(
            f"{path} is a scoring file, which holds one fixed classifier and no training rows; "
            "for this, give the model that it was exported from"
        )
    return model


def model_facts(model: Model) -> Facts:
    recipe = recipe_of(model)
    thresholds = model.threshold_ and {str(label): p for label, p in model.threshold_.items()}
    facts = {"classes": list(map(str, model.classes_)), **_recipe_facts(recipe)}
    facts["threshold"] = thresholds
    if isinstance(model, imrc.Scorer):
        period = {"period": str(model.task), "rows": None, "ess": None, "estimated_error": None}
        periods = [period | {"error_bound": model.error_bound(), "drift": None}]
        own = {"rows": None, "agreement": model.agreement, "periods": periods}
        return {"method": "scorer", **facts, **own}
    periods = []
    for name, row in zip(recipe.period_names(model), model.summary(), strict=True):
        figures = {"ess": row.ess, "estimated_error": row.error, "error_bound": row.bound}
        known = {key: _finite(value) for key, value in (figures | {"drift": row.drift}).items()}
        periods.append({"period": name, "rows": int(row.rows), **known})
    method = getattr(model, "variant", "auto").replace("robust", "minimax")
    return {"method": method, **facts, "rows": count_rows(model), "periods": periods}


def evaluation_facts(compared: Facts, data: Labelled, notices: list[tuple[str, str]]) -> Facts:
    """A comparison's own facts, and those that only the file can tell."""
    own, measured = _recipe_facts(data.recipe), {c["name"]: c for c in compared["columns"]}
    own["columns"] = [measured[column["name"]] | column for column in own["columns"]]
    own["notices"] = [{"level": level, "text": text} for level, text in notices]
    return {**compared, **own, "unlabelled_rows": data.unlabelled}


def check_facts(query: Query) -> Facts:
    findings, columns, errors = [], [], 0.0
    for places, _, result in query.check():
        span = " to ".join(dict.fromkeys(query.name(place) for place in (places[0], places[-1])))
        findings += [finding | {"period": span} for finding in result.to_dict()["findings"]]
        columns += [column | {"period": span} for column in result.to_dict()["columns"]]
        errors += np.isin(query.places, places).sum() * result.estimated_error
    error = _finite(errors / len(query.X))
    return {
        "ok": not findings,
        "findings": findings,
        "columns": columns,
        "estimated_error": error,
        "rows": len(query.X),
    }


def _recipe_facts(recipe: Recipe) -> Facts:
    periods, kinds = recipe.periods, {"category": "category", "boolean": "category"}
    kinds |= {"text": "text", "identifier": "identifier"}
    every = {
        "unit": periods.unit.replace("name", "value"),
        "size": periods.size or int(periods.dated) or None,
    }
    used = [column for column in recipe.columns if column.kind != "empty"]
    return {
        "label": recipe.label,
        "time": recipe.time,
        "weight": recipe.weight,
        "id": recipe.row_id,
        "every": every if recipe.label or periods.every else None,
        "columns": [{"name": c.name, "kind": kinds.get(c.kind, "number")} for c in used],
        "left_out": recipe.left_out,
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def print_json(facts: Facts) -> None:
    print(json.dumps(facts, indent=2, allow_nan=False))


def print_check(facts: Facts) -> None:
    rows, findings = counted(facts["rows"], "row"), facts["findings"]
    alike = f"No finding in {rows}: they are like those that the model has learned."
    print(f"{counted(len(findings), 'finding')} in {rows}:" if findings else alike)
    for finding in findings:
        print(printable(f"  {finding['period']}: {finding['text']}"))
    if facts["estimated_error"] is not None:
        print(f"The estimated error on them is {facts['estimated_error']:.1%}.")


def agreeing(share: float) -> str:
    return f"predicts as its model does on {share:.1%} of the nearest training rows"


def print_model(facts: Facts) -> None:
    console, periods = Console(markup=False, emoji=False, highlight=False), facts["periods"]
    estimators = {"auto": "AutoIMRC", "minimax": "IMRC", "published": "IMRC, as published"}
    span = " to ".join(dict.fromkeys([periods[0]["period"], periods[-1]["period"]]))
    if facts["method"] == "scorer":
        title = f"A scoring file for period {span}, which {agreeing(facts['agreement'])}"
    else:
        scope = f"{counted(facts['rows'], 'row')} in {counted(len(periods), 'period')}, {span}"
        title = f"{estimators[facts['method']]}: {scope}"
    console.print(printable(title), style="bold")
    details = {key: facts[key] for key in ("label", "time", "weight")} | {
        "classes": ", ".join(facts["classes"]),
        "threshold": ", ".join(f"{c}={p:g}" for c, p in (facts["threshold"] or {}).items()),
        "columns": ", ".join(column["name"] for column in facts["columns"]),
        "left out": ", ".join(f"{name} ({why})" for name, why in facts["left_out"].items()),
    }
    grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name in filter(details.get, details):
        grid.add_row(name, printable(details[name]))
    headers = "rows", "ESS", "estimated error", "95% bound", "drift"
    table = Table("period", *(Column(h, justify="right") for h in headers), box=box.SIMPLE_HEAD)
    for period in periods[-30:]:  # about a screen
        pairs = zip(period.values(), ("", ",", ",.0f", ".1%", ".1%", ".3g"), strict=True)
        cells = ["" if value is None else format(value, spec) for value, spec in pairs]
        table.add_row(*map(printable, cells))
    console.print(grid, table)
    if len(periods) > 30:
        console.print("These are the latest 30 periods; --json gives all.")


@dataclass(frozen=True)
class Extras:
    """The further columns of predictions that are asked for."""

    sets: float | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        if self.sets is not None and not 0 < self.sets < 1:
            raise InputError(Option("sets"), " must be a number between 0 and 1, such as 0.9")


def predictions(query: Query, extras: Extras) -> Iterator[list[pl.Series]]:
    """The header, and then batches of rows. Any fault is raised at once, before one is written."""
    model, file = query.model, query.file
    bounds = query.bounds(progress)
    added = ["prediction", *(f"probability_{name}" for name in model.classes_), "error_bound"]
    added += ["flagged"] * bool(model.threshold_) + ["prediction_set"] * (extras.sets is not None)
    added += ["reason_1", "reason_2", "reason_3"] * extras.explain
    names, ours = file.cells.columns, set(map(name_key, added))
    for j, name in enumerate(names):
        while name_key(names[j]) in ours or (names[j] != name and file.get(names[j])):
            names[j] = f"input_{names[j]}"
    if renamed := [new for new, old in zip(names, file.cells.columns, strict=True) if new != old]:
        note(f"columns named like the new ones were written as {listed(renamed)}")
    # A batch holds about a million cells, or figures: rows × classes, and × columns for reasons.
    size = 1 + 1_000_000 // (len(names) + len(added) * (query.X.width if extras.explain else 1))

    def batches() -> Iterator[list[pl.Series]]:
        yield [pl.Series([name]) for name in (*names, *added)]
        for start in progress(range(0, len(file), size), "Predicting"):
            members, parts = groups(query.places[start : start + size]), []
            for some in members:
                X, place = query.X[start + some], query.places[start + some[0]]
                parts.append(_answer(model, X, query.tasks[place], bounds[place], extras))
            answers = pl.concat(parts)[np.argsort(np.concatenate(members))]
            yield [*map(as_text, file.cells[file.kept[start : start + size]]), *answers]

    return batches()


def _answer(model: Model, X: pl.DataFrame, task: Any, bound: float, extras: Extras) -> pl.DataFrame:
    """The added columns for rows of one period."""
    names = pl.Series([str(label) for label in model.classes_])
    p: Any = model.predict_proba(X, task=task)
    # `predict` would score the rows again, so it is asked only where it may not give the likeliest.
    best, tied = p.argmax(axis=1), (p >= p.max(axis=1, keepdims=True) - 1e-9).sum(axis=1) > 1
    is_moved = model.class_weight_ is not None or model.threshold_ is not None
    if len(unsure := np.flatnonzero(tied | is_moved)):
        best[unsure] = model.classes_.searchsorted(model.predict(X[unsure], task=task))
    figures = (pl.Series(values, nan_to_null=True) for values in (*p.T, np.full(len(X), bound)))
    columns = [names.gather(best), *(values.round(6) for values in figures)]
    if thresholds := model.threshold_:
        reached = p >= [thresholds.get(label, np.inf) for label in model.classes_]
        columns.append(pl.Series(reached.any(axis=1)))
    if extras.sets is not None:
        rows, members = model.predict_set(X, task=task, confidence=extras.sets).nonzero()
        sets = pl.DataFrame({"row": rows, "name": names.gather(members)})  # none is empty
        sets = sets.group_by("row", maintain_order=True).agg(pl.col("name").str.join("|"))
        columns.append(sets["name"])
    if extras.explain:
        top = model.explain(X, task=task).top(3)
        texts = [[*map(str, row), None, None, None] for row in top]
        columns += [pl.Series([row[rank] for row in texts], dtype=pl.String) for rank in range(3)]
    return pl.DataFrame({str(position): column for position, column in enumerate(columns)})


def write_csv(batches: Iterable[list[pl.Series]], file: IO[bytes], separator: str) -> None:
    """Write rows in which no cell can run as a spreadsheet's formula."""
    # One look at a whole batch is far quicker than one at each cell, and most need no more:
    # they have no sign but the minus of a plain number, and no quoted or padded cell.
    end = rf"{separator}\n"
    suspect = rf'[[=+@＝＋－＠"\r;\t]--[{separator}]]|(^|[{end}])[\s\x00]*-[0-9.]*[^0-9.{end}]'
    for columns in batches:
        frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
        text = frame.write_csv(include_header=False, separator=separator)
        if pl.Series([text]).str.contains(suspect)[0]:
            frame = frame.with_columns(_inert(pl.col(pl.String)))
            text = frame.write_csv(include_header=False, separator=separator)
        file.write(text.encode())


def _inert(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before whatever might start a formula."""
    padding, sign = r'[\s"\x00]*', r"[=+\-@＝＋－＠]"
    # A spreadsheet that expects another separator starts new cells inside ours.
    marked = text.str.replace_all(rf"([;\t\r\n]{padding})({sign})", "${1}'${2}")
    marked = marked.str.replace(rf"^([\t\r]|{padding}{sign})", "'${1}")
    is_number = text.str.contains(r"^\s*[+-][\d.,]*([eE][+-]?\d+)?\s?%?\s*$")
    return pl.when(is_number).then(text).when(text != "").then(marked)
