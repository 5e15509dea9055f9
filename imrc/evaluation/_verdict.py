"""Answer four questions in plain words. Each answer is a headline and the sentences behind it."""

from __future__ import annotations

import math

import numpy as np

from ._findings import Findings
from ._trial import VIEWS, Duel
from ._words import counted, decimal, joined, listed, percent, quoted, ranged, whole_percent

QUESTIONS = {
    "predictable": "Can this be predicted?",
    "drift": "What is changing?",
    "help": "Does using time help?",
    "advice": "What should I do next?",
}

_PLACES = {"current": "the current period", "past": "past periods", "next": "the next period"}
_PARTS = {"inputs": "the inputs", "class_shares": "the class shares", "rule": "the rule"}
_GRADES = {0.9: "Yes, well.", 0.7: "Yes, fairly well.", 0.0: "Yes, but only weakly."}  # by AUC
_USEFUL_AUC = 0.65  # an interval that reaches from 0.5 to here cannot rule out a useful model
_FEWEST_TESTED = 10  # outside the commonest class; with fewer, no interval can be trusted
_CHECKED = 0.1  # the share of rows that a team might look into
_WIDE_GAP = 0.2  # of the larger figure; to call such a gap a tie needs a word of explanation
_LEADING = 0.1  # the importance from which a column is named
_EARLY_GAIN = 0.02  # in skill; less is not worth changing how labels are collected
_ROWS_A_SUBJECT = (1.5, 20)  # a category with so many rows a level may name people or devices
_MOST_TIPS = 3


def verdict(found: Findings) -> dict[str, list[str]]:
    return {
        "predictable": _on_prediction(found),
        "drift": _on_drift(found),
        "help": _on_help(found),
        "advice": _advice(found),
    }


def _signal(found: Findings, view: str = "next") -> str:
    """Whether the columns tell the rows of a period apart: "yes", "no" or "unknown"."""
    if found.uncommon_tested < _FEWEST_TESTED:
        return "unknown"
    auc = found.trial.scores[view, "model"].auc
    if math.isnan(auc.value):
        beats_guessing = found.trial.duel(view, "error", ["majority"]).outcome == "win"
        return "yes" if beats_guessing else "unknown"
    if auc.low > 0.5:
        return "yes"
    return "no" if auc.high < _USEFUL_AUC else "unknown"


def _on_prediction(found: Findings) -> list[str]:
    scores, signal = found.trial.scores["next", "model"], _signal(found)
    if found.leaks:
        headline = (
            f"Suspiciously well: the label can be read off {listed(found.names(found.leaks))}."
        )
    elif signal != "yes" and _signal(found, "current") == "yes":
        headline = "Only once some of a period's own labels are in."
    elif signal == "unknown":
        headline = "There are too few rows to know."
    elif signal == "no":
        headline = "No, not from these columns."
    elif scores.skill.value <= 0:
        headline = "Rows can be ranked, but the probabilities are no better than guessing."
    else:
        headline = next((g for least, g in _GRADES.items() if scores.auc.value >= least), "Yes.")

    figures = [f"skill {ranged(scores.skill)}", f"AUC {ranged(scores.auc)}"]
    if found.measure == "skill":
        name, marks = quoted(found.class_names[found.focus]), found.trial.marks["next", "model"]
        (caught,) = marks.caught([_CHECKED])
        figures.append(f"average precision {ranged(scores.average_precision)}")
        sentences = [f"Class {name} is rare, at {percent(found.focus_share)} of rows."]
        if not math.isnan(caught.value):
            sentences[0] += (
                f" In a new period, the top {_CHECKED:.0%} of rows hold "
                f"{ranged(caught, whole_percent)} of it."
            )
    else:
        guessing = found.trial.scores["next", "majority"].error.value
        sentences = [
            f"In a new period, {found.method} gets {ranged(scores.error, percent)} of rows wrong. "
            f"Always guessing the commonest class gets {percent(guessing)} wrong."
        ]
    if not math.isnan(scores.skill.value):
        sentences.append(f"It scores {joined(figures)}. Guessing has skill 0 and AUC 0.5.")
    ranked = sorted(found.importance, key=lambda name: -found.importance[name])
    leading = [name for name in ranked[:3] if found.importance[name] >= _LEADING]
    if leading and signal == "yes":
        sentences.append(f"The latest rule leans most on {listed(leading)}.")
    return [headline, *sentences]


def _on_drift(found: Findings) -> list[str]:
    drift, parts = found.drift, found.drift.parts
    if drift.found:
        headline = "Your data is drifting."
    elif None in parts.values():
        headline = "There are too few rows to know whether your data drifts."
    else:
        headline = "No drift was found."

    moved = found.names([aspect.column for aspect in drift.inputs.changed])
    turned = found.names(drift.rule.columns)
    changes = {
        "inputs": f"The inputs change: {listed(moved) or 'many columns, each a little'}.",
        "class_shares": f"The class shares change: {_shift_of_shares(found)}.",
        "rule": "The rule that ties inputs to label changes"
        + (f", in the effect of {listed(turned)}." if turned else ", a little in many columns."),
    }
    sentences = [changes[part] for part, changed in parts.items() if changed]
    if steady := [_PARTS[part] for part, changed in parts.items() if changed is False]:
        sentences.append(f"No change shows in {joined(steady)}.")
    if unknown := [_PARTS[part] for part, changed in parts.items() if changed is None]:
        sentences.append(
            f"Only a large change in {joined(unknown)} would show in {drift.subjects:,} "
            f"independent rows or groups, {drift.uncommon:,} of them outside the commonest class."
        )
    if emptied := found.names(drift.inputs.emptied):
        sentences.append(f"Not counted as drift: empty cells come and go in {listed(emptied)}.")
    if clocks := found.names(drift.clocks):
        tell = "only tells" if len(clocks) == 1 else "only tell"
        sentences.append(f"Not counted as drift: {listed(clocks)} {tell} the time.")
    return [headline, *sentences]


def _shift_of_shares(found: Findings) -> str:
    """The class whose share differs most between fifths of the periods, with its extremes."""
    fifths = np.array_split(np.arange(len(found.period_names)), min(5, len(found.period_names)))
    counts = np.array([found.class_counts[periods].sum(axis=0) for periods in fifths])
    shares = counts / counts.sum(axis=1, keepdims=True)
    code = found.focus if shares.shape[1] == 2 else int(np.ptp(shares, axis=0).argmax())
    own, name = shares[:, code], quoted(found.class_names[code])
    first, last = own[0], own[-1]
    # It is a trend if the two ends span most of the range of the fifths, and half of that of the
    # periods. The latter shows a season, which may leave the fifths alike.
    by_period = found.class_counts[:, code] / found.class_counts.sum(axis=1)
    low, high = np.quantile(by_period, [0.1, 0.9])
    if abs(last - first) >= max(0.7 * np.ptp(own), 0.5 * (high - low)):
        way = "rises" if last > first else "falls"
        return f"{name} {way} from about {whole_percent(first)} of rows to {whole_percent(last)}"
    return f"{name} swings between about {whole_percent(low)} and {whole_percent(high)} of rows"


def _on_help(found: Findings) -> list[str]:
    wins, losses = (
        _places([view for view in VIEWS if found.duels[view].outcome == outcome])
        for outcome in ("win", "loss")
    )
    subject = f"Using time with {found.method}"
    if found.uncommon_tested < _FEWEST_TESTED:
        few = counted(found.uncommon_tested, "independent test row")
        return [
            f"{subject} does not clearly help: there are too few rows to know.",
            f"Outside the commonest class, the figures rest on {few}.",
        ]
    if wins and losses:
        headline = f"{subject} helps on {wins}, but a baseline wins on {losses}."
    elif losses:
        headline = f"A baseline wins on {losses}: {found.method} does not help here."
    elif wins:
        headline = f"{subject} helps on {wins}."
    elif _beats_pooling(found):
        headline = (
            f"Time matters, but {found.method} does not clearly help: a baseline does as well."
        )
    else:
        headline = f"{subject} does not clearly help: a baseline does about as well."
    return [headline, *(_result(found, view, found.duels[view]) for view in VIEWS)]


def _beats_pooling(found: Findings) -> bool:
    duels = (found.trial.duel(view, found.measure, ["pooled"]) for view in ("current", "next"))
    return any(duel.outcome == "win" for duel in duels)


def _result(found: Findings, view: str, duel: Duel) -> str:
    measure = duel.measure
    own, other = (
        getattr(found.trial.scores[view, w], measure).value for w in ("model", duel.rival)
    )
    first, second = (percent(v) if measure == "error" else decimal(v, 3) for v in (own, other))
    how = {"win": "beats", "tie": "ties with", "loss": "loses to"}[duel.outcome]
    if duel.outcome == "tie" and abs(duel.gain) > _WIDE_GAP * max(abs(own), abs(other)):
        second += ", a gap that may be chance"
    rival = f'"{found.trial.names[duel.rival]}"'
    return f"On {_PLACES[view]}, {found.method} {how} {rival}: {measure} {first} against {second}."


def _places(views: list[str]) -> str:
    if len(views) == len(VIEWS):
        return "current, past and next periods"
    return " and ".join(_PLACES[view] for view in views)


def _advice(found: Findings) -> list[str]:
    rivals = found.trial.other_models if found.uncommon_tested >= _FEWEST_TESTED else []
    duels = [_against(found, who) for who in rivals]
    results = [_result(found, "next", duel) for duel in duels]
    return [_choice(found, duels), *results, *_tips(found)[:_MOST_TIPS]]


def _against(found: Findings, rival: str) -> Duel:
    """On the next period. Skill breaks a tie in error, and error serves where there is no skill."""
    by_error, by_skill = (found.trial.duel("next", m, [rival]) for m in ("error", "skill"))
    if math.isnan(by_skill.gain):
        return by_error
    breaks_tie = by_error.outcome == "tie" and by_skill.outcome != "tie"
    return by_skill if found.measure == "skill" or breaks_tie else by_error


def _choice(found: Findings, others: list[Duel]) -> str:
    method, names, signal = found.method, found.trial.names, _signal(found)
    if found.leaks:
        leaks = listed(found.names(found.leaks))
        return f"Leave out {leaks} unless known before the label, and run this again."
    if winners := [duel for duel in others if duel.outcome == "loss"]:
        return f'Prefer "{names[min(winners, key=lambda duel: duel.gain).rival]}" for new periods.'
    if signal != "yes" and _signal(found, "current") == "yes":
        return "Label some rows of each period before predicting the rest."
    if signal != "yes":
        return "Collect more labelled rows." if signal == "unknown" else "Look for better columns."
    ahead = found.duels["next"]
    if ahead.outcome == "loss":
        return f'For new periods, the baseline "{names[ahead.rival]}" is the better choice.'
    time_helps = _beats_pooling(found) and all(d.outcome != "loss" for d in found.duels.values())
    if not time_helps and (equals := [duel for duel in others if duel.outcome == "tie"]):
        return f'Use {method} or "{names[equals[0].rival]}": they do about as well.'
    if time_helps or found.drift.found:
        return f"Use {method}, and update it with each period's labels."
    return f"Use {method}. It needs no frequent updates."


def _tips(found: Findings) -> list[str]:
    trial, drift, tips = found.trial, found.drift, []
    subjects = _unnamed_subjects(found)
    if subjects and drift.found:
        tips.append(
            f"If {quoted(found.names(subjects)[0])} names a subject, make it the group and run "
            "this again: one subject's rows can look like drift."
        )
    if clocks := found.names([at for at in drift.clocks if at not in subjects]):
        tips.append(f"Consider leaving out {listed(clocks)}: the model knows the time already.")
    recall = list(trial.scores["next", "model"].recall.values())[found.focus].value
    if found.rare and recall < 0.5 and _signal(found) == "yes":
        tips.append(
            f"Plain predictions find only {whole_percent(recall)} of class "
            f"{quoted(found.class_names[found.focus])}. Rank rows by its probability, or flag "
            "them at a lower threshold."
        )
    current, following = (trial.marks[view, "model"].skill() for view in ("current", "next"))
    if trial.tested.interval(current.minus(following)).low > _EARLY_GAIN:
        tips.append(
            f"Get labels early: with some of a period's own, skill goes from "
            f"{decimal(following.value)} to {decimal(current.value)}."
        )
    if emptied := found.names(drift.inputs.emptied):
        tips.append(f"Find out why {listed(emptied)} went unrecorded at times.")
    return tips


def _unnamed_subjects(found: Findings) -> list[int]:
    stream, (fewest, most) = found.stream, _ROWS_A_SUBJECT
    return [
        at
        for at, column in stream.columns.items()
        if column.levels
        and not stream.grouped
        and fewest <= np.sum(~column.empty) / len(column.levels) <= most
    ]
