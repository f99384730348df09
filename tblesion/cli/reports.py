"""Commands that judge a model or a reader."""

import typer

app = typer.Typer()
