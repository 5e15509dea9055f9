"""fit, update and inspect."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import imrc

ROLES = "--label outcome --time date --every quarter"
MODEL = Path("m.imrc")


@pytest.fixture
def saved(fit_once, frame):
    """The bytes of a model of old.csv, beside new.csv and all.csv."""
    is_old = pl.col("date").dt.year() < 2024
    frame.filter(is_old).write_csv("old.csv")
    frame.filter(~is_old).write_csv("new.csv")
    frame.write_csv("all.csv")
    fit_once(f"fit old.csv {ROLES} -o m.imrc")
    return MODEL.read_bytes()


def test_an_update_adds_periods_and_improves_them(cli, saved, frame):
    def error():
        rows = cli("predict m.imrc new.csv").rows
        return sum(row["prediction"] != row["outcome"] for row in rows) / len(rows)

    before = error()
    assert "added 60 rows" in cli("update m.imrc new.csv").err
    facts = cli("inspect m.imrc --json").json
    assert facts["rows"] == len(frame)
    assert [facts["periods"][end]["period"] for end in (0, -1)] == ["2022-Q1", "2024-Q4"]
    assert facts["left_out"] == {"customer": "identifiers"}
    assert error() < before
    assert "2024-Q4" in cli("inspect m.imrc").out


@pytest.mark.parametrize(("method", "variant"), [("minimax", "robust"), ("published", "published")])
def test_either_variant_of_imrc_can_be_chosen(cli, saved, method, variant):
    cli(f"fit old.csv {ROLES} --method {method} -o p.imrc")
    assert imrc.load("p.imrc").variant == variant
    assert cli("inspect p.imrc --json").json["method"] == method


def test_rows_are_not_counted_twice_unawares(cli, saved):
    assert "--again" in cli("update m.imrc old.csv").mistake
    assert MODEL.read_bytes() == saved
    notices = cli("update m.imrc all.csv").err
    assert "passed over 120 rows" in notices
    assert "added 60 rows" in notices
    assert "added 120 rows" in cli("update m.imrc old.csv --again").err


def test_new_classes_and_categories_are_learned(cli, saved):
    new = pl.read_csv("new.csv").with_columns(plan=pl.lit("gold"), outcome=pl.lit("paused"))
    new.write_csv("new.csv")
    notices = cli("update m.imrc new.csv").err
    assert "'gold'" in notices
    assert "'paused'" in notices
    assert {row["prediction"] for row in cli("predict m.imrc new.csv").rows} == {"paused"}


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda rows: rows.drop("monthly_fee"), "monthly_fee"),
        (lambda rows: rows.with_columns(date=pl.lit("soon")), "row 2"),
        (lambda rows: rows.with_columns(support_wait=pl.lit("long")), "'long'"),
        (lambda rows: rows.with_columns(support_wait=pl.lit(1e140)), "support_wait"),
        (lambda rows: rows.clear(), "no rows"),
    ],
)
def test_a_refused_update_leaves_the_model(cli, saved, spoil, named):
    spoil(pl.read_csv("new.csv")).write_csv("new.csv")
    assert named in cli("update m.imrc new.csv").mistake
    assert MODEL.read_bytes() == saved


def test_ctrl_c_during_the_save_leaves_the_model(cli, saved, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert cli("update m.imrc new.csv").status == 130
    assert MODEL.read_bytes() == saved
    assert not list(Path().glob("*.tmp"))


def test_a_second_update_is_refused_and_a_killed_one_leaves_no_lock(cli, saved):
    script = (
        "import os, sys; from imrc._cli import main\n"
        "os.fsync = lambda _: (print('saving', flush=True), sys.stdin.read())\n"
        "main(['update', 'm.imrc', 'new.csv'])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as first:
        assert first.stdout.readline().strip() == b"saving"
        assert "another imrc command" in cli("update m.imrc new.csv").mistake
        first.send_signal(signal.SIGTERM)
        first.wait()
    assert MODEL.read_bytes() == saved
    assert cli("update m.imrc new.csv").status == 0


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("fit old.csv --label outcom --time date -o x", "'outcome'"),
        ("fit old.csv --label outcome --drop plann -o x", "'plan'"),
        ("fit absent.csv --label outcome -o x", "absent.csv"),
        ("fit old.csv --label outcome --every fortnight -o x", "--every"),
        ("fit old.csv --label outcome -o old.csv", "is an input"),
        ("fit old.csv --label outcome -o new.csv", "is not a model"),
        ("evaluate old.csv --label outcome --report m.imrc", "is not a report"),
        ("evaluate . --label outcome", "is a folder"),
        ("fit old.csv --label outcome --weight plan -o x", "a weight must be a number"),
        ("fit old.csv --label outcome --class-weight lfet=2 -o x", "'left', 'stayed'"),
        ("fit old.csv --label outcome --class-weight much -o x", "--class-weight"),
        ("fit old.csv --label outcome --time outcome -o x", "--label and --time both name"),
        ("fit old.csv --label outcome --encoding klingon -o x", "--encoding"),
        ("fit old.csv --label outcome --date-format soon -o x", "--date-format"),
        ("predict m.imrc new.csv --threshold left=much", "--threshold"),
        ("predict m.imrc new.csv --sets 90", "between 0 and 1"),
        ("predict m.imrc new.csv --time day", "no column 'day'"),
        ("fit old.csv --label outcome -o nowhere/x", "no folder"),
        ("fit old.csv -o x", "--label"),
        ("update absent.imrc new.csv", "absent.imrc"),
        ("inspect old.csv", "not an imrc model"),
        ("predict m.imrc new.csv -o m.imrc", "is an input"),
        ("predict m.imrc new.csv -o out.xlsx", ".csv"),
    ],
)
def test_a_mistake_gets_one_line(cli, saved, words, named):
    assert named in cli(words).mistake
    assert MODEL.read_bytes() == saved


def test_a_message_names_flags_here_and_arguments_in_python(cli):
    Path("a.csv").write_text("t,x,y\n01/02/2024,1.5,a\n01/03/2024,2.5,b\n")
    assert "(--date-format day-first)" in cli("fit a.csv --label y --time t -o x").mistake
    with pytest.raises(imrc.InputError, match="date_format='day-first'") as refused:
        imrc.read_table("a.csv", time="t")
    assert (refused.value.option, refused.value.column) == ("date_format", "t")


def test_without_its_extra_the_command_line_names_it(cli, monkeypatch):
    monkeypatch.setattr("imrc._cli.find_spec", lambda name: None if name == "typer" else name)
    assert cli("--version") == (
        1,
        "",
        'imrc: the command line needs typer: pip install "imrc-learn[cli]"\n',
    )


def test_a_read_only_model_is_not_updated(cli, saved):
    MODEL.chmod(0o444)
    assert "read-only" in cli("update m.imrc new.csv").mistake
    assert MODEL.read_bytes() == saved


def test_a_slip_in_a_year_is_named_by_its_row(cli, saved):
    lines = Path("new.csv").read_text().splitlines()
    lines[4] = lines[4].replace(",2024-", ",2204-")
    Path("new.csv").write_text("\n".join(lines))
    assert "task 2204-Q1 in row 5 lies far" in cli("update m.imrc new.csv").mistake
    assert "up to 2204-Q1" in cli("update m.imrc new.csv --allow-far-times").err
    assert not imrc.load("m.imrc").allow_far_tasks


def test_standard_input_is_a_file_like_any_other(cli, saved, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("new.csv").read_bytes())))
    assert cli("predict m.imrc -").rows == cli("predict m.imrc new.csv").rows


def test_weights_reach_the_model(cli, frame):
    frame.with_columns(w=pl.when(outcome="left").then(9).otherwise(1)).write_csv("all.csv")

    def left(flags):
        assert cli(f"fit all.csv {ROLES} --every year {flags} -o m.imrc").status == 0
        rows = pl.DataFrame(cli("predict m.imrc all.csv").rows)
        return (rows["prediction"] == "left").mean(), rows["probability_left"].cast(float).mean()

    plain, by_class = left("--drop w"), left("--drop w --class-weight LEFT=9")
    assert by_class[0] > plain[0] + 0.1
    assert by_class[1] == plain[1]
    assert left("--weight w")[1] > plain[1] + 0.1
    assert "w" not in imrc.load(MODEL).feature_names_in_
    frame.write_csv("new.csv")
    assert "no column 'w' with the weights" in cli("update m.imrc new.csv").mistake
