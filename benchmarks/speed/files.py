"""Reading tables, importing batches and taking in lab results, on synthetic files."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Row, measure, measure_command
from titerwatch.connector.files.inline import read_inline

# Batches, rows in each, and tags.
SHAPES = {"small": (4, 2880, 9), "paper": (26, 103_680, 9), "tenfold": (26, 103_680, 90)}
PLANT = """
[sources.dcs]
url = "opc.tcp://127.0.0.1:4840"
security = "none"
[units.R1]
source = "dcs"
tags = { "tag 0" = "ns=1;s=0" }
"""


def batch_table(number, rows, tags):
    """Drifting, noisy tags with six significant digits, every 10 s. No value repeats on purpose."""
    random = np.random.default_rng(number)
    start = np.datetime64("2024-01-01T00:00:00") + np.timedelta64(14 * number, "D")
    columns = {"time": np.datetime_as_string(start + 10 * np.arange(rows))}
    for tag in range(tags):
        values = 3 + random.normal(0, 1e-4, rows).cumsum() + random.normal(0, 0.01, rows)
        columns[f"tag {tag}"] = np.round(values * 10 ** (tag % 4), 5 - tag % 4)
    return pa.table(columns)


def write_batches(path, batches, rows, tags):
    """A file for each batch, or one file with a batch column if `path` ends in .csv."""
    plain = csv.WriteOptions(quoting_style="none")
    with ExitStack() as stack:
        writer = None
        for number in range(batches):
            table = batch_table(number, rows, tags)
            if path.suffix != ".csv":
                path.mkdir(exist_ok=True)
                csv.write_csv(table, path / f"B{number:03}.csv", plain)
                continue
            table = table.add_column(0, "batch", pa.repeat(f"B{number:03}", rows))
            writer = writer or stack.enter_context(csv.CSVWriter(path, table.schema, write_options=plain))
            writer.write_table(table)


def read_all(path):
    return sum(batch.values.size for batch in read_inline(path))


def with_pandas(paths, **options):
    for path in paths:
        frame = pd.read_csv(path, **options)
        pd.to_datetime(frame.pop("time"), format=options.get("date_format", "ISO8601"))
        frame.to_numpy()


def _reading(folder, size):
    batches, rows, tags = SHAPES[size]
    paths = sorted((folder / "inline").iterdir())
    frame = pd.read_csv(paths[0], parse_dates=["time"])
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
    frame.to_csv(folder / "german.csv", index=False, **german)
    peer = measure(lambda: with_pandas([folder / "german.csv"], **german)).seconds
    cost = measure(lambda: read_all(folder / "german.csv"))
    yield Row("Read a German CSV file", "Python", size, cost, "pandas, told the format", peer)
    write_batches(folder / "all.csv", batches, rows, tags)
    cost = measure(lambda: read_all(folder / "all.csv"), repeat=1)
    note = f"{(folder / 'all.csv').stat().st_size / 1e6:.0f} MB"
    yield Row("Read one CSV file with a batch column", "Python", size, cost, note=note)


def run(size):
    batches, rows, tags = SHAPES[size]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_batches(folder / "inline", batches, rows, tags)
        config = folder / "plant.toml"
        config.write_text(PLANT, encoding="utf-8")
        if size != "tenfold":  # benchmarks.large_import measures that size
            yield from _reading(folder, size)
            for work in ("Import, embedded store", "The same import again"):
                yield Row(work, "command", size, measure_command("import", folder / "inline", "-c", config))
        samples = {"small": 12, "paper": 12, "tenfold": 120}[size]
        index = pd.MultiIndex.from_product(
            [[f"B{number:03}" for number in range(batches)], np.linspace(1, 12, samples)],
            names=["batch", "day"],
        )
        results = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (len(index), 7)), index).add_prefix(
            "assay "
        )
        results.round(2).to_csv(folder / "lab.csv")
        if size == "tenfold":
            measure_command("import", "--offline", folder / "lab.csv", "-c", config)
            (results + 1).round(2).to_csv(folder / "lab.csv")
        cost = measure_command("lab", "import", folder / "lab.csv", "-c", config)
        yield Row("Lab results from a file", "command", size, cost, note=f"{results.size:,} results")
