"""`replay`'s forecasts beside PLS and extra trees: python -m benchmarks.accuracy.forecasts [DATA]

DATA holds penicillin/ (runs of IndPenSim, Goldrick et al., 2019: inline.parquet, offline.csv, outcomes.csv
and truth.csv). Without it, only our simulated plant is measured. Errors are RMSEs over that of the history's
mean, on the batches that were shown a forecast. "Ours, all" takes each batch, with the mean for none shown.
"""

import argparse
import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GridSearchCV, KFold

import titerwatch
from titerwatch.analysis.batch import DAY
from titerwatch.analysis.monitor.forecast import fit_forecast
from titerwatch.analysis.monitor.forecast_features import last_day
from titerwatch.api.campaign import read_campaign
from titerwatch.connector.files.inline import read_inline
from titerwatch.connector.files.options import ReadOptions
from titerwatch.simulator.campaign import write_files
from titerwatch.simulator.plant.campaign import plant_campaign

PICKS = 5
PEER_FOLDS = 10
SHUFFLES = 10
GOOD_TITER = 27
ANSWERS = ("value", "lower", "upper")


def daily_means(case, days):
    """(days, tags and lab values)"""
    inline = pd.DataFrame(case.profile.mean).groupby(case.profile.time // DAY).mean()
    offline = case.offline.groupby(np.ceil(case.offline.index) - 1).mean()
    return np.hstack([each.reindex(range(days)) for each in (inline, offline)])


def peers(history, unseen, days):
    """A row for each unseen batch and day that it reached, with the answers of the textbook models."""
    cases, rows = [*history, *unseen], []
    table = np.array([daily_means(case, max(days)) for case in cases])
    y, reached = np.array([case.outcome for case in cases]), np.array([last_day(case) for case in cases])
    past = np.arange(len(cases)) < len(history)
    for day in days:
        train, test = past & (reached >= day), ~past & (reached >= day)
        x = pd.DataFrame(table[:, :day].reshape(len(cases), -1))
        x = x.fillna(x[train].mean()).loc[:, x[train].std() > 1e-9].to_numpy()
        pls = GridSearchCV(PLSRegression(), {"n_components": range(1, 6)}, scoring="neg_mean_squared_error")
        models = {"PLS": pls, "trees": ExtraTreesRegressor(random_state=0)}
        answers = {name: model.fit(x[train], y[train]).predict(x[test]) for name, model in models.items()}
        names = [case.name for case, tested in zip(cases, test, strict=True) if tested]
        rows.append(
            pd.DataFrame({"batch": names, "day": day, "y": y[test], "mean": y[train].mean()} | answers)
        )
    return pd.concat(rows, ignore_index=True)


def cases_in(files):
    return list(read_campaign(*files, "titer", ReadOptions(), lambda batch: None).cases.values())


def with_ours(rows, files, threshold, named=()):
    forecasts = titerwatch.replay(*files, outcome="titer", threshold=threshold, batches=named).forecasts
    return rows.merge(
        forecasts.astype({"day": int} | dict.fromkeys(ANSWERS, float)), "left", ["batch", "day"]
    )


def trial(history, unseen, files, threshold, days):
    return with_ours(peers(history, unseen, days), files, threshold, [case.name for case in unseen])


def show(title, trials):
    def error(rows, answers):
        return f"{np.linalg.norm(answers - rows.y) / np.linalg.norm(rows['mean'] - rows.y):.2f}"

    print(
        f"\n{title}\n\n| Day | Shown | Ours | PLS | Trees | Covered | Ours, all | Trees, all |\n"
        + "|---" * 8
        + "|"
    )
    for day, rows in pd.concat(trials, ignore_index=True).groupby("day"):
        shown, cells = rows.dropna(), ["–"] * 4
        if len(shown):
            cells = [error(shown, shown[name]) for name in ("value", "PLS", "trees")]
            cells.append(f"{shown.y.between(shown.lower, shown.upper).mean():.0%}")
        cells += [error(rows, rows.value.fillna(rows["mean"])), error(rows, rows.trees)]
        print(f"| {day} | {len(shown)} of {len(rows)} | {' | '.join(cells)} |", flush=True)


def penicillin(folder, seed, parts):
    files = [folder / name for name in ("inline.parquet", "offline.csv", "outcomes.csv")]
    cases, days = cases_in(files), range(1, 10)
    faults = pd.read_csv(folder / "truth.csv", index_col="batch").fault
    good = {case.name for case in cases if pd.isna(faults[case.name]) and case.outcome > GOOD_TITER}
    random = np.random.default_rng(seed)
    orders = [[cases[index] for index in random.permutation(len(cases))] for _ in range(PICKS)]
    picks = [sorted(order, key=lambda case: case.name not in good) for order in orders]
    if "good" in parts:
        rows = pd.concat(trial(each[:20], each[20:], files, GOOD_TITER, days) for each in picks)
        show("Penicillin, 20 good batches", [rows])
    if "one-bad" in parts:
        rows = pd.concat(
            trial([*each[:19], each[-1]], each[19:-1], files, GOOD_TITER, days) for each in picks
        )
        show("Penicillin, 19 good batches and a bad one: unseen good ones", [rows[rows.batch.isin(good)]])
        show("Penicillin, 19 good batches and a bad one: unseen bad ones", [rows[~rows.batch.isin(good)]])
    if "mixed" in parts:
        mixed = [trial(each[:30], each[30:], files, GOOD_TITER, days) for each in orders]
        show("Penicillin, 30 mixed batches", mixed)
    if "rest" in parts:
        folds = KFold(PEER_FOLDS, shuffle=True, random_state=seed).split(cases)
        rows = pd.concat(peers(*([cases[index] for index in part] for part in fold), days) for fold in folds)
        show("Penicillin, each against the rest", [with_ours(rows, files, GOOD_TITER)])
        batches, began = {batch.name: batch for batch in read_inline(files[0])}, time.process_time()
        forecaster = fit_forecast(cases)
        for case in cases:
            forecaster.without(case.name).daily(batches[case.name], case.offline)
        print(f"\nThe forecasts alone take {time.process_time() - began:.1f} CPU s")


def simulated(plants, seed, folder):
    mixed, offered, random = [], [], np.random.default_rng(seed)
    for number in range(plants):
        write_files(plant_campaign(seed + number, good=40, bad=20, causes=3, interval=1800), folder)
        files = [folder / name for name in ("inline", "offline", "outcomes.csv")]
        cases = cases_in(files)
        titers = [case.outcome for case in cases[:30]]
        mixed.append(trial(cases[:30], cases[30:], files, np.quantile(titers, 1 / 3), range(3, 12)))
        for _ in range(SHUFFLES):
            pairs = zip(cases, random.permutation(titers), strict=False)
            forecaster = fit_forecast([replace(case, outcome=y) for case, y in pairs])
            offered.append(bool(forecaster.predict_finished(cases[-1])))
    show("Simulated, the first 30 mixed batches: the next 30", mixed)
    print(f"\nWith shuffled titers, {sum(offered)} of {len(offered)} histories gave a forecast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument(
        "--histories", nargs="+", default=["good", "one-bad", "mixed", "rest"], help="of penicillin"
    )
    parser.add_argument("--plants", type=int, default=8)
    parser.add_argument("--seed", type=int, default=810_000)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.data:
        penicillin(arguments.data / "penicillin", arguments.seed, arguments.histories)
    if arguments.plants:
        with tempfile.TemporaryDirectory() as scratch:
            simulated(arguments.plants, arguments.seed, Path(scratch))
