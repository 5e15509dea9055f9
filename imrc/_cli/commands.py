"""What each command does, once its arguments are understood."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import load
from .._files import resent
from .._files.dataset import Choices, first_dataset, later_dataset, later_table
from .._files.messages import UserError, counted, quoted
from .._files.recipe import Recipe, recipe_for, saved_recipe
from .._files.table import ReadOptions, Table
from .._model.inside import Model
from .._util.arrays import spread
from .._util.files import replacing
from .facts import Facts, check_facts, evaluation_facts, model_facts
from .messages import Screen, say
from .models import learn, new_model, unlearned
from .outputs import check_output, sole_writer
from .predictions import Extras, Predictions
from .queries import read_query
from .sample import customers
from .terminal import show_check, show_model
from .writing import write_csv

FINDING_STATUS = 3

_LEAK_ROWS = 50_000  # enough to show a column that gives the label away


@dataclass(frozen=True)
class Source:
    """A file, and how to read it."""

    path: Path
    options: ReadOptions


def evaluate(
    source: Source,
    choices: Choices,
    method: str,
    *,
    class_weight: str | None = None,
    gap: int = 0,
    seed: int = 0,
    report: Path | None = None,
    as_json: bool = False,
) -> None:
    from ..evaluation import compare

    if report:
        check_output(report, "report", source.path)
    screen = Screen()
    data = first_dataset(source.path, source.options, choices, screen)
    result = compare(
        new_model(method, data, class_weight),
        data.X.select(
            c for c, own in zip(data.X, data.recipe.columns, strict=True) if own.kind != "empty"
        ),
        data.y,
        data.take_periods(),
        groups=data.groups,
        sample_weight=data.weights,
        gap=gap,
        seed=seed,
        title=source.path.name,
        label=data.recipe.label,
        period_name=data.recipe.periods.name,
        notices=screen.all,
        progress=screen.progress,
    )
    _warn_of_leaks(result.leaks, screen)
    screen.show()
    if as_json:
        notices = [notice._asdict() for notice in screen.all]
        _print_json(evaluation_facts(result.to_dict(), data) | {"notices": notices})
    else:
        print(result)
    if report:
        with replacing(report, devices=True) as file:
            file.write(result.to_html().encode(errors="replace"))
        say(f"wrote {report}")


def fit(
    source: Source, choices: Choices, method: str, output: Path, *, class_weight: str | None
) -> None:
    from ..evaluation import find_leaks

    check_output(output, "model", source.path)
    screen = Screen()
    data = first_dataset(source.path, source.options, choices, screen)
    model = new_model(method, data, class_weight)
    some = spread(len(data.y), _LEAK_ROWS)
    _warn_of_leaks(find_leaks(data.X[some], data.y[some]), screen)
    with sole_writer(output):
        learn(model, data, np.ones(len(data.y), bool), screen)
        screen.show()
        model.save(output)
    say(f"wrote {output}: {counted(len(data.y), 'row')} in {counted(len(model.tasks_), 'period')}")


def update(model_path: Path, source: Source, roles: dict[str, str], *, again: bool) -> None:
    """`roles` may name the "label", "time" and "weight" columns in place of the model's own."""
    model_path.stat()  # before a lock file is made for a model that is not there
    check_output(model_path, "model")
    screen = Screen()
    with sole_writer(model_path):
        model, recipe, table = _opened(model_path, source, roles, screen)
        _check_roles(model, recipe, model_path)
        data = later_dataset(table, recipe, model)
        new = np.ones(len(data.y), bool) if again else unlearned(model, data, screen)
        if not new.any() and resent.was_learned(model, data):
            raise UserError(
                f"{model_path} has learned the {counted(len(new), 'row')} of {table.path} "
                "already; pass --again to count them twice"
            )
        if new.any():
            learn(model, data, new, screen)
            model.save(model_path)
        screen.show()
    say(
        f"added {counted(int(new.sum()), 'row')} to {model_path}, which now has "
        f"{counted(len(model.tasks_), 'period')}, up to {recipe.periods.name(model.tasks_[-1])}"
    )


def predict(
    model_path: Path, source: Source, roles: dict[str, str], extras: Extras, output: Path | None
) -> None:
    suffix = output.suffix.lower() if output else ""
    if suffix in (".xlsx", ".xls", ".parquet", ".feather"):
        raise UserError(f"{output}: predictions are written as text; name it .csv or .tsv")
    if output:
        check_output(output, "table", model_path, source.path)
    screen = Screen()
    model, recipe, table = _opened(model_path, source, roles, screen)
    predictions = Predictions(model, table, read_query(table, recipe, model), extras)
    screen.show()
    batches = screen.progress(predictions.batches(), "Predicting")
    if output is None:
        write_csv(predictions.header, batches, sys.stdout.buffer, ",")
        return
    with replacing(output, devices=True) as file:
        write_csv(predictions.header, batches, file, "\t" if suffix == ".tsv" else ",")
    say(f"wrote {output}: {counted(len(table), 'row')}")


def check(model_path: Path, source: Source, roles: dict[str, str], *, as_json: bool) -> int:
    """The exit status."""
    screen = Screen()
    model, recipe, table = _opened(model_path, source, roles, screen)
    facts = check_facts(read_query(table, recipe, model).checks(model), recipe, model)
    screen.show()
    (_print_json if as_json else show_check)(facts)
    return 0 if facts["ok"] else FINDING_STATUS


def inspect(model_path: Path, *, as_json: bool) -> None:
    model = load(model_path)
    (_print_json if as_json else show_model)(model_facts(model, saved_recipe(model)))


def demo(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path, report = folder / "imrc-demo.csv", folder / "imrc-demo.html"
    with replacing(path) as file:
        file.write(customers().write_csv().encode())
    say(f"wrote {path}: made-up customers, whose reasons for leaving change over three years")
    words = ["evaluate", path, "--label", "outcome", "--time", "date", "--every", "month"]
    say(f"$ imrc {shlex.join(map(str, [*words, '--report', report]))}")
    evaluate(
        Source(path, ReadOptions()), Choices("outcome", "date", "month"), "auto", report=report
    )


def _opened(
    model_path: Path, source: Source, roles: dict[str, str], screen: Screen
) -> tuple[Model, Recipe, Table]:
    """A saved model, its recipe with the columns that `roles` name, and a file read by it."""
    model = load(model_path)
    recipe = recipe_for(model)
    if "time" in roles and recipe.time is None and recipe.periods.unit == "rows":
        raise UserError(f"{model_path} was fitted without --time, and counts time in rows")
    recipe = replace(
        recipe,
        label=roles.get("label", recipe.label),
        time=roles.get("time", recipe.time),
        weight=roles.get("weight", recipe.weight),
    )
    table = later_table(source.path, source.options, recipe, screen)
    for flag, name in roles.items():
        table.find(name, f"for --{flag}")
    return model, recipe, table


def _check_roles(model: Model, recipe: Recipe, path: Path) -> None:
    if recipe.label is None:
        raise UserError(f"{path} was fitted in Python, so name its --label and --time columns")
    counts_tasks = recipe.periods.unit == "rows" or model.tasks_.dtype.kind in "iu"
    if recipe.time is None and not counts_tasks:
        raise UserError(f"{path} was fitted in Python, so name its --time column")


def _warn_of_leaks(names: Sequence[object], screen: Screen) -> None:
    for name in names:
        screen.warn(
            f"column {quoted(name)} gives the label away; unless it is known before the label is, "
            "leave it out with --drop"
        )


def _print_json(facts: Facts) -> None:
    print(json.dumps(facts, indent=2, allow_nan=False))
