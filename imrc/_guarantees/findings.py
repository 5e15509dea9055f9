"""What `check` tells its caller."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    """One way in which rows differ from those that were learned.

    Attributes:
        column: Its name, or without one its position. None for the rows as a whole.
        kind: "range", "units", "empty", "constant", "levels" or "class_shares".
        text: A sentence for people, which names the column.
    """

    column: str | int | None
    kind: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Check:
    """Whether rows are like those that were learned.

    Attributes:
        findings: At most one for each column, and then any about the rows as a whole.
        estimated_error: Of `predict` on these rows; NaN with no evidence. With findings it is
            pessimistic, since it counts as wrong every prediction that they may have changed.
    """

    findings: tuple[Finding, ...]
    estimated_error: float

    @property
    def ok(self) -> bool:
        """Whether nothing was found."""
        return not self.findings

    def to_dict(self) -> dict[str, Any]:
        """As JSON takes it, with None for NaN."""
        error = None if math.isnan(self.estimated_error) else self.estimated_error
        findings = [dict(vars(finding)) for finding in self.findings]
        return {"ok": self.ok, "findings": findings, "estimated_error": error}

    def __str__(self) -> str:
        lines = [finding.text for finding in self.findings] or ["The rows are like those learned."]
        if not math.isnan(self.estimated_error):
            at_most = "" if self.ok else "up to "
            lines.append(f"Estimated error: {at_most}{self.estimated_error:.1%}")
        return "\n".join(lines)
