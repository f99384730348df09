"""Films that are copies of each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tblesion.films.fingerprint import Fingerprints
from tblesion.labels.cases import Case, Status
from tblesion.labels.finding import EXAMPLES, Finding


def find_copies(prints: Sequence[bytes]) -> list[list[int]]:
    """The groups of positions whose fingerprints match, directly or through another of the group."""
    positions = defaultdict(list)
    for position, each in enumerate(prints):
        positions[each].append(position)
    distinct = list(positions)
    index = Fingerprints(distinct)
    grouped: set[int] = set()
    groups = []
    for first in range(len(distinct)):
        if first in grouped:
            continue
        grouped.add(first)
        members = [first]
        for member in members:  # grows as matches are found
            found = [match for match in index.matches(distinct[member]) if match not in grouped]
            grouped.update(found)
            members += found
        groups.append(sorted(position for member in members for position in positions[distinct[member]]))
    return [group for group in groups if len(group) > 1]


def duplicate_findings(copies: Sequence[Case]) -> Iterator[Finding]:
    """For each film of a group of copies. Copies in different splits are a leak too."""
    labels = {Status.TB if case.status.is_tb else case.status for case in copies} - {Status.UNLABELLED}
    clash = f" They are labelled {' and '.join(sorted(labels))}." if len(labels) > 1 else ""
    by_split = {case.split: case for case in reversed(copies) if case.split}
    for case in copies:
        others = [other.film for other in copies[: EXAMPLES + 1] if other is not case][:EXAMPLES]
        rest = len(copies) - 1 - len(others)
        names = ", ".join(others) + (f" and {rest} more" if rest else "")
        yield Finding(case.film, "duplicate", f"is the same picture as {names}.{clash} Keep one.")
        if case.split and (across := next((other for other in by_split.values() if other.split != case.split), None)):
            detail = f"is in {case.split}, and its copy {across.film} is in {across.split}. Leave one of them out."
            yield Finding(case.film, "duplicate_leak", detail, stops=True)
