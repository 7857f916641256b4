"""Extend: a formula for the activations that a training step has to keep.

The formula is not here. The check runs the library's model and watches its matrix products.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Generator

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results, Sign
from course_lib.checks.engine.forms import returns_data
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.mistakes import Mistakes, always
from course_lib.checks.exercises.full_stack.measuring import measure
from course_lib.checks.exercises.full_stack.tiny import SEPARATE, TINY
from course_lib.model import TransformerConfig


def measured(part: str, description: str, config: TransformerConfig, *shape: int) -> Case:
    """`shape` is the batch, the source's length and the target's length."""
    count, excesses = measure(config, *shape)
    if config.d_model % config.heads == 0:
        usual, _ = measure(replace(config, d_k=None, d_v=None), *shape)
        excesses = excesses | {"widths-assumed": usual - count}
    arguments = dict(zip(["batch", "source_length", "target_length"], shape, strict=True))
    return Case(part, description, {"config": config} | arguments, {"count": count}, excesses)


def cases(generator: Generator) -> list[Case]:
    batch, source, target, heads, encoders = sizes(generator, 5)
    wide = replace(TINY, vocab_size=37, d_model=8 * heads, heads=heads, d_ff=19)
    deep = replace(wide, encoder_layers=encoders, decoder_layers=encoders % 3 + 2, pre_norm=True)
    shape = (batch, source, target)
    return [
        measured("one", "two tokens on each side", TINY, 1, 2, 2),
        measured("one", "a longer pair", wide, 1, source + 5, source + 5),
        # Each of these differs from the first case in one way, which tells the mistakes apart.
        measured("any", "a longer source than target", TINY, 1, 5, 3),
        measured("any", "a longer target than source", TINY, 1, 1, 7),
        measured("any", "a batch of three pairs", TINY, 3, 2, 2),
        measured("any", "two encoder layers", replace(TINY, encoder_layers=2), 1, 2, 2),
        measured("any", "three decoder layers", replace(TINY, decoder_layers=3), 1, 2, 2),
        measured("any", "pre-norm, with separate tables", SEPARATE, 1, 2, 2),
        measured("any", "sizes that all differ", deep, *shape),
        measured("widths", "narrow keys and wide values", replace(TINY, d_k=1, d_v=5), 1, 3, 2),
        measured("widths", "only d_k is set", replace(wide, d_k=11), *shape),
        measured("widths", "only d_v is set", replace(wide, d_v=13), *shape),
    ]


def varied(config: TransformerConfig) -> dict[str, TransformerConfig]:
    """Configs that change the size of one kind of tensor, and of no other."""
    return {
        "logits": replace(config, vocab_size=config.vocab_size + 1),
        "hidden layers": replace(config, d_ff=config.d_ff + 1),
        "attention weights": replace(config, heads=1),
    }


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    """Also count for the varied configs, which shows the term that a wrong count comes from."""
    count = returns_data("count", int)
    return count(answer, arguments) | {
        term: count(answer, {**arguments, "config": config})["count"]
        for term, config in varied(arguments["config"]).items()
    }


def agrees_with_the_model(case: Case, results: Results) -> Failure | None:
    if results["count"] != case.right["count"]:
        evidence = {"measured": case.right["count"], "your count": results["count"]}
        return Failure("Your count is not what the library's model keeps.", evidence)
    return None


def excess(case: Case, results: Results) -> int:
    return results["count"] - case.right["count"]


def is_out_by(known: str = "", shares: Sequence[float] = (0,), *, short: bool) -> Sign:
    """A sign for the first part: a share of a known excess, and any tensors of d_model a token."""

    def sign(case: Case, results: Results) -> bool:
        tensor = case.arguments["source_length"] * case.arguments["config"].d_model
        rests = [excess(case, results) - round(x * case.context.get(known, 0)) for x in shares]
        fits = any(rest % tensor == 0 for rest in rests)
        return case.part == "one" and fits and (excess(case, results) < 0) == short

    return sign


def remeasured(test: Callable[..., bool]) -> Sign:
    """The test takes the config, a function that measures any config, and the answer's results.

    It is for the cases of the first part that were measured. Others may be far too large to run.
    """

    def sign(case: Case, results: Results) -> bool:
        config, *shape = case.arguments.values()
        is_small = case.part == "one" and bool(case.context)
        return is_small and test(config, lambda other: measure(other, *shape)[0], results)

    return sign


def counts_one_heads_width(config: TransformerConfig, count: Answer, results: Results) -> bool:
    width = config.d_model // config.heads
    in_heads = count(replace(config, d_k=2 * width, d_v=2 * width)) - count(config)
    return results["count"] - count(config) == in_heads // config.heads - in_heads


def leaves_out_the_encoder(config: TransformerConfig, count: Answer, results: Results) -> bool:
    in_encoder = count(replace(config, encoder_layers=2 * config.encoder_layers)) - count(config)
    return results["count"] == count(config) - in_encoder


def miscounts(term: str, config: TransformerConfig, count: Answer, results: Results) -> bool:
    """Whether the count does not change with this term as it should."""
    return results[term] - results["count"] != count(varied(config)[term]) - count(config)


def fails_only_with(test: Callable[..., bool]) -> Sign:
    """The test is given the arguments of a case."""
    return lambda case, results: test(*case.arguments.values())


MISTAKES = Mistakes("stack-trace")
wrong_only_with = MISTAKES.shown_by(fails_only_with, part="any")


def miscount(name: str, explanation: str, section: str = "stack-trace") -> None:
    """A mistake whose excess `measure` gives under the same name."""

    def sign(case: Case, results: Results) -> bool:
        return excess(case, results) == case.context.get(name)

    MISTAKES.add(name, explanation, section=section, sign=sign)


miscount(
    "counted-at-every-use",
    "You count a tensor once for each product that it enters. Where several projections read the "
    "same tensor, it is kept only once.",
    section="multi-head-module",
)
miscount(
    "memory-counted-in-every-layer",
    "You count the memory once for each decoder layer. They all read the same tensor.",
    section="encdec-decoder",
)
miscount("logits-left-out", "You are short by the size of the logits, which the loss needs.")
miscount(
    "weights-left-out",
    "You leave out the attention weights, which enter a product with the values.",
    section="attention-equation",
)
miscount(
    "weights-of-one-head",
    "You count one table of attention weights for each attention block. Every head has its own, so "
    "heads are free in parameters but not in activations.",
    section="multi-head-cost",
)
miscount(
    "scores-counted",
    "You count each table of attention weights twice, perhaps as scores and again as weights. The "
    "scores come out of a product, but do not go into one.",
    section="attention-equation",
)
miscount(
    "widths-assumed",
    "You take the heads together to be `d_model` wide. That is the usual choice, but this config "
    "sets `d_k` or `d_v` to something else.",
    section="multi-head-cost",
)
miscount(
    "one-sentence",
    "Your count is for one pair of sentences. Unlike parameters, activations are needed for every "
    "pair in the batch.",
)
miscount(
    "logits-counted-twice",
    "You are over by the size of the logits. Only the target has them, and only once.",
)
miscount(
    "hidden-layer-left-out",
    "You leave out the feed-forward networks' hidden layers, which enter the second product.",
    section="ffn-width",
)
miscount(
    "hidden-layer-counted-twice",
    "You count each hidden layer twice, perhaps before and after the activation. Only what comes "
    "after it enters a product.",
    section="ffn-width",
)
MISTAKES.add(
    "width-of-one-head",
    "You count the queries, keys, values and blended values of one head. `d_k` and `d_v` are one "
    "head's widths, and every head has its own.",
    section="multi-head-cost",
    sign=remeasured(counts_one_heads_width),
)
MISTAKES.add(
    "encoder-left-out",
    "You are short by all that the encoder's layers keep.",
    sign=remeasured(leaves_out_the_encoder),
)
MISTAKES.add(
    "vectors-left-out",
    "You are short by one or more tensors that have d_model numbers for each token. Go through "
    "what each product reads: a sublayer's input, the queries, keys and values, the blended "
    "values, the memory, and the input of the output head.",
    sign=is_out_by(short=True),
)
MISTAKES.add(
    "vectors-overcounted",
    "You are over by one or more tensors that have d_model numbers for each token. A tensor counts "
    "only if it enters a product, and only once however many it enters. What a sublayer returns "
    "goes into a sum, and not into a product.",
    sign=is_out_by(short=False),
)
MISTAKES.add(
    "an-attention-left-out",
    "You are short by the weights of a whole attention block. An encoder layer has one, and a "
    "decoder layer has two.",
    section="encdec-decoder",
    sign=is_out_by("weights-left-out", [1 / 3, 2 / 3], short=True),
)
MISTAKES.add(
    "a-feed-forward-left-out",
    "You are short by the hidden layer of a feed-forward network. Both kinds of layer have one, "
    "and its second product reads d_ff numbers for each token.",
    section="ffn-width",
    sign=is_out_by("hidden-layer-left-out", [1 / 2, 1], short=True),
)
MISTAKES.add(
    "logits-miscounted",
    "Your count does not grow with `vocab_size` as it should. There is a logit for each target "
    "position and each token, and tables are parameters, which do not count.",
    section="stack-head",
    sign=remeasured(partial(miscounts, "logits")),
)
MISTAKES.add(
    "hidden-layers-miscounted",
    "Your count does not grow with `d_ff` as it should. Each layer keeps that many numbers for "
    "each of its tokens, once, and matrices are parameters, which do not count.",
    section="ffn-width",
    sign=remeasured(partial(miscounts, "hidden layers")),
)
MISTAKES.add(
    "heads-miscounted",
    "Your count does not change with `heads` as it should. Each head of each attention has a "
    "weight for every query and key, while all the other tensors only share out their width.",
    section="multi-head-cost",
    sign=remeasured(partial(miscounts, "attention weights")),
)
wrong_only_with(
    "lengths-mixed-up",
    "You are right only when the two lengths are equal. The memory, and cross-attention's keys and "
    "values, have a row for each source token. All else in the decoder has one for each target "
    "token, and cross-attention's weights have both.",
    lambda config, batch, source, target: source != target,
    section="encdec-cross",
)
wrong_only_with(
    "depths-mixed-up",
    "You are right only with one layer in each stack. Each stack has its own depth, which "
    "multiplies all that is inside its layers and nothing that is outside them.",
    lambda config, *_: config.encoder_layers * config.decoder_layers > 1,
    section="stack-parameters",
)
wrong_only_with(
    "batch-misapplied",
    "You are right only for one pair of sentences. Every tensor has the batch as an axis, once, so "
    "check that it multiplies every term.",
    lambda config, batch, *_: batch > 1,
)
wrong_only_with(
    "settings-counted",
    "Your count changes with `pre_norm`, the ties or the positions. None of those adds a matrix "
    "product, or changes the size of what one reads.",
    lambda config, *_: config.pre_norm,
    section="stack-settings",
)
MISTAKES.add(
    "widths-mixed-up",
    "You are right only when the heads have their usual width. Queries and keys are `d_k` wide in "
    "each head, values and blended values are `d_v`, and either can be set without the other.",
    section="multi-head-cost",
    sign=always,
    part="widths",
)

EXERCISE = Exercise(
    name="kept_activations",
    parts={
        "one": Part("one layer in each stack, and one pair of equal lengths", 5),
        "any": Part("any depths, lengths and batch", 5),
        "widths": Part("heads of any width", 3),
    },
    cases=cases,
    run=run,
    properties=[agrees_with_the_model],
    mistakes=MISTAKES,
    forbidden=["Transformer.forward", "MultiHeadAttention.forward"],
)
