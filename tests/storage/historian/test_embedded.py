"""What is particular to the embedded store: size, crashes, other processes and damage."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.samples import SECOND, T0, noisy, samples
from titerwatch.errors import HistorianUnavailable, InputError
from titerwatch.storage.historian.embedded import compaction, parquet
from titerwatch.storage.historian.embedded.store import EmbeddedHistorian

DAY = 86_400 * SECOND

# Writes numbered blocks for ever, compacts after each, and prints the number of each block that is stored.
WRITER = """
import itertools, sys
from pathlib import Path
from rigs.samples import T0, noisy
from titerwatch.storage.historian.embedded import compaction, store
compaction.QUIET_SECONDS = 0
historian, tags, first = store.EmbeddedHistorian(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])
for block in itertools.count(first):
    historian.write(noisy(f"U{tags}", tags, 100, start=T0 + block * 10**13, step=10**11, seed=block))
    print(block, flush=True)
    historian.maintain()
"""


@pytest.fixture
def store(tmp_path):
    with closing(EmbeddedHistorian(tmp_path)) as opened:
        yield opened


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def files_in(folder):
    return sorted(folder.rglob("*.parquet"))


@pytest.mark.parametrize(
    ("shape", "most"),
    [({"decimals": 2}, 2), ({}, 7), ({"jitter": SECOND}, 10), ({"jitter": SECOND, "tick": 100}, 10)],
)
def test_a_closed_day_needs_at_most_ten_bytes_a_value(tmp_path, shape, most):
    written = noisy("R1", 40, 8640, **shape)
    with closing(EmbeddedHistorian(tmp_path)) as historian:
        historian.write(written)
    assert size_of(tmp_path) / len(written) <= most


def test_small_writes_end_up_as_small_as_an_import(tmp_path, monkeypatch):
    with closing(EmbeddedHistorian(tmp_path)) as historian:
        for n in range(150):
            historian.write(noisy("R1", 40, 40, start=T0 + n * 400 * SECOND, jitter=SECOND // 10, seed=n))
            historian.maintain()
        assert 1 <= len(files_in(tmp_path)) <= 3
        monkeypatch.setattr(compaction, "QUIET_SECONDS", 0)
        historian.maintain()
        assert len(historian.read("R1", ["tag 9"], T0, T0 + DAY)["tag 9"]) == 6000
    assert len(files_in(tmp_path)) == 1
    assert size_of(tmp_path) / 240_000 <= 10


def test_a_repeated_import_takes_no_more_room(store, tmp_path):
    for _ in range(2):
        store.write(noisy("R1", 10, 8640))
        store.maintain()
    assert [pq.read_metadata(path).num_rows for path in files_in(tmp_path)] == [86_400]


def test_other_programs_can_read_the_files(store, tmp_path):
    written = noisy("R1", 2, 6000)
    store.write(written)
    table = pq.read_table(files_in(tmp_path)[0])
    tick = int(table.schema.metadata[b"nanoseconds_per_tick"])
    assert table.schema.metadata[b"unit"] == b"R1"
    assert table["tag"].to_pylist() == ["tag 0"] * 6000 + ["tag 1"] * 6000
    assert np.array_equal(table["time"].to_numpy() * tick, written.time)


def test_kill_9_and_other_processes_lose_no_acknowledged_write(store, tmp_path):
    """One writer's blocks go through SQLite and the other's straight to Parquet, while this process reads."""
    stored = {3: 0, 101: 0}

    def verify(tags):
        found = store.read(f"U{tags}", ["tag 2"], T0, T0 + 999 * DAY)["tag 2"]
        assert len(found) % 100 == 0
        assert len(found) >= 100 * stored[tags]
        blocks = [noisy("U", tags, 100, seed=block).value[200:300] for block in range(len(found) // 100)]
        assert np.array_equal(found.value, np.concatenate(blocks))

    for _ in range(4):
        writers = {
            tags: subprocess.Popen(
                [sys.executable, "-c", WRITER, tmp_path, str(tags), str(first)],
                stdout=subprocess.PIPE,
                cwd=Path(__file__).parents[3],
            )
            for tags, first in stored.items()
        }
        try:
            for tags, writer in [*writers.items()] * 8:
                stored[tags] = int(writer.stdout.readline()) + 1
                verify(tags)
        finally:
            for tags, writer in writers.items():
                writer.kill()
                stored[tags] += len(writer.communicate()[0].split())
        for tags in stored:
            verify(tags)


def test_a_reader_follows_a_file_that_is_replaced_under_it(store, tmp_path, monkeypatch, eager_compaction):
    store.write(noisy("R1", 2, 6000))
    read_file = parquet.read_file

    def compact_first(*arguments):
        monkeypatch.setattr(parquet, "read_file", read_file)
        with closing(EmbeddedHistorian(tmp_path)) as other:
            other.write(samples([("R1", "tag 0", T0 + 1, 1)]))
            other.maintain()
        return read_file(*arguments)

    monkeypatch.setattr(parquet, "read_file", compact_first)
    assert len(store.read("R1", ["tag 0"], T0, T0 + DAY)["tag 0"]) == 6001


def test_a_file_that_is_not_listed_is_never_removed(store, tmp_path, eager_compaction):
    store.write(noisy("R1", 2, 6000))
    (listed,) = files_in(tmp_path)
    unlisted = listed.with_name("unlisted.parquet")
    unlisted.write_bytes(listed.read_bytes())
    os.utime(unlisted, (0, 0))
    store.maintain()
    store.delete("R1", 0, T0 + DAY)
    assert files_in(tmp_path) == [unlisted]


def test_a_full_disk_stores_none_of_a_write_and_leaves_no_file(store, tmp_path, monkeypatch):
    room = [None, None]

    def sync_folder(_):
        if not room:
            raise OSError(28, "No space left on device")
        room.pop()

    with monkeypatch.context() as patch, pytest.raises(HistorianUnavailable, match="No space left"):
        patch.setattr(parquet, "sync_folder", sync_folder)
        store.write(noisy("R1", 2, 20_000))
    assert (store.extent("R1"), files_in(tmp_path)) == (None, [])
    assert store.write(noisy("R1", 2, 20_000)) == {}


@pytest.mark.parametrize("damage", ["flipped bit", "missing"])
def test_a_damaged_file_is_named_and_other_days_still_work(store, tmp_path, damage, eager_compaction):
    store.write(noisy("R1", 2, 2 * 8640))
    path = files_in(tmp_path)[0]
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.unlink() if damage == "missing" else path.write_bytes(content)
    with pytest.raises(HistorianUnavailable, match=path.name):
        store.read("R1", ["tag 0", "tag 1"], T0, T0 + DAY)
    store.write(samples([("R1", "tag 0", T0 + 1, 1), ("R1", "tag 0", T0 + 5 * DAY, 1)]))
    with pytest.raises(HistorianUnavailable, match=path.name):
        store.maintain()
    assert files_in(tmp_path)[-1].name.startswith("2026-01-06")
    assert len(store.read("R1", ["tag 0"], T0 + DAY, T0 + 9 * DAY)["tag 0"]) == 8641


def test_a_newer_format_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalogue.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = (tmp_path / "catalogue.db").read_bytes()
    with pytest.raises(InputError, match="newer titerwatch"):
        EmbeddedHistorian(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 1_500_000), st.booleans()), max_size=12), st.booleans())
def test_merges_take_each_packed_piece_once_in_bounded_memory(pieces, quiet):
    merges = [range(first, last + 1) for first, last in compaction.plan(pieces, quiet)]
    merged = [place for merge in merges for place in merge]
    assert len(merged) == len(set(merged))
    assert {place for place, (_, is_packed) in enumerate(pieces) if is_packed} <= set(merged)
    assert all(sum(pieces[place][0] for place in merge) <= 2_000_000 for merge in merges)


def test_a_file_with_text_is_written_and_read_without_pandas(tmp_path):
    """The daemon would hold its 40 MB from then on."""
    script = """if True:
        import pathlib, sys
        import numpy as np
        from titerwatch.storage.historian.embedded.parquet import read_file, write_file
        from titerwatch.storage.samples import Readings
        path, text = pathlib.Path(sys.argv[1]), {2: "", 0: "B1"}
        readings = Readings(np.arange(3), np.zeros(3), np.zeros(3, np.uint32), text)
        assert read_file(path, write_file(path, "R1", {1: readings}, {1: "id"}))[1].text == text
        assert "pandas" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "day.parquet"], check=True)
