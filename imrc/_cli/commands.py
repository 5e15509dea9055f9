"""What each command does, once its arguments are understood."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from .. import load
from .._arrays import spread
from .._errors import collecting, counted, quoted
from .._files.dataset import Choices, first_dataset, later_dataset, later_table
from .._files.forgetting import ids_in, periods_named
from .._files.messages import UserError
from .._files.recipe import Recipe, recipe_for, saved_recipe
from .._files.table import ReadOptions, Table
from .._model import inside
from .._model.inside import Model
from .._system import replacing
from .facts import Facts, check_facts, evaluation_facts, model_facts
from .messages import Screen, say
from .models import learn, new_model
from .outputs import check_output, sole_writer
from .predictions import Extras, Predictions
from .queries import read_query
from .sample import customers
from .terminal import show_check, show_model
from .updating import add_all_rows, add_new_rows, replace_periods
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
    far: bool = False,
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
        new_model(method, data, class_weight, far),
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
    source: Source,
    choices: Choices,
    method: str,
    output: Path,
    *,
    class_weight: str | None,
    far: bool,
) -> None:
    from ..evaluation import find_leaks

    check_output(output, "model", source.path)
    screen = Screen()
    data = first_dataset(source.path, source.options, choices, screen)
    model = new_model(method, data, class_weight, far)
    some = spread(len(data.y), _LEAK_ROWS)
    _warn_of_leaks(find_leaks(data.X[some], data.y[some]), screen)
    with sole_writer(output):
        learn(model, data, data.take_periods(), screen)
        if copies := len(data.y) - _rows_of(model):
            screen.note(
                f"took {counted(copies, 'row')} as copies of others in their period (see --id)"
            )
        screen.show()
        model.set_params(allow_far_tasks=False).save(output)
    say(f"wrote {output}: {counted(len(data.y), 'row')} in {counted(len(model.tasks_), 'period')}")


def update(
    model_path: Path,
    source: Source,
    roles: dict[str, str],
    *,
    again: bool,
    replacing_periods: bool,
    add: Sequence[str],
    far: bool,
) -> None:
    """`roles` may name the "label", "time", "weight" and "id" columns in place of the model's."""
    screen = Screen()
    with _changing(model_path):
        model, recipe, table = _opened(model_path, source, roles, screen)
        _check_roles(model, recipe, model_path)
        data, before = later_dataset(table, recipe, model, add), _rows_of(model)
        allowed = model.allow_far_tasks
        model.set_params(allow_far_tasks=far or allowed)
        teach = replace_periods if replacing_periods else add_all_rows if again else add_new_rows
        teach(model, data, screen)
        added = _rows_of(model) - before
        if data.ids is not None and not replacing_periods and (known := len(data.y) - added):
            screen.note(f"{counted(known, 'row')} took the place of those with the same ids")
        model.set_params(allow_far_tasks=allowed).save(model_path)
        screen.show()
    change = (
        f"added {counted(added, 'row')} to" if added >= 0 else f"took {counted(-added, 'row')} from"
    )
    say(
        f"{change} {model_path}, which now has {counted(len(model.tasks_), 'period')}, up to "
        f"{recipe.periods.name(model.tasks_[-1])}"
    )


def forget(model_path: Path, ids: Source | None, periods: Sequence[str]) -> None:
    screen = Screen()
    with _changing(model_path):
        model = load(model_path)
        recipe, before = saved_recipe(model), _rows_of(model)
        row_id = ids and ids_in(ids.path, ids.options, recipe.row_id if recipe else None, screen)
        with collecting() as caught:
            if row_id is None:
                model.forget(task=periods_named(periods, model, recipe))
            else:
                for task in periods_named(periods, model, recipe) if periods else [None]:
                    model.forget(row_id=row_id, task=task)
        for warning in caught:
            screen.warn(str(warning))
        if recipe is not None:
            replace(recipe, learned=[]).store(model)
        model.save(model_path)
        screen.show()
    say(f"forgot {counted(before - _rows_of(model), 'row')} of {model_path}")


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
        row_id=roles.get("id", recipe.row_id),
    )
    table = later_table(source.path, source.options, recipe, screen)
    for flag, name in roles.items():
        table.find(name, f"for --{flag}")
    return model, recipe, table


def _changing(model_path: Path) -> AbstractContextManager[object]:
    model_path.stat()  # before a lock file is made for a model that is not there
    check_output(model_path, "model")
    return sole_writer(model_path)


def _rows_of(model: Model) -> int:
    return len(inside.held(model).y)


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
