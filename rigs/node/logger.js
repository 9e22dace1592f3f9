// node-opcua's client as a logger, for benchmarks/speed/ingest.py. It prints how many values it has written.
const fs = require("node:fs");
const path = require("node:path");
const ua = require("node-opcua");

const { url, influx, folder, names, encrypted = true } = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));

async function main() {
  const client = ua.OPCUAClient.create({
    securityMode: ua.MessageSecurityMode[encrypted ? "SignAndEncrypt" : "None"],
    securityPolicy: ua.SecurityPolicy[encrypted ? "Basic256Sha256" : "None"],
    endpointMustExist: false,
    clientCertificateManager: new ua.OPCUACertificateManager({
      rootFolder: path.join(folder, "node-pki"),
      automaticallyAcceptUnknownCertificate: true,
    }),
  });
  await client.connect(url);
  const session = await client.createSession();
  const subscription = await session.createSubscription2({ requestedPublishingInterval: 500, publishingEnabled: true });
  const items = names.map((name) => ({ nodeId: `ns=1;s=${name}`, attributeId: ua.AttributeIds.Value }));
  const group = await subscription.monitorItems(items, { samplingInterval: 0, queueSize: 100 }, ua.TimestampsToReturn.Both);
  let lines = [];
  let written = 0;
  group.on("changed", (_, { value, statusCode, sourceTimestamp }, index) => {
    lines.push(`samples,tag=${names[index]} value=${value.value},status=${statusCode.value}i ${+sourceTimestamp}`);
  });
  setInterval(async () => {
    const batch = lines;
    lines = [];
    const reply = await fetch(`${influx}/write?db=node&precision=ms`, { method: "POST", body: batch.join("\n") });
    if (reply.ok) console.log(`written ${(written += batch.length)}`);
  }, 1000);
}

main();
