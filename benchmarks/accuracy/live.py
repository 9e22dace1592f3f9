"""How soon and how surely the live detector and the schedule review answer.

    python -m benchmarks.accuracy.live [--seed N] [--batches N] [--plants N] [--data FOLDER]

All data are synthetic, but for the film-coating and bacillus sets in FOLDER.

A feed is found if a transition that names the volume is announced between its start and an hour after its
end. The temperature shift is found likewise. Any other step is a false alert.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.live_plants import draw_plant, run_batch
from benchmarks.accuracy.phases import FEED_STARTS, misses
from titerwatch.analysis.baseline.matching import learn_expected
from titerwatch.analysis.baseline.schedule import review
from titerwatch.analysis.batch import DAY, HOUR
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.signal.clean import clean
from titerwatch.analysis.transitions.methods import replayed
from titerwatch.connector.files.inline import read_inline
from titerwatch.connector.files.options import ReadOptions
from titerwatch.simulator.culture import simulate
from titerwatch.simulator.recipe import Recipe

WARNINGS = {"unexpected", "early", "late", "missed"}


@dataclass
class Tally:
    days: float = 0.0
    feeds: int = 0
    delays: list = field(default_factory=list)
    false: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)

    def add(self, batch, transitions, feeds, other_events=()):
        """`feeds` are (start, end) pairs."""
        self.days += batch.time[-1] / DAY
        self.feeds += len(feeds)
        left = [each for each in transitions if each.kind == "step"]
        self.counts["regimes"] += len(transitions) - len(left)
        for number, (start, end) in enumerate([*feeds, *((time, time) for time in other_events)]):
            tag = "volume" if number < len(feeds) else "temperature"
            hit = next((t for t in left if tag in t.tags and start <= t.detected_at <= end + HOUR), None)
            if hit:
                left.remove(hit)
                if tag == "volume":
                    self.delays.append((hit.detected_at - start) / 60)
        self.false += left

    def watch(self, batch, transitions, history):
        """Counts the warnings of a batch that should raise none."""
        steps = [each for each in transitions if each.kind == "step"]
        verdicts = review(steps, learn_expected(history), batch.time[-1])
        self.counts["normal batches"] += 1
        self.counts["with a schedule warning"] += any(verdict.kind in WARNINGS for verdict in verdicts)

    def __str__(self):
        median, late = np.quantile(self.delays or [np.nan], [0.5, 0.9])
        return (
            f"{len(self.delays)}/{self.feeds} feeds, delay median {median:.1f} min (90%: {late:.1f}), "
            f"{len(self.false)} false in {self.days:.0f} batch-days; "
            + ", ".join(f"{count} {name}" for name, count in self.counts.items())
        )


def simulated(seed, batches, interval, earlier):
    """The project's simulator. Each ten batches have their own history and units; two have a fifth feed."""
    tally = Tally()
    for number in range(batches):
        base = seed + 100 * (number // 10)
        if number % 10 == 0:
            random = np.random.default_rng(base)
            scale, offset = 10 ** random.uniform(-3, 3, 9), random.uniform(-300, 300, 9)

            def run(seed, feed_days=(2, 4, 6, 8), scale=scale, offset=offset):
                made = simulate(seed, interval=interval, recipe=Recipe(feed_days=feed_days))
                return made, replace(made.batch, values=made.batch.values * scale + offset)

            history = [profile_of(run(base + 50 + i)[1]).division for i in range(earlier)]
        fifth = number % 5 == 4
        made, batch = run(base + number % 10, (2, 4, 6, 8, 10)[: 4 + fifth])
        transitions = replayed(clean(batch), history).transitions
        tally.add(batch, transitions, [(feed.start, feed.end) for feed in made.truth.feeds])
        if history and not fifth:
            tally.watch(made.batch, transitions, history)
            skipped = 2 * (1 + number % 4)
            _, batch = run(base + number % 10, tuple(day for day in (2, 4, 6, 8) if day != skipped))
            verdicts = review(
                replayed(clean(batch), history).transitions, learn_expected(history), batch.time[-1]
            )
            missed = [round(verdict.expected.time / DAY) for verdict in verdicts if verdict.kind == "missed"]
            tally.counts["skipped feeds called missed"] += missed == [skipped]
    return tally


def other_plant(seed, interval, earlier, tally, batches=3):
    plant = draw_plant(seed)
    history = [profile_of(run_batch(plant, 100 * seed + i, interval)[0]).division for i in range(earlier)]
    for number in range(batches):
        batch, feeds, shift = run_batch(plant, 100 * seed + 50 + number, interval)
        transitions = replayed(clean(batch), history).transitions
        tally.add(batch, transitions, [(start, start + 70 * plant.feed_minutes) for start in feeds], [shift])
        if history:
            tally.watch(batch, transitions, history)


def public(folder):
    table = pd.read_excel(folder / "film-coating" / "batches.xlsx", engine="calamine")
    labels = table.groupby("BATCH NUMBER", sort=False)["PHASE"]
    truths = [np.flatnonzero(rows != rows.shift())[1:] for _, rows in labels]
    batches = list(read_inline(table.drop(columns="PHASE"), ReadOptions()))
    divisions = [profile_of(batch).division for batch in batches]
    for taught in (False, True):
        hits = total = 0
        for i, (batch, truth) in enumerate(zip(batches, truths, strict=True)):
            found = replayed(clean(batch), divisions[:i] + divisions[i + 1 :] if taught else ()).transitions
            hits += (misses(np.searchsorted(batch.time, [each.start for each in found]), truth) <= 5).sum()
            total += len(found)
        boundaries = sum(map(len, truths))
        print(
            f"film-coating, history {taught}: {hits} of {boundaries} within 5 samples, {total - hits} extras"
        )
    for run, logged in FEED_STARTS.items():
        (batch,) = read_inline(folder / "bacillus" / run / "online.csv", ReadOptions())
        feed = (pd.Timestamp(logged) - pd.Timestamp(batch.clock.origin)).total_seconds()
        found = replayed(clean(batch)).transitions
        delay = min(found, key=lambda each: abs(each.start - feed)).detected_at - feed
        print(f"bacillus {run}: announced {delay / 60:.0f} min after the logged feed start, of {len(found)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=140_000)
    parser.add_argument("--batches", type=int, default=50)
    parser.add_argument("--plants", type=int, default=30)
    parser.add_argument("--data", type=Path)
    given = parser.parse_args()
    if given.data:
        public(given.data)
    for interval in (60.0, 10.0):
        for earlier in (5, 0):
            tally = simulated(given.seed, given.batches, interval, earlier)
            print(f"simulator, {interval:.0f} s, {earlier} earlier: {tally}", flush=True)
        for earlier in (5, 0):
            tally = Tally()
            for number in range(given.plants):
                other_plant(given.seed + number, interval, earlier, tally)
            print(f"other plants, {interval:.0f} s, {earlier} earlier: {tally}", flush=True)


if __name__ == "__main__":
    main()
