"""Ctrl-C never prints a traceback."""

import signal
import subprocess
import sys
import time

import pytest

from rigs.command import wait_for
from rigs.daemon import DaemonProcess

# Presses Ctrl-C when the module named first is imported, or in a destructor that runs then.
PRESSING = """
import runpy, signal, sys

class Pressing:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def watch(event, arguments):
    if event == "import" and arguments[0] == module:
        Pressing() if where == "destructor" else signal.raise_signal(signal.SIGINT)

module, where = sys.argv.pop(1), sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(watch)
runpy.run_module("titerwatch", run_name="__main__")
"""


def interrupted(*arguments):
    command = [sys.executable, "-c", PRESSING, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize("module", ["typer", "numpy", "pyarrow.lib"])
def test_it_ends_a_command_that_is_still_loading(module, tmp_path):
    done = interrupted(module, "import", "inspect", tmp_path)
    assert done.returncode in (130, -signal.SIGINT)
    assert done.stderr.strip() == ""


def test_it_is_quiet_where_python_can_only_report_it():
    assert interrupted("typer", "destructor", "--version").stderr == ""


def test_the_daemon_stops_cleanly_however_often_it_is_pressed(tmp_path):
    (tmp_path / "plant.toml").write_text("web.port = 0")
    with DaemonProcess(tmp_path / "plant.toml") as daemon:
        wait_for(lambda: "Console:" in daemon.log)
        while daemon.process.poll() is None:
            daemon.process.send_signal(signal.SIGINT)
            time.sleep(0.002)
    assert daemon.process.returncode in (0, -signal.SIGINT)
    assert "Traceback" not in daemon.log
