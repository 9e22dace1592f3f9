"""False warnings, delays and warnings for each fault: python -m benchmarks.accuracy.alerts [DATA]

DATA holds penicillin/ (runs of IndPenSim, Goldrick et al., 2019), film-coating/ and dryer/. Files go through
`titerwatch.replay`, and simulated batches through the function that it calls. `--only` picks tables.
"""

import argparse
import time
from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import titerwatch
from titerwatch.analysis.baseline.baseline import fit_baseline
from titerwatch.analysis.batch import HOUR
from titerwatch.analysis.case import Case
from titerwatch.analysis.monitor.watch import played
from titerwatch.analysis.profiling import profile_of
from titerwatch.simulator.causes import draw_cause
from titerwatch.simulator.culture import Recipe, simulate
from titerwatch.simulator.plant.batch import plant_batch
from titerwatch.simulator.plant.campaign import plant_campaign
from titerwatch.simulator.plant.faults import GROSS, KINDS, draw_fault

HISTORY = 20
PICKS = 5


def share(flags):
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.0%})"


def baseline_of(runs):
    return fit_baseline([Case(f"G{n}", profile_of(run.batch), run.offline) for n, run in enumerate(runs)])


def warnings_of(baseline, run):
    return [
        each for each in played(baseline, run.batch, run.offline).events if each.first.severity == "warning"
    ]


def hours_until_named(events, tags, onset):
    """Until a warning or an update names one of the tags."""
    notices = (each for event in events for each in (event.first, *event.updates))
    times = [each.known_at for each in notices if each.known_at >= onset and set(each.tags) & set(tags)]
    return (min(times, default=np.inf) - onset) / HOUR


def hours_until_first(events, tags, onset):
    """Until the first warning after the onset, if that names one of the tags."""
    first = next((event.first for event in events if event.first.known_at >= onset), None)
    return (first.known_at - onset) / HOUR if first and set(first.tags) & set(tags) else np.inf


def penicillin(options):
    folder = options.data / "penicillin"
    files = [folder / name for name in ("inline.parquet", "offline.csv", "outcomes.csv")]
    truth = pd.read_csv(folder / "truth.csv", index_col="batch").join(
        pd.read_csv(files[2], index_col="batch")
    )
    good = truth.index[truth.fault.isna() & (truth.titer > options.good)]
    failed = truth.index[truth.fault.isna() & (truth.titer <= options.good)]

    def replayed(named=()):
        result = titerwatch.replay(*files, outcome="titer", threshold=options.good, batches=named)
        warnings = result.alerts.query("severity == 'warning'")
        return {name: warnings[warnings.batch == name] for name in result.batches.batch}, result[
            "false_alarm_rate"
        ]

    def earliness(runs):
        days = [run[name].detected_at.min() / 24 for run in runs for name in failed]
        return days and f"{share(np.isfinite(days))} warned, on day {np.nanmedian(days):.1f} at the median"

    picks = [
        np.random.default_rng(options.seed + n).choice(good, HISTORY, replace=False) for n in range(PICKS)
    ]
    runs, rates = zip(*(replayed(list(truth.index.difference(pick))) for pick in picks), strict=True)
    false = [[len(run[name]) > 0 for name in good if name in run] for run in runs]
    print(
        f"penicillin: unseen good batches warned {share(np.concatenate(false))}, by pick",
        np.sum(false, axis=1),
    )
    print(
        f"  stated {np.mean(rates):.0%};",
        pd.concat(run[n] for run in runs for n in good if n in run).kind.value_counts().to_dict(),
    )
    for fault, batches in truth.groupby("fault"):
        delays, counts = [], []
        for run, (name, row) in ((run, each) for run in runs for each in batches.iterrows()):
            later = run[name][run[name].detected_at >= row.onset]
            right = len(later) and row.tag in later.tags.iloc[0]
            delays.append(later.detected_at.iloc[0] - row.onset if right else np.inf)
            counts.append(len(run[name]))
        print(
            f"  {fault}: first warning right {share(np.isfinite(delays))},",
            f"in 1 h {share(np.less_equal(delays, 1))};",
            end=" ",
        )
        print(f"median {np.median(delays):.1f} h and {np.median(counts):g} warnings")
    print("  failed by themselves:", earliness(runs))
    began, (rest, _) = time.perf_counter(), replayed()
    print(
        f"  each against the rest, in {time.perf_counter() - began:.1f} s: good warned",
        share([len(rest[name]) > 0 for name in good]),
        end="; ",
    )
    print("failed by themselves", earliness([rest]))


def real(options):
    """Each batch against the rest. All coater batches count as good."""
    coater = options.data / "film-coating" / "batches.xlsx"
    names = pd.read_excel(coater, engine="calamine")["BATCH NUMBER"].unique()
    result = titerwatch.replay(
        coater, outcomes=pd.Series("good", names), outcome="class", good="good", ignore=("PHASE",)
    )
    print("film coating:", *result["summary"][1:])
    dryer = options.data / "dryer"
    result = titerwatch.replay(
        dryer / "trajectories.csv",
        outcomes=dryer / "batches.csv",
        outcome="disposition",
        good="good",
        ignore=("phase",),
    )
    print("dryer:", *result["summary"][1:])


def plant(options):
    false, rates, faults = [], [], defaultdict(list)
    for seed in range(options.seed, options.seed + options.plants):
        made = plant_campaign(seed, good=2 * HISTORY, bad=len(KINDS), causes=list(KINDS))
        good = [run for run in made.runs if not run.fault]
        baseline = baseline_of(good[::2])
        rates.append(baseline.false_alarm_rate)
        false += [bool(warnings_of(baseline, run)) for run in good[1::2]]
        for run in (run for run in made.runs if run.fault):
            events, truth = warnings_of(baseline, run), (run.fault.tags, run.fault.start)
            delays = hours_until_first(events, *truth), hours_until_named(events, *truth)
            faults[KINDS[run.fault.kind].manner].append((*delays, len(events)))
    print(f"plant: unseen good batches warned {share(false)}; stated {np.mean(rates):.0%}")
    for manner, rows in faults.items():
        first, named, counts = np.array(rows).T
        print(
            f"  {manner}: first warning right in 1 h {share(first <= 1)}; named in 1 h {share(named <= 1)},",
            end=" ",
        )
        print(
            f"in 12 h {share(named <= 12)}, at all {share(np.isfinite(named))};",
            f"median {np.median(named):.1f} h",
            end=" ",
        )
        print(f"and {np.median(counts):g} warnings")


def ten_seconds(options):
    seeds = count(options.seed)
    baseline = baseline_of(plant_batch(next(seeds), interval=10) for _ in range(HISTORY))
    for kind in GROSS:
        runs = [plant_batch(seed := next(seeds), fault=draw_fault(seed, kind), interval=10) for _ in range(3)]
        events = [(warnings_of(baseline, run), run.fault) for run in runs]
        delays = [round(60 * hours_until_named(own, fault.tags, fault.start), 1) for own, fault in events]
        print(f"10 s, {kind}: named after {delays} minutes")


def five_sds(options):
    """Faults of five between-batch SDs, and skipped feeds, in the simple simulator at 60 s."""
    seeds, false, skipped, delays = count(options.seed), [], [], defaultdict(list)
    for _ in range(options.plants):
        baseline = baseline_of(simulate(next(seeds)) for _ in range(HISTORY))
        false += [bool(warnings_of(baseline, simulate(next(seeds)))) for _ in range(15)]
        for kind in ("gas demand", "short feed", "variance", "bias", "drift") * 4:
            cause = draw_cause(next(seeds), kind)
            events = warnings_of(baseline, simulate(next(seeds), cause=cause))
            delays[kind].append(hours_until_named(events, cause.variables, cause.start))
        for day in (feeds := Recipe().feed_days):
            run = simulate(next(seeds), recipe=Recipe(feed_days=tuple(each for each in feeds if each != day)))
            skipped.append(hours_until_named(warnings_of(baseline, run), ["volume"], day * 24 * HOUR) <= 6)
    print(
        f"five SDs: unseen good batches warned {share(false)};",
        f"skipped feeds warned of in 6 h {share(skipped)}",
    )
    for kind, hours in delays.items():
        print(f"  {kind}: in 12 h {share(np.less_equal(hours, 12))}; at all {share(np.isfinite(hours))}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (penicillin, real, plant, ten_seconds, five_sds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--good", type=float, default=27, help="a sound penicillin run is good above this")
    parser.add_argument("--plants", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2_000_000)
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    given = parser.parse_args()
    for name in given.only:
        if given.data or name not in ("penicillin", "real"):
            tables[name](given)
