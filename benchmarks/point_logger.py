"""The ordinary logger that ingest is measured against: an asyncua handler, `Point`, and default batching.

It prints how many values it has written.
"""

import asyncio
import json
import sys
from pathlib import Path

from asyncua import Client
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from influxdb_client import InfluxDBClient, Point

from titerwatch.connector.opcua.wire.pki import Pki


class Handler:
    def __init__(self, influx):
        self.written = 0
        client = InfluxDBClient(influx, token="none", org="none")
        self._writer = client.write_api(success_callback=self._count)
        # InfluxDB 1.6 lacks /api/v2/write. Only the address differs.
        send = client.api_client.call_api

        def to_version_1(path, method, path_parameters, query, *rest, **options):
            return send("/write", method, path_parameters, [("db", "point")], *rest, **options)

        client.api_client.call_api = to_version_1

    def _count(self, _, lines):
        self.written += lines.count(b"\n") + 1

    def datachange_notification(self, node, value, data):
        found = data.monitored_item.Value
        point = Point("samples").tag("tag", node.nodeid.Identifier).field("value", value)
        self._writer.write(
            "point", record=point.field("status", found.StatusCode.value).time(found.SourceTimestamp)
        )


async def main(url, influx, folder, names, encrypted):
    pki, client, handler = (
        Pki(Path(folder) / "point"),
        Client(url, 60, watchdog_intervall=60),
        Handler(influx),
    )
    client.application_uri = pki.application_uri()
    key = pki.certificate_path.with_suffix(".key.pem")
    if encrypted:
        await client.set_security(SecurityPolicyBasic256Sha256, pki.certificate_path, key)
    async with client:
        subscription = await client.create_subscription(500, handler)
        nodes = [client.get_node(f"ns=1;s={name}") for name in names]
        await subscription.subscribe_data_change(nodes, queuesize=100, sampling_interval=0)
        while True:
            await asyncio.sleep(0.25)
            print(f"written {handler.written}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(**json.loads(Path(sys.argv[1]).read_text())))
