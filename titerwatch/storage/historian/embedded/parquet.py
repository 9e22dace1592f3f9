"""Older samples as Parquet files, sorted by tag and time. A file never changes once it is written."""

import errno
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from titerwatch.storage.historian.arrow import from_numpy, sparse_binary, strings, to_numpy
from titerwatch.storage.historian.columns import runs
from titerwatch.storage.samples import Readings

# What a file holds of each tag, and where. It is kept in SQLite, so that most files need not be opened.
CONTENTS = np.dtype(
    [
        ("tag", "<i4"),
        ("group", "<i4"),
        ("offset", "<i4"),
        ("count", "<i4"),
        ("texts", "<i4"),
        ("first", "<i8"),
        ("last", "<i8"),
    ]
)
# Tags share a row group until it has this many rows; reading one tag decodes little else.
_GROUP_ROWS = 16_384


def write_file(
    path: Path, unit: str, readings: Mapping[int, Readings], names: Mapping[int, str]
) -> NDArray[np.void]:
    """Put non-empty readings, keyed by tag id, on disk for good. Returns the file's contents."""
    contents = np.empty(len(readings), CONTENTS)
    groups = [0]
    for place, (tag, each) in enumerate(readings.items()):
        if groups[-1] >= _GROUP_ROWS:
            groups.append(0)
        contents[place] = tag, len(groups) - 1, groups[-1], len(each), len(each.text), *each.time[[0, -1]]
        groups[-1] += len(each)
    table, repetitive = _table(unit, readings, names)
    encodings = {"time": "DELTA_BINARY_PACKED"} | ({} if repetitive else {"value": "BYTE_STREAM_SPLIT"})
    with path.open("xb") as file:
        with pq.ParquetWriter(
            file,
            table.schema,
            compression="zstd",
            use_dictionary=[name for name in table.column_names if name not in encodings],
            column_encoding=encodings,
            write_statistics=False,
            write_page_checksum=True,
        ) as writer:
            for stop, rows in zip(np.cumsum(groups).tolist(), groups, strict=True):
                writer.write_table(table.slice(stop - rows, rows), row_group_size=rows)
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)
    return contents


def _table(unit: str, readings: Mapping[int, Readings], names: Mapping[int, str]) -> tuple[pa.Table, bool]:
    """The columns, and whether values repeat enough (as rounded ones do) for a dictionary to pay."""
    parts = list(readings.values())
    time = np.concatenate([each.time for each in parts])
    value = np.concatenate([each.value for each in parts])
    # Times are stored in ticks of the source's clock; the zeros below them would cost up to 2.5 bytes.
    tick = next(tick for tick in (10**9, 10**6, 1000, 100, 1) if not (time // tick * tick != time).any())
    owner = np.repeat(np.arange(len(parts), dtype=np.int32), [len(each) for each in parts])
    columns = {
        "tag": pa.DictionaryArray.from_arrays(from_numpy(owner), strings([names[tag] for tag in readings])),
        "time": from_numpy(time // tick),
        "value": from_numpy(value),
        "status": from_numpy(np.concatenate([each.status for each in parts])),
    }
    fields = [pa.field(name, column.type, nullable=False) for name, column in columns.items()]
    if any(each.text for each in parts):
        columns["text"] = pa.concat_arrays([_text_column(each) for each in parts])
        fields.append(pa.field("text", pa.binary()))
    schema = pa.schema(fields, metadata={"unit": unit, "nanoseconds_per_tick": str(tick)})
    probes = [each.value[:1024] for each in parts]
    repetitive = sum(len(np.unique(probe)) for probe in probes) < 0.3 * sum(map(len, probes))
    return pa.Table.from_arrays(list(columns.values()), schema=schema), repetitive


def _text_column(readings: Readings) -> pa.Array:
    return sparse_binary(
        {row: text.encode(errors="surrogatepass") for row, text in readings.text.items()}, len(readings)
    )


def read_file(path: Path, contents: NDArray[np.void]) -> dict[int, Readings]:
    """The readings of the tags in `contents`, which is all or part of what `write_file` returned."""
    groups = np.unique(contents["group"]).tolist()
    names = ["time", "value", "status", *(["text"] if contents["texts"].any() else [])]
    with _opened(path) as file:
        metadata = file.metadata
        sizes = [metadata.row_group(group).num_rows for group in groups]
        table = file.read_row_groups(groups, columns=names, use_threads=False)
    time, value, status = (to_numpy(table[name]) for name in names[:3])
    time *= int(metadata.metadata[b"nanoseconds_per_tick"])
    starts = dict(zip(groups, np.cumsum([0, *sizes[:-1]]).tolist(), strict=True))
    found = {}
    for tag, group, offset, count, texts, _, _ in contents.tolist():
        rows = slice(starts[group] + offset, starts[group] + offset + count)
        cells = table["text"][rows].to_pylist() if texts else ()
        text = {
            row: cell.decode(errors="surrogatepass") for row, cell in enumerate(cells) if cell is not None
        }
        found[tag] = Readings(time[rows], value[rows], status[rows], text)
    return found


def _opened(path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False)
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path)) from None


def count_rows(path: Path) -> int:
    with _opened(path) as file:
        return int(file.metadata.num_rows)


def survey_file(path: Path) -> tuple[str, list[str], NDArray[np.void]]:
    """A file's unit, tags and contents, from the file alone. The contents lack the tags' ids."""
    tags, contents = [], []
    with _opened(path) as file:
        metadata = file.metadata.metadata
        for group in range(file.num_row_groups):
            table = file.read_row_group(group, use_threads=False)
            owners = table["tag"].combine_chunks()
            time = to_numpy(table["time"]) * int(metadata[b"nanoseconds_per_tick"])
            for owner, first, stop in runs(to_numpy(pa.chunked_array([owners.indices]))):
                count = stop - first
                texts = count - table["text"][first:stop].null_count if "text" in table.column_names else 0
                tags.append(owners.dictionary[owner].as_py())
                contents.append((0, group, first, count, texts, time[first], time[stop - 1]))
    return metadata[b"unit"].decode(), tags, np.array(contents, CONTENTS)


def sync_folder(folder: Path) -> None:
    """Make a new name in `folder` survive a power cut. Windows has no such call, and journals names."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
