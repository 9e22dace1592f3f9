"""The tutorial's exports: a synthetic campaign whose last batches lose their air for a day."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from titerwatch.analysis.batch import DAY
from titerwatch.errors import InputError
from titerwatch.simulator.campaign import inline_table
from titerwatch.simulator.plant.campaign import plant_campaign
from titerwatch.simulator.plant.faults import Fault

_GOOD = 20
_AIR_CUTS = [Fault("air cut", day * DAY, (day + 1) * DAY, 0.1) for day in (4.25, 5.5, 4.75, 6.25, 3.75, 5.25)]


def write_example(folder: Path) -> None:
    """Writes inline/, offline/, outcomes.csv and, as the answer to check against, truth.csv."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use, and nothing was written. Name a new or empty folder.")
    runs = plant_campaign(1, good=_GOOD, bad=len(_AIR_CUTS), causes=_AIR_CUTS, good_first=True).runs
    for part in ("inline", "offline"):
        (folder / part).mkdir(parents=True)
    for run in runs:
        batch = run.batch
        table = _with_units(inline_table(batch), batch.units)
        if run is runs[6]:
            # A historian's word in place of a number, for `inspect` to point out.
            table = table.astype({table.columns[1]: object})
            table.iloc[100, 1] = "I/O Timeout"
        table.to_csv(folder / "inline" / f"{batch.name}.csv", index=False)
        _with_units(run.offline, run.offline.attrs["units"]).to_csv(folder / "offline" / f"{batch.name}.csv")
    outcomes = {
        "batch": [run.batch.name for run in runs],
        "titer [g/L]": [run.titer for run in runs],
        "air filter lot": ["F17"] * _GOOD + ["F18"] * len(_AIR_CUTS),
    }
    pd.DataFrame(outcomes).to_csv(folder / "outcomes.csv", index=False)
    truth = [
        (run.batch.name, run.fault.tag, *map(run.batch.clock.label, (run.fault.start, run.fault.end)))
        for run in runs
        if run.fault
    ]
    pd.DataFrame(truth, columns=["batch", "tag", "start", "end"]).to_csv(folder / "truth.csv", index=False)


def _with_units(table: pd.DataFrame, units: Mapping[str, str]) -> pd.DataFrame:
    return table.rename(columns={name: f"{name} [{unit}]" for name, unit in units.items() if unit})
