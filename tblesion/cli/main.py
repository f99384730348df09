"""The `tblesion` command."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from tblesion.cli import films, labels, reports, studies
from tblesion.errors import InputError
from tblesion.progress import console, log

app = typer.Typer(
    help="Train and evaluate tuberculosis lesion detectors for chest X-rays. A research tool, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (studies, labels, films, reports):
    app.add_typer(group.app)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage())


@contextmanager
def messages() -> Iterator[None]:
    """Show the package's messages, and turn faults of the input into exit status 1 with no traceback."""
    log.handlers = [_AboveProgressBars()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    except (InputError, OSError) as error:
        for fault in error.faults if isinstance(error, InputError) else [error]:
            console.print(f"error: {fault}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        console.print(f"error: this command needs {error.name}, which a light install lacks. Run `pip install .`")
        sys.exit(1)


def main() -> None:
    with messages():
        app(prog_name="tblesion")
