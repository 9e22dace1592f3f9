import json

import numpy as np
import pandas as pd
import pytest

import titerwatch as package
from rigs.browser import chromium
from rigs.command import titerwatch
from titerwatch.simulator.campaign import inline_table
from titerwatch.simulator.culture import simulate

START = pd.Timestamp("2026-03-01 08:00+01:00")


def table(seed):
    run = simulate(seed)
    frame = pd.DataFrame(run.batch.values, columns=run.batch.tags).rename(columns={"volume": "volume [L]"})
    frame.insert(0, "timestamp", START + pd.to_timedelta(run.batch.time, "s"))
    return frame, [feed.start for feed in run.truth.feeds]


def seconds(transitions, key):
    return [(pd.Timestamp(each[key]) - START).total_seconds() for each in transitions]


def steps(result):
    return [each for each in result["transitions"] if each["kind"] == "step"]


def stepped():
    return pd.DataFrame({"Time (h)": 5 + np.arange(200) / 2, "level": 3.0 * (np.arange(200) >= 80)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inline")
    for seed in range(4):
        table(seed)[0].to_csv(folder / f"B{seed}.csv", index=False)
    return folder


def test_json_has_each_feed_in_the_files_own_zone(folder):
    result = json.loads(titerwatch("phases", folder / "B0.csv", "--json").stdout)
    assert [each["kind"] for each in result["transitions"]] == ["regime", *["step"] * 4]
    assert seconds(steps(result), "start") == pytest.approx(table(0)[1], abs=600)
    for each in steps(result):
        assert (each["batch"], each["detected_at"], each["start"][-6:]) == ("B0", None, "+01:00")
        assert "volume [L]" in each["tags"]
    assert [each["end"] for each in result["phases"][:5]] == [each["start"] for each in result["transitions"]]
    assert result["phases"][0]["start"] == START.isoformat()


def test_text_says_what_moved_and_what_was_chosen(folder):
    text = titerwatch("phases", folder).stdout
    assert text.count("5 transitions, 6 detected phases") == 4
    assert "volume +7" in text
    assert "threshold 8" in text


def test_online_with_history_detects_each_feed_soon_and_leaves_the_batch_itself_out(folder):
    result = json.loads(
        titerwatch("phases", folder / "B0.csv", "--online", "--history", folder, "--json").stdout
    )
    delays = np.subtract(seconds(steps(result), "detected_at"), table(0)[1])
    assert 0 < np.median(delays) < 600
    assert result["choices"][0]["earlier_batches"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sensitivity", "0"], "sensitivity must be a number above 0"),
        (["--plot", "plot.png"], "ends in .html"),
        (["--history", "nowhere"], "nowhere"),
    ],
)
def test_bad_input_gives_one_message(folder, options, message):
    done = titerwatch("phases", folder / "B0.csv", *options, status=2)
    assert message in done.stderr
    assert not done.stdout


def test_the_function_gives_the_commands_answer_and_dataframes(tmp_path):
    stepped().to_csv(tmp_path / "batch.csv", index=False)
    result = package.phases(stepped())
    assert result == json.loads(titerwatch("phases", tmp_path / "batch.csv", "--json").stdout)
    assert result.transitions[["start", "end"]].to_numpy().tolist() == [[44.5, 45]]
    assert result.phases["end"].tolist() == [44.5, 104.5]


def test_the_function_takes_several_batches_and_a_list_as_history():
    frames = [inline_table(simulate(seed).batch) for seed in range(3)]
    result = package.phases({"A": frames[0], "B": frames[1]}, history=frames[2:], ignore=["volume"])
    assert result.transitions.query("kind == 'step'")["batch"].tolist() == ["A", "B"]


def test_history_of_another_plant_is_refused():
    with pytest.raises(package.InputError, match="none of batch batch's tags"):
        package.phases(stepped(), history=stepped().rename(columns={"level": "pH"}) * 2)


def test_much_missing_data_brings_a_warning():
    frame = stepped().assign(pH=np.where(np.arange(200) < 100, 7.0, np.nan))
    assert "pH (50%)" in package.phases(frame)["warnings"][0]


@pytest.mark.parametrize("options", [{}, {"online": True}, {"method": "paper"}], ids=str)
def test_the_plot_draws_tags_distance_and_bands_with_names_as_text(tmp_path, options):
    frame = table(0)[0].rename(columns={"temperature": "<b>T</b></script>"})
    result = package.phases(frame, plot=tmp_path / "plot.html", **options)
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "plot.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert page.locator(".scatterlayer .trace").count() == 9 + 2
        assert page.locator(".layer-below .shapelayer path").count() == len(result["transitions"])
        assert "<b>T</b></script>" in page.locator(".annotation-text").all_text_contents()


def test_a_table_of_one_row_is_refused(tmp_path):
    stepped()[:1].to_csv(tmp_path / "B1.csv", index=False)
    assert "only one sample" in titerwatch("phases", tmp_path / "B1.csv", status=2).stderr


def test_a_tag_that_leaves_its_range_is_said_to_have_left_it():
    frame = stepped().assign(level=37 + 8.0 * (np.arange(200) >= 80))
    result = package.phases(frame, ranges={"level": (30, 40)})
    assert result["transitions"] == []
    assert "level left its range of 30 to 40 at 45.0" in result["warnings"][0]
