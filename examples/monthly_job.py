"""A monthly job on a raw table with a rare class: check, predict, explain, learn, save.

The payments are generated. About 5% are fraud, which moves from the web to the app in January.
A fraud is confirmed up to a month late, and one month's export has its amounts in cents.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import imrc

FEATURES = ["amount", "channel", "country", "account_days"]
FRAUD = 1  # its position among the sorted classes
MONTHS = pd.period_range("2024-10", "2025-06", freq="M")
MOVE, JOB_STARTS, IN_CENTS = map(pd.Period, ["2025-01", "2025-01", "2025-04"])


def payments(month: pd.Period, count: int = 400) -> pd.DataFrame:
    """One month's rows. "known" is the day on which a row's label becomes known."""
    random = np.random.default_rng(month.ordinal)
    date = month.start_time + pd.to_timedelta(random.integers(28, size=count), "D")
    amount, account_days = random.lognormal(3.5, 1, count), random.exponential(400, count)
    channel = random.choice(["shop", "web", "app"], count, p=[0.5, 0.3, 0.2])
    targeted = channel == ("web" if month < MOVE else "app")
    log_odds = -9.5 + 1.1 * np.log(amount) + 2.5 * targeted + 2 * (account_days < 60)
    return pd.DataFrame(
        {
            "date": date,
            "amount": amount.round(2),
            "channel": channel,
            "country": random.choice(["DE", "FR", "NL", "PL", None], count),
            "account_days": np.where(random.random(count) < 0.1, np.nan, account_days.round()),
            "label": np.where(random.logistic(size=count) < log_odds, "fraud", "fine"),
            "known": date + pd.to_timedelta(random.integers(30, size=count), "D"),
        }
    )


def monthly_job(path: Path, month: pd.Period, new: pd.DataFrame, labelled: pd.DataFrame) -> None:
    """Score a month's `new` rows, and learn the rows whose labels came during that month."""
    model, day = imrc.load(path), month.start_time

    check = model.check(new, task=day)
    if check.ok:
        flagged = new[model.predict(new, task=day) == "fraud"]
        missed = model.error_bound(day, of_class="fraud")
        print(f"{month}: {len(flagged)} rows flagged, missing at most {missed:.0%} of fraud")
        print(f"  riskiest: {riskiest(model, new, day)}")
    else:
        print(f"{month}: not scored", *(finding.text for finding in check.findings), sep="\n  ")

    # A late label joins the month of its payment.
    model.partial_fit(labelled[FEATURES], labelled["label"], task=labelled["date"])
    model.save(path)


def riskiest(model: imrc.AutoIMRC, rows: pd.DataFrame, day: pd.Timestamp) -> str:
    """The likeliest fraud, with the two columns that count most against it."""
    risk = model.predict_proba(rows, task=day)[:, FRAUD]
    (reasons,) = model.explain(rows.iloc[[risk.argmax()]], task=day).top(2, of_class="fraud")
    return f"{risk.max():.0%}, for " + " and ".join(map(str, reasons))


table = pd.concat(map(payments, MONTHS), ignore_index=True)
paid_in, known_in = (table[name].dt.to_period("M") for name in ("date", "known"))

with TemporaryDirectory() as folder:
    path, past = Path(folder, "fraud.imrc"), table[known_in < JOB_STARTS]
    # A missed fraud costs as much as 19 false alarms, so a risk of one in 20 is worth a flag.
    model = imrc.AutoIMRC(every="month", threshold={"fraud": 0.05})
    model.fit(past[FEATURES], past["label"], task=past["date"]).save(path)

    for month in MONTHS[MONTHS >= JOB_STARTS]:
        new = table.loc[paid_in == month, FEATURES]
        if month == IN_CENTS:
            new = new.assign(amount=100 * new["amount"])
        monthly_job(path, month, new, table[known_in == month])

    model, rows = imrc.load(path), table[FEATURES][:1000]

print("\nThe risk of fraud that the final model gives the same payments:")
for month in MONTHS[0], MONTHS[-1]:
    risk = model.predict_proba(rows, task=month.start_time)[:, FRAUD]
    by_channel = pd.Series(risk).groupby(rows["channel"]).mean()
    print(f"  {month}:", ", ".join(f"{name} {mean:.1%}" for name, mean in by_channel.items()))
