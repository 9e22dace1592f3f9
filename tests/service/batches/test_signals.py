from random import Random

import pytest

from rigs.plants import T0
from titerwatch.errors import InputError
from titerwatch.service.batches import actions
from titerwatch.service.batches.signals import follow_signal
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.audit import Actor

HOUR = 3600 * SECOND
A_SECOND = 1 / 3600
A_YEAR = 365 * 24
BOTH = 'id_tag = "batch"\nrunning = { tag = "state", equals = ["Run", "Hold"] }'


def play(plant, *changes, until):
    for hour, tag, value in changes:
        plant.signal(tag, value, T0 + round(hour * HOUR))
    plant.reach(T0 + round(until * HOUR))


def spans(plant):
    return [
        (b.id, (b.start - T0) // HOUR, b.end and (b.end - T0) // HOUR) for b in plant.records.batches.all()
    ]


def test_an_id_tag_starts_and_ends_batches_at_their_source_times(bench):
    plant = bench()
    play(
        plant,
        (0, "batch", "Idle"),
        (1, "batch", "A"),
        (3, "batch", "B"),
        (5, "batch", ""),
        (6, "batch", 1234),
        until=7,
    )
    assert spans(plant) == [("A", 1, 3), ("B", 3, 5), ("1234", 6, None)]
    assert [due.batch for due in plant.records.reports.due(T0)] == ["A", "B"]


def test_nothing_past_the_watermark_acts_yet(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (1, "batch", "A"), (3, "batch", ""), until=2)
    assert spans(plant) == [("A", 1, None)]
    plant.restart()
    play(plant, until=4)
    assert spans(plant) == [("A", 1, 3)]


def test_a_signal_that_arrives_behind_the_watermark_still_acts(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (1, "batch", "A"), until=5)
    play(plant, (3, "batch", ""), until=6)
    assert spans(plant) == [("A", 1, 3)]


def test_a_running_state_names_batches_by_unit_and_time(bench):
    plant = bench(signal='running = { tag = "state", equals = ["Run", "Hold"] }')
    play(plant, (0, "state", "Idle"), (1, "state", "RUN"), (2, "state", "hold"), (4, "state", "CIP"), until=5)
    assert spans(plant) == [("R1-20260301-010000", 1, 4)]


def test_culture_lies_within_the_batch(bench):
    plant = bench(signal='id_tag = "batch"\nculture = "culture"')
    idle = [(0, "batch", ""), (0, "culture", False)]
    play(
        plant,
        *idle,
        (1, "batch", "A"),
        (3, "culture", True),
        (6, "culture", False),
        (8, "batch", ""),
        until=9,
    )
    batch = plant.records.batches.get("A")
    assert (batch.culture_start, batch.culture_end) == (T0 + 3 * HOUR, T0 + 6 * HOUR)


def test_a_cleaning_run_without_inoculation_gets_no_report(bench):
    plant = bench(signal='id_tag = "batch"\nculture = "culture"')
    play(plant, (0, "batch", ""), (0, "culture", False), (1, "batch", "CIP"), (2, "batch", ""), until=3)
    assert spans(plant) == [("CIP", 1, 2)]
    assert plant.records.reports.due(T0) == []


def test_a_start_that_was_not_seen_is_marked_until_it_is_corrected(bench):
    plant = bench()
    play(plant, (5, "batch", "A"), until=6)
    assert not plant.records.batches.get("A").start_seen
    actions.correct(plant.site, "A", Actor("me", "from the log"), times={"start": "2026-03-01 02:00"})
    assert plant.records.batches.get("A").start_seen
    assert spans(plant) == [("A", 2, None)]


def test_a_batch_ended_by_hand_stays_ended(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (1, "batch", "A"), until=3)
    actions.mark(plant.site, "A", "end", Actor("me"), at="2026-03-01 02:00")
    play(plant, (4, "batch", "A"), until=5)
    assert spans(plant) == [("A", 1, 2)]


@pytest.mark.parametrize(
    ("tag", "off", "on", "seconds"),
    [("batch", "", "A", 0.1), ("batch", "B", "A", 0.1), ("state", "", "Run", 1), ("culture", 0, 1, 1)],
)
def test_a_flicker_leaves_no_trace(bench, tag, off, on, seconds):
    plant = bench(signal=f'{BOTH}\nculture = "culture"')
    play(plant, (0, "batch", ""), (0, "state", "Run"), (1, "culture", 1), (1, "batch", "A"), until=1.5)
    trail = plant.records.audit.entries()
    play(plant, (2, tag, off), until=2 + seconds / 2 * A_SECOND)
    play(plant, (2 + seconds * A_SECOND, tag, on), until=2 + 1.5 * seconds * A_SECOND)
    play(plant, until=3)
    assert spans(plant) == [("A", 1, None)]
    assert (plant.records.audit.entries(), plant.records.reports.due(T0)) == (trail, [])


def test_an_id_that_only_flickers_makes_no_batch(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (1, "batch", "A"), until=1 + 0.05 * A_SECOND)
    play(plant, (1 + 0.1 * A_SECOND, "batch", ""), until=2)
    assert spans(plant) == []


def test_a_change_is_recorded_once_it_has_lasted_though_nothing_more_arrives(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (1, "batch", "A"), (2, "batch", ""), until=2 + A_SECOND)
    assert spans(plant) == [("A", 1, None)]
    plant.restart()
    play(plant, until=2 + 2 * A_SECOND)
    assert (spans(plant), plant.records.progress.arrivals()) == ([("A", 1, 2)], [])


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("", [("A", 1, 5), ("A (R1)", 8, None)]), ('resume_within = "4h"', [("A", 1, None)])],
)
def test_a_short_break_resumes_the_batch_and_a_second_run_gets_its_own(bench, setting, expected):
    plant = bench(signal=f'id_tag = "batch"\n{setting}')
    play(plant, (0, "batch", ""), (1, "batch", "A"), (2, "batch", ""), until=2.1)
    play(plant, (2.2, "batch", "A"), (5, "batch", ""), until=6)
    play(plant, (8, "batch", "A"), until=9)
    assert spans(plant) == expected


@pytest.mark.parametrize("back_to", [5 + A_SECOND, 4.9, 4 + A_SECOND, 3, 0.5])
def test_a_watermark_that_goes_back_at_a_restart_undoes_nothing(bench, back_to):
    plant = bench(signal='id_tag = "batch"\nculture = "culture"')
    play(plant, (0, "batch", ""), (0, "culture", 0), (1, "batch", "A"), (2, "culture", 1), until=3)
    play(plant, (4, "culture", 0), (5, "batch", ""), until=6)
    trail = plant.records.audit.entries()
    for until in (back_to, 5 + A_SECOND, 7):
        plant.intake.advance({"R1": T0 + round(until * HOUR)})
        plant.records.progress.recheck_signal("R1")
        play(plant, until=until)
    assert (spans(plant), plant.records.audit.entries()) == ([("A", 1, 5)], trail)


def test_an_id_that_comes_after_later_ones_gets_its_batch(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (1, "batch", "A"), (7, "batch", "C"), until=8)
    play(plant, (3, "batch", ""), (4, "batch", "B"), until=9)
    assert spans(plant) == [("A", 1, 3), ("B", 4, 7), ("C", 7, None)]


def test_batches_are_recorded_again_after_an_end_that_a_wrong_clock_put_a_year_ahead(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (1, "batch", "A"), (A_YEAR, "batch", ""), until=A_YEAR + 1)
    assert spans(plant) == [("A", 1, A_YEAR)]
    play(plant, (4, "batch", "B"), (6, "batch", ""), (7, "batch", "C"), until=8)
    assert spans(plant) == [("A", 1, 4), ("B", 4, 6), ("C", 7, None)]


def test_a_batch_that_a_wrong_clock_started_a_year_ahead_gets_out_of_the_way(bench):
    plant = bench()
    play(plant, (0, "batch", ""), (A_YEAR, "batch", "A"), until=A_YEAR + 0.01)
    play(plant, (4, "batch", "B"), until=5)
    assert spans(plant) == [("B", 4, None), ("A", A_YEAR, A_YEAR)]
    assert "has not come" in plant.records.batches.get("A").excluded
    assert [alert.kind for alert in plant.records.alerts.open()] == ["batch signal"]


def test_a_batch_started_by_hand_warns_of_the_id_that_it_hides(bench):
    plant = bench()
    play(plant, (0, "batch", ""), until=1)
    actions.start(plant.site, "R1", "mine", Actor("me"), at="2026-03-01 01:00")
    play(plant, (2, "batch", "A"), until=3)
    play(plant, until=4)
    (alert,) = plant.records.alerts.open()
    assert "shows batch A, which is recorded as mine" in alert.text
    assert spans(plant) == [("mine", 1, None)]
    actions.mark(plant.site, "mine", "end", Actor("me"), at="2026-03-01 02:00")
    play(plant, until=5)
    assert spans(plant) == [("mine", 1, 2), ("A", 2, None)]


def test_a_batch_started_by_hand_ends_with_the_run_that_follows(bench):
    plant = bench()
    play(plant, (0, "batch", ""), until=1)
    actions.start(plant.site, "R1", "A", Actor("me"), at="2026-03-01 01:00")
    play(plant, (2, "batch", "A"), (4, "batch", ""), until=5)
    assert (spans(plant), plant.records.alerts.open()) == ([("A", 1, 4)], [])


def test_states_match_by_the_names_of_an_enumeration_even_if_those_come_later(bench):
    plant = bench(signal=BOTH)
    play(plant, (0, "batch", "A"), (0, "state", 0), (1, "state", 1), until=1.01)
    assert spans(plant) == []
    plant.records.tags.note_state_names("R1", "state", {0: "Idle", 1: "Run", 2: "Hold"})
    play(plant, (2, "state", 2), (4, "state", 0), until=5)
    assert spans(plant) == [("A", 1, 4)]


def test_a_signals_product_takes_the_spelling_of_the_settings_or_of_earlier_batches(bench):
    settings = 'specification = [{ name = "titer", product = "mAb 1", low = 3 }]'
    plant = bench(settings, signal='id_tag = "batch"\nproduct_tag = "state"')
    for hour, product in enumerate(("MAB  1", "Fab", "FAB ")):
        play(plant, (9 * hour, "state", product), (9 * hour, "batch", f"B{hour}"), until=9 * hour + 8)
    assert [each.product for each in plant.records.batches.all()] == ["mAb 1", "Fab", "Fab"]


def test_the_product_is_the_one_shown_at_the_start(bench):
    plant = bench(signal='id_tag = "batch"\nproduct_tag = "state"')
    play(plant, (0, "batch", ""), (0, "state", "old"), (1, "batch", "A"), until=1.1)
    play(plant, (1.2, "state", "mAb"), until=2)
    play(plant, (6, "state", "next"), until=7)
    play(plant, (8, "batch", "B"), until=12)
    assert [each.product for each in plant.records.batches.all()] == ["mAb", "next"]


@pytest.mark.parametrize("seed", range(8))
def test_the_records_do_not_depend_on_how_the_signal_arrived(bench, seed):
    """True batches with flicker and repeats, followed in random steps and then once more from the start."""
    random, plant = Random(seed), bench(signal=BOTH)
    changes, truth, hour = [(0, "batch", ""), (0, "state", "Idle")], [], 1
    for name in "ABCDEF":
        end = hour + random.randint(1, 5)
        truth.append((name, hour, end))
        changes += [
            (hour, "batch", name),
            (hour, "state", "Run"),
            (end, *random.choice([("state", "Idle"), ("batch", "")])),
        ]
        for slot in random.sample(range(1, 20), 6):
            at = hour + (end - hour) * slot / 20
            tag, off, on = random.choice(
                [("batch", "X", name), ("batch", "", name), ("state", "", "Run"), ("state", "Hold", "Run")]
            )
            changes += [(at, tag, off), (at + random.uniform(0.05, 1.9) * A_SECOND, tag, on)]
        hour = end + random.randint(0, 2)
    changes.sort(key=lambda change: change[0])
    while changes:
        step = [changes.pop(0) for _ in range(min(len(changes), random.randint(1, 4)))]
        play(
            plant,
            *step,
            until=min(step[-1][0] + random.choice([A_SECOND, 1]), changes[0][0] if changes else 99),
        )
    play(plant, until=99)
    assert spans(plant) == truth
    trail = plant.records.audit.entries()
    follow_signal(plant.site, "R1", 0, T0 + 99 * HOUR)
    assert plant.records.audit.entries() == trail


@pytest.mark.parametrize(("equals", "on", "off"), [('"2"', 2, 3), ("2", "2", "3"), ('"True"', True, False)])
def test_a_state_matches_whether_it_is_written_as_text_or_as_a_number(bench, equals, on, off):
    plant = bench(signal=f'running = {{ tag = "state", equals = {equals} }}')
    play(plant, (0, "state", off), (1, "state", on), (2, "state", off), until=3)
    assert [span[1:] for span in spans(plant)] == [(1, 2)]


def test_a_time_in_the_future_is_refused(bench):
    plant = bench()
    actions.start(plant.site, "R1", "A", Actor("me"))
    with pytest.raises(InputError, match="in the future"):
        actions.mark(plant.site, "A", "end", Actor("me"), at="2126-03-01 02:00")


def test_replacing_a_lot_needs_a_reason_and_adding_one_does_not(bench):
    plant = bench()
    actions.start(plant.site, "R1", "A", Actor("me"))
    for material in ("medium", "feed"):
        actions.correct(plant.site, "A", Actor("me"), lots={material: "L1"})
    with pytest.raises(InputError, match="reason"):
        actions.correct(plant.site, "A", Actor("me"), lots={"medium": "L2"})
