from rigs.samples import T0, samples
from titerwatch.service.live.read_ahead import ReadAhead
from titerwatch.storage.historian.columns import Stretch
from titerwatch.storage.historian.renamed import RenamedHistorian
from titerwatch.storage.names import NameHistory


def test_planned_reads_share_round_trips_and_do_not_outlast_their_plan(bench, monkeypatch):
    historian, trips = bench().site.historian, []
    historian.write(samples([(f"U{n}", "x", T0, n) for n in range(30)]))
    read_many = historian.read_many
    monkeypatch.setattr(historian, "read_many", lambda asked: trips.append(len(asked)) or read_many(asked))
    ahead, plan = ReadAhead(historian), [Stretch(f"U{n}", ("x",), T0, T0 + 9) for n in range(30)]
    ahead.plan(plan)
    assert [ahead.read(*each)["x"].value[0] for each in plan[:29]] == list(range(29))
    assert trips == [25, 5]
    historian.write(samples([("U29", "x", T0 + 1, -1)]))
    ahead.plan([])
    assert ahead.read(*plan[29])["x"].value.tolist() == [29, -1]


def test_reads_at_once_find_samples_under_former_names(bench):
    historian = bench().site.historian
    historian.write(samples([("old", "x", T0, 1), ("new", "x", T0 + 1, 2), ("other", "x", T0, 3)]))
    renamed = RenamedHistorian(historian, NameHistory([("", "old", "new"), ("", "new", "new")]))
    found = renamed.read_many([Stretch(unit, ("x",), T0, T0 + 9) for unit in ("new", "other")])
    assert [each["x"].value.tolist() for each in found] == [[1, 2], [3]]
