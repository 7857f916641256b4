"""What the two exercises that make a larger copy of a trained model have in common."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import torch
from torch import Generator, Tensor, nn

from course_lib.checks.engine.draws import unnoticed_draws
from course_lib.checks.engine.exercise import Answer, Case, Failure, Results, Tensors
from course_lib.checks.engine.forms import WrongForm, wrong_return
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.modules import shapes_of, structure_mistakes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.full_stack import tiny, tying
from course_lib.checks.exercises.full_stack.tiny import TABLES
from course_lib.model import TransformerConfig

SIZES = {"vocab_size", "encoder_layers", "decoder_layers"}


def grow(answer: Answer, arguments: Mapping[str, Any]) -> tuple[Any, Results]:
    """The answer's model, and what can be seen of it without running it.

    A case without a `source` is about how the model was made. The others only need its shapes.
    """
    original = tiny.separate_model(arguments)
    before = {} if "source" in arguments else tiny.snapshot(original)
    with unnoticed_draws():
        grown = answer(original, arguments["extra"])
    if not isinstance(grown, nn.Module):
        raise wrong_return("a model", grown)
    if not isinstance(config := getattr(grown, "config", None), TransformerConfig):
        raise WrongForm("Your model should have its settings in `config`.")
    if "source" in arguments:
        return grown, _old_parameters(grown, arguments["parameters"])
    memory = {each.data_ptr() for each in original.parameters()}
    return grown, tying.describe(grown) | {
        "settings": asdict(config),
        "changes the original": tiny.snapshot(original) != before,
        "shares with the original": any(each.data_ptr() in memory for each in grown.parameters()),
        "keeps the mode": all(each.training == before["mode"] for each in grown.modules()),
        "dtypes": sorted({str(each.dtype) for each in grown.parameters()}),
    }


def padded_pairs(generator: Generator) -> Tensors:
    lengths = {"source": [7, 4], "target": [3, 5]}
    return {side: tiny.sentences(generator, lengths[side], pad_id=4) for side in lengths}


def _old_parameters(model: nn.Module, old: Tensors) -> Results:
    """The shapes, and which old parameters are missing or changed. A table may have gained rows."""
    named = dict(model.named_parameters(remove_duplicate=False))
    now = {name: named[name][: len(old[name])] for name in old if name in named}
    altered = [name for name in old if not close(now.get(name), old[name], 0)]
    is_rounded = all(close(now.get(name), old[name], 1e-5) for name in altered)
    changes = {"altered": altered, "only rounded": bool(altered) and is_rounded}
    return {"parameter shapes": shapes_of(model)} | changes


@lru_cache(maxsize=128)
def _made_from(config: TransformerConfig) -> Results:
    return {"settings": asdict(config)} | tying.describe(tiny.example(config))


def copy_case(
    part: str,
    description: str,
    arguments: dict[str, Any],
    config: TransformerConfig,
    outputs: Results,
) -> Case:
    """A case that expects these outputs, from a model just like one built from this config."""
    made = _made_from(config)
    if "source" in arguments:
        made = {"parameter shapes": made["parameter shapes"]}
    tolerance = 1e-9 if arguments["parameters"]["output.weight"].dtype == torch.float64 else 1e-3
    return Case(part, description, arguments, made | outputs, tolerance=tolerance)


def changed_logits(statement: str, original: Tensor, yours: Tensor) -> Failure:
    if close(yours, original, 1e-3):
        statement += " Yours are close, but in float64 they should agree to about nine digits."
    return Failure(statement, {"the original's logits": original, "yours": yours})


def is_a_faithful_copy(case: Case, results: Results) -> Failure | None:
    if "settings" not in results:
        return None
    if results["changes the original"]:
        return Failure("The model that you were given should be left as it was.")
    if results["shares with the original"]:
        return Failure("Your model should share no parameter with the one that you were given.")
    for name, value in case.right["settings"].items():
        if (yours := results["settings"].get(name)) != value:
            statement = "Your model's config should describe it."
            return Failure(statement, {f"expected {name}": value, f"your {name}": yours})
    if not results["keeps the mode"]:
        mode = "training" if case.arguments["training"] else "eval"
        return Failure(f"Every module of your model should be in {mode} mode, like the original.")
    if has_another_dtype(case, results):
        dtype = case.arguments["parameters"]["output.weight"].dtype
        return Failure(f"Every parameter should have the original's dtype, {dtype}.")
    return None


def wrong_settings(case: Case, results: Results) -> set[str]:
    wanted, yours = case.right.get("settings", {}), results.get("settings", {})
    return {name for name in wanted if yours.get(name) != wanted[name]}


def has_another_dtype(case: Case, results: Results) -> bool:
    dtypes = [str(case.arguments["parameters"]["output.weight"].dtype)]
    return results.get("dtypes", dtypes) != dtypes


MISTAKES = Mistakes("stack-parameters")
MISTAKES.extend(structure_mistakes("stack-parameters"))
MISTAKES.add(
    "original-changed",
    "You change the model that you were given, and its owner may still need it. A shallow copy "
    "does not protect it, because the two then hold the same blocks.",
    section="stack-sharing",
    sign=lambda case, results: results.get("changes the original", False),
)
MISTAKES.add(
    "shares-with-original",
    "Your model holds some of the original's own parameters, so training one would change the "
    "other. Here you want copying and not sharing.",
    section="stack-sharing",
    sign=lambda case, results: results.get("shares with the original", False),
)


@MISTAKES.sign("config-not-updated")
def has_the_old_config(case: Case, results: Results) -> bool:
    """Your model has grown, but its config still gives the old size. A saved model is rebuilt from
    its config, so these weights would no longer load."""
    shapes = case.right.get("parameter shapes")
    is_old = results.get("settings") == asdict(case.arguments["config"])
    return is_old and results["parameter shapes"] == shapes


MISTAKES.add(
    "config-is-frozen",
    "You assign to a field of a config, and a config cannot be changed. Make a new one that "
    "differs in that field.",
    section="stack-settings",
    error="FrozenInstanceError",
)


@MISTAKES.sign("config-of-another-size")
def has_another_size(case: Case, results: Results) -> bool:
    """Your config gives the wrong size. `extra` is how many to add, so each size that grows is its
    own old value plus `extra`, and the others stay as they were."""
    return set() < wrong_settings(case, results) <= SIZES


MISTAKES.add(
    "settings-lost",
    "Your config differs from the original's in more than its size. One that is made from scratch "
    "has the defaults for all that you leave out, whereas `replace` keeps the rest.",
    section="stack-settings",
    sign=lambda case, results: bool(wrong_settings(case, results) - SIZES),
)
MISTAKES.add(
    "mode-not-kept",
    "Not all of your model is in the original's mode. A new module starts in training mode, even "
    "inside a model that is in eval mode, and the original may be in either.",
    section="residual-dropout",
    sign=lambda case, results: not results.get("keeps the mode", True),
)
MISTAKES.add(
    "dtype-not-kept",
    "Not all of your parameters have the original's dtype. A new module or tensor is float32 "
    "unless it is converted.",
    sign=has_another_dtype,
)
MISTAKES.add(
    "digits-lost",
    "The old parameters have been rounded to float32 on the way. Loading copies numbers into the "
    "dtype that a model has at that moment, and converting later cannot bring them back.",
    sign=lambda case, results: results.get("only rounded", False),
)


@MISTAKES.sign("weights-not-copied")
def forgets_what_it_learnt(case: Case, results: Results) -> bool:
    """Your model has not been given the original's trained weights. One that is built from a config
    starts with random ones."""
    return len(results.get("altered", [])) >= len(case.arguments["parameters"]) - len(TABLES)


MISTAKES.add(
    "weights-do-not-fit",
    "You load weights that do not fit the larger model. `load_state_dict` wants a tensor for every "
    "name, and even with `strict=False` each must have the new shape.",
    error="in loading state_dict",
)
