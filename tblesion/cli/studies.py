"""Commands that train and use a model."""

import typer

app = typer.Typer()
