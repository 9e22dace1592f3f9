"""Random faults against the real daemon: `python -m benchmarks.accuracy.faults [--faults 200] [--seed N]`.

node-opcua plays a plant behind a proxy. Half of the faults strike before the daemon has recovered from the
last. Each value must end up stored once within 2 s of its true time, or inside a recorded gap, and the batch
records must be the true ones. The one exception is counted apart: a tag too fast for its queue is sampled,
and then a value may be `passed_over` between two that are stored within those 2 s.
"""

import argparse
import json
import math
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import pairwise, takewhile
from pathlib import Path

from benchmarks.accuracy.fault_rig import Rig
from rigs.opcua_recorder import account, exported_rows, recorded_gaps
from titerwatch.config.plant import load
from titerwatch.service.site import Site
from titerwatch.storage.instants import FOREVER, SECOND

WITHIN = 2 * SECOND

# Each fault's weight, and how to play it. After those marked *, some values are no longer to be had.
FAULTS = {
    "network: cut": (4, lambda rig: rig.network("cut")),
    "network: bytes swallowed": (3, lambda rig: rig.network("swallow")),
    "network: replies swallowed": (3, lambda rig: rig.network("swallow replies")),
    "daemon: kill -9": (1, lambda rig: rig.restart(rig.daemon, "kill")),
    "daemon: SIGTERM": (1, lambda rig: rig.restart(rig.daemon, "stop")),
    "daemon: paused": (2, lambda rig: rig.pause(rig.daemon)),
    "server: paused": (2, lambda rig: rig.pause(rig.server)),
    "server: session dropped": (
        2,
        lambda rig: rig.network("cut", lambda: rig.server.call("dropSessions", False)),
    ),
    "server: subscription dropped *": (1, lambda rig: rig.network("cut", rig.server.drop_subscriptions)),
    "server: sent messages forgotten *": (
        1,
        lambda rig: rig.network("swallow replies", lambda: rig.server.call("forgetSent")),
    ),
    "server: kill -9 *": (0.5, lambda rig: rig.restart(rig.server, "kill")),
    "server: short queues *": (1, Rig.short_queue),
    "server: queues of two *": (0.4, Rig.crowded_queue),
    "disk: full": (1, Rig.full_disk),
    "clock: behind": (4, Rig.clock_behind),
    "clock: ahead": (3, Rig.clock_ahead),
    "clock: stuck": (3, lambda rig: rig.wrong_clock("stuck")),
    "signal: flicker": (2, Rig.flicker),
    "rename: unit": (0.4, lambda rig: rig.rename(whole_unit=True)),
    "rename: tag": (0.5, lambda rig: rig.rename(whole_unit=False)),
    "damage: spool *": (0.4, lambda rig: rig.damage("spool.db")),
    "damage: folder restored *": (0.2, Rig.restore),
}
ON_INFLUXDB = {
    "damage: records": (0.3, lambda rig: rig.damage("records.db")),
    "InfluxDB: kill -9": (1, lambda rig: rig.restart(rig.influx, "kill")),
}
ON_EMBEDDED = {
    "damage: catalogue *": (0.3, lambda rig: rig.damage("historian/catalogue.db")),
    "damage: Parquet file *": (0.3, lambda rig: rig.damage("historian/parquet/raw-*/*.parquet")),
}


def play(rig, faults, plan, minutes):
    """Where the server gives its own times, a clock may be wrong through the next fault, or mended in it.

    Otherwise nothing could tell when a queued value came about, so clocks go wrong only between outages.
    Returns the faults that there was time for.
    """
    chance, clocks, overlaps = rig.chance, ExitStack(), rig.server.options["own_stamps"]
    deadline, played = time.monotonic() + 60 * minutes, []
    for name in takewhile(lambda _: time.monotonic() < deadline, plan):
        played.append(name)
        print(f"{time.time():.1f} {len(played)} {name}", file=sys.stderr, flush=True)
        fault = faults[name][1](rig)
        if name.startswith("clock"):
            clocks.close()
            if not overlaps:
                rig.catch_up(time.time_ns())
            elif chance.random() < 0.5:
                clocks.enter_context(fault)
                time.sleep(chance.uniform(0, 4))
                rig.operate()
                continue
        answers = name not in ("server: paused", "server: kill -9 *")
        with fault:
            time.sleep(chance.uniform(0.1, 1))
            if answers:
                rig.operate()
                if chance.random() < 0.5:
                    clocks.close()
            time.sleep(chance.uniform(0.1, 1))
        clocks.close()
        if chance.random() < 0.5 or (name.startswith("clock") and not overlaps):
            rig.catch_up()
        time.sleep(chance.uniform(0, 0.5))
    clocks.close()
    return played


def count_values(rig, since, start=0, until=FOREVER):
    """Of the values in gaps, those are `misplaced` that are also stored, elsewhere in the same gap."""
    stored, gaps = exported_rows(rig.config, rig.unit), recorded_gaps(rig.config, rig.unit)
    counts = Counter(misplaced=0, passed_over=0)
    for node, truth in rig.server.generated().items():
        own = [replace(gap, tag=None) for gap in gaps if gap.tag in (None, rig.tags[node])]
        rows = [(at, float(value)) for at, value in stored.get(rig.tags[node], [])]
        true_time, copies = {value: at for at, value in truth.items()}, Counter(value for _, value in rows)
        misplaced = {
            (at, value)
            for at, value in rows
            if abs((true := true_time.get(value, at)) - at) > WITHIN
            and copies[value] == 1
            and any(gap.start < true < gap.end and gap.start <= at <= gap.end for gap in own)
        }
        kept = sorted(true_time[value] for value in copies if value in true_time)
        passed_over = {
            at
            for before, after in pairwise(kept)
            if after - before <= WITHIN and truth[after] - truth[before] > 1
            for at in truth
            if before < at < after
            and any(name == node and first <= at <= last for name, first, last in rig.server.sampled)
            and not any(gap.start < at < gap.end for gap in own)
        }
        due = {at: value for at, value in truth.items() if start <= at < until and at not in passed_over}
        placed = [row for row in rows if start <= true_time.get(row[1], row[0]) < until]
        counts.update(
            asdict(
                account(
                    {node: due}, {node: [row for row in placed if row not in misplaced]}, own, WITHIN, since
                )
            ),
            misplaced=len(misplaced.intersection(placed)),
            passed_over=sum(start <= at < until for at in passed_over),
        )
    return counts


class Audit:
    """Counts each value once: before a fault destroys the file that holds it, or else at the end."""

    def __init__(self, rig, since):
        self._rig, self._since, self._counted_until, self.counts = rig, since, 0, Counter()

    def count_until(self, until):
        self.counts.update(count_values(self._rig, self._since, self._counted_until, until))
        self._counted_until = until


def compare_batches(rig):
    """The ids whose record is right, and the true and recorded span of each other one."""
    with Site(load(rig.config)) as site:
        recorded = {each.id: (each.start, each.end) for each in site.records.batches.all()}
    true = rig.server.batches()
    right = {
        name
        for name in true.keys() & recorded.keys()
        if all(
            abs((a or FOREVER) - (b or FOREVER)) <= WITHIN
            for a, b in zip(true[name], recorded[name], strict=True)
        )
    }
    return right, {
        name: [true.get(name), recorded.get(name)] for name in true | recorded if name not in right
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no fault after this long")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--embedded", action="store_true", help="store in the data folder, not in InfluxDB")
    parser.add_argument("--own-stamps", action="store_true", help="the server gives each value its own time")
    parser.add_argument("--history", type=int, default=0, help="values that the server keeps for each tag")
    parser.add_argument("--harmless", action="store_true", help="only faults that should leave no gap")
    parser.add_argument("--folder", type=Path, help="keep the run's files here")
    arguments = parser.parse_args()
    faults = FAULTS | (ON_EMBEDDED if arguments.embedded else ON_INFLUXDB)
    chance = random.Random(f"details {arguments.seed}")
    names = [name for name in faults if not (arguments.harmless and name.endswith("*"))]
    plan = random.Random(arguments.seed).choices(
        names, [faults[name][0] for name in names], k=arguments.faults
    )
    with ExitStack() as stack:
        folder = arguments.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rig = Rig(
            folder,
            stack,
            chance,
            history=arguments.history,
            own_stamps=arguments.own_stamps,
            influx=not arguments.embedded,
        )
        rig.catch_up()
        since = rig.server.last_tick()
        audit = Audit(rig, since)
        rig.before_destruction = audit.count_until
        played = play(rig, faults, plan, arguments.minutes)
        rig.server.call("count", False)
        rig.catch_up_on_batches()
        rig.daemon.stop()
        rig.server.drop_subscriptions()
        (folder / "truth.json").write_text(
            json.dumps([rig.server.generated(), rig.server.batches(), rig.tags, rig.unit, rig.server.sampled])
        )
        gaps = recorded_gaps(rig.config, rig.unit)
        audit.count_until(FOREVER)
        values, (right, wrong) = count_values(rig, since), compare_batches(rig)
    summary = {
        "faults": Counter(sorted(played)),
        "values as recorded": audit.counts,
        "values at the end": values,
        "gaps": Counter(gap.cause for gap in gaps),
        "batches": {"right": len(right), "wrong": wrong},
    }
    print(json.dumps(summary, indent=2))
    wrong_kinds = ("lost", "twice", "invented", *["in_gaps"] * arguments.harmless)
    failed = any(counts[kind] for counts in (audit.counts, values) for kind in wrong_kinds)
    sys.exit(bool(failed or wrong))


if __name__ == "__main__":
    main()
