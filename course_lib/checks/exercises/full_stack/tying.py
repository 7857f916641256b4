"""Rebuild: one table in three roles."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations, groupby
from typing import Any

import torch
from torch import Generator, Tensor, nn

from course_lib.checks.engine.exercise import Answer, Case, Exercise, Failure, Part, Results
from course_lib.checks.engine.mistakes import Mistakes
from course_lib.checks.engine.modules import parameter_shapes, shared_names, structure
from course_lib.checks.engine.values import close
from course_lib.checks.exercises.full_stack import tiny
from course_lib.checks.exercises.full_stack.tiny import SEPARATE, TABLES, drawn_model
from course_lib.model import Transformer


def describe(model: nn.Module, *inputs: Tensor) -> Results:
    """A model's structure, and how each of its three tables stands to the others."""
    named = dict(model.named_parameters(remove_duplicate=False))
    pairs = combinations([named.get(name) for name in TABLES], 2)
    return structure(model, inputs) | {"ties": [relation(*pair) for pair in pairs]}


def relation(one: Tensor | None, other: Tensor | None) -> str:
    if one is None or other is None or one.shape != other.shape:
        return "different shapes"
    if one is other:
        return "one parameter"
    if not torch.equal(one, other):
        return "different numbers"
    return "one memory" if one.data_ptr() == other.data_ptr() else "equal numbers"


def should_be_tied(case: Case) -> bool:
    return case.context.get("tied", case.arguments["config"].tie_embeddings)


def is_tied_by(case: Case, results: Results, *, how: str) -> bool:
    return should_be_tied(case) and how in results.get("ties", [])


def has_every_tie(case: Case, results: Results) -> Failure | None:
    """If two of the tables are tied, name the one that is not."""
    if should_be_tied(case) and results.get("ties", []).count("one parameter") == 1:
        pair = list(combinations(TABLES, 2))[results["ties"].index("one parameter")]
        [third] = set(TABLES) - set(pair)
        return Failure(f"`{pair[0]}` and `{pair[1]}` are tied, but `{third}` is not tied to them.")
    return None


# Every exercise that ties tables can make these.
MISTAKES = Mistakes("stack-tying")
MISTAKES.add(
    "tied-by-copy",
    "Your tables hold equal numbers, but they are separate parameters. Each will get its own "
    "gradient, so they will part at the first step of training.",
    section="stack-sharing",
    sign=partial(is_tied_by, how="equal numbers"),
)
MISTAKES.add(
    "tied-by-memory",
    "Your tables lie in the same memory, but they are separate `Parameter` objects. The table is "
    "counted more than once, an optimiser takes a step for each, and converting the model to "
    "another dtype or device parts them.",
    section="stack-sharing",
    sign=partial(is_tied_by, how="one memory"),
)


@MISTAKES.sign("table-transposed")
def is_transposed(case: Case, results: Results) -> bool:
    """Your output head's table is transposed. `nn.Linear` stores a row for each output, so the head
    wants a row for each token, just as an embedding does."""
    config = case.arguments["config"]
    shape = parameter_shapes(results).get("output.weight")
    return shape == [config.d_model, config.vocab_size]


@MISTAKES.sign("left-untied")
def is_left_untied(case: Case, results: Results) -> bool:
    """At least one of the three roles still has a table of its own. Three-way tying covers the
    source embedding, the target embedding and the output head."""
    other_ties = set(results.get("ties", [])) - {"one parameter"}
    return should_be_tied(case) and other_ties == {"different numbers"}


@MISTAKES.sign("always-tied")
def is_always_tied(case: Case, results: Results) -> bool:
    """You tie tables even when the config asks for separate ones."""
    return not should_be_tied(case) and "one parameter" in results.get("ties", [])


@MISTAKES.sign("separate-tables-made-equal")
def has_equal_tables(case: Case, results: Results) -> bool:
    """The config asks for separate tables, but two of yours hold the same numbers. You make one of
    them from the other, and each should have its own."""
    is_equal = not {"equal numbers", "one memory"}.isdisjoint(results.get("ties", []))
    return is_equal and not should_be_tied(case)


@MISTAKES.sign("layer-repeated", section="stack-parameters")
def repeats_a_layer(case: Case, results: Results) -> bool:
    """One layer object is in a stack more than once, so those layers could never learn different
    things."""
    # One layer's parameters are all shared. A few shared ones are another fault.
    shared = {name for names in shared_names(results) for name in names}
    names = [name for name in parameter_shapes(results) if ".layers." in name]
    layers = groupby(names, key=lambda name: name.split(".")[:3])
    return any(shared.issuperset(layer) for _, layer in layers)


MISTAKES.add(
    "not-a-parameter",
    "You put a plain tensor where a parameter belongs. Any calculation on a `Parameter`, even a "
    "transpose or a clone, gives a plain tensor. To share a parameter, assign that very object. To "
    "make a new one, wrap the tensor in `nn.Parameter`.",
    section="stack-sharing",
    error="cannot assign .* as parameter",
)


def cases(generator: Generator) -> list[Case]:
    small = drawn_model(SEPARATE, generator, vocab_size=3, d_model=2)
    tables = {"tables before": {name: small["parameters"][name] for name in TABLES}}
    larger = drawn_model(SEPARATE, generator, pad_id=4)
    return [
        Case("shared", "a model with 3 tokens", small, context={"tied": True}),
        Case("shared", "a model with 11 tokens", larger, context={"tied": True}),
        Case("kept", "a model with 3 tokens", small | tables),
        Case("kept", "a model in training mode", small | tables | {"training": True}),
    ]


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    model = tiny.separate_model(arguments)
    before = tiny.snapshot(model)
    answer(model)
    if "tables before" not in arguments:
        return describe(model)
    after = tiny.snapshot(model)
    altered = [name for name in before if name not in TABLES and after.get(name) != before[name]]
    return {name: model.get_parameter(name) for name in TABLES} | {"altered": altered}


def leaves_the_rest(case: Case, results: Results) -> Failure | None:
    if altered := results.get("altered"):
        statement = "Everything but the three tables should be left as it was."
        return Failure(statement, {"changed or replaced": altered[:4]})
    return None


def tie_tables(model: Transformer) -> None:
    model.target_embedding.weight = model.output.weight = model.source_embedding.weight


IN_PLACE_MISTAKES = Mistakes("stack-tying")
IN_PLACE_MISTAKES.add(
    "model-unchanged",
    "The model that you were given still has its three tables. Assigning to a variable of your "
    "own, or to a copy, changes nothing in it: assign to its modules' `weight`.",
    section="stack-sharing",
    sign=lambda case, results: results.get("ties") == ["different numbers"] * 3,
)
IN_PLACE_MISTAKES.extend(MISTAKES)


@IN_PLACE_MISTAKES.sign("wrong-table-kept")
def keeps_another_table(case: Case, results: Results) -> bool:
    """The three are tied, but the source embedding's numbers have been replaced. They are the ones
    to keep, and an assignment keeps what is on its right."""
    before = case.arguments["parameters"][TABLES[0]]
    return TABLES[0] in results and not close(results[TABLES[0]], before, case.tolerance)


IN_PLACE_MISTAKES.add(
    "head-replaced",
    "You put an embedding or its table in the output head's place. An embedding looks ids up and "
    "the head scores vectors, so they share their table and nothing else.",
    sign=lambda case, results: (
        "output" in [*results.get("altered", []), *parameter_shapes(results)]
    ),
)
IN_PLACE_MISTAKES.add(
    "config-changed",
    "You change the model's config. Only the three tables should change.",
    sign=lambda case, results: results.get("altered") == ["config"],
)

EXERCISE = Exercise(
    name="tie_tables",
    parts={
        "shared": Part("one parameter", 4),
        "kept": Part("the right table, and all the rest, is kept", 2),
    },
    cases=cases,
    run=run,
    reference=tie_tables,
    properties=[has_every_tie, leaves_the_rest],
    mistakes=IN_PLACE_MISTAKES,
)
