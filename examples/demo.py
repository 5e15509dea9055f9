"""Learn handwritten digits that turn a little in every task, from ten labels a task."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from imrc import IMRC, AutoIMRC, datasets, plot

train, test = datasets.rotated_digits()
auto = AutoIMRC()
models = {"IMRC as published": IMRC(variant="published"), "IMRC": IMRC(), "AutoIMRC": auto}
kinds = {"single": "single-task", "forward": "forward", "all": "forward and backward"}


def error(model: IMRC | AutoIMRC, task: int, using: str) -> float:
    rows = test.task == task
    return np.mean(model.task_model(task, using).predict(test.X[rows]) != test.y[rows])


figure = Figure(figsize=(12, 3.6), layout="constrained")
print("Is the digit 5 or more? 60 tasks, 3° apart, with 10 labels and 300 test images each.\n")
print(f"{'Mean test error':22}" + "".join(f"{name:>22}" for name in kinds.values()))
for (title, model), ax in zip(models.items(), figure.subplots(1, 3, sharey=True), strict=True):
    model.fit(train.X, train.y, task=train.task)
    print(f"{title:22}", end="")
    for (using, name), colour in zip(kinds.items(), ("grey", "C1", "C0"), strict=True):
        errors = [error(model, task, using) for task in model.tasks_]
        ax.plot(model.tasks_, errors, color=colour, label=name)
        print(f"{np.mean(errors):22.3f}", end="")
    ax.set(title=title, xlabel="Task", ylim=(0, 0.65))
    ax.spines[["top", "right"]].set_visible(False)
    print()
figure.axes[0].set_ylabel("Test error")
figure.axes[0].legend(frameon=False, loc="lower left")
print(f"\nAutoIMRC's 95% bound on the latest task is {auto.error_bound():.3f}; ", end="")
print(f"its test error is {error(auto, 59, 'all'):.3f}.")

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
folder.mkdir(parents=True, exist_ok=True)
figure.savefig(folder / "learning.png", dpi=120)
plot.errors(auto, test.X, test.y, task=test.task).figure.savefig(folder / "bounds.png", dpi=120)
print(f"Saved {folder / 'learning.png'} and {folder / 'bounds.png'}.")
