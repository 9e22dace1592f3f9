import numpy as np
import pandas as pd
import pytest

from rigs.plant_folder import PlantFolder
from titerwatch.service.batches.profiles import extract_of, read_batch

UNITS = """
[units.R1]
source = "dcs"
sample_interval = "60s"
product = "mAb"
[units.R1.tags]
"pH 1" = { node = "ns=1;s=pH", aliases = ["AI-101"] }
volume = { node = "ns=1;s=V", unit = "L" }
"""


class Desk(PlantFolder):
    """A plant's folder, with ways to write its files and to read a batch back as the analysis does."""

    def __init__(self, folder, extra=""):
        super().__init__(folder, UNITS + extra)

    @staticmethod
    def table(start="2024-03-01 08:00", rows=200, freq="min", seed=0):
        values = np.random.default_rng(seed).normal([7, 1200], [0.01, 1], (rows, 2)).round(4)
        frame = pd.DataFrame(values, columns=["AI-101", "Volume [l]"])
        return frame.assign(time=pd.date_range(start, periods=rows, freq=freq))

    def stored(self, batch):
        return read_batch(self.site, extract_of(self.site, self.records.batches.get(batch)))


@pytest.fixture
def open_desk(tmp_path):
    desks = []

    def open_one(extra=""):
        desks.append(Desk(tmp_path, extra))
        return desks[-1]

    yield open_one
    for desk in desks:
        desk.site.__exit__()


@pytest.fixture
def desk(open_desk):
    return open_desk()
