"""The spool and its drain, when the historian or the disk fails."""

import json
import threading
import time
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from rigs.command import wait_for
from rigs.influx import Influxd
from rigs.opcua import NodeServer
from rigs.opcua_recorder import FOREVER, Account, Recorder, write_plant
from titerwatch.config.historian import HistorianSettings
from titerwatch.errors import HistorianUnavailable
from titerwatch.service.recording.drain import Drain
from titerwatch.service.recording.set_aside import SetAside
from titerwatch.storage.gap import Gap
from titerwatch.storage.historian.influx.store import InfluxHistorian
from titerwatch.storage.spool import ROW, Spool, SpoolFull

SECOND = 10**9


def rows(series, times):
    made = np.zeros(len(times), ROW)
    made["series"], made["time"], made["value"] = series, times, np.arange(len(times))
    return made


@pytest.fixture
def spool(tmp_path):
    spool = Spool(tmp_path)
    spool.register(("R1", f"tag {number}") for number in range(71))
    yield spool
    spool.close()


def drain_all(spool, historian, folder, on_stored=len):
    gaps, problems = [], []
    drain = Drain(spool, historian, folder / "set-aside.jsonl", on_stored, gaps.append, problems.append)
    drain.start()
    drain.spooled({"R1": 5})
    wait_for(lambda: drain.complete)
    drain.stop()
    drain.join()
    return drain, gaps, problems


class Counting:
    written = 0

    def write(self, samples):
        self.written += len(samples)
        return {}


def test_entries_and_state_are_there_after_reopening(spool, tmp_path):
    gap = Gap("R1", None, 1, 2, "why")
    spool.append("dcs", rows(0, [1, 2]), {}, [], {"place": b"1"})
    spool.append("dcs", rows(70, [3]), {0: "B1"}, [gap], {"place": b"2"})
    again = Spool(tmp_path)
    backlog = again.oldest(10**6)
    assert (again.values, again.size, again.state("dcs")) == (3, spool.size, {"place": b"2"})
    assert (backlog.samples.time.tolist(), backlog.samples.text, backlog.gaps) == (
        [1, 2, 3],
        {2: "B1"},
        (gap,),
    )
    assert backlog.samples.series[backlog.samples.index[2]] == ("R1", "tag 70")
    again.close()


def test_a_full_spool_changes_nothing_and_takes_entries_again_once_drained(tmp_path):
    spool = Spool(tmp_path, max_size=1000)
    spool.append("dcs", rows(0, range(30)), {}, [], {"place": b"1"})
    with pytest.raises(SpoolFull):
        spool.append("dcs", rows(0, range(30)), {}, [], {"place": b"2"})
    assert (spool.values, spool.state("dcs")) == (30, {"place": b"1"})
    spool.forget(spool.last)
    spool.append("dcs", rows(0, range(30)), {}, [], {})
    spool.close()


def test_a_weeks_backlog_drains_in_bounded_memory_and_gives_its_room_back(spool, tmp_path):
    hour = rows(np.tile(np.arange(71), 360), np.repeat(np.arange(360), 71))
    for _ in range(7 * 24):
        spool.append("dcs", hour, {}, [], {})
    historian, full = Counting(), spool.size
    tracemalloc.start()
    try:
        drain_all(spool, historian, tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (historian.written, spool.values, spool.size) == (71 * 7 * 8640, 0, 0)
    assert peak < full / 8
    assert sum(path.stat().st_size for path in tmp_path.glob("spool.db*")) < full / 4


def test_nothing_is_forgotten_or_complete_until_the_callback_has_had_it(spool, tmp_path):
    spool.append("dcs", rows(0, [1]), {}, [], {})
    waiting = []

    def on_stored(samples):
        waiting.append(spool.values)
        if len(waiting) < 3:
            raise OSError("the records cannot be written")

    drain, _, _ = drain_all(spool, Counting(), tmp_path, on_stored)
    assert waiting == [1, 1, 1] and (drain.stored, drain.error, spool.values) == (1, "", 0)


def test_a_poison_value_in_a_backlog_is_set_aside_and_the_rest_drains(spool, tmp_path):
    times = time.time_ns() - np.arange(3000, 0, -1) * SECOND
    too_old = times[0] - 10 * 86_400 * SECOND
    for part in (times[:1500], [too_old], times[1500:]):
        spool.append("dcs", rows(3, part), {}, [], {})
    with Influxd(tmp_path / "influx") as influx:
        influx.query('CREATE DATABASE "plant" WITH DURATION 1d')
        historian = InfluxHistorian(HistorianSettings(url=influx.url, database="plant"))
        drain, gaps, problems = drain_all(spool, historian, tmp_path)
        assert historian.read("R1", ["tag 3"], 0, FOREVER)["tag 3"].time.tolist() == times.tolist()
        historian.close()
    kept = json.loads((tmp_path / "set-aside.jsonl").read_text())
    assert (kept["tag"], kept["time"], drain.set_aside, drain.stored) == ("tag 3", too_old, 1, 3000)
    assert [(gap.tag, gap.start, gap.end) for gap in gaps] == [("tag 3", too_old - 1, too_old + 1)]
    assert "set-aside.jsonl" in problems[0].text


def test_a_tag_that_is_refused_again_and_again_has_one_gap_until_it_is_taken(spool, tmp_path):
    aside, gaps = SetAside(tmp_path / "set-aside.jsonl", on_problem=id), {}
    for at, refused in [(10, {0: "no"}), (20, {0: "no"}), (30, {}), (40, {0: "no"})]:
        spool.append("dcs", rows([0, 1], [at, at]), {1: "kept"}, [], {})
        stored, found = aside.sift(spool.oldest(1000).samples, refused)
        spool.forget(spool.last)
        assert (len(stored), stored.text) == (2 - len(refused), {len(stored) - 1: "kept"})
        gaps |= {gap.start: gap.end for gap in found}
    assert gaps == {9: 21, 39: 41}


def test_a_spool_warns_before_it_fills_and_then_leaves_values_with_the_server(tmp_path, stack):
    down = threading.Event()

    class Failing:
        def __init__(self, historian):
            self._historian = historian

        def write(self, samples):
            if down.is_set():
                raise HistorianUnavailable("InfluxDB is away.")
            return self._historian.write(samples)

    counters = [f"R1.c{number}" for number in range(71)]
    server = stack.enter_context(
        NodeServer(tmp_path / "server", counters=counters, counting=False, period=0.02)
    )
    config = write_plant(tmp_path, server.url, counters, '[spool]\nmax_size = "200kB"\nalert_after = "1s"')
    recorder = stack.enter_context(Recorder(config, Failing))
    recorder.catch_up(server)
    down.set()
    server.play([(name, time.time_ns(), 0.0, 2**31) for name in counters])
    wait_for(lambda: recorder.health.historian_error)
    complete = recorder.acquisition.complete_until("R1")
    server.call("tick", 65)
    wait_for(lambda: any("The spool is 5" in problem.text for problem in recorder.problems))
    assert recorder.health.sources[0].state == "live"

    server.call("count", True)
    wait_for(lambda: len(recorder.problems) == 3)
    health = recorder.health
    assert {problem.key.split(":")[0] for problem in health.problems} == {
        "historian-down",
        "spool-filling",
        "spool-full",
    }
    assert health.sources[0].state == "blocked" and health.spool_bytes <= 200_000 and not health.flowing
    assert recorder.acquisition.complete_until("R1") == complete
    down.clear()
    result = recorder.settle(server)
    assert result == Account(stored=result.stored) and result.stored > health.backlog
    wait_for(lambda: recorder.health.flowing and not recorder.health.problems)


def test_at_a_high_rate_entries_gather_and_no_unit_is_complete_before_they_are_stored(spool, tmp_path):
    writes = []
    historian = SimpleNamespace(write=lambda samples: writes.append(len(samples)) or {})
    drain = Drain(spool, historian, tmp_path / "set-aside.jsonl", len, print, print, gather=60)
    drain.start()
    for mark, count in enumerate((40_000, 10, 10), start=1):
        spool.append("dcs", rows(0, np.arange(count) + mark * 10**6), {}, [], {})
        drain.spooled({"R1": mark})
        wait_for(lambda: drain.complete)
    assert drain.complete["R1"][0] == 1
    drain.stop()
    drain.join()
    assert writes == [40_000, 20] and drain.complete["R1"][0] == 3
