"""Commands on films: audit and to-png."""

import typer

app = typer.Typer()
