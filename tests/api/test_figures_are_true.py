"""Every figure of a report, against the raw tables. All the data are synthetic."""

import numpy as np
import pandas as pd
import pytest

import titerwatch
from rigs.campaigns import every_evidence, titers_of
from rigs.campaigns import explain_titers as explain
from titerwatch.analysis.signal.clean import clean
from titerwatch.connector.files.inline import read_inline
from titerwatch.connector.files.options import ReadOptions

HOURS = "time [h]"


def random_campaign(seed):
    """Unequal lengths, lost rows, a gap in one tag, and lab samples at any hour or missed.

    No gap is short enough to be filled, so cleaning changes only the odd value that it takes for a spike.
    """
    random, inline, offline = np.random.default_rng(seed), {}, {}
    begin, lasts = random.uniform(20, 120), random.uniform(8, 50)
    for number in range(16):
        is_bad, hours = number < 4, np.arange(0, random.uniform(190, 220), 0.5)
        for lost in random.uniform(5, 180, 3):
            hours = hours[(hours < lost) | (hours > lost + 2.5)]
        faulty = is_bad * ((hours >= begin) & (hours < begin + lasts))
        noise = random.uniform(-1.7, 1.7, (4, len(hours)))
        tags = {
            "air flow": 50 - 12 * faulty + noise[0],
            "level": 300 + hours / 2 + is_bad * np.maximum(hours - begin, 0) / 4 + noise[1],
            "pressure": 20 + noise[2] + 4 * faulty * np.sin(hours * 1.5),
            "jacket": 30 + random.normal() + noise[3],
        }
        inline[f"B{number}"] = pd.DataFrame({HOURS: hours, **tags})
        lost = random.uniform(5, 180)
        inline[f"B{number}"].loc[(hours > lost) & (hours < lost + 6), random.choice(list(tags))] = np.nan
        days = (np.arange(1, 8) + random.uniform(-0.3, 0.3, 7))[random.uniform(size=7) > 0.08]
        lab = {"glucose": 9 - days / 9, "lactate": 1 + 2 * is_bad * (days > begin / 24)}
        noisy = {name: values + random.normal(0, 0.1, len(days)) for name, values in lab.items()}
        offline[f"B{number}"] = pd.DataFrame({"day": days, **noisy})
    return inline, offline, titers_of(inline, ["B0", "B1", "B2", "B3"])


FEEDS = {
    "transition size": {50: 40, 150: 20},
    "transition time": {50: 40, 153: 40},
    "transition presence": {50: 40},
    "extra transitions": {50: 40, 100: 40, 150: 40},
}


def fed_campaign(seed, fault):
    """With two feeds that go wrong in the bad batches, spikes, cell counts, and a second sample each day."""
    inline, offline, titers = random_campaign(seed)
    random, spikes = np.random.default_rng([seed, 1]), set()
    for batch, table in inline.items():
        hours, is_bad = table[HOURS].to_numpy(), titers[batch] < 3
        feeds = FEEDS[fault] if is_bad else {50: 40, 150: 40}
        # A feed waits for a stretch without lost rows, which would leave its time unknown.
        whole = hours[8:-8][hours[16:] - hours[:-16] == 8]
        table["volume"] = 1000 + random.uniform(-0.2, 0.2, len(hours))
        for hour, size in feeds.items():
            table["volume"] += (hours >= whole[np.abs(whole - hour).argmin()]) * random.normal(size, 1)
        spiked = (hours == random.choice(whole)) & (table.jacket.rolling(9, center=True).count() == 9)
        table.loc[spiked, "jacket"] += 60
        spikes |= {(batch, "jacket", hour) for hour in hours[spiked]}
        lab = offline[batch].assign(VCD=lambda lab: np.exp(lab.day / 3) * random.normal(1, 0.05, len(lab)))
        after = lab[["day"]] + 0.02
        after["glucose"] = random.normal(12 - 2 * is_bad, 0.1, len(after))
        offline[batch] = pd.concat([lab, after]).sort_values("day", ignore_index=True)
    return inline, offline, titers + random.normal(0, 0.2, len(titers)), spikes


def without_spikes(inline, spikes):
    """The raw tables, once it is checked that cleaning took each spike, little else, and made nothing up."""
    tables, taken = {}, set()
    for batch in read_inline(inline, ReadOptions()):
        cleaned, table = clean(batch), inline[batch.name].set_index(HOURS)
        for row, column in np.argwhere((cleaned.batch.values != cleaned.raw) & np.isfinite(cleaned.raw)):
            hour, tag = table.index[0] + cleaned.batch.time[row] / 3600, batch.tags[column]
            near = table[tag].loc[hour - 5 : hour + 5].drop(hour)
            table.loc[hour, tag] = instead = cleaned.batch.values[row, column]
            assert np.isnan(instead) or near.min() <= instead <= near.max()
            taken.add((batch.name, tag, hour))
        tables[batch.name] = table.reset_index()
    assert spikes <= taken
    assert len(taken - spikes) < 16
    return tables


def of_samples(kind, days, values):
    """A feature of a run of samples, by its definition in the manual."""
    line = np.polyfit(days, values, 1) if len(days) > 1 else None
    definitions = {
        "level": values.mean,
        "value": values.mean,
        "second value": values.mean,
        "highest value": values.max,
        "lowest value": values.min,
        "slope": lambda: line[0],
        "trend": lambda: line[0],
        "variability": lambda: np.std(values - np.polyval(line, days), ddof=2),
        "noise": lambda: np.sqrt(np.mean(np.diff(values, 2)[np.isclose(days.diff(2)[2:], 1 / 24)] ** 2) / 6),
        "integral": lambda: np.trapezoid(values, days),
        "growth rate": lambda: np.log(values.iloc[-1] / values.iloc[0]) / (days.iloc[-1] - days.iloc[0]),
    }
    return definitions[kind]()


def check_lab(evidence, value, lab):
    name, kind, start, end = (evidence[key] for key in ("variable", "feature", "start", "end"))
    rows = lab[lab.day.round().between(start, end) & (lab.VCD.isna() == (kind == "second value"))]
    if value is None:
        assert len(rows) < end - start + 1
    elif kind == "net specific rate":
        assert value * np.trapezoid(rows.VCD, rows.day) == pytest.approx(
            rows[name].iloc[-1] - rows[name].iloc[0]
        )
    else:
        assert value == pytest.approx(of_samples(kind, rows.day, rows[name]), rel=1e-6, abs=1e-6)


def jumps(table, tag):
    """The hour and size of each jump of a tag, from the means of the five hours on either side."""
    curve = table.set_index(HOURS)[tag].dropna()
    rows = np.flatnonzero(np.abs(np.diff(curve)) > 9) + 1
    sizes = [curve.iloc[row : row + 10].mean() - curve.iloc[row - 10 : row].mean() for row in rows]
    return pd.Series(sizes, (curve.index[rows] + curve.index[rows - 1]) / 2, dtype=float)


def check_tag(evidence, value, table):
    name, kind, start, end = (evidence[key] for key in ("variable", "feature", "start", "end"))
    hours, feeds = table[HOURS], jumps(table, "volume")
    # Each shared phase ends at a feed, or at its usual time in a batch that lacks it.
    cuts = [0, *(next(iter(feeds.loc[due - 9 : due + 9].index), np.nan) for due in (50, 150)), hours.max()]
    usual = np.where(np.isnan(cuts), [0, 50, 150, 0], cuts)
    number = int(evidence["when"].split()[-1]) if evidence["when"].startswith(("phase", "transition")) else 0
    if kind == "batch length":
        assert value == pytest.approx(hours.max() / 24)
    elif kind == "transition presence":
        assert value == np.isfinite(cuts[number])
    elif kind == "extra transitions":
        first, last = usual[number - 1 : number + 1]
        inside = jumps(table, name).loc[first + 1 : last - 1].index
        # A jump across lost rows has no time of its own, and may be counted with the next feed.
        assert np.isin(inside + 0.25, table.dropna(subset=name)[HOURS]).sum() <= value <= len(inside)
    elif kind in ("transition time", "transition size", "phase duration"):
        expected, error = {
            "transition time": (cuts[number] / 24, 0.002),
            "transition size": (feeds.get(cuts[number], np.nan), 0.25),
            "phase duration": ((cuts[number] - cuts[number - 1]) / 24, 0.004),
        }[kind]
        assert (np.nan if value is None else value) == pytest.approx(expected, abs=error, nan_ok=True)
    else:
        spans = [(24 * start, 24 * end)] if evidence["when"] != "whole batch" else [(0, hours.max())]
        if number:
            # A phase leaves out a few samples beside each transition.
            ends = usual[number - 1 : number + 1]
            spans = [(ends[0] + a, ends[1] - b) for a in np.arange(0, 3, 0.5) for b in np.arange(0, 3, 0.5)]
        figures, shares = [], []
        for first, last in spans:
            rows = table[(hours >= first - 1e-4) & ((hours < last - 1e-4) | (last + 1e-4 > hours.max()))]
            rows = rows.dropna(subset=name)
            shares.append(len(rows) / (2 * (last - first)))
            figures += [of_samples(kind, rows[HOURS] / 24, rows[name])] if value is not None else []
        assert pytest.approx(value, rel=1e-6, abs=1e-6) in figures if value is not None else min(shares) < 1


def check_group_figures(evidence, titers, good, lots):
    """With `lots`, a regression on them and the group adjusts all but counts; spreads in proportion."""
    values = pd.Series(evidence["values"], dtype=float).drop(evidence["set_aside"]).dropna()
    bad, terms = ~values.index.isin(good), pd.get_dummies(lots[values.index]).to_numpy(float)
    if evidence["slope"]:
        slope = np.linalg.lstsq(np.column_stack([values, terms]), titers[values.index])[0][0]
        assert evidence["slope"]["value"] == pytest.approx(slope, rel=1e-4)
    spread = evidence["feature"] in ("variability", "noise")
    _, *means = np.linalg.lstsq(np.column_stack([bad, terms]), np.log(values) if spread else values)[0]
    effect = terms @ means - np.mean(terms @ means)
    if evidence["feature"] not in ("transition presence", "extra transitions"):
        values = values / np.exp(effect) if spread else values - effect
    assert evidence["difference"] == pytest.approx(values[bad].mean() - values[~bad].mean(), abs=1e-4)
    for side, own in {"good": values[~bad], "bad": values[bad]}.items():
        figures = {
            "count": len(own),
            "mean": own.mean(),
            "sd": own.std(),
            "lowest": own.min(),
            "highest": own.max(),
        }
        assert evidence[side] == pytest.approx(figures, abs=1e-3, rel=1e-6)


def checked_kinds(seed):
    fault = list(FEEDS)[seed % 4]
    inline, offline, titers, spikes = fed_campaign(seed, fault)
    within, threshold = ["lot"] * (seed >= 4), 3 if seed % 3 else None
    lots = pd.Series([f"M{row % 2 * len(within)}" for row in range(len(titers))], titers.index)
    outcomes = pd.DataFrame({"titer": titers, "lot": lots}).reset_index(names="batch")
    result = titerwatch.explain(
        inline, offline, outcomes, outcome="titer", threshold=threshold, within=within
    )
    assert result.reliable
    tables = without_spikes(inline, spikes)
    for evidence in every_evidence(result):
        assert (
            0
            <= evidence["start"]
            <= evidence["end"]
            <= max(t[HOURS].max() for t in inline.values()) / 24 + 1e-6
        )
        for batch, value in evidence["values"].items():
            if evidence["variable"] in offline[batch]:
                check_lab(evidence, value, offline[batch])
            else:
                check_tag(evidence, value, tables[batch])
        check_group_figures(evidence, titers, result["groups"][0]["batches"], lots)
    return {each["feature"] for each in every_evidence(result)}


def test_each_figure_of_the_findings_can_be_recomputed_from_the_raw_tables():
    kinds = set().union(*map(checked_kinds, range(8)))
    assert kinds >= {*FEEDS, "level", "slope", "variability", "noise", "value", "second value", "trend"}


def half_squared_steps(curve):
    return (curve.diff() ** 2 / 2).where(np.isclose(curve.index.diff(), 0.5))


@pytest.mark.parametrize("seed", range(6))
def test_each_figure_of_the_origins_can_be_recomputed_from_the_raw_tables(seed):
    inline, offline, titers = random_campaign(seed)
    origins = explain(inline, offline, titers)["origins"]
    assert [(each["batch"], each["variable"]) for each in origins] == [
        (f"B{n}", "air flow") for n in range(4)
    ]
    for origin in origins:
        for told in (origin, *origin["followed"]):
            name, start, end = told["variable"], told["start"], told["end"]
            assert 0 <= start <= end <= inline[origin["batch"]][HOURS].max()
            tables = offline if told["kind"] == "lab" else inline
            curves = {
                batch: table.set_index(table.columns[0])[name].dropna() for batch, table in tables.items()
            }
            own = curves[origin["batch"]]
            times = own.index * (24 if told["kind"] == "lab" else 1)
            own = own[(times > start - 1e-4) & (times < end + (-1e-4 if told["came_back"] else 1e-4))]
            lived = [curves[batch] for batch in titers.index[titers > 3]]
            if told["kind"] == "variability":
                own, *others = (
                    half_squared_steps(each).reindex(own.index) for each in (curves[origin["batch"]], *lived)
                )
                assert told["value"] == pytest.approx(own.mean() ** 0.5, rel=1e-6)
                assert told["usual"] == pytest.approx(pd.concat(others).mean() ** 0.5, rel=0.05)
                continue
            assert told["value"] == pytest.approx(own.mean(), rel=1e-6)
            at_own_times = [
                np.interp(own.index, each.index, each, left=np.nan, right=np.nan) for each in lived
            ]
            usual = pd.DataFrame(at_own_times).mean().mean()
            assert told["usual"] == pytest.approx(usual, abs=0.1 * abs(told["value"] - usual))
