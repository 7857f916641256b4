"""The runner, the baselines and the meter on which the recorded experiments rest."""

import json
import math
import sys
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

import experiments
from studies import STUDIES, Job, ablations, cost, counting


def test_finished_runs_are_skipped_and_changed_ones_are_not(tmp_path, monkeypatch):
    for module in ("experiments", "records"):
        monkeypatch.setattr(f"{module}.RESULTS", tmp_path)
    jobs = [Job("first", {"size": 1}, print, seed) for seed in range(3)]
    monkeypatch.setitem(STUDIES, "news", lambda: jobs)

    def left():
        return CliRunner().invoke(experiments.main, ["news", "--list"]).output.splitlines()

    for job, score in zip(jobs, (1, 4), strict=False):
        experiments.add_to_record("news", job, {"score": score, "example": "text"})
    assert left() == ["news first, seed 2"]
    assert experiments.recorded("news")["first"]["mean"] == {"score": 2.5}
    jobs[:] = [Job("first", {"size": 2}, print, seed) for seed in range(2)]
    experiments.add_to_record("news", jobs[1], {"score": 7})
    assert left() == ["news first, seed 0"]
    assert experiments.recorded("news")["first"]["mean"] == {"score": 7}


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.slow
def test_records_are_of_todays_settings(study):
    settings = {job.name: json.loads(json.dumps(job.settings)) for job in STUDIES[study]()}
    assert settings == {job.name: job.settings for job in STUDIES[study]()}
    for name, entry in experiments.recorded(study).items():
        assert entry["settings"] == settings[name]


def test_the_modern_parts_are_given_equal_parameters():
    widths = {job.name: job.settings["d_ff"] for job in ablations.modern()}
    assert widths["swiglu"] == 170 and widths["rotary"] == 256 and widths["grouped_query"] == 304


def test_kneser_ney_by_hand():
    # After the start: 4 twice. Lower down, 4, 5 and 6 each follow one token, and the end two.
    def lower(contexts):
        return (contexts - 0.75 + 0.75 * 4 / 10) / 5

    chances = [(1.25 + 0.75 * lower(1)) / 2, (0 + 0.75 * 2 * lower(2)) / 2]
    ours = counting.ngram_perplexity([[4, 5], [4, 6]], [[4]], 2, vocab_size=10)
    assert ours == pytest.approx(math.prod(chances) ** -0.5)


def test_the_counting_guessers():
    train = [[4, 5, 6], [4, 7, 8], [4, 7, 8]]
    assert counting.guess_from_neighbours(train, [[4, 9, 6], [4, 9, 9]])[1::3] == [5, 7]
    assert counting.by_first_tokens(train, [0, 1, 1], [[4, 5, 9], [9]]) == [0, 1]
    assert counting.naive_bayes(train, [0, 1, 1], [[6, 5], [9]]) == [0, 1]


def test_peak_memory_counts_what_is_held_at_once():
    x = torch.ones(1000)
    with cost.PeakMemory() as memory:
        y = (x + 1).view(10, 100).sin().cos().add_(1)
    assert (memory.peak, memory.held, y.numel()) == (8000, 4000, 1000)
