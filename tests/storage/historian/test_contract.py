"""What every historian promises."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rigs.samples import SECOND, T0, listed, noisy, samples
from titerwatch.storage.historian.columns import Stretch
from titerwatch.storage.samples import BAD

DAY = 86_400 * SECOND
ALWAYS = (-(2**63), 2**63 - 1)
UNCERTAIN = 0x4000_0000
AWKWARD = [
    *("pH 1", "a,b", "a=b", 'say "hi"', "it's", "back\\slash", "ends\\", "\\n", "two\nlines", "\r\t\0"),
    *(
        "温度 °C 🧪",
        "time",
        "_field",
        "unit",
        "#1",
        "DO %",
        "%41",
        "%FF",
        " x ",
        "",
        "$tag",
        "a::tag",
        "/.*/",
    ),
    *('"; DROP MEASUREMENT details; --', "' OR '1'='1", "x value=1 1\nevil value=2"),
]
units = (f"U{number}" for number in itertools.count())
quick = settings(
    max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None
)


def everything(historian, tag, unit="R1"):
    return listed(historian.read(unit, [tag], *ALWAYS)[tag])


def test_an_empty_historian_answers_every_question(historian):
    assert everything(historian, "pH") == []
    assert len(historian.last_before("R1", ["pH"], T0)["pH"]) == 0
    assert historian.extent("R1") is None
    assert historian.tags("R1") == []
    assert historian.write(samples([])) == {}
    assert historian.read("R1", [], *ALWAYS) == {}
    historian.delete("R1", *ALWAYS)
    historian.maintain()
    assert historian.check()


def test_numbers_and_times_come_back_bit_for_bit(historian):
    values = [
        0.1,
        -2.5e-7,
        0.0,
        5e-324,
        1.7976931348623157e308,
        1e21,
        1e20,
        1 / 3,
        2.0**63,
        math.inf,
        -math.inf,
    ] * 9
    historian.write(samples([("R1", "x", T0 + n, value) for n, value in enumerate(values)]))
    found = historian.read("R1", ["x"], T0, T0 + DAY)["x"]
    assert found.value.tobytes() == np.array(values).tobytes()
    assert found.time.tolist() == [T0 + n for n in range(len(values))]
    assert (found.time.dtype, found.status.dtype) == (np.int64, np.uint32)


def test_many_reads_at_once_give_what_each_would(historian):
    rows = [
        (unit, tag, T0 + n, n + len(tag)) for unit in ("R1", "R2") for tag in ("x", "yy") for n in range(5)
    ]
    historian.write(samples([*rows, ("R2", "step", T0 + 1, "Feed")]))
    stretches = [
        Stretch("R2", ("yy", "step", "none"), T0 + 1, T0 + 3),
        Stretch("R3", ("x",), *ALWAYS),
        Stretch("R1", ("x", "yy"), T0, T0 + 4),
    ]
    for stretch, found in zip(stretches, historian.read_many(stretches), strict=True):
        alone = historian.read(*stretch)
        assert {tag: listed(found[tag]) for tag in found} == {tag: listed(alone[tag]) for tag in alone}
    assert len(found["yy"]) == 4


def test_a_span_includes_its_start_and_excludes_its_end(historian):
    historian.write(samples([("R1", "x", T0 + n, n) for n in range(-2, 3)]))
    assert historian.read("R1", ["x"], T0 - 1, T0 + 2)["x"].value.tolist() == [-1, 0, 1]
    assert len(historian.read("R1", ["x"], T0, T0)["x"]) == 0


def test_statuses_survive_beside_good_values_of_the_same_time(historian):
    cells = {"good": (1.0, 0), "bad": (None, BAD), "stale": (2.0, BAD + 5), "unsure": (3.0, UNCERTAIN)}
    cells |= {"overflow": (4.0, 0x480), "nan": (None, 0)}
    historian.write(samples([("R1", tag, T0, *cell) for tag, cell in cells.items()]))
    found = historian.read("R1", list(cells), T0, T0 + 1)
    assert {tag: listed(each) for tag, each in found.items()} == {t: [(T0, *c)] for t, c in cells.items()}
    assert historian.tags("R1") == sorted(cells)


def test_a_large_integer_keeps_its_digits_and_its_number(historian):
    historian.write(replace(samples([("R1", "n", T0, 2.0**63)]), text={0: str(2**63 + 1)}))
    found = historian.read("R1", ["n"], *ALWAYS)["n"]
    assert (found.value[0], found.text) == (2.0**63, {0: str(2**63 + 1)})


def test_any_name_or_text_stays_text(historian):
    rows = [row for name in AWKWARD for row in [(name, name, T0, 1.5), (name, name, T0 + 1, name + "\udc80")]]
    assert historian.write(samples([*rows, *(("R1", name, T0, name) for name in AWKWARD)])) == {}
    for name in AWKWARD:
        assert everything(historian, name, name) == [(T0, 1.5, 0), (T0 + 1, name + "\udc80", 0)]
        assert listed(historian.last_before("R1", [name], T0 + 1)[name]) == [(T0, name, 0)]
        assert historian.tags(name) == [name]
    assert historian.tags("R1") == sorted(AWKWARD)


@quick
@given(st.lists(st.text("ab ,=\"'\\%4F_\n#é", max_size=6), min_size=1, max_size=8, unique=True))
def test_random_names_never_run_into_each_other(historian, tags):
    unit = next(units) + tags[0]
    historian.write(
        samples([row for n, t in enumerate(tags) for row in [(unit, t, T0, n), (unit, t, T0 + 1, t)]])
    )
    found = historian.read(unit, tags, T0, T0 + 2)
    assert [listed(found[tag]) for tag in tags] == [[(T0, n, 0), (T0 + 1, t, 0)] for n, t in enumerate(tags)]


times = st.builds(lambda day, n: T0 + day * DAY + n, st.sampled_from([0, 1, 9]), st.integers(-1, 1))
cells = st.sampled_from([(1.0, 0), (2.0, 0), (None, BAD), (3.0, UNCERTAIN), ("on", 0), ("", 0)])
writes = st.lists(st.tuples(st.sampled_from("ab"), times, cells), min_size=1, max_size=12)


@quick
@given(st.lists(writes | st.tuples(times, times), min_size=2, max_size=6), times)
def test_late_repeated_and_deleted_samples_behave_as_in_a_dictionary(historian, steps, moment):
    unit, model = next(units), {}
    for step in steps:
        if isinstance(step, tuple):
            historian.delete(unit, *step)
            model = {key: cell for key, cell in model.items() if not step[0] <= key[1] < step[1]}
        else:
            historian.write(samples([(unit, tag, time, *cell) for tag, time, cell in step]))
            model |= {(tag, time): cell for tag, time, cell in step}
    for tag in "ab":
        expected = [(time, *model[own, time]) for own, time in sorted(model) if own == tag]
        assert everything(historian, tag, unit) == expected
        held = historian.last_before(unit, [tag], moment)[tag]
        assert listed(held) == [row for row in expected if row[0] < moment][-1:]
    stamps = [time for _, time in model]
    assert historian.extent(unit) == ((min(stamps), max(stamps)) if stamps else None)


def test_a_value_held_for_a_year_is_found(historian):
    historian.write(samples([("R1", "setpoint", T0 - 400 * DAY, 6), ("R1", "setpoint", T0 - 365 * DAY, 7)]))
    historian.write(samples([("R1", "pH", T0 - n * DAY, n) for n in range(20)]))
    found = historian.last_before("R1", ["setpoint", "pH", "never"], T0)
    assert [listed(each) for each in found.values()] == [[(T0 - 365 * DAY, 7, 0)], [(T0 - DAY, 1, 0)], []]


def test_an_impossible_time_is_reported_and_the_rest_is_stored(historian):
    rejected = historian.write(
        samples([("R1", "x", -(2**63), 1), ("R1", "x", -5, 2), ("R1", "x", 2**63 - 1, 3)])
    )
    assert sorted(rejected) == [0, 2]
    assert everything(historian, "x") == [(-5, 2, 0)]


@pytest.mark.parametrize("jitter", [0, SECOND])
def test_a_large_write_over_many_days_comes_back_once_when_repeated(historian, jitter):
    written = noisy("R1", 12, 3000, step=150 * SECOND, jitter=jitter, tick=1)
    historian.write(written)
    historian.write(written)
    found = historian.read("R1", [tag for _, tag in written.series], T0, T0 + 6 * DAY)
    assert np.array_equal(np.concatenate([each.time for each in found.values()]), written.time)
    assert np.array_equal(np.concatenate([each.value for each in found.values()]), written.value)
    assert np.array_equal(historian.read("R1", ["tag 7"], *ALWAYS)["tag 7"].value, found["tag 7"].value)


def test_units_derived_series_and_events_stay_apart(historian):
    historian.write(samples([("R1", "x", T0, 1), ("R2", "x", T0, 2), ("R2", "y", T0, "text")]))
    historian.write_derived(samples([("R1", "x", T0, 9), ("R1", "distance", T0 + 1, None)]))
    historian.write_event("R1", "transition", T0 + 2, {"tags": "x", "size": 2})
    historian.delete("R2", *ALWAYS)
    assert everything(historian, "x") == [(T0, 1, 0)]
    assert (historian.tags("R1"), historian.extent("R1"), historian.extent("R2")) == (["x"], (T0, T0), None)


def test_threads_share_one_historian(historian):
    def work(unit):
        for n in range(10):
            historian.write(samples([(unit, "x", T0 + n, n)]))
            assert len(everything(historian, "x", unit)) == n + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "ABCD"))
