"""A small plant whose historian is filled directly, for tests of what follows acquisition."""

import json
from datetime import UTC, datetime

import numpy as np

from titerwatch.config.plant import load
from titerwatch.service.batches.runs import FLICKER
from titerwatch.service.live.runner import LiveRunner
from titerwatch.service.recording.intake import Intake
from titerwatch.service.site import Site
from titerwatch.simulator.recipe import TAGS, UNITS
from titerwatch.storage.instants import SECOND, to_ns
from titerwatch.storage.samples import BAD, Samples

START = datetime(2026, 3, 1, tzinfo=UTC)
T0 = to_ns(START)


def write_plant(
    folder, extra="", *, signal='id_tag = "batch"', url="opc.tcp://127.0.0.1:1", source="", node=None
):
    node = node or (lambda tag: f"ns=1;s=R1.{tag}")
    tags = [
        f"{json.dumps(tag)} = {{ node = {json.dumps(node(tag))}, unit = {json.dumps(UNITS.get(tag, ''))} }}"
        for tag in (*TAGS, *(name for name in ("batch", "state", "culture") if f'"{name}"' in signal))
    ]
    path = folder / "plant.toml"
    path.write_text(
        f'{extra}\n[sources.dcs]\nurl = "{url}"\nsecurity = "none"\n{source}\n'
        f'[units.R1]\nsource = "dcs"\nsample_interval = "60s"\n[units.R1.batch]\n{signal}\n'
        "[units.R1.tags]\n" + "\n".join(tags),
        encoding="utf-8",
    )
    return path


class Bench:
    """Stands where acquisition would: stores samples, moves the watermark, and runs the live job."""

    def __init__(self, config):
        self.config = config
        self.site = Site(load(config))
        self.records = self.site.records
        self.restart()

    def restart(self):
        self.intake = Intake(self.site)
        self.runner = LiveRunner(self.site)

    def _store(self, samples):
        self.site.historian.write(samples)
        self.intake.on_stored(samples)

    def signal(self, tag, value, time):
        text = {0: value} if isinstance(value, str) else {}
        number = np.array([np.nan if text else float(value)])
        self._store(
            Samples(
                (("R1", tag),), np.zeros(1, np.int32), np.array([time]), number, np.zeros(1, np.uint32), text
            )
        )

    def rows(self, batch, start, rows=slice(None), unit="R1"):
        time, values = start + (batch.time[rows] * SECOND).astype(np.int64), batch.values[rows]
        index = np.tile(np.arange(len(batch.tags), dtype=np.int32), len(time))
        status = np.where(np.isnan(values), BAD, 0).astype(np.uint32).ravel()
        series = tuple((unit, tag) for tag in batch.tags)
        self._store(Samples(series, index, np.repeat(time, len(batch.tags)), values.ravel(), status))

    def reach(self, time):
        self.intake.advance({"R1": time})
        while self.runner.run():
            pass

    def whole_batch(self, batch, start):
        """Returns the time of its end."""
        end = start + round(batch.time[-1] + 60) * SECOND
        if not self.records.progress.watermarks():
            self.signal("batch", "", start - SECOND)
        self.signal("batch", batch.name, start)
        self.rows(batch, start)
        self.signal("batch", "", end)
        self.reach(end + FLICKER)
        return end

    def alerts(self, batch, severity=None):
        return [a for a in self.records.alerts.of_batch(batch) if severity in (None, a.severity)]
