"""Each layout learns a task whose best possible score is known."""

import json
import math
from dataclasses import replace

import pytest
import torch

from course_lib import CourseError, layouts, preset, viz
from course_lib.data import END_ID, START_ID
from course_lib.layouts import LanguageModel, MaskedLanguageModel, SequenceClassifier, TextEncoder

RECIPE = preset("tiny").changed(
    vocab_size=16, d_model=24, d_ff=32, encoder_layers=1, decoder_layers=1, steps=400
)
RUNS = [list(range(first, first + 5)) for first in range(4, 12)]  # eight ways to count to five


@pytest.mark.slow
def test_a_language_model_is_unsure_only_of_the_first_token():
    model = LanguageModel(RECIPE.model)
    layouts.train_language_model(model, RUNS, RECIPE)
    assert layouts.perplexity(model, RUNS) == pytest.approx(8 ** (1 / 6), rel=0.02)
    assert layouts.generate(model, [START_ID, 6], 9, temperature=0, end_id=END_ID) == [7, 8, 9, 10]


def test_perplexity_is_the_same_in_any_batches():
    model, sentences = LanguageModel(RECIPE.model), [[4], [5, 6, 7, 8, 9]]
    short, long = (layouts.perplexity(model, [sentence]) for sentence in sentences)
    assert layouts.perplexity(model, sentences) == pytest.approx((short**2 * long**6) ** (1 / 8))


@pytest.mark.slow
def test_a_masked_model_fills_a_gap_from_its_right():
    model = MaskedLanguageModel(TextEncoder(RECIPE.model))
    layouts.train_masked_model(model, RUNS * 12, RECIPE)
    gapped = layouts.as_batch([[layouts.MASK_ID, *run[1:]] for run in RUNS])
    assert model(gapped)[:, 1].argmax(dim=-1).tolist() == [run[0] for run in RUNS]


@pytest.mark.slow
def test_a_classifier_learns_what_a_bag_of_words_cannot():
    sentences, labels = RUNS + [run[::-1] for run in RUNS], [0] * 8 + [1] * 8
    model = SequenceClassifier(TextEncoder(RECIPE.model), 2)
    layouts.train_classifier(model, sentences, labels, RECIPE)
    assert layouts.classify(model, sentences) == labels


def test_hidden_tokens_follow_berts_shares():
    tokens = layouts.as_batch([[7] * 200] * 300 + [[7]] * 50)
    damaged, chosen = layouts.hide_tokens(tokens, 1000)
    assert torch.equal(damaged[~chosen], tokens[~chosen]) and (tokens[chosen] == 7).all()
    assert chosen.sum() / (tokens == 7).sum() == pytest.approx(0.15, abs=0.01)
    shares = [(damaged[chosen] == each).float().mean() for each in (layouts.MASK_ID, 7)]
    assert shares == pytest.approx([0.8, 0.1], abs=0.02)


@pytest.mark.parametrize(
    ("sentences", "labels", "cause"),
    [
        ([], [], "no sentences"),
        ([[4]], [0, 1], "2 labels"),
        ([[4]], [2], "at most 1"),
    ],
)
def test_bad_examples(sentences, labels, cause):
    model = SequenceClassifier(TextEncoder(RECIPE.model), 2)
    with pytest.raises(CourseError, match=cause):
        layouts.train_classifier(model, sentences, labels, RECIPE)


def classifier(config):
    return SequenceClassifier(TextEncoder(config), 2)


USES = {
    "perplexity": lambda config, text: layouts.perplexity(LanguageModel(config), text),
    "classify": lambda config, text: layouts.classify(classifier(config), text),
    "train_classifier": lambda config, text: layouts.train_classifier(
        classifier(config), text, [0], RECIPE
    ),
    "train_language_model": lambda config, text: layouts.train_language_model(
        LanguageModel(config), text, RECIPE
    ),
    "train_masked_model": lambda config, text: layouts.train_masked_model(
        MaskedLanguageModel(TextEncoder(config)), text, RECIPE
    ),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("sentences", "pad_id", "cause"),
    [
        (["A dog"], 0, "token ids"),
        ([4], 0, "list of sentences"),
        ([[4, 16]], 0, "id 16, but the model has only 16"),
        ([[4, -1]], 0, "id -1"),
        ([[4, 0]], 0, "padding token"),
        ([[4, 5]], 5, "padding token, id 5"),
    ],
)
def test_sentences_must_suit_the_model(use, sentences, pad_id, cause):
    with pytest.raises(CourseError, match=cause):
        USES[use](replace(RECIPE.model, pad_id=pad_id), sentences)


def test_a_rate_of_hiding_is_not_a_percentage():
    with pytest.raises(CourseError, match="rate"):
        layouts.hide_tokens(layouts.as_batch(RUNS), 16, rate=15)


def test_given_val_the_checkpoint_with_its_lowest_loss_is_kept(tmp_path):
    model, backwards = LanguageModel(RECIPE.model), [run[::-1] for run in RUNS]
    recipe = RECIPE.changed(steps=60, warmup_steps=20, checkpoints=20)
    layouts.train_language_model(model, RUNS, recipe, val=backwards, out=tmp_path)
    history = json.loads((tmp_path / "history.json").read_text())
    losses = [entry["loss"] for entry in history["validation"]]
    assert min(losses) < losses[-1] - 0.5
    assert layouts.perplexity(model, backwards) == pytest.approx(math.exp(min(losses)))
    assert viz.plot_history(history).axes[0].get_ylabel() == "loss"


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_every_task_learns_in_16_bits(precision):
    def losses(precision):
        torch.manual_seed(0)
        recipe = RECIPE.changed(steps=5, warmup_steps=1)
        masked = MaskedLanguageModel(TextEncoder(recipe.model))
        options = {"recipe": recipe, "precision": precision}
        return [
            *layouts.train_language_model(LanguageModel(recipe.model), RUNS, **options),
            *layouts.train_masked_model(masked, RUNS, rate=0.5, **options),
            *layouts.train_classifier(classifier(recipe.model), RUNS, [0, 1] * 4, **options),
        ]

    low, full = losses(precision), losses("float32")
    assert low != full and low == pytest.approx(full, rel=0.1)


@pytest.mark.parametrize("positions", ["sinusoidal", "rotary", "learned"])
@pytest.mark.slow
def test_generation_goes_on_past_the_longest_text_that_was_learned(positions):
    def counting(first, length):
        return [4 + (first + place) % 12 for place in range(length)]

    recipe = RECIPE.changed(positions=positions, max_positions=20, steps=150)
    model = LanguageModel(recipe.model)
    layouts.train_language_model(model, [counting(first, 8) for first in range(12)], recipe)
    stored = LanguageModel(recipe.model)
    stored.load_state_dict(model.state_dict())
    prompt = [START_ID, *counting(0, 10)]
    assert layouts.generate(stored, prompt, 60, temperature=0) == counting(10, 60)


def test_weights_stored_without_that_length_still_load():
    model = LanguageModel(RECIPE.model)
    weights = dict(model.named_parameters(remove_duplicate=False))
    assert not LanguageModel(RECIPE.model).load_state_dict(weights).missing_keys
