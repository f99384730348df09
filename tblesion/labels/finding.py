"""What the checks find."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

EXAMPLES = 5


class Finding(NamedTuple):
    """`kind` is a short fixed word. `film` is empty where a whole file is at fault. `stops` forbids training."""

    film: str
    kind: str
    detail: str
    stops: bool = False

    def __str__(self) -> str:
        return f"{self.film}: {self.detail}" if self.film else self.detail


def in_brief(findings: Iterable[Finding]) -> list[str]:
    """The first few findings of each kind, and the count of the rest."""
    by_kind = defaultdict(list)
    for finding in findings:
        by_kind[finding.kind].append(finding)
    lines: list[str] = []
    for kind, found in by_kind.items():
        lines += map(str, found[:EXAMPLES])
        if len(found) > EXAMPLES:
            lines.append(f"{len(found) - EXAMPLES} more of the kind '{kind}': `tblesion audit` lists them all.")
    return lines


def some(names: list[str]) -> str:
    """A few of the names, for a message."""
    return ", ".join(names[:EXAMPLES]) + (f" and {len(names) - EXAMPLES} more" if len(names) > EXAMPLES else "")
