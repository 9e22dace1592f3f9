import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from titerwatch.analysis.transitions.knn import knn_distance, window_distance
from titerwatch.analysis.transitions.knn_kernel import contrast, sort_into
from titerwatch.errors import InputError


def obvious(samples, earliest, latest, k):
    """Equation 7, a row at a time in float64."""
    out = np.full(len(samples), np.nan)
    for t, sample in enumerate(samples):
        others = [i for i in range(max(0, t + earliest), min(len(samples), t + latest + 1)) if i != t]
        if others:
            out[t] = np.sqrt(np.sort(((samples[others] - sample) ** 2).sum(axis=1))[:k].mean())
    return out


NOISE = np.random.default_rng(0).normal(size=(1300, 4))
ROW = np.arange(len(NOISE))[:, None]
AWKWARD = {
    "noise": NOISE,
    "ties": NOISE.round(),
    "mostly copies": (0.3 * NOISE).round() * 0.1 + 36.8,
    "all equal": np.full_like(NOISE, 7.1),
    "flat stretch": np.where((ROW > 300) & (ROW < 900), 3.3, NOISE),
    "big offset": 1e-3 * NOISE + 1e9,
    "huge step": NOISE + 1e9 * (ROW > 700),
    "two far levels in turn": NOISE + 1e10 * (ROW % 2),
    "noise-free ramp": ROW * np.array([0.1, -3, 0, 1e4]),
    "unlike scales": NOISE * [1e-6, 1, 1e6, 0],
    "tiny unit": NOISE * 1e-30,
    "vast unit": NOISE * 1e30,
    "a bad-value marker": np.where(ROW == 5, 3e38, NOISE),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(("half_window", "k"), [(100, 25), (3, 6), (1, 1)])
def test_the_distance_agrees_with_float64_on_awkward_data(name, half_window, k):
    samples = AWKWARD[name]
    expected = obvious(samples, -half_window, half_window, k)
    np.testing.assert_allclose(knn_distance(samples, half_window, k), expected, rtol=3e-5)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.integers(0, 2**32),
    st.integers(1, 150),
    st.integers(1, 8),
    st.integers(-200, 20),
    st.integers(0, 200),
    st.integers(1, 60),
    st.sampled_from([0, 1, 9]),
)
def test_any_window_agrees_with_the_equation(seed, rows, tags, earliest, width, k, decimals):
    samples = np.random.default_rng(seed).normal(size=(rows, tags)).round(decimals)
    expected = obvious(samples, earliest, earliest + width, k)
    first = seed % rows
    found = window_distance(samples, earliest, earliest + width, k, first=first)
    np.testing.assert_allclose(found, expected[first:], rtol=3e-5)


def test_the_number_of_threads_does_not_change_a_bit(monkeypatch):
    samples = np.random.default_rng(1).normal(size=(9000, 9))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    alone = knn_distance(samples, 600, 150)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    with ThreadPoolExecutor(2) as callers:
        for result in callers.map(lambda _: knn_distance(samples, 600, 150), range(2)):
            np.testing.assert_array_equal(result, alone)


def test_lists_integers_and_other_layouts_are_taken_and_left_unchanged():
    samples = np.asfortranarray(NOISE[:50].round().astype(int))
    samples.flags.writeable = False
    expected = obvious(samples, -5, 5, 3)
    np.testing.assert_allclose(knn_distance(samples, np.int64(5), 3), expected, rtol=1e-6)
    np.testing.assert_allclose(knn_distance(samples.tolist(), 5, 3), expected, rtol=1e-6)
    assert knn_distance([0, 1, 3], 10**30, 1).tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("samples", "half_window", "k", "message"),
    [
        (NOISE, 0, 1, "half_window must be"),
        (NOISE, 2.5, 1, "half_window must be"),
        (NOISE, 5, -1, "k must be"),
        (NOISE, 5, True, "k must be"),
        (NOISE, 5, 11, "window holds 10"),
        (NOISE[:3], 5, 3, "at least 4 samples"),
        (np.empty((0, 2)), 5, 3, "there are 0"),
        (np.empty((9, 0)), 5, 3, "at least one tag"),
        (np.zeros((9, 2, 2)), 5, 3, r"shape \(n, tags\)"),
        ([["a", "b"]], 5, 3, "table of numbers"),
        (np.where(ROW == 7, np.nan, NOISE), 5, 3, "nan in row 7, column 0"),
    ],
)
def test_bad_arguments_are_named(samples, half_window, k, message):
    with pytest.raises(InputError, match=message):
        knn_distance(samples, half_window, k)


def test_compiled_code_runs_where_no_cache_folder_can_be_made(tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.write_text("a file, so that no folder can be made here or below")
    (tmp_path / "double.py").write_text(
        "from titerwatch.analysis.compiled import compiled\nprint(compiled()(lambda x: 2 * x)(21))"
    )
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"], str(blocked))
    done = subprocess.run(
        [sys.executable, tmp_path / "double.py"], env=os.environ | folders, capture_output=True, text=True
    )
    assert done.stdout.strip() == "42", done.stderr


@pytest.mark.parametrize("seed", range(20))
def test_the_contrast_of_two_samples_is_a_ratio_of_equation_7_found_by_brute_force(seed):
    rng = np.random.default_rng(seed)
    k, least = int(rng.integers(1, 5)), 0.01
    drawn = [rng.normal(rng.normal(), 1, rng.integers(6, 20)).round(1).astype(np.float32) for _ in range(2)]
    old, new = (np.empty_like(each) for each in drawn)
    for sample, ordered in zip(drawn, (old, new), strict=True):
        sort_into(sample, ordered)
        np.testing.assert_array_equal(ordered, np.sort(sample))

    def typical(values, window):
        squares = np.sort(np.subtract.outer(values, window) ** 2)[:, int(values is window) :]
        return np.exp(np.log(squares[:, :k].mean(axis=1) + least**2).mean() / 2)

    expected = typical(old, new) / typical(old, old), typical(new, old) / typical(new, new)
    assert contrast(old, new, k, least) == pytest.approx(expected, rel=1e-4)
