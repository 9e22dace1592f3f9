"""`titerwatch example`: synthetic exports to try the other commands on."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def example(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Write the exports of a synthetic campaign, to try inspect, replay, explain and review on."""
    from titerwatch.simulator.example import write_example

    write_example(folder)
    print(f"Wrote a synthetic campaign to {folder}: inline/, offline/, outcomes.csv and truth.csv.")
