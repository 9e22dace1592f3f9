"""`pip install .` takes the newest libraries, while allotropy keeps the lock file at pandas 2."""

import subprocess
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.timeout(1200)
def test_the_demo_runs_from_a_wheel_on_the_newest_libraries(tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)

    def run(program, *arguments):
        command = [tmp_path / "venv/bin" / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        return done.stdout

    run("pip", "install", CHECKOUT)
    said = run("titerwatch", "demo", "--port", "0", "--exit")

    assert "volume gained" in said.partition("The report says:")[2]
    assert (tmp_path / "demo-output/review/report.html").is_file()
