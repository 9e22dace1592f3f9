// node-opcua on loopback, driven by JSON lines on standard input. rigs/opcua.py describes the options.
const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const ua = require("node-opcua");

const options = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const journal = path.join(options.folder, "generated.jsonl");
const nodes = new Map();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const reply = (result) => process.stdout.write(`reply ${JSON.stringify(result ?? null)}\n`);
let server, namespace, timer;
let count = 0;
let lastTick = 0;
let sessionsMade = 0;
// By name: how far the variable's clock is off in ms, or the time at which it stands still.
const clocks = new Map();
const queuesAsked = [];
const slowedAt = [];

const subscriptions = () => server.engine.getSessions().flatMap((session) => session.publishEngine.subscriptions);

function folderOf(name) {
  let parent = server.engine.addressSpace.rootFolder.objects;
  const parts = name.split(".").slice(0, -1);
  parts.forEach((browseName, depth) => {
    const nodeId = `s=${parts.slice(0, depth + 1).join(".")}`;
    parent = namespace.findNode(`ns=${namespace.index};${nodeId}`) ?? namespace.addFolder(parent, { browseName, nodeId });
  });
  return parent;
}

function add(name, given) {
  const spec = given !== null && typeof given === "object" ? given : { value: given };
  const dataType = spec.type ?? { string: "String", boolean: "Boolean" }[typeof spec.value] ?? "Double";
  const common = { organizedBy: folderOf(name), browseName: name.split(".").pop(), nodeId: `s=${name}`, dataType };
  if (Array.isArray(spec.value) && !spec.type) common.valueRank = 1;
  const node = spec.states
    ? addEnumerated(common, spec)
    : spec.unit
    ? namespace.addAnalogDataItem({
        ...common,
        engineeringUnits: ua.makeEUInformation("C62", spec.unit, spec.unit),
        engineeringUnitsRange: { low: spec.range[0], high: spec.range[1] },
      })
    : namespace.addVariable(common);
  nodes.set(name, { node, dataType, isArray: common.valueRank === 1 });
  if (options.history) {
    server.engine.addressSpace.installHistoricalDataNode(node, { maxOnlineValues: options.history });
    misbehaveInHistory(node);
  }
  if (spec.value !== null) set(name, spec.time ?? Date.now(), spec.value, 0);
}

// The three ways in which a server names numbers. `states` is a list of names, or an object of name -> number.
function addEnumerated(common, { states, by }) {
  if (by === "data type") {
    const enumeration = Object.entries(states).map(([displayName, value]) => ({ displayName, value }));
    const type = namespace.addEnumerationType({ browseName: `${common.nodeId}Type`, enumeration });
    return namespace.addVariable({ ...common, dataType: type.nodeId });
  }
  const { dataType, ...rest } = common;
  if (Array.isArray(states)) return namespace.addMultiStateDiscrete({ ...rest, enumStrings: states, value: 0 });
  return namespace.addMultiStateValueDiscrete({ ...rest, enumValues: states, value: Object.values(states)[0] });
}

function misbehaveInHistory(node) {
  const read = node.historyRead.bind(node);
  let firstPage;
  node.historyRead = async (context, details, range, encoding, continuation) => {
    if (options.history_page) details.numValuesPerNode = options.history_page;
    if (!options.history_loops) return read(context, details, range, encoding, continuation);
    if (!continuation.continuationPoint) firstPage = await read(context, details, range, encoding, continuation);
    firstPage.continuationPoint = Buffer.from("again");
    return firstPage;
  };
}

function set(name, time, value, status) {
  const { node, dataType, isArray } = nodes.get(name);
  const variant = { dataType, value, arrayType: ua.VariantArrayType[isArray ? "Array" : "Scalar"] };
  const { stuckAt, offset = 0 } = clocks.get(name) ?? {};
  const [statusCode, sourceTimestamp] = [ua.getStatusCodeFromCode(status), new Date(stuckAt ?? time + offset)];
  if (!options.own_stamps) return node.setValueFromSource(variant, statusCode, sourceTimestamp);
  // A millisecond on, as a value takes a moment to reach a server.
  const serverTimestamp = new Date(Date.now() + 1);
  node._internal_set_dataValue(new ua.DataValue({ value: variant, statusCode, sourceTimestamp, serverTimestamp }));
}

// Each tick is on disk before the server has it, so the journal is whole even after kill -9.
function tick() {
  const names = options.counters.filter((name) => nodes.has(name));
  lastTick = Math.max(Date.now(), lastTick + 1);
  count += 1;
  const line = [lastTick, count, names.length === options.counters.length ? null : names];
  fs.appendFileSync(journal, `${JSON.stringify(line)}\n`);
  for (const name of names) set(name, lastTick, options.noise ? 7 + Math.random() : count, 0);
}

const commands = {
  add,
  tick(times) {
    for (let done = 0; done < times; done += 1) tick();
  },
  addAll() {
    for (const uri of options.namespaces) namespace = server.engine.addressSpace.registerNamespace(uri);
    for (const [name, spec] of Object.entries(options.variables)) add(name, spec);
    for (const name of options.counters) add(name, null);
    if (options.counters.length) tick();
  },
  remove(name) {
    server.engine.addressSpace.deleteNode(nodes.get(name).node);
    nodes.delete(name);
  },
  count(on) {
    clearInterval(timer);
    if (on) timer = setInterval(tick, options.period * 1000);
  },
  async play(rows, perSecond) {
    const began = Date.now();
    for (const [done, row] of rows.entries()) {
      const early = perSecond ? began + (done * 1000) / perSecond - Date.now() : 0;
      if (early > 5) await pause(early);
      set(...row);
    }
  },
  clock(names, fault) {
    for (const name of names) clocks.set(name, fault === "stuck" ? { stuckAt: Date.now() } : { offset: fault * 1000 });
  },
  async flicker(name, value, seconds) {
    const usual = nodes.get(name).node.readValue().value.value;
    set(name, Date.now(), value, 0);
    await pause(seconds * 1000);
    set(name, Date.now(), usual, 0);
  },
  limitQueues: (size) => (options.longest_queue = size),
  queuesAsked: () => queuesAsked,
  publishingIntervals: () => subscriptions().map((subscription) => subscription.publishingInterval),
  takeSlowed: () => slowedAt.splice(0),
  lastTick: () => lastTick,
  counted: () => count,
  sessions: () => ({ open: server.engine.currentSessionCount, made: sessionsMade }),
  items: () => subscriptions().reduce((sum, subscription) => sum + subscription.monitoredItemCount, 0),
  subscriptions: () => server.engine.currentSubscriptionCount,
  dropSessions(deleteSubscriptions) {
    for (const session of server.engine.getSessions()) {
      server.engine.closeSession(session.authenticationToken, deleteSubscriptions, "Forcing");
    }
  },
  forgetSent: () => subscriptions().forEach((subscription) => subscription._flushSentNotifications()),
  stall(how) {
    for (const subscription of subscriptions()) {
      if (how === "disabled") subscription.setPublishingMode(false);
      if (how === "items") subscription.monitoredItems.forEach((item) => item._stop_sampling());
      if (how === "silent") subscription.process_subscription = subscription._process_keepAlive = () => {};
    }
  },
};

async function main() {
  if (fs.existsSync(journal)) count = JSON.parse(fs.readFileSync(journal, "utf8").trim().split("\n").pop())[1];
  if (options.subscription_life) {
    ua.Subscription.minimumLifetimeDuration = ua.Subscription.maximumLifetimeDuration = options.subscription_life * 1000;
  }
  ua.ServerSecureChannelLayer.g_MinimumSecureTokenLifetime = 100;
  const create = ua.Subscription.prototype.preCreateMonitoredItem;
  ua.Subscription.prototype.preCreateMonitoredItem = function (space, timestamps, request) {
    const wanted = request.requestedParameters;
    if (options.refuses_filters && wanted.filter) {
      const createResult = new ua.MonitoredItemCreateResult({ statusCode: ua.StatusCodes.BadFilterNotAllowed });
      return { createResult, monitoredItemCreateRequest: request };
    }
    queuesAsked.push(wanted.queueSize);
    wanted.queueSize = Math.min(wanted.queueSize, options.longest_queue);
    return create.call(this, space, timestamps, request);
  };
  const modify = ua.MonitoredItem.prototype.modify;
  ua.MonitoredItem.prototype.modify = function (timestamps, wanted) {
    if (options.refuses_slowing) return new ua.MonitoredItemModifyResult({ statusCode: ua.StatusCodes.BadNotSupported });
    slowedAt.push([this.node.nodeId.value, Date.now()]);
    wanted.queueSize = Math.min(wanted.queueSize, options.longest_queue);
    return modify.call(this, timestamps, wanted);
  };
  ua.Subscription.minimumPublishingInterval = options.fastest_publishing;
  if (options.refuses_transfers) {
    const statusCode = ua.StatusCodes.BadUserAccessDenied;
    ua.ServerEngine.prototype.transferSubscription = async () => new ua.TransferResult({ statusCode });
  }
  const manager = (name, automaticallyAcceptUnknownCertificate) =>
    new ua.OPCUACertificateManager({ rootFolder: path.join(options.folder, name), automaticallyAcceptUnknownCertificate });
  server = new ua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: options.port,
    resourcePath: options.path,
    securityModes: options.modes.map((mode) => ua.MessageSecurityMode[mode]),
    securityPolicies: options.policies.map((policy) => ua.SecurityPolicy[policy]),
    serverCertificateManager: manager("pki", options.trusts_clients),
    userCertificateManager: manager("users", true),
    allowAnonymous: !options.users,
    userManager: { isValidUser: (name, password) => options.users?.[name] === password },
    defaultSecureTokenLifetime: options.channel_life * 1000,
    maxConnectionsPerEndpoint: 50,
    serverCapabilities: {
      minSupportedSampleRate: options.fastest_sampling,
      maxSessions: options.max_sessions,
      operationLimits: { maxMonitoredItemsPerCall: options.items_per_call, maxNodesPerRead: options.items_per_call },
    },
  });
  await server.initialize();
  namespace = server.engine.addressSpace.getOwnNamespace();
  server.on("create_session", () => (sessionsMade += 1));
  if (!options.late) commands.addAll();
  await server.start();
  commands.count(options.counting && options.counters.length);
  reply("ready");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, ...parameters] = JSON.parse(line);
    reply(await commands[name](...parameters));
  }
  process.exit(0);
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
