"""The commands and their flags. Scripts rely on every flag here."""

import inspect as reflection
import io
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import polars as pl
import typer

import imrc

from .._arrays import spread
from .._errors import InputError, Option, counted, quoted
from .._files import Model, learning, rows
from .._files.file import DATE_FORMATS, ReadOptions, doubt, note
from .._files.query import Query
from .._files.recipe import class_named, recipe_of
from .._files.rows import Choices, Labelled
from .._system import replacing
from . import output as out
from .output import say

if TYPE_CHECKING:  # it loads on first use, since only two commands need it
    import imrc.evaluation

# For each argument, what help calls its value and says of it. Type and default are the command's.
_HELP = {
    "data": ("DATA", "A CSV, TSV, Parquet or xlsx file; - is standard input."),
    "model": ("MODEL", "A model file; for predict and inspect also a scoring file."),
    "label": ("COLUMN", "The column to predict. A model remembers it."),
    "time": (
        "COLUMN",
        "Dates, numbers or named periods. Default: the model's, or the rows' order.",
    ),
    "every": ("PERIOD", "day, week, month, quarter, year or a number of rows. Default: chosen."),
    "drop": ("COLUMN", "Leave a column out. Repeat, or use commas."),
    "keep": ("COLUMN", "Use a column that looks like identifiers or row numbers."),
    "keep_case": (None, "Take 'a' and 'A' as different values."),
    "weight": ("COLUMN", "How much say each row has. Default: the same."),
    "row_id": ("COLUMN", "Each row's id, by which it is replaced or forgotten."),
    "method": (None, "auto is AutoIMRC; minimax is IMRC; published is IMRC as in the paper."),
    "class_weight": ("WEIGHTS", "balanced, or like fraud=5,ok=1. It moves predictions alone."),
    "allow_far_tasks": (None, "Learn a time that lies far after all the others."),
    "report": ("FILE", "Write an HTML report."),
    "group": ("COLUMN", "A subject, such as a customer, whose rows stay together."),
    "gap": ("N", "By how many periods labels come late."),
    "seed": ("N", "Fixes which rows are held out."),
    "json": (None, "Print JSON instead of text."),
    "output": ("PATH", "The model, scoring file, .csv or .tsv of predictions, or demo folder."),
    "again": (None, "Learn every row, even one that it has learned before."),
    "replace": (None, "The file holds its periods whole: drop their other rows."),
    "add_columns": ("COLUMN", "Use one more column from now on."),
    "ids": ("FILE", "One id on each line, or a table with their column."),
    "period": ("NAME", "A period, as inspect names it; for export also a later one."),
    "sets": ("CONFIDENCE", "Add a set of classes that holds the true one this often, such as 0.9."),
    "explain": (None, "Add each row's top reasons."),
    "threshold": ("P", "Predict the rarer of two classes from this probability on; or fraud=0.2."),
    "date_format": ("FORMAT", f"{', '.join(DATE_FORMATS)} or like %d.%m.%Y."),
    "decimal": ("point|comma", "The decimal mark."),
    "missing": ("TEXT", "What marks an empty cell, in place of NA, null and so on."),
    "encoding": ("NAME", "Such as cp1250."),
    "sheet": ("NAME", "The sheet of a workbook."),
}

_NUMBER = r"(\d+\.?\d*|\.\d+)([eE]-?\d+)?"
_PAIRS = rf"(.+?={_NUMBER}(,|$))+"

app = typer.Typer(
    help="Classify data that drifts over time: from a table to a verdict, a model and predictions.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _as_flag(parameter: reflection.Parameter) -> reflection.Parameter:
    name, (metavar, text) = parameter.name, _HELP[parameter.name]
    names = out.flag(Option(name)), *(["-o"] if name == "output" else [])
    panel = "Reading the file" if hasattr(ReadOptions, name) else None
    least = 0 if parameter.annotation is int else None
    how = typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, min=least)
    how = typer.Argument(help=text) if name in ("model", "data") else how
    annotation = Annotated[parameter.annotation, how]  # type: ignore[name-defined]
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)


def _command(function: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a command. An argument that is a dataclass stands for a flag for each field."""
    own, flags = reflection.signature(function).parameters, list[reflection.Parameter]()
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    for name in own:
        fields = name in groups and reflection.signature(groups[name]).parameters.values()
        flags += map(_as_flag, fields or [own[name]])

    def call(**given: Any) -> Any:
        for name, group in groups.items():
            try:
                given[name] = group(*map(given.pop, reflection.signature(group).parameters))
            except InputError as error:
                hint = out.flag(Option(error.option or name))
                raise typer.BadParameter(out.worded(error), param_hint=hint) from None
        return function(**given)

    vars(call)["__signature__"] = reflection.Signature(flags)
    app.command(function.__name__, help=function.__doc__)(call)
    return function


@dataclass(frozen=True)
class EstimatorFlags:
    """The estimator that is asked for."""

    method: Literal["auto", "minimax", "published"] = "auto"
    class_weight: str | None = None
    threshold: str | None = None
    allow_far_tasks: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(f"|balanced|{_PAIRS}", self.class_weight or ""):
            raise InputError(Option("class_weight"), " is balanced, or like fraud=5,ok=1")

    def estimator(self, data: Labelled) -> imrc.IMRC | imrc.AutoIMRC:
        classes = np.unique(data.y).tolist()
        settings: dict[str, Any] = {
            "every": data.recipe.periods.every,
            "class_weight": _by_class(self.class_weight, classes, "class_weight"),
            "threshold": _threshold(self.threshold, classes),
            "allow_far_tasks": self.allow_far_tasks,
        }
        if self.method == "published":
            return imrc.IMRC(variant="published", features="standardized", **settings)
        return imrc.IMRC(**settings) if self.method == "minimax" else imrc.AutoIMRC(**settings)


def _by_class(text: str | None, classes: list[Any], argument: str) -> Any:
    """A dict for pairs such as "fraud=5,ok=1". Other text stays as it is."""
    pairs = re.findall(r"(.+?)=([^,=]+)(?:,|$)", text or "")
    return {classes[class_named(c, classes, argument)]: float(x) for c, x in pairs} or text or None


def _threshold(text: str | None, classes: list[Any]) -> Any:
    if text is not None and not re.fullmatch(f"{_NUMBER}|{_PAIRS}", text):
        raise typer.BadParameter("give a probability, or like fraud=0.2", param_hint="--threshold")
    found = _by_class(text, classes, "threshold")
    return float(found) if isinstance(found, str) else found


def _deciding(model: Model, threshold: str | None) -> Model:
    """With any threshold in the place of its own threshold or weights."""
    if threshold is not None:
        given = _threshold(threshold, model.classes_.tolist())
        _tell_threshold(model.set_params(threshold=given, class_weight=None))
    return model


def _tell_threshold(model: Model) -> None:
    for label in model.threshold_ or () if isinstance(model.threshold, float) else ():
        other = Option("threshold", f"CLASS={model.threshold}")
        note(f"the threshold is for the rarer class, {quoted(label)}; for the other, pass ", other)


def _version(asked: bool) -> None:
    if asked:
        print(f"imrc {imrc.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: bool = typer.Option(False, "--version", help="Print the version.", callback=_version),
) -> None: ...


@_command
def evaluate(
    data: Path,
    choices: Choices,
    settings: EstimatorFlags,
    options: ReadOptions,
    report: Path | None = None,
    json: bool = False,
    group: str | None = None,
    gap: int = 0,
    seed: int = 0,
) -> None:
    """Can this be predicted, what is changing, and does using time help?"""
    if report:
        out.check_path(report, "report", data)
    with out.telling() as notices:
        table = rows.read_first(data, options, choices, group)
        recipe = table.recipe
        result = imrc.evaluation.compare(
            settings.estimator(table),
            table.X[:, [column.kind != "empty" for column in recipe.columns]],
            table.y,
            table.take_tasks(),
            groups=table.subjects,
            sample_weight=table.weights,
            gap=gap,
            seed=seed,
            title=data.name,
            label=recipe.label,
            period_name=recipe.periods.name,
            notices=notices(),
            progress=out.progress,
        )
        _warn_of_leaks(result.leaks)
    if json:
        out.print_json(out.evaluation_facts(result.to_dict(), table, notices()))
    else:
        print(result)
    if report:
        with replacing(report, devices=True) as file:
            file.write(result.to_html().encode(errors="replace"))
        say(f"wrote {report}")


@_command
def fit(
    data: Path, output: Path, choices: Choices, settings: EstimatorFlags, options: ReadOptions
) -> None:
    """Learn from every labelled row, and save the model."""
    out.check_path(output, "model", data)
    with out.telling():
        table = rows.read_first(data, options, choices)
        model = settings.estimator(table)
        some = spread(len(table.y), 50_000)  # enough to show a leak
        _warn_of_leaks(imrc.evaluation.find_leaks(table.X[some], table.y[some]))
        with out.sole_writer(output):
            learning.learn_first(model, table, out.progress)
            model.set_params(allow_far_tasks=False).save(output)
        _tell_threshold(model)
    say(f"wrote {output}: {counted(len(table.y), 'row')} in {counted(len(model.tasks_), 'period')}")


def _warn_of_leaks(names: Sequence[object]) -> None:
    for name in names:
        found = (
            f"column {quoted(name)} gives the label away; unless it is known before the label is"
        )
        doubt(f"{found}, leave it out with ", Option("drop"))


@_command
def update(
    model: Path,
    data: Path,
    options: ReadOptions,
    again: bool = False,
    replace: bool = False,
    add_columns: list[str] | None = None,
    allow_far_tasks: bool = False,
    label: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    row_id: str | None = None,
) -> None:
    """Add newly labelled rows to a saved model, and pass over those that it has."""
    if again and replace:
        raise typer.BadParameter("give either --again or --replace")
    with out.telling(), out.changing(model) as fitted:
        roles = {"label": label, "time": time, "weight": weight, "row_id": row_id}
        table = rows.read_later(
            *rows.open_later(data, options, fitted, **roles), fitted, add_columns
        )
        before, allowed = learning.count_rows(fitted), fitted.allow_far_tasks
        fitted.set_params(allow_far_tasks=allow_far_tasks or allowed)
        learning.learn_later(fitted, table, again=again, replace=replace)
        fitted.set_params(allow_far_tasks=allowed)
    added, names = learning.count_rows(fitted) - before, table.recipe.period_names(fitted)
    change = ("added {} to" if added >= 0 else "took {} from").format(counted(abs(added), "row"))
    say(f"{change} {model}, which now has {counted(len(names), 'period')}, up to {names[-1]}")


@_command
def forget(
    model: Path,
    ids: Path | None = None,
    period: list[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> None:
    """Take rows out of a saved model: by id, by period, or those ids in those periods."""
    if ids is None and not period:
        raise typer.BadParameter("say what to forget, with --ids, --period or both")
    with out.telling(), out.changing(model) as fitted:
        recipe, before = recipe_of(fitted), learning.count_rows(fitted)
        options = ReadOptions(encoding=encoding, sheet=sheet)
        row_id = rows.read_ids(ids, options, recipe.row_id) if ids else None
        names, task = recipe.period_names(fitted), None
        if unknown := [name for name in period or () if name not in names]:
            held = f"they run from {names[0]} to {names[-1]}"
            raise InputError(f"the model has no period {quoted(unknown[0])}; {held}")
        if period:
            task = fitted.tasks_[np.isin(names, period)]
            if row_id is not None:  # each id in each period
                row_id, task = row_id * len(task), task.repeat(len(row_id))
        fitted.forget(row_id=row_id, task=task)
        if recipe.label:
            replace(recipe, learned=[]).store(fitted)
    say(f"forgot {counted(before - learning.count_rows(fitted), 'row')} of {model}")


@_command
def export(
    model: Path, output: Path, period: str | None = None, threshold: str | None = None
) -> None:
    """Write one period's classifier, by default the latest, as a small file without the rows."""
    out.check_path(output, "scoring file", model)
    with out.telling():
        fitted = _deciding(out.load_whole(model), threshold)
        fitted.export(output, None if period is None else _task_named(fitted, period))
    scorer = imrc.load(output)
    say(f"wrote {output}, for period {scorer.task}: it {out.agreeing(scorer.agreement)}")


def _task_named(model: Model, period: str) -> Any:
    """The label of a held period, or of any other that is named in the same way."""
    names, tasks = recipe_of(model).period_names(model), model.tasks_
    if period in names:
        return tasks[names.index(period)]
    try:
        if quarter := re.fullmatch(r"(\d{4})-Q([1-4])", period if model.every else ""):
            return np.datetime64(quarter[1], "M") + 3 * (int(quarter[2]) - 1)
        if tasks.dtype.kind == "M":
            return np.datetime64(period)
        return np.array(period).astype(tasks.dtype).item()
    except (ValueError, OverflowError):
        raise InputError(Option("period", period), f" is not named like {names[-1]}") from None


@_command
def predict(
    model: Path,
    data: Path,
    extras: out.Extras,
    options: ReadOptions,
    output: Path | None = None,
    time: str | None = None,
    threshold: str | None = None,
) -> None:
    """Write the rows back with a prediction, class probabilities and an error bound."""
    suffix = output.suffix.lower() if output else ""
    if suffix in (".xlsx", ".xls", ".parquet", ".feather"):
        raise InputError(f"{output}: predictions are written as text; name it .csv or .tsv")
    if output:
        out.check_path(output, "table", model, data)
    with out.telling():
        needs_rows = threshold is not None or extras.sets is not None  # for the bound, or the sets
        fitted = _deciding(out.load_whole(model), threshold) if needs_rows else imrc.load(model)
        query = Query.read(data, options, fitted, time)
        batches = out.predictions(query, extras)
    if output is None:
        return out.write_csv(batches, sys.stdout.buffer, ",")
    with replacing(output, devices=True) as file:
        out.write_csv(batches, file, "\t" if suffix == ".tsv" else ",")
    say(f"wrote {output}: {counted(len(query.X), 'row')}")


@_command
def check(
    model: Path, data: Path, options: ReadOptions, json: bool = False, time: str | None = None
) -> int:
    """Are these rows like the ones that the model has learned? Exits with 3 if not."""
    with out.telling():
        facts = out.check_facts(Query.read(data, options, out.load_whole(model), time))
    (out.print_json if json else out.print_check)(facts)
    return 0 if facts["ok"] else 3


@_command
def inspect(model: Path, json: bool = False) -> None:
    """Show a saved model's columns, and its error, bound and drift in each period."""
    (out.print_json if json else out.print_model)(out.model_facts(imrc.load(model)))


@_command
def demo(output: Path = Path()) -> None:
    """Write a made-up table, imrc-demo.csv, and evaluate it into imrc-demo.html."""
    output.mkdir(parents=True, exist_ok=True)
    path, report = output / "imrc-demo.csv", output / "imrc-demo.html"
    with replacing(path) as file:
        file.write(customers().write_csv().encode())
    say(f"wrote {path}: made-up customers, whose reasons for leaving change over three years")
    flags = f"--label outcome --time date --every month --report {shlex.quote(str(report))}"
    say(f"$ imrc evaluate {shlex.quote(str(path))} {flags}")
    evaluate(path, Choices("outcome", "date", "month"), EstimatorFlags(), ReadOptions(), report)


def customers(months: int = 36) -> pl.DataFrame:
    """Customers leave over price at first and over bad service later, while usage grows."""
    rng, month = np.random.default_rng(0), np.repeat(np.arange(months), 60)
    n, late = len(month), month / (months - 1)
    day = (np.datetime64("2022-01") + month).astype("M8[D]") + rng.integers(28, size=n)
    price, wait, usage, tenure = rng.normal(size=(4, n))
    plan = rng.choice(["basic", "plus", "family"], n, p=[0.5, 0.3, 0.2])
    channel = np.where(rng.random(n) < 0.1 + 0.6 * late, "app", rng.choice(["shop", "web"], n))
    angle = 0.8 * np.pi * late
    pull = np.cos(angle) * price + np.sin(angle) * wait - 0.3 * tenure - 0.4 * (plan == "family")
    table = {
        "customer": [f"C{number}" for number in 10_000 + rng.permutation(n)],
        "date": day,
        "plan": plan,
        "channel": channel,
        "monthly_fee": np.round(40 + 8 * price, 2),
        "support_wait": np.round(np.maximum(12 + 4 * wait, 0), 1),
        "data_gb": np.where(rng.random(n) < 0.03, np.nan, np.round(20 + 10 * late + 5 * usage, 1)),
        "tenure_months": np.maximum(30 + 9 * tenure, 1).astype(int),
        "outcome": np.where(4 * pull - 0.8 > rng.logistic(size=n), "left", "stayed"),
    }
    return pl.DataFrame(table).fill_nan(None).sort("date", maintain_order=True)


def run(argv: Sequence[str]) -> int:
    """Run a command. A mistake becomes one line and status 1, or 2 if it is in the arguments."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack users' letters
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {out.worded(message)}")
            return app(list(argv) or ["--help"], prog_name="imrc", standalone_mode=False) or 0
    except typer.TyperException as error:
        say(f"error: {' '.join(error.format_message().split())}")
        return error.exit_code
    except ValueError as error:  # how the library refuses what it is given
        say(f"error: {out.worded(error)}")
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        say("error: out of memory; leave columns out with --drop, or give fewer rows at a time")
    return 1
