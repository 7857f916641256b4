import json
import math

import pytest
import torch
from torch.testing import assert_close

from course_lib import CourseError, TextGenerator
from course_lib.language import (
    finetune,
    group_advantages,
    train_on_preferences,
    train_on_rewards,
)
from course_lib.language.objective import to_predict
from course_lib.language.preferences import Preference, Preferring
from course_lib.language.rewards import Attempt, Reinforcing

TOKENS = torch.arange(20)[None]
PAIRS = [{"prompt": f"Say {n}", "chosen": "a dog", "rejected": "the cat sat"} for n in range(60)]
PROMPTS = [f"Say {n}" for n in range(60)]
ANSWERS = [([5, 6, 7, 8, 9], 2), ([5, 6, 10], 2), ([11, 12, 13, 14], 3), ([11, 12, 13, 9, 9, 1], 3)]
GUESSES = [to_predict(ids, [n >= start for n in range(len(ids))]) for ids, start in ANSWERS]


def brief(steps, rate=0.01):
    return {"changes": {"steps": steps, "peak_rate": rate}, "verbose": False}


def by_hand(model, ids, start):
    """The log-probability of each token from `start` on, one at a time."""
    steps = range(start, len(ids))
    return torch.stack(
        [model(torch.tensor([ids[:n]]))[0, -1].log_softmax(0)[ids[n]] for n in steps]
    )


@pytest.fixture
def moved(llama):
    data = [{"prompt": "A", "completion": "dog"}]
    return finetune(llama, data, full=True, **brief(2, 0.003)).generator.model


@pytest.mark.parametrize("tuned", [True, False])
def test_the_loss_of_dpo_is_the_papers(llama, moved, tuned):
    gain = [(by_hand(moved, *x) - by_hand(llama.model, *x)).sum() for x in ANSWERS]
    expected = sum(torch.log(1 + torch.exp(-0.3 * (gain[n] - gain[n + 1]))) for n in (0, 2))
    pairs = [Preference(*GUESSES[:2]), Preference(*GUESSES[2:])]
    assert_close(Preferring(moved, llama.model, 0.3, tuned)(pairs), expected, atol=1e-4, rtol=0)


def test_the_gradient_of_grpo_is_that_of_the_papers_clipped_objective(llama, moved):
    advantages, expected = [1.0, -1.0, 0.5, -2.0], 0
    for answer, advantage in zip(ANSWERS, advantages, strict=True):
        own, reference = by_hand(moved, *answer), by_hand(llama.model, *answer).detach()
        ratio, odds = (own - own.detach()).exp(), (reference - own).exp()
        gain = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
        expected -= (gain - 0.3 * (odds - odds.log() - 1)).mean()
    ours = Reinforcing(moved, llama.model, 0.3)(list(map(Attempt, GUESSES, advantages)))
    found = [torch.autograd.grad(loss, list(moved.parameters())) for loss in (ours, expected)]
    assert_close(found[0], found[1], atol=1e-4, rtol=1e-3)


def test_advantages():
    found = group_advantages(torch.tensor([[0.0, 4.0, 0.0, 4.0], [7.0, 7.0, 7.0, 7.0]]))
    assert_close(found, torch.tensor([[-1.0, 1, -1, 1], [0, 0, 0, 0]]))


def test_preferences_start_from_a_tie_and_are_learned(llama):
    first = train_on_preferences(llama, PAIRS, **brief(1)).history["train"][0]
    assert first["loss"] == pytest.approx(math.log(2), abs=1e-5)
    last = train_on_preferences(llama, PAIRS, **brief(12)).history["validation"][-1]
    assert last["accuracy"] == 1 and last["loss"] < 0.2


def letters(prompt, answer):
    return sum(map(str.islower, answer)) / 10


def test_the_reward_climbs(llama):
    def mean_reward(generator):
        answers = generator.chat(PROMPTS, 4, seed=0)
        return sum(map(letters, PROMPTS, answers)) / len(PROMPTS)

    tuned = train_on_rewards(llama, PROMPTS, letters, max_tokens=4, **brief(60)).generator
    assert mean_reward(tuned) > 2 * mean_reward(llama)


def test_the_reward_is_given_each_example_as_it_was_written(llama, tmp_path):
    examples, seen = [{"prompt": "2 + 2", "solution": 4}], []
    (file := tmp_path / "sums.jsonl").write_text(json.dumps(examples[0]))
    train_on_rewards(llama, file, lambda *x: seen.append(x) or 0, max_tokens=3, **brief(1))
    assert [example for example, _ in seen] == examples * 8 and len({text for _, text in seen}) > 1


RUNS = {
    "preferences": lambda model, **x: train_on_preferences(model, PAIRS, **x),
    "rewards": lambda model, **x: train_on_rewards(model, PROMPTS, letters, max_tokens=3, **x),
}


@pytest.mark.parametrize("kind", RUNS)
def test_a_stopped_run_resumes_exactly(llama, tmp_path, stop_at, kind):
    whole = RUNS[kind](llama, **brief(4)).generator
    stop_at(2)
    with pytest.raises(KeyboardInterrupt):
        RUNS[kind](llama, out=tmp_path, **brief(4))
    with pytest.raises(CourseError, match="beta="):
        RUNS[kind](llama, out=tmp_path, resume=True, beta=0.5, **brief(4))
    RUNS[kind](llama, out=tmp_path, resume=True, **brief(4))
    assert torch.equal(TextGenerator.load(tmp_path).model(TOKENS), whole.model(TOKENS))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda g: train_on_preferences(g, [{"prompt": "A", "chosen": "b"}]),
            "example 1: expected",
        ),
        (lambda g: train_on_preferences(g, [PAIRS[0] | {"rejected": "a dog"}]), "are the same"),
        (lambda g: train_on_rewards(g, ["A"], lambda *_: None), "finite number, not None"),
        (lambda g: train_on_rewards(g, ["A"], letters, group=1), "group must be"),
    ],
)
def test_mistakes(llama, call, cause):
    with pytest.raises(CourseError, match=cause):
        call(llama)
