"""The column decoder against asyncua's own."""

import math
import struct
from datetime import UTC, datetime

import numpy as np
import pytest
from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_from_binary, struct_to_binary
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from titerwatch.connector.opcua.subscription import steps
from titerwatch.connector.opcua.wire import decode
from titerwatch.connector.opcua.wire.nodes import format_node, parse_node
from titerwatch.connector.opcua.wire.variants import plain as plain_value
from titerwatch.errors import InputError

Type = ua.VariantType
quick = settings(derandomize=True, max_examples=80, deadline=None, suppress_health_check=list(HealthCheck))
words = st.integers(0, 2**32 - 1)
moments = st.datetimes(datetime(1970, 1, 2), datetime(2261, 1, 1), timezones=st.just(UTC))
SCALARS = {
    Type.Boolean: st.booleans(),
    Type.SByte: st.integers(-(2**7), 2**7 - 1),
    Type.Byte: st.integers(0, 2**8 - 1),
    Type.Int16: st.integers(-(2**15), 2**15 - 1),
    Type.UInt16: st.integers(0, 2**16 - 1),
    Type.Int32: st.integers(-(2**31), 2**31 - 1),
    Type.UInt32: words,
    Type.Int64: st.integers(-(2**63), 2**63 - 1) | st.sampled_from([2**53, 2**53 + 1, -(2**53) - 1]),
    Type.UInt64: st.integers(0, 2**64 - 1),
    Type.Float: st.floats(width=32),
    Type.Double: st.floats(),
    Type.String: st.text(),
    Type.DateTime: moments,
    Type.ByteString: st.binary(),
    Type.LocalizedText: st.builds(ua.LocalizedText, st.text()),
}
variants = st.one_of(
    st.just(ua.Variant()),
    *(st.builds(ua.Variant, values, st.just(kind)) for kind, values in SCALARS.items()),
    st.builds(ua.Variant, st.lists(st.floats(), max_size=3), st.just(Type.Double)),
)
data_values = st.builds(
    ua.DataValue,
    variants,
    st.none() | st.builds(ua.StatusCode, words),
    st.none() | moments,
    st.none() | moments,
)
changes = st.builds(
    ua.DataChangeNotification,
    st.lists(st.builds(ua.MonitoredItemNotification, words, data_values), max_size=8),
)
alike = st.builds(
    ua.DataValue, st.builds(ua.Variant, st.floats(), st.just(Type.Double)), SourceTimestamp=moments
)
changes |= st.builds(
    ua.DataChangeNotification, st.lists(st.builds(ua.MonitoredItemNotification, words, alike))
)
others = st.just(ua.EventNotificationList()) | st.builds(
    ua.StatusChangeNotification, st.builds(ua.StatusCode, words)
)


def assert_same(values, expected):
    assert len(values.rows) == len(expected)
    for number, (row, value) in enumerate(zip(values.rows, expected, strict=True)):
        plain, text = plain_value(value.Value.Value)
        assert row["value"] == plain or (math.isnan(row["value"]) and math.isnan(plain))
        assert values.text.get(number) == text
        assert row["status"] == (value.StatusCode.value if value.StatusCode else 0)
        assert row["source"] == decode.nanoseconds(value.SourceTimestamp)
        assert row["server"] == decode.nanoseconds(value.ServerTimestamp)


@quick
@given(
    words, st.lists(words, max_size=3), st.booleans(), words, moments, st.lists(changes | others, max_size=3)
)
def test_a_publish_response_decodes_as_asyncua_decodes_it(
    subscription, available, more, sequence, time, data
):
    result = ua.PublishResult(subscription, available, more, ua.NotificationMessage(sequence, time, data))
    encoded = struct_to_binary(ua.PublishResponse(Parameters=result))
    expected = struct_from_binary(
        ua.PublishResponse, Buffer(encoded)
    ).Parameters.NotificationMessage.NotificationData
    items = [item for each in expected for item in getattr(each, "MonitoredItems", ())]

    found = decode.publish_response(encoded)
    message = found.message
    assert (found.subscription, list(found.available), found.more) == (subscription, available, more)
    assert (message.sequence, message.time, message.keep_alive) == (
        sequence,
        decode.nanoseconds(time),
        not data,
    )
    assert list(message.status_changes) == [each.Status.value for each in data if hasattr(each, "Status")]
    assert message.values.rows["handle"].tolist() == [item.ClientHandle for item in items]
    assert_same(message.values, [item.Value for item in items])


@quick
@example([ua.DataValue(ua.Variant(1.0), None, None, None)] * 3, None)
@given(st.lists(data_values, max_size=8), st.none() | st.binary(min_size=1))
def test_a_history_response_decodes_as_asyncua_decodes_it(values, point):
    result = ua.HistoryReadResult(ContinuationPoint=point, HistoryData=ua.HistoryData(values))
    encoded = struct_to_binary(ua.HistoryReadResponse(Results=[result]))
    expected = struct_from_binary(ua.HistoryReadResponse, Buffer(encoded)).Results[0].HistoryData.DataValues
    found, continuation = decode.history_response(encoded)
    assert continuation == point
    assert_same(found, expected)


def republished(*values):
    """A reply with these encoded DataValues, laid out by hand from the standard."""
    head = struct_to_binary(ua.RepublishResponse())[:-16]
    body = (
        struct.pack("<i", len(values)) + b"".join(struct.pack("<I", 7) + value for value in values) + bytes(4)
    )
    return head + struct.pack("<IqiBBHBi", 1, 0, 1, 1, 0, 811, 1, len(body)) + body


def test_picoseconds_sit_between_the_timestamps_and_a_timestamp_keeps_its_100_ns():
    ticks = 116_444_736_000_000_000 + 17_000_000_000_000_001
    value = struct.pack("<BBdIqHqH", 0x3F, 11, 2.5, 0x480, ticks, 9999, ticks + 1, 1)
    rows = decode.republish_response(republished(value, value)).values.rows
    assert rows.tolist() == [(7, 0x480, 1_700_000_000_000_000_100, 1_700_000_000_000_000_200, 2.5)] * 2


@pytest.mark.parametrize("ticks", [0, -1, 2**63 - 1])
def test_a_timestamp_that_cannot_be_stored_counts_as_none(ticks):
    rows = decode.republish_response(republished(struct.pack("<Bq", 4, ticks))).values.rows
    assert rows["source"][0] == 0 and np.isnan(rows["value"][0])


def test_a_string_that_is_not_utf_8_can_still_be_stored():
    value = struct.pack("<BBi", 1, 12, 3) + "20°".encode("latin-1")
    assert decode.republish_response(republished(value)).values.text == {0: r"20\xb0"}


def test_a_reply_that_is_cut_short_gives_no_values():
    with pytest.raises(ua.UaError, match="cut short"):
        decode.republish_response(republished(struct.pack("<BBdq", 5, 11, 1.0, 1))[:-8])


def test_sequence_numbers_pass_from_the_last_to_1():
    assert [steps(0, 1), steps(5, 5), steps(6, 5), steps(2**32 - 1, 1), steps(2**32 - 2, 2)] == [
        1,
        0,
        -1,
        1,
        3,
    ]


@quick
@given(st.text(min_size=1).filter(lambda text: text == text.strip()) | words, st.text(min_size=1))
def test_a_node_is_found_by_its_written_name_after_its_namespace_moves(identifier, uri):
    written = format_node(ua.NodeId(identifier, 2), ["", "", uri])
    assert parse_node(written).resolve(["", "", "", uri]) == ua.NodeId(identifier, 3)


@pytest.mark.parametrize(
    "text", ["", "R1.pH", "ns=x;s=a", "ns=1", "ns=70000;i=1", "i=-1", "nsu=urn:a", "g=1"]
)
def test_what_is_no_node_id_is_refused_with_an_example(text):
    with pytest.raises(InputError, match="is not a node id such as"):
        parse_node(text)
