"""The findings that the class list ignores, as one more class that counts for the film."""

from tblesion.dataset.crops import OTHER
from tblesion.labels.cases import DataSet, Split


def other_findings(dataset: DataSet) -> list[str]:
    """The ignored names on training films with TB. One that a film without TB has too is no sign of TB."""
    if OTHER in dataset.classes:
        return []
    cases = dataset.of_split(Split.TRAIN).cases
    on_tb = {box.name for case in cases if case.status.is_tb for box in case.boxes if box.ignored and not box.crowd}
    elsewhere = {box.name for case in cases if case.status.is_negative for box in case.boxes}
    return sorted(on_tb - elsewhere - set(dataset.classes))
