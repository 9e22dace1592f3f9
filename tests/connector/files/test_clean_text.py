"""The quick way through clean text must read what the careful way reads."""

import numpy as np
import pytest

from titerwatch.connector.files.formats import delimited
from titerwatch.connector.files.inline import read_inline
from titerwatch.connector.files.options import ReadOptions

ROWS = [f"2024-03-01T{row // 60:02}:{row % 60:02}:00,7.{row:03},{row % 7},run" for row in range(400)]


@pytest.mark.parametrize("block", [2000, 16_000_000])
@pytest.mark.parametrize(
    "row",
    [
        ROWS[300],
        "2024-03-01 05:00,7.3,1,run",
        "2024-03-01T05:00:00.5,7.3,1,run",
        "01.03.2024 05:00:00,7.3,1,run",
        "2024-03-01T05:00:00,Bad,1,run",
        '"2024-03-01T05:00:00","7.3",1,run',
        '2024-03-01T05:00:00,7.3,"1",run',
        '2024-03-01T05:00:00,7.3,1,"a,b"',
        "2024-03-01T05:00:00,7.3,−1,run",
        "2024-03-01T05:00:00,7.3",
        "soon,7.3,1,run",
        ",7.3,1,run",
        "",
    ],
)
def test_one_odd_row_is_read_and_listed_alike_on_both_ways(saved, monkeypatch, row, block):
    path = saved("\n".join(["time,pH,pump,remark", *ROWS[:300], row, *ROWS[301:], ""]))
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)

    def read():
        options = ReadOptions().accounted()
        (batch,) = read_inline(path, options)
        return batch, options.report_lines()

    quick, quick_lines = read()
    monkeypatch.setattr(delimited, "known_types", lambda *_: {})
    careful, careful_lines = read()
    assert (quick.tags, quick.clock, quick_lines) == (careful.tags, careful.clock, careful_lines)
    assert len(quick.time) >= 399
    np.testing.assert_array_equal(quick.time, careful.time)
    np.testing.assert_array_equal(quick.values, careful.values)
