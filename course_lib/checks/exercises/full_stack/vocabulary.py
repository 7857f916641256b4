"""Extend: add tokens to a trained model.

There is no reference. What the new model should do is read from what the old one does.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results, Sign
from course_lib.checks.engine.forms import name_tensors
from course_lib.checks.engine.mistakes import Mistakes, is_right
from course_lib.checks.engine.modules import parameter_shapes
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.full_stack import growing, tiny, tying
from course_lib.checks.exercises.full_stack.tiny import SEPARATE, TABLES, TINY, drawn_model

OLD, NEW = "logits of the old tokens", "logits of the new tokens"
EMBEDDINGS = ("source_embedding", "target_embedding")


@torch.no_grad()
def growth(part: str, description: str, arguments: dict[str, Any]) -> Case:
    config, extra = arguments["config"], arguments["extra"]
    outputs = {}
    if "source" in arguments:
        model = tiny.separate_model(arguments)
        outputs[OLD] = model(arguments["source"], arguments["target"])
        if part == "new":
            outputs[NEW] = outputs[OLD].mean(dim=-1, keepdim=True).repeat(1, 1, extra)
            for name in EMBEDDINGS:
                vectors = model.get_submodule(name)(torch.arange(config.vocab_size))
                outputs[f"{name} of the new tokens"] = vectors.mean(dim=0).repeat(extra, 1)
    larger = replace(config, vocab_size=config.vocab_size + extra)
    return growing.copy_case(part, description, arguments, larger, outputs)


def cases(generator: Generator) -> list[Case]:
    tied = drawn_model(TINY, generator, dropout=0.3) | {"extra": 1}
    separate = drawn_model(SEPARATE, generator, pad_id=4) | {"extra": 3}
    pair = {"source": torch.tensor([[5, 3, 8]]), "target": torch.tensor([[2, 7]])}
    batch = growing.padded_pairs(generator)
    precise = tiny.in_double_precision(separate)
    return [
        growth("copy", "tied tables, in eval mode", tied | {"training": False}),
        growth("copy", "separate float64 tables, in training mode", precise | {"training": True}),
        growth("old", "separate float64 tables and three new tokens", precise | batch),
        growth("new", "tied tables and one new token", tied | pair),
        growth("new", "separate tables and three new tokens", separate | batch),
        growth("new", "separate float64 tables and three new tokens", precise | batch),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    grown, results = growing.grow(answer, arguments)
    if "source" not in arguments:
        return results
    old, extra = arguments["config"].vocab_size, arguments["extra"]
    with torch.no_grad():
        returned = grown.eval()(arguments["source"], arguments["target"])
    logits = name_tensors(["logits"], returned)["logits"]
    results |= {OLD: logits[..., :old], NEW: logits[..., old:]}
    results |= {name: grown.get_parameter(name) for name in TABLES}
    for name in EMBEDDINGS:
        embedding = grown.get_submodule(name)
        results[f"{name} of the new tokens"] = embedding(torch.arange(old, old + extra))
    return results


def is_off(case: Case, results: Results, name: str) -> bool:
    return name in case.right and not is_right(case, results, name)


def keeps_what_it_learnt(case: Case, results: Results) -> Failure | None:
    if is_off(case, results, OLD):
        statement = "The old tokens should get the logits that they had before."
        return growing.changed_logits(statement, case.right[OLD], results[OLD])
    return None


def starts_as_average(case: Case, results: Results) -> Failure | None:
    rules = {NEW: "Each new token's logit should be the mean of all the old tokens' logits."}
    for name in EMBEDDINGS:
        rule = f"A new token's `{name}` should be the mean of all the old ones on that side."
        rules[f"{name} of the new tokens"] = rule
    for name, rule in rules.items():
        if is_off(case, results, name):
            return Failure(rule, {"the mean": case.right[name], "yours": results[name]})
    return None


def wrong_rows(case: Case, results: Results) -> list[tuple[Tensor, Tensor]]:
    """Each old table whose new rows are wrong, with those rows, if nothing else is amiss."""
    if case.part != "new" or results["altered"] or has_a_table_of_another_size(case, results):
        return []
    old = {name: case.arguments["parameters"][name] for name in TABLES}
    pairs = [(table, results[name][len(table) :]) for name, table in old.items()]
    return [
        (x, rows) for x, rows in pairs if not close(rows, x.mean(0).expand_as(rows), case.tolerance)
    ]


def new_rows_are(*ways: Callable[[Tensor, Case], Tensor]) -> Sign:
    """A sign that every wrong new row was made from its table in one of these ways."""

    def sign(case: Case, results: Results) -> bool:
        wrong = wrong_rows(case, results)
        return bool(wrong) and all(
            any(close(rows, way(table, case).expand_as(rows), 1e-3) for way in ways)
            for table, rows in wrong
        )

    return sign


def mean_of(name: str, table: Tensor, case: Case) -> Tensor:
    return case.arguments["parameters"][name].mean(0)


def without_padding(table: Tensor, case: Case) -> Tensor:
    return (table.sum(0) - table[case.arguments["config"].pad_id]) / (len(table) - 1)


def has_a_table_of_another_size(case: Case, results: Results) -> bool:
    yours, right = parameter_shapes(results), parameter_shapes(case.right)
    return any(yours.get(name, right[name]) != right[name] for name in TABLES)


MISTAKES = Mistakes("stack-head")
wrong_rows_from = MISTAKES.shown_by(new_rows_are)

MISTAKES.extend(growing.MISTAKES)
MISTAKES.extend(tying.MISTAKES)


@MISTAKES.sign("new-rows-zero")
def has_zero_rows(case: Case, results: Results) -> bool:
    """Your new tokens always get a logit of 0. That is not neutral: only the differences between
    logits matter, and the old ones may lie anywhere."""
    return NEW in results and not keeps_what_it_learnt(case, results) and not results[NEW].any()


@MISTAKES.sign("new-rows-scaled", section="stack-tying")
def stores_scaled_rows(case: Case, results: Results) -> bool:
    """Your new rows are √d_model times too large. An embedding applies that factor on the way in,
    so the table is stored without it."""
    name, factor = "source_embedding of the new tokens", case.arguments["config"].d_model ** 0.5
    return name in case.right and close(results[name], factor * case.right[name], 1e-3)


MISTAKES.add(
    "table-of-another-size",
    "One of your tables has the wrong size. Both embeddings and the output head each need one more "
    "row for every new token, and stay as wide as they were.",
    section="stack-tying",
    sign=has_a_table_of_another_size,
)


@MISTAKES.sign("new-rows-first", section="positions-embedding")
def has_new_rows_first(case: Case, results: Results) -> bool:
    """Your new rows come before the old ones, so every old token's id now finds another token's
    row. The new ids follow the old ones."""
    name, extra = TABLES[0], case.arguments["extra"]
    return name in results and close(results[name][extra:], case.arguments["parameters"][name], 0)


MISTAKES.add(
    "old-rows-changed",
    "In at least one table, the old tokens no longer have their own rows. Each of the three has to "
    "start with the rows that it had in the original.",
    section="stack-tying",
    sign=lambda case, results: set() < set(results.get("altered", [])) <= set(TABLES),
)
wrong_rows_from(
    "new-rows-rounded",
    "Your new rows are close to the mean, but a float64 model should lose no digits. A tensor that "
    "you make yourself is float32 unless it is told otherwise.",
    lambda table, case: table.mean(0),
)
wrong_rows_from(
    "rows-summed",
    "You add the old rows up, and divide by the wrong number or by none. The mean is over the old "
    "tokens, and the new ones do not count.",
    lambda table, case: table.sum(0),
    lambda table, case: table.sum(0) / (len(table) + case.arguments["extra"]),
    lambda table, case: table.sum(0) / table.size(1),
    lambda table, case: table.sum(0) / case.arguments["extra"],
)
wrong_rows_from(
    "mean-of-all-entries",
    "You fill the new rows with one number, the mean of the whole table. Each column needs its own "
    "mean, taken over the tokens.",
    lambda table, case: table.mean(),
)
wrong_rows_from(
    "a-row-left-out",
    "Your mean leaves out a row. It is over all the old tokens, the padding included.",
    without_padding,
    lambda table, case: table[1:].mean(0),
    lambda table, case: table[:-1].mean(0),
)
wrong_rows_from(
    "another-tables-mean",
    "You give one table the mean of another. That is right when they are tied, but separate tables "
    "have learnt different things, and each needs its own mean.",
    *(partial(mean_of, name) for name in TABLES),
    section="stack-tying",
)
MISTAKES.add(
    "new-rows-not-the-mean",
    "Your old rows are right, but in at least one table the new ones are not their mean. Rows that "
    "you never write to stay as they were made, so check all three, and every new row.",
    sign=lambda case, results: bool(wrong_rows(case, results)),
)
MISTAKES.add(
    "rows-do-not-join",
    "Your new rows do not fit onto the old table. It has a row for each token, so the mean is "
    "taken down axis 0, and the new rows make a matrix that is joined on along that axis.",
    section="stack-tying",
    error="Tensors must have same number of dimensions|Sizes of tensors must match"
    "|must match the existing size",
)

EXERCISE = Exercise(
    name="grow_vocabulary",
    parts={
        "copy": Part("a separate model, tied as before", 4),
        "old": Part("the old tokens", 3),
        "new": Part("the new tokens", 4),
    },
    cases=cases,
    run=run,
    properties=[
        growing.is_a_faithful_copy,
        tying.has_every_tie,
        keeps_what_it_learnt,
        starts_as_average,
    ],
    mistakes=MISTAKES,
)
