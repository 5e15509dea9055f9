"""The commands' arguments, and how a mistake ends a run. Scripts rely on every flag here."""

import io
import math
import re
import sys
import warnings
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from .. import __version__
from .._data.time import EVERY
from .._errors import InputError, quoted
from .._files.dataset import Choices
from .._files.table import ReadOptions
from .._files.values.times import DATE_FORMATS
from . import commands
from .messages import say
from .predictions import Extras

app = typer.Typer(
    help="Classify data that drifts over time: from a table to a verdict, a model and predictions.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Method(StrEnum):
    auto = "auto"
    minimax = "minimax"
    published = "published"


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


def _check_every(value: str | None) -> str | None:
    if value is None or value.lower() in EVERY or (value.isdecimal() and 0 < int(value) < 1e12):
        return value and value.lower()
    raise BadParameter(f"{quoted(value)} is not {', '.join(EVERY)} or a number of rows")


def _check_date_format(value: str | None) -> str | None:
    if value is None or value in DATE_FORMATS or "%" in value:
        return value
    raise BadParameter(
        f"{quoted(value)} is not {', '.join(DATE_FORMATS)} or a pattern like %d.%m.%Y"
    )


def _check_encoding(value: str | None) -> str | None:
    try:
        "".encode(value or "utf-8")
    except LookupError:
        raise BadParameter(f"{quoted(value)} is not an encoding, such as cp1250") from None
    return value


def _check_class_weight(value: str | None) -> str | None:
    if value in (None, "balanced") or re.fullmatch(r"(.+?=(\d+\.?\d*|\.\d+)(,|$))+", str(value)):
        return value
    raise BadParameter(f"{quoted(value)} is not balanced, or weights such as fraud=5,ok=1")


def _share(text: str) -> float:
    try:
        share = float(text)
    except ValueError:
        share = math.nan
    if not 0 < share < 1:
        raise BadParameter(f"{quoted(text)} is not a number between 0 and 1, such as 0.9")
    return share


def _check_threshold(value: str | None) -> str | None:
    if value is not None:
        _share(value.rpartition("=")[2])
    return value


def _version(asked: bool) -> None:
    if asked:
        print(f"imrc {__version__}")
        raise typer.Exit


def _reading(metavar: str, text: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="Reading the file", **more)


Data = Annotated[Path, Argument(help="A CSV, TSV, Parquet or xlsx file; - is standard input.")]
ModelPath = Annotated[Path, Argument(help="A model file.")]
Label = Annotated[str, Option(metavar="COLUMN", help="The column to predict.")]
Time = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Dates, years or other numbers. Default: the order of the rows."),
]
Every = Annotated[
    str | None,
    Option(
        metavar="PERIOD",
        help="day, week, month, quarter, year or a number of rows. Default: chosen from the data.",
        callback=_check_every,
    ),
]
Drop = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeat, or use commas.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Use a column that looks like an identifier or free text."),
]
KeepCase = Annotated[bool, Option("--keep-case", help="Take 'a' and 'A' as different values.")]
MethodFlag = Annotated[
    Method,
    Option(help="auto is AutoIMRC; minimax is IMRC; published is IMRC exactly as in the paper."),
]
Weight = Annotated[
    str | None, Option(metavar="COLUMN", help="How much say each row has. Default: the same.")
]
Id = Annotated[
    str | None,
    Option("--id", metavar="COLUMN", help="Each row's id, by which it is replaced or forgotten."),
]
Far = Annotated[
    bool, Option("--allow-far-times", help="Learn a time that lies far after all the others.")
]
ClassWeight = Annotated[
    str | None,
    Option(
        metavar="WEIGHTS",
        help="balanced, or like fraud=5,ok=1. It moves predictions, and not probabilities.",
        callback=_check_class_weight,
    ),
]
LaterTime = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of times. Default: the model's own.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
DateFormat = Annotated[
    str | None,
    _reading("FORMAT", f"{', '.join(DATE_FORMATS)} or like %d.%m.%Y.", callback=_check_date_format),
]
DecimalFlag = Annotated[Decimal | None, _reading("point|comma", "The decimal mark.")]
Missing = Annotated[
    list[str] | None, _reading("TEXT", "What marks an empty cell, in place of NA, null and so on.")
]
Encoding = Annotated[str | None, _reading("NAME", "Such as cp1250.", callback=_check_encoding)]
Sheet = Annotated[str | None, _reading("NAME", "The sheet of a workbook.")]


def _source(context: typer.Context) -> commands.Source:
    given = context.params
    decimal = {"point": ".", "comma": ",", None: None}[given["decimal"]]
    missing = tuple(given["missing"]) if given["missing"] else None
    options = ReadOptions(given["encoding"], given["sheet"], decimal, given["date_format"], missing)
    return commands.Source(Path(given["data"]), options)


def _roles(**columns: str | None) -> dict[str, str]:
    return {role: name for role, name in columns.items() if name is not None}


@app.callback()
def _top(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_version, is_eager=True)
    ] = False,
) -> None: ...


@app.command()
def evaluate(
    context: typer.Context,
    data: Data,
    label: Label,
    time: Time = None,
    every: Every = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    json: Json = False,
    drop: Drop = None,
    keep: Keep = None,
    keep_case: KeepCase = False,
    method: MethodFlag = Method.auto,
    weight: Weight = None,
    class_weight: ClassWeight = None,
    row_id: Id = None,
    far: Far = False,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="A subject, such as a customer, whose rows stay together."),
    ] = None,
    gap: Annotated[
        int, Option(min=0, metavar="N", help="By how many periods labels come late.")
    ] = 0,
    seed: Annotated[int, Option(min=0, metavar="N", help="Fixes which rows are held out.")] = 0,
    date_format: DateFormat = None,
    decimal: DecimalFlag = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Can this be predicted, what is changing, and does using time help?"""
    choices = Choices(label, time, every, drop or (), keep or (), keep_case, weight, group, row_id)
    commands.evaluate(
        _source(context),
        choices,
        method,
        class_weight=class_weight,
        far=far,
        gap=gap,
        seed=seed,
        report=report,
        as_json=json,
    )


@app.command()
def fit(
    context: typer.Context,
    data: Data,
    label: Label,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model to write.")],
    time: Time = None,
    every: Every = None,
    drop: Drop = None,
    keep: Keep = None,
    keep_case: KeepCase = False,
    method: MethodFlag = Method.auto,
    weight: Weight = None,
    class_weight: ClassWeight = None,
    row_id: Id = None,
    far: Far = False,
    date_format: DateFormat = None,
    decimal: DecimalFlag = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Learn from every labelled row, and save the model."""
    choices = Choices(label, time, every, drop or (), keep or (), keep_case, weight, id=row_id)
    commands.fit(_source(context), choices, method, output, class_weight=class_weight, far=far)


@app.command()
def update(
    context: typer.Context,
    model: ModelPath,
    data: Data,
    again: Annotated[
        bool, Option("--again", help="Learn every row, even one that it has learned before.")
    ] = False,
    replace: Annotated[
        bool, Option("--replace", help="The file holds its periods whole: drop their other rows.")
    ] = False,
    add_column: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use one more column from now on.")
    ] = None,
    row_id: Id = None,
    far: Far = False,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of labels. Default: the model's own.")
    ] = None,
    time: LaterTime = None,
    weight: Weight = None,
    date_format: DateFormat = None,
    decimal: DecimalFlag = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Add newly labelled rows to a saved model, and pass over those that it has."""
    if again and replace:
        raise BadParameter("give either --again or --replace")
    roles, source = _roles(label=label, time=time, weight=weight, id=row_id), _source(context)
    commands.update(
        model, source, roles, again=again, replacing_periods=replace, add=add_column or (), far=far
    )


@app.command()
def forget(
    model: ModelPath,
    ids: Annotated[
        Path | None,
        Option(metavar="FILE", help="One id on each line, or a table with their column."),
    ] = None,
    period: Annotated[
        list[str] | None, Option(metavar="NAME", help="A period, as inspect names it. Repeat it.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Take rows out of a saved model: by id, by period, or those ids in those periods."""
    if ids is None and not period:
        raise BadParameter("say what to forget, with --ids, --period or both")
    source = commands.Source(ids, ReadOptions(encoding, sheet)) if ids else None
    commands.forget(model, source, period or ())


@app.command()
def predict(
    context: typer.Context,
    model: ModelPath,
    data: Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv or .tsv. Default: standard output."),
    ] = None,
    sets: Annotated[
        float | None,
        Option(
            metavar="CONFIDENCE",
            help="Add a set of classes that holds the true one this often, such as 0.9.",
            parser=_share,
        ),
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add each row's top reasons.")] = False,
    threshold: Annotated[
        str | None,
        Option(
            metavar="P",
            help="Flag rows where the rarer of two classes is this probable, or like fraud=0.2.",
            callback=_check_threshold,
        ),
    ] = None,
    time: LaterTime = None,
    date_format: DateFormat = None,
    decimal: DecimalFlag = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Write the rows back with a prediction, class probabilities and an error bound."""
    name, _, level = (threshold or "").rpartition("=")
    extras = Extras(sets, explain, (name or None, float(level)) if threshold else None)
    commands.predict(model, _source(context), _roles(time=time), extras, output)


@app.command()
def check(
    context: typer.Context,
    model: ModelPath,
    data: Data,
    json: Json = False,
    time: LaterTime = None,
    date_format: DateFormat = None,
    decimal: DecimalFlag = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> int:
    """Are these rows like the ones that the model has learned? Exits with 3 if not."""
    return commands.check(model, _source(context), _roles(time=time), as_json=json)


@app.command()
def inspect(model: ModelPath, json: Json = False) -> None:
    """Show a saved model's columns, and its error, bound and drift in each period."""
    commands.inspect(model, as_json=json)


@app.command()
def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to put the two files.")
    ] = Path(),
) -> None:
    """Write a made-up table, imrc-demo.csv, and evaluate it into imrc-demo.html."""
    commands.demo(output)


def run(argv: Sequence[str]) -> int:
    """Run a command. A mistake becomes one line and status 1, or 2 if it is in the arguments."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack users' letters
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            return app(list(argv) or ["--help"], prog_name="imrc", standalone_mode=False) or 0
    except typer.TyperException as error:
        say(f"error: {' '.join(error.format_message().split())}")
        return error.exit_code
    except InputError as error:
        say(f"error: {error.worded(option=lambda _: '--allow-far-times')}")
    except ValueError as error:  # how the readers and the library refuse what they are given
        say(f"error: {error}")
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        say("error: out of memory; leave columns out with --drop, or give fewer rows at a time")
    return 1
