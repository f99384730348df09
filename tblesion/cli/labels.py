"""Commands on labels."""

import typer

app = typer.Typer()
