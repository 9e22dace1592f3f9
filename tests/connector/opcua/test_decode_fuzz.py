"""Damaged replies: the decoder gives what asyncua gives, or a clean error, and takes nothing from beyond."""

import random
import struct
import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_from_binary, struct_to_binary

from titerwatch.connector.opcua.wire import decode
from titerwatch.connector.opcua.wire.variants import UNDECODABLE, plain

Type = ua.VariantType
MOMENT = datetime(2026, 3, 1, tzinfo=UTC)
VARIANTS = [
    ua.Variant(),
    ua.Variant(True),
    ua.Variant(-7, Type.Int16),
    ua.Variant(2**60 + 1, Type.UInt64),
    ua.Variant(0.5, Type.Float),
    ua.Variant(7.02),
    ua.Variant("Run ü"),
    ua.Variant(b"\0\1"),
    ua.Variant(MOMENT),
    ua.Variant(uuid.UUID(int=7)),
    ua.Variant(ua.NodeId("R1.pH", 2)),
    ua.Variant(ua.StatusCode(0x808C_0000)),
    ua.Variant(ua.QualifiedName("pH", 1)),
    ua.Variant(ua.LocalizedText("Hold", "en")),
    ua.Variant(ua.Range(0, 14)),
    ua.Variant(ua.XmlElement("<a/>")),
    ua.Variant([1.0, 2.0]),
    ua.Variant(["a", "b"]),
    ua.Variant([[1, 2], [3, 4]], Type.Int32),
    ua.Variant([ua.Variant(1.0), ua.Variant("a")], Type.Variant),
]
HEADERS = [
    ua.ResponseHeader(MOMENT),
    ua.ResponseHeader(MOMENT, StringTable=None),
    ua.ResponseHeader(MOMENT, StringTable=["a"]),
    ua.ResponseHeader(MOMENT, ServiceDiagnostics=ua.DiagnosticInfo(AdditionalInfo="busy")),
]


def fields(draw):
    """Some of those that may follow a DataValue's variant."""
    every = {
        "StatusCode": ua.StatusCode(draw.choice([0x480, 0x808C_0000])),
        "SourceTimestamp": MOMENT + timedelta(microseconds=draw.randrange(10**9)),
        "SourcePicoseconds": 7,
        "ServerTimestamp": MOMENT + timedelta(microseconds=draw.randrange(10**9)),
        "ServerPicoseconds": 9,
    }
    return {name: value if draw.random() < 0.6 else None for name, value in every.items()}


def reply(draw):
    """A Publish reply, and where its list of values begins."""
    kinds = draw.choice([VARIANTS, *([each] for each in VARIANTS[:6])] + [VARIANTS] * 5)
    layouts = [fields(draw) for _ in range(draw.choice([1, 5]))]
    items = [
        ua.MonitoredItemNotification(handle, ua.DataValue(draw.choice(kinds), **draw.choice(layouts)))
        for handle in range(draw.randint(1, 5))
    ]
    changes = ua.DataChangeNotification(items)
    message = ua.NotificationMessage(1, MOMENT, [changes])
    result = ua.PublishResult(1, [], False, message)
    data = struct_to_binary(ua.PublishResponse(ResponseHeader=draw.choice(HEADERS), Parameters=result))
    return data, data.rindex(struct_to_binary(changes))


def damaged(draw, data, start):
    data, at = bytearray(data), draw.randrange(draw.choice([0, start]), len(data))
    match draw.randrange(5):
        case 0:
            data[at] = draw.randrange(256)
        case 1:
            data[at] ^= 1 << draw.randrange(8)
        case 2:
            data[at : at + 4] = struct.pack("<i", draw.choice([-1, -2, 0, 2**31 - 1, -(2**31)]))
        case 3:
            del data[at:]
    return bytes(data)


def ours(data):
    try:
        return decode.publish_response(data).message.values
    except decode.MALFORMED:
        return None


def theirs(data):
    try:
        response = struct_from_binary(ua.PublishResponse, Buffer(data))
        message = response.Parameters.NotificationMessage
        items = [item for each in message.NotificationData for item in each.MonitoredItems]
    except Exception:
        return None
    return items if response.ResponseHeader.ServiceResult.is_good() else []


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_reply_gives_asyncuas_values_or_a_clean_error(seed):
    draw, compared = random.Random(seed), 0
    for _ in range(500):
        whole, start = reply(draw)
        data = damaged(draw, whole, start)
        found = ours(data)
        assert found is not None or data != whole
        if found is None:
            continue
        # What lies after the reply must make no difference.
        padded = ours(data + b"\xff" * 64)
        assert padded.rows.tobytes() == found.rows.tobytes() and padded.text == found.text
        if not len(found.rows) or (expected := theirs(data)) is None:
            continue
        assert len(found.rows) == len(expected), data.hex()
        for number, (row, item) in enumerate(zip(found.rows, expected, strict=True)):
            if row["status"] == UNDECODABLE:
                break
            value, text = plain(item.Value.to_python())
            status = item.Value.StatusCode.value if item.Value.StatusCode else 0
            np.testing.assert_equal(
                row[["handle", "status", "value"]].item(), (item.ClientHandle, status, value)
            )
            moments = {"source": item.Value.SourceTimestamp}
            # asyncua has the source's picoseconds after the server's time; the standard has them before.
            if item.Value.SourcePicoseconds is None:
                moments["server"] = item.Value.ServerTimestamp
            for name, moment in moments.items():
                # asyncua keeps microseconds, and we keep the years 1970 to 2262.
                time = decode.nanoseconds(moment)
                assert row[name] // 1000 * 1000 == (time if time < 2**63 - 2**40 else 0), data.hex()
            assert found.text.get(number) == text, data.hex()
            compared += 1
    assert compared > 300
