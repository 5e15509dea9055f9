"""The result of `compare` in words: the answers to four questions, and the tables behind them."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import counted, listed, printable, quoted
from ._figures import Interval, Scores

Result = dict[str, Any]  # what `to_dict` gives, before its columns and figures become plain JSON

QUESTIONS = {
    "predictable": "Can this be predicted?",
    "drift": "What is changing?",
    "help": "Does using time help?",
    "advice": "What should I do next?",
}
VIEWS = {"current": "the current period", "past": "past periods", "next": "the next period"}
PARTS = {"inputs": "the inputs", "class_shares": "the class shares", "rule": "the rule"}
# These differ from the model only in their use of time, or use nothing but the class shares.
BASELINES = {
    "majority": "majority class",
    "alone": "each period alone",
    "pooled": "all rows pooled",
}
_FEWEST_TESTED = 10  # subjects outside the commonest class; with fewer, no interval can be trusted


def verdict(result: Result) -> dict[str, list[str]]:
    """For each of the `QUESTIONS`, a headline and the sentences behind it."""
    answers = (_on_prediction, _on_drift, _on_help, _advise)
    return {key: answer(result) for key, answer in zip(QUESTIONS, answers, strict=True)}


def _signal(result: Result, view: str) -> bool | None:
    """Whether the columns tell the rows of a period apart; None if that cannot be known."""
    auc = result["scores"][view]["model"].auc
    if result["tested_uncommon_subjects"] < _FEWEST_TESTED:
        return None
    if math.isnan(auc.value):
        return result["duels"][view]["majority"]["error"]["outcome"] == "win" or None
    # An interval that reaches from 0.5 to 0.65 cannot rule out a useful model.
    return None if auc.low <= 0.5 and auc.high >= 0.65 else auc.low > 0.5


def _on_prediction(result: Result) -> list[str]:
    scores, signal = result["scores"]["next"]["model"], _signal(result, "next")
    if result["leaks"]:
        lines = [f"Suspiciously well: the label can be read off {_names(result['leaks'])}."]
    elif not signal and _signal(result, "current"):
        lines = ["Only once some of a period's own labels are in."]
    elif signal is None:
        lines = ["There are too few rows to know."]
    elif not signal:
        lines = ["No, not from these columns."]
    elif scores.skill.value <= 0:
        lines = ["Rows can be ranked, but the probabilities are no better than guessing."]
    else:
        grades = {0.9: "Yes, well.", 0.7: "Yes, fairly well.", 0: "Yes, but only weakly."}
        lines = [next((text for auc, text in grades.items() if scores.auc.value >= auc), "Yes.")]

    if result["judged_by"] == "skill":
        name, share, caught = result["rarest"].values()
        lines.append(f"Class {quoted(name)} is rare, at {share:.1%} of rows.")
        if not math.isnan(caught.value):
            lines.append(f"In a new period, the top 10% of rows hold {_range(caught)} of it.")
    else:
        lines.append(
            f"In a new period, {result['contenders']['model']} gets {_range(scores.error)} "
            "of rows wrong. Always guessing the commonest class gets "
            f"{result['errors']['next']['majority']:.1%} wrong."
        )
    if not math.isnan(scores.skill.value):
        figures = f"skill {_range(scores.skill, '.2f')} and AUC {_range(scores.auc, '.2f')}"
        lines.append(f"It scores {figures}. Guessing has skill 0 and AUC 0.5.")
    if signal and (leading := leading_columns(result)):
        lines.append(f"The latest rule leans most on {_names(leading)}.")
    return lines


def leading_columns(result: Result) -> list[Any]:
    """Up to three, each with a tenth or more of the importance."""
    columns = [column for column in result["columns"] if (column["importance"] or 0) >= 0.1]
    return [column["name"] for column in sorted(columns, key=lambda c: -c["importance"])[:3]]


def _on_drift(result: Result) -> list[str]:
    changes = result["changes"]
    steady, unknown = ([PARTS[p] for p in PARTS if changes[p] is found] for found in (False, None))
    lines = ["Your data is drifting." if result["drifting"] else "No drift was found."]
    if unknown and not result["drifting"]:
        lines = ["There are too few rows to know whether your data drifts."]
    if changes["inputs"]:
        moved = _names(changes["input_columns"]) or "many columns, each a little"
        lines.append(f"The inputs change: {moved}.")
    if changes["class_shares"]:
        shares = [list(period["class_shares"].values()) for period in result["periods"]]
        low, high = np.quantile(shares, [0.1, 0.9], axis=0)  # the extremes are mostly noise
        code = np.argmax(high - low) if len(low) > 2 else low.argmin()
        lines.append(
            f"The class shares change: in most periods {quoted(result['classes'][code])} has "
            f"between {low[code]:.1%} and {high[code]:.1%} of the rows."
        )
    if changes["rule"]:
        turned = _names(changes["rule_columns"])
        where = f"in the effect of {turned}" if turned else "a little in many columns"
        lines.append(f"The rule that ties inputs to label changes, {where}.")
    if steady:
        lines.append(f"No change shows in {_either(steady)}.")
    if unknown:
        lines.append(
            f"Only a large change in {_either(unknown)} would show in {result['subjects']:,} "
            f"independent rows or groups, {result['uncommon_subjects']:,} of them outside the "
            "commonest class."
        )
    if emptied := _names(changes["emptiness_columns"]):
        lines.append(f"Not counted as drift: empty cells come and go in {emptied}.")
    if clocks := _names(changes["time_columns"]):
        lines.append(f"Not counted as drift: {clocks} can only tell the time.")
    return lines


def _against_baselines(result: Result) -> dict[str, Any]:
    return result["comparison" if result["judged_by"] == "error" else "skill_comparison"]


def _beats_pooling(result: Result) -> bool:
    duels = (result["duels"][view]["pooled"][result["judged_by"]] for view in ("current", "next"))
    return any(duel["outcome"] == "win" for duel in duels)


def _on_help(result: Result) -> list[str]:
    method, best = result["contenders"]["model"], _against_baselines(result)
    if (tested := result["tested_uncommon_subjects"]) < _FEWEST_TESTED:
        few = counted(tested, "independent test row")
        return [
            f"Using time with {method} does not clearly help: there are too few rows to know.",
            f"Outside the commonest class, the figures rest on {few}.",
        ]

    def views_with(outcome: str) -> str:
        own = [text for view, text in VIEWS.items() if best[view]["outcome"] == outcome]
        return "current, past and next periods" if len(own) == len(VIEWS) else " and ".join(own)

    wins, losses = views_with("win"), views_with("loss")
    if wins:
        but = f", but a baseline wins on {losses}" if losses else ""
        headline = f"Using time with {method} helps on {wins}{but}."
    elif losses:
        headline = f"A baseline wins on {losses}: {method} does not help here."
    elif _beats_pooling(result):
        headline = f"Time matters, but {method} does not clearly help: a baseline does as well."
    else:
        headline = f"Using time with {method} does not clearly help: a baseline does about as well."
    reasons = (_duel(result, v, best[v]["best_baseline"], result["judged_by"]) for v in VIEWS)
    return [headline, *reasons]


def _duel(result: Result, view: str, rival: str, measure: str) -> str:
    own, other = (getattr(result["scores"][view][who], measure).value for who in ("model", rival))
    outcome, names = result["duels"][view][rival][measure]["outcome"], result["contenders"]
    how = {"win": "beats", "tie": "is within chance of", "loss": "loses to"}[outcome]
    form = ".1%" if measure == "error" else "z.3f"
    figures = f"{measure} {own:{form}} against {other:{form}}"
    return f'On {VIEWS[view]}, {names["model"]} {how} "{names[rival]}": {figures}.'


def _advise(result: Result) -> list[str]:
    rivals = result["other_models"] if result["tested_uncommon_subjects"] >= _FEWEST_TESTED else {}
    duels, reasons = {}, []
    for who, by in rivals.items():
        # Error serves where there is no skill, and skill breaks a tie in error.
        measure = result["judged_by"] if by["skill"] else "error"
        if by["skill"] and by["error"]["outcome"] == "tie" and by["skill"]["outcome"] != "tie":
            measure = "skill"
        duels[who] = by[measure]
        reasons.append(_duel(result, "next", who, measure))
    return [_choose(result, duels), *reasons, *_tips(result)]


def _choose(result: Result, duels: dict[str, Any]) -> str:
    names, signal, best = result["contenders"], _signal(result, "next"), _against_baselines(result)
    if leaks := _names(result["leaks"]):
        return f"Leave out {leaks} unless known before the label, and run this again."
    if winners := [(own["gain"], who) for who, own in duels.items() if own["outcome"] == "loss"]:
        return f'Prefer "{names[min(winners)[1]]}" for new periods.'
    if not signal and _signal(result, "current"):
        return "Label some rows of each period before predicting the rest."
    if not signal:
        return "Collect more labelled rows." if signal is None else "Look for better columns."
    if best["next"]["outcome"] == "loss":
        return f'Prefer the baseline "{names[best["next"]["best_baseline"]]}" for new periods.'
    time_helps = _beats_pooling(result) and all(own["outcome"] != "loss" for own in best.values())
    equals = [names[who] for who, own in duels.items() if own["outcome"] == "tie"]
    if equals and not time_helps:
        return f'Use {names["model"]} or "{equals[0]}": they do about as well.'
    if time_helps or result["drifting"]:
        return f"Use {names['model']}, and update it with each period's labels."
    return f"Use {names['model']}. It needs no frequent updates."


def _tips(result: Result) -> Iterator[str]:
    if result["subject_columns"] and result["drifting"]:
        yield (
            f"If {quoted(result['subject_columns'][0])} names a subject, make it the group and run "
            "this again: one subject's rows can look like drift."
        )
    if (rare := result["rare_class"]) is not None and _signal(result, "next"):
        recalls = list(result["scores"]["next"]["model"].recall.values())
        if (recall := recalls[result["classes"].index(rare)].value) < 0.5:
            yield (
                f"Plain predictions find only {recall:.0%} of class {quoted(rare)}. Rank rows by "
                "its probability, or flag them at a lower threshold."
            )


def tables(result: Result) -> dict[str, list[list[str]]]:
    """By title, rows of cells. The first row and the first column name the others."""
    names, scores, classes = result["contenders"], result["scores"], result["classes"]
    errors = [["", *VIEWS]]
    errors += [[names[who], *(_range(scores[v][who].error) for v in VIEWS)] for who in names]
    *_, recall, precision, counts = scores["next"]["model"]
    shares = list(zip(recall.values(), precision.values(), strict=True))
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:12])  # more fit on no screen
    by_class = [["", "rows", "recall", "precision"]]
    confusion = [["", *(classes[c] for c in shown)]]
    for c in shown:
        by_class.append([classes[c], f"{counts[c].sum():,}", *map(_range, shares[c])])
        confusion.append([classes[c], *(f"{count:,}" for count in counts[c, shown])])
    which = "" if len(shown) == len(classes) else f", for the {len(shown)} commonest"
    figures, flagging = ("flagged", "precision", "recall"), {}
    lines = [
        [f"{t['threshold']:g}", *(_range(t[f]) for f in figures)] for t in result["thresholds"]
    ]
    if lines:
        title = f"Flagging {quoted(result['rarest']['name'])} in a new period, by threshold"
        flagging[title] = [["", *figures], *lines]
    return {
        "On a new period": ranking_table(scores["next"], names),
        f"Error on {counted(result['tested_rows'], 'held-out row')}": errors,
        f"{names['model']} on a new period, by class{which}": by_class,
        "True class (down) and predicted class (across)": confusion,
        **flagging,
    }


def ranking_table(scores: Mapping[str, Scores], names: Mapping[str, str]) -> list[list[str]]:
    rows = [["", "skill", "AUC", "average precision"]]
    for who, own in scores.items():
        figures = own.skill, own.auc, own.average_precision
        rows.append([names.get(who, who), *(_range(figure, ".3f") for figure in figures)])
    return rows


def scope(result: Result) -> str:
    """Such as "1,000 rows in 12 periods, 2024-01 to 2024-12"."""
    periods = [period["period"] for period in result["periods"]]
    size = f"{counted(result['rows'], 'row')} in {counted(len(periods), 'period')}"
    return f"{size}, {periods[0]} to {periods[-1]}"


def as_text(result: Result) -> str:
    blocks = [printable(scope(result))]
    wrapper = textwrap.TextWrapper(100, initial_indent="  ", subsequent_indent="    ")
    for key, answer in result["verdict"].items():
        headline, *reasons = map(printable, answer)
        blocks.append("\n".join([f"{QUESTIONS[key]} {headline}", *map(wrapper.fill, reasons)]))
    return "\n\n".join([*blocks, *(tabulate(*table) for table in tables(result).items())])


def tabulate(title: str, rows: list[list[str]]) -> str:
    rows = [list(map(printable, row)) for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return "\n".join([printable(title), *lines])


def _names(columns: Sequence[Any]) -> str:
    return listed(columns, most=3)


def _either(parts: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _range(figure: Interval, form: str = ".1%") -> str:
    """Such as "0.71 (0.68 to 0.74)"."""
    texts = (format(number, f"z{form}") for number in figure)
    return "–" if math.isnan(figure.value) else "{} ({} to {})".format(*texts)
