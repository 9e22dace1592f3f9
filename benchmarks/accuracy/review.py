"""How well `review` dates shifts and `compare` decides: python -m benchmarks.accuracy.review [--data DATA]

DATA holds tablets/ (Žagar and Mihelič, 2022), dryer/ (García-Muñoz et al., 2003), cho-stress/ (Solle and
Schellenberg) and penicillin/ (IndPenSim, synthetic). Shuffled, their batches are stable campaigns with real
scatter; a shift is then added to the outcome. The other campaigns are synthetic.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from titerwatch.analysis.case import Case
from titerwatch.analysis.profiling import profile_of
from titerwatch.analysis.review.equivalence import Margin, equivalence
from titerwatch.analysis.review.review import baseline_rows, review
from titerwatch.analysis.review.series import Series, series_of
from titerwatch.analysis.signal.declared import NOTHING_DECLARED
from titerwatch.api.campaign import read_campaign
from titerwatch.connector.files.options import ReadOptions
from titerwatch.simulator.plant.campaign import plant_campaign

BATCHES = 50


def judge(name, campaigns, random):
    """Each campaign is a list of series, the outcome first. It is reviewed as it is, and with a shift."""
    counts, total = Counter(), 0
    for series in campaigns:
        count, total = len(series[0].values), total + 1
        cases, baseline = [Case(str(row)) for row in range(count)], baseline_rows(None, count)
        stable = review(cases, series, baseline, {})
        counts["stable, with any shift"] += bool(stable.events)
        later = {row for row, _ in stable.charts[0].signals} - set(baseline)
        counts["later batches whose outcome signals"] += len(later) / (count - len(baseline))
        row, values = random.integers(count // 5, count - count // 5 + 1), series[0].values.copy()
        values[row:] += random.choice([-2, 2]) * np.nanstd(values, ddof=1)
        shifts = review(cases, [replace(series[0], values=values)], baseline, {}).charts[0].shifts
        counts["2 SD shift found"] += bool(shifts)
        counts["dated within 2, and no other"] += len(shifts) == 1 and abs(shifts[0].row - row) <= 2
    shares = "; ".join(f"{what} {count / total:.1%}" for what, count in counts.items())
    print(f"{name} ({total} campaigns, {len(stable.charts)} charts): {shares}", flush=True)


def outcome(values):
    return [Series("titer", "titer", "", np.asarray(values, float), "outcome")]


def wandering(random, correlation):
    values = random.normal(size=BATCHES)
    for row in range(1, BATCHES):
        values[row] = correlation * values[row - 1] + np.sqrt(1 - correlation**2) * values[row]
    return values


def oracle(correlation, runs, random):
    """The share dated within 2 by one that knows the correlation, and that there is exactly one shift."""
    rows, hits = np.arange(BATCHES), 0
    whiten = np.linalg.inv(np.linalg.cholesky(correlation ** np.abs(rows[:, None] - rows)))
    dates = rows[3:-2]
    bases = np.array([np.linalg.qr(whiten @ np.c_[rows >= 0, rows >= date])[0] for date in dates])
    for _ in range(runs):
        values, row = wandering(random, correlation), random.integers(10, BATCHES - 9)
        news = whiten @ (values + 2 * values.std(ddof=1) * (rows >= row))
        chances = (news @ news - ((news @ bases) ** 2).sum(axis=1)) ** (1 - BATCHES / 2)
        hits += abs(dates[np.convolve(chances, np.ones(5), "same").argmax()] - row) <= 2
    print(f"correlation {correlation}, an oracle that is told of the shift: dated {hits / runs:.1%}")


def drawn_from(cases, name, runs, random):
    series = series_of(cases, name, "", NOTHING_DECLARED)
    for _ in range(runs):
        rows = random.permutation(len(cases))[:BATCHES]
        yield [replace(each, values=each.values[rows]) for each in series]


def public(data, runs, random):
    sets = [
        (f"tablets {code}", None, None, f"tablets/code-{code}.csv", "dissolution_av") for code in (13, 17, 23)
    ]
    sets += [
        ("dryer", "dryer/trajectories.csv", None, "dryer/batches.csv", "SolventConc"),
        ("cho-stress", None, "cho-stress", None, "IgG"),
        (
            "penicillin",
            *(f"penicillin/{n}" for n in ("inline.parquet", "offline.csv", "outcomes.csv")),
            "titer",
        ),
    ]
    for name, *paths, column in sets:
        sources = [path and data / path for path in paths]
        read = read_campaign(*sources, column, ReadOptions().accounted(), lambda batch: None)
        judge(name, drawn_from(list(read.cases.values()), read.outcome, runs, random), random)


def verdicts(runs, random):
    for count in (3, 6):
        for gap in (0, 3, 6):
            found = Counter()
            for _ in range(runs):
                reference = np.arange(2 * count) < count
                series = outcome(random.normal(size=2 * count) + gap * ~reference)
                found[equivalence([], reference, series, {"titer": Margin(3)}).verdict] += 1
            shares = ", ".join(f"{verdict} {each / runs:.1%}" for verdict, each in sorted(found.items()))
            print(f"{count} against {count}, margin 3 SDs, true difference {gap} SDs: {shares}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--runs", type=int, default=1000, help="a tenth of it where there are many charts")
    parser.add_argument("--seed", type=int, default=700_000)
    arguments = parser.parse_args()
    random, runs = np.random.default_rng(arguments.seed), arguments.runs
    if arguments.data:
        public(arguments.data, runs // 10, random)
    for name, draw in {
        "normal": lambda: random.normal(size=BATCHES),
        "skewed": lambda: random.lognormal(0, 0.8, BATCHES),
        "rounded to 1 SD": lambda: random.normal(size=BATCHES).round(),
        "correlation 0.3": lambda: wandering(random, 0.3),
        "correlation 0.6": lambda: wandering(random, 0.6),
    }.items():
        judge(name, (outcome(draw()) for _ in range(runs)), random)
    for correlation in (0.0, 0.3, 0.6):
        oracle(correlation, runs, random)

    def plants():
        for seed in range(arguments.seed, arguments.seed + runs // 25):
            made = plant_campaign(seed, good=BATCHES, bad=0, causes=0, interval=1800, drift=0.0)
            cases = [Case(run.batch.name, profile_of(run.batch), run.offline, run.titer) for run in made.runs]
            yield series_of(cases, "titer", "", NOTHING_DECLARED)

    judge("simulated plant", plants(), random)
    verdicts(2 * runs, random)


if __name__ == "__main__":
    main()
