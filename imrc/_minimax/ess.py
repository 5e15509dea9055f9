"""The step that all effective sample size recursions share."""


def carried(ess: float, variance: float, change: float) -> float:
    """How many of a neighbour's `ess` rows survive one step: N·S / (S + N·Q), and N where Q = 0.

    `variance` is S = ‖σ²‖∞ of the task that borrows, and `change` is Q = ‖d²‖∞ of the step.
    """
    if change == 0 or ess == 0:
        return float(ess)
    return float(ess * (variance / (variance + ess * change)))
