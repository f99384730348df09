"""`tblesion convert`, for those who work from a checkout as in MMDetection."""

import typer

from tblesion.cli.labels import convert
from tblesion.cli.main import messages

if __name__ == "__main__":
    with messages():
        typer.run(convert)
