"""node-opcua as an independent OPC UA server on loopback."""

import json
import shutil
import subprocess
import threading
from pathlib import Path
from queue import Queue

from filelock import FileLock

from rigs.command import free_port, wait_for

NODE = Path(__file__).parent / "node"

DEFAULTS = {
    # name -> first value, or {"value", "time" (ms), "type", "unit", "range"}. None leaves it unset.
    # A list as "value" makes an array. "states" names its numbers, on itself or with "by": "data type".
    "variables": {},
    # Names that all count up every `period` seconds, once `counting`.
    "counters": [],
    "period": 0.1,
    "counting": True,
    # Give the counters random values instead, which `generated` does not know.
    "noise": False,
    # Values kept for each node; the page size forced on readers; one continuation point for ever.
    "history": 0,
    "history_page": 0,
    "history_loops": False,
    # Namespaces to register. The nodes go in the last, or else in the server's own, which is 1.
    "namespaces": [],
    # Start with no nodes, until `call("addAll")`.
    "late": False,
    "modes": ["None", "Sign", "SignAndEncrypt"],
    "policies": ["None", "Basic256Sha256"],
    "trusts_clients": True,
    "users": None,
    "items_per_call": 10_000,
    # node-opcua passes a value's source time on as the server's. This has it give its own.
    "own_stamps": False,
    "refuses_filters": False,
    "refuses_transfers": False,
    "refuses_slowing": False,
    # For items made from then on; `call("limitQueues", n)` changes it.
    "longest_queue": 5000,
    # What follows the port in the addresses of its endpoints.
    "path": "",
    "max_sessions": 10,
    "subscription_life": 0,
    "channel_life": 600,
    # In ms. node-opcua's own default of 50 merges changes that come closer together.
    "fastest_sampling": 0,
    "fastest_publishing": 50,
}


def install_node_packages():
    with FileLock(NODE / "install.lock"):
        if not (NODE / "node_modules" / ".package-lock.json").exists():
            subprocess.run([shutil.which("npm"), "ci", "--no-audit", "--no-fund"], cwd=NODE, check=True)


class NodeServer:
    """A context manager. The variable "R1.pH" is the node `ns=1;s=R1.pH`, in the folder R1."""

    def __init__(self, folder, **options):
        assert options.keys() <= DEFAULTS.keys(), options.keys() - DEFAULTS.keys()
        self.folder = Path(folder)
        self.port = free_port()
        self.url = f"opc.tcp://127.0.0.1:{self.port}"
        self.options = DEFAULTS | options
        self.process = None
        self._turn = threading.Lock()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, **changes):
        """Start, or start again on the same port. Counters go on from where they were."""
        install_node_packages()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.options |= changes
        path = self.folder / "options.json"
        path.write_text(json.dumps(self.options | {"folder": str(self.folder), "port": self.port}))
        self.process = subprocess.Popen(
            ["node", NODE / "server.js", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self._replies = Queue()
        threading.Thread(target=self._listen, args=(self.process.stdout, self._replies), daemon=True).start()
        self._reply()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()

    def call(self, command, *parameters):
        """Run one of the commands in server.js."""
        with self._turn:
            print(json.dumps([command, *parameters]), file=self.process.stdin, flush=True)
            return self._reply()

    def play(self, rows, per_second=None):
        """Set each (name, source time in ns, value, status) in turn. Times are kept to the millisecond."""
        rows = [[name, int(time) // 1_000_000, value, int(status)] for name, time, value, status in rows]
        self.call("play", rows, per_second)

    def set_clock(self, names, fault):
        """Stamp these variables `fault` seconds ahead, or all alike if it is "stuck". 0 mends it.

        `generated` keeps the true times.
        """
        self.call("clock", list(names), fault)

    def flicker(self, name, value, seconds):
        """Show another value for a moment."""
        self.call("flicker", name, value, seconds)

    def items(self):
        """How many monitored items the open sessions have."""
        return self.call("items")

    def last_tick(self):
        """The source time, in ns, of the counters' latest values."""
        return self.call("lastTick") * 1_000_000

    def count_on(self, ticks):
        """Wait until the counters have gone up by this much."""
        goal = self.call("counted") + ticks
        wait_for(lambda: self.call("counted") >= goal)

    def generated(self):
        """For each counter, every {source time in ns: value} that it has had."""
        values = {name: {} for name in self.options["counters"]}
        for line in (self.folder / "generated.jsonl").read_text().splitlines():
            time, count, names = json.loads(line)
            for name in values if names is None else names:
                values[name][time * 1_000_000] = float(count)
        return values

    def _listen(self, output, replies):
        with output, (self.folder / "server.log").open("a", encoding="utf-8", buffering=1) as log:
            for line in output:
                if line.startswith("reply "):
                    replies.put([json.loads(line.removeprefix("reply "))])
                else:
                    log.write(line)
        replies.put([])

    def _reply(self):
        reply = self._replies.get(timeout=280)
        assert reply, (self.folder / "server.log").read_text()[-3000:]
        return reply[0]
