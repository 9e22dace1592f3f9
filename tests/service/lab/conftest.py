from dataclasses import replace

import pytest

from rigs.plant_folder import PlantFolder
from titerwatch.service.lab.outcome import outcome_of
from titerwatch.service.lab.points import lab_points
from titerwatch.service.lab.results import add_file
from titerwatch.storage.instants import DAY_NS, parse
from titerwatch.storage.records.audit import Actor
from titerwatch.storage.records.batches import BatchRecord

UNITS = """
[units.R1]
source = "dcs"
tags = { pH = "ns=1;s=R1" }
[units.R2]
source = "dcs"
tags = { pH = "ns=1;s=R2" }
"""


class Bench(PlantFolder):
    """A plant's records, with ways to hand in lab sheets and to read the results as the analysis does."""

    me = Actor("tester", "for the test")

    def __init__(self, folder):
        super().__init__(folder, UNITS)

    def batch(self, name, start, days=12, unit="R1", **fields):
        start = parse(start, self.site.plant.timezone)
        batch = BatchRecord(name, unit, start, days and start + round(days * DAY_NS))
        self.records.batches.add(replace(batch, **fields), self.me)

    def add(self, content, name="results.csv", **options):
        return add_file(self.site, self.save(name, content), self.me, **options)

    def points(self, batch):
        points = lab_points(self.site, self.records.batches.get(batch))
        return [(point.measurement, round(point.day, 4), point.value) for point in points]

    def values(self, batch):
        return [result.value for result in self.records.lab.of(batch)]

    def problems(self):
        return [result.problem for result in self.records.lab.unmatched()]

    def outcome(self, batch):
        return outcome_of(self.site, self.records.batches.get(batch))


@pytest.fixture
def empty_bench(tmp_path):
    bench = Bench(tmp_path)
    with bench.site:
        yield bench


@pytest.fixture
def bench(empty_bench):
    """B1 and B12 ran for 12 days, and B20 is running."""
    empty_bench.batch("B1", "2024-03-01 08:00")
    empty_bench.batch("B12", "2024-05-01 08:00")
    empty_bench.batch("B20", "2024-09-01 08:00", days=None)
    return empty_bench
