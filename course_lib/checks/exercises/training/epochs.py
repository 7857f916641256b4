"""Rebuild: the loop that makes the optimiser, follows the schedule and keeps checkpoints.

The check supplies a step that only takes notes, so that a fault in the student's own step costs
nothing here.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.optim import Adam, Optimizer

from course_lib.checks.engine.exercise import (
    Answer,
    Case,
    Exercise,
    Failure,
    Mistake,
    Part,
    Results,
    Sign,
)
from course_lib.checks.engine.forms import WrongForm, as_data, kind_of
from course_lib.checks.engine.inputs import sizes
from course_lib.checks.engine.values import close

PAPER: Results = {
    "betas": [0.9, 0.98],
    "eps": 1e-9,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}
DEFAULTS = {"betas": [0.9, 0.999], "eps": 1e-8}
DEFAULT_RATE = 0.001

SETTINGS = "optimiser settings"
ORDER = "batch at each step"
RATES = "rate at each step"
WEIGHTS = "weight in each checkpoint"


def rate(step: int) -> float:
    return step / 100


def cases(generator: Generator) -> list[Case]:
    batches, epochs = sizes(generator, 2)
    shapes = [(3, 2), (batches + 2, epochs + 2), (2, 1)]
    return [run_of(part, *shape) for part in ("loop", "rates", "kept") for shape in shapes]


def run_of(part: str, batches: int, epochs: int) -> Case:
    """Each part looks at its own share of the results."""
    steps = range(1, batches * epochs + 1)
    order = list(range(batches)) * epochs
    shares: dict[str, tuple[str, Results]] = {
        "loop": (
            "the loss at step t is 1 / t",
            {ORDER: order, SETTINGS: PAPER, "losses": [1 / step for step in steps]},
        ),
        "rates": ("rate(t) is t / 100", {RATES: [rate(step) for step in steps]}),
        "kept": (
            "the model's one weight starts at 0 and each step adds 1",
            {WEIGHTS: [float(step) for step in steps if step % batches == 0]},
        ),
    }
    story, expected = shares[part]
    return Case(part, f"a run in which {story}", {"batches": batches, "epochs": epochs}, expected)


class NoteTaker:
    """Stands in for a training step, and for the schedule."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.order: list[int] = []
        self.rates: list[float] = []
        self.optimisers: list[Optimizer] = []
        self.asked_for_step_0 = False

    def rate(self, step: int) -> float:
        self.asked_for_step_0 |= step < 1
        return rate(step)

    def __call__(
        self, model: nn.Module, optimiser: Optimizer, source: Tensor, target: Tensor
    ) -> float:
        if model is not self.model:
            raise WrongForm("The step needs the model that you were given, and not a copy.")
        weight = model.get_parameter("weight")
        if not isinstance(optimiser, Adam) or optimiser.param_groups[0]["params"][0] is not weight:
            raise WrongForm("The step needs a `torch.optim.Adam` over the model's parameters.")
        if source.shape != (1, 1) or target.shape != (1, 2):
            raise WrongForm("The step needs a batch's source and then its target, both unchanged.")
        self.order.append(int(source))
        self.rates.append(float(optimiser.param_groups[0]["lr"]))
        self.optimisers.append(optimiser)
        weight.detach().add_(1)
        weight.grad = torch.ones_like(weight)  # so that a second step of the optimiser would show
        return 1 / len(self.order)


def run(answer: Answer, arguments: Mapping[str, Any]) -> Results:
    model = nn.Module()
    model.weight = nn.Parameter(torch.zeros(()))
    model.register_buffer("table", torch.ones(1))  # in a state dictionary, but no parameter
    notes = NoteTaker(model)
    batches = [(torch.full((1, 1), n), torch.full((1, 2), n)) for n in range(arguments["batches"])]
    returned = answer(model, batches, arguments["epochs"], notes.rate, notes)
    if not (isinstance(returned, tuple | list) and len(returned) == 2):
        raise WrongForm(
            f"Your code should return (losses, checkpoints), but it returned {kind_of(returned)}."
        )
    losses, checkpoints = returned
    group = notes.optimisers[0].param_groups[0] if notes.optimisers else PAPER
    loadable = isinstance(checkpoints, list) and all(
        isinstance(each, Mapping) and each.keys() == model.state_dict().keys()
        for each in checkpoints
    )
    return {
        ORDER: notes.order,
        RATES: notes.rates,
        SETTINGS: {name: group[name] for name in PAPER},
        WEIGHTS: [each["weight"].item() for each in checkpoints] if loadable else [],
        "loadable": loadable,
        "asked for step 0": notes.asked_for_step_0,
        "losses": as_data(losses, list[float]),
        "optimisers": len(set(notes.optimisers)),
        "stepped in the loop": any(optimiser.state for optimiser in notes.optimisers),
    }


def leaves_one_optimiser_to_the_step(case: Case, results: Results) -> Failure | None:
    if case.part == "loop" and results["optimisers"] > 1:
        evidence = {"optimisers that you used": results["optimisers"]}
        return Failure("One optimiser should last for the whole run.", evidence)
    if case.part == "loop" and results["stepped in the loop"]:
        return Failure("`take_step` makes the update, so the loop should not step the optimiser.")
    return None


def has_the_papers_settings(case: Case, results: Results) -> Failure | None:
    """Results hold the betas as a list, so this turns them back for the student to read."""
    if case.part != "loop" or close(results[SETTINGS], PAPER, case.tolerance):
        return None
    evidence = {
        f"{whose} settings": settings | {"betas": tuple(settings["betas"])}
        for whose, settings in [("expected", PAPER), ("your", results[SETTINGS])]
    }
    return Failure("Your optimiser does not have the paper's settings.", evidence)


def counts_from_1(case: Case, results: Results) -> Failure | None:
    if case.part == "rates" and results["asked for step 0"]:
        return Failure("Steps count from 1, but your code calls `rate(0)`.")
    return None


def keeps_state_dictionaries(case: Case, results: Results) -> Failure | None:
    if case.part == "kept" and not results["loadable"]:
        statement = "The checkpoints should be a list of dictionaries, as `state_dict()` gives."
        return Failure(statement, {"the names, of a parameter and a buffer": ["weight", "table"]})
    return None


def rates_follow(*rules: Callable[[int, int], float]) -> Sign:
    """A rule takes the number of steps already made, and the number in an epoch."""

    def sign(case: Case, results: Results) -> bool:
        batches, epochs = case.arguments.values()
        return case.part == "rates" and any(
            close(results[RATES], [rule(done, batches) for done in range(batches * epochs)], 1e-6)
            for rule in rules
        )

    return sign


def is_set_late(case: Case, results: Results) -> bool:
    """The first step has the rate that Adam was made with, and each other its predecessor's."""
    first, *later = results[RATES] or [0]
    late = rates_follow(lambda done, _: rate(done) if done else first)
    return bool(later and first) and late(case, results)


def keeps_a_default(case: Case, results: Results) -> bool:
    return case.part == "loop" and any(results[SETTINGS][k] == v for k, v in DEFAULTS.items())


def shares_the_weights(case: Case, results: Results) -> bool:
    batches, epochs = case.arguments.values()
    return case.part == "kept" and results[WEIGHTS] == [batches * epochs] * epochs


def follows(part: str, name: str, *rules: Callable[[int, int], Sequence[float]]) -> Sign:
    """A rule takes the numbers of batches and of epochs, and gives the result called `name`."""

    def sign(case: Case, results: Results) -> bool:
        is_wrong = case.part == part and results[name] != (case.expected or {})[name]
        return is_wrong and any(
            results[name] == list(rule(*case.arguments.values())) for rule in rules
        )

    return sign


def mislays_losses(case: Case, results: Results) -> bool:
    is_in_order = case.part == "loop" and results[ORDER] == (case.expected or {})[ORDER]
    return is_in_order and len(results["losses"]) != len(results[ORDER])


def reorders_batches(case: Case, results: Results) -> bool:
    right = (results | (case.expected or {}))[ORDER]
    return results[ORDER] != right and sorted(results[ORDER]) == sorted(right)


MISTAKES = [
    Mistake(
        "optimiser-remade",
        "You make a new optimiser during the run. That throws away Adam's running averages, so it "
        "moves every parameter at full speed on the evidence of one batch.",
        "training-adam",
        sign=lambda case, results: case.part == "loop" and results["optimisers"] > 1,
    ),
    Mistake(
        "default-settings",
        "Adam still has PyTorch's default for `betas` or `eps`. The paper's values are different.",
        "training-adam",
        sign=keeps_a_default,
    ),
    Mistake(
        "other-settings",
        "Your optimiser's settings are not the paper's. Check the order of the betas and the size "
        "of `eps`, and note that `AdamW` adds weight decay unless told not to.",
        "training-adam",
        sign=lambda case, results: bool(has_the_papers_settings(case, results)),
    ),
    Mistake(
        "stepped-twice",
        "You step the optimiser yourself, although `take_step` has made the whole update, so a "
        "gradient is applied twice.",
        "training-loop",
        sign=lambda case, results: case.part == "loop" and results["stepped in the loop"],
    ),
    Mistake(
        "epochs-miscounted",
        "You go through the batches the wrong number of times. Check where the loop over the "
        "epochs starts and ends, and that nothing returns from inside it.",
        "training-loop",
        sign=follows(
            "loop",
            ORDER,
            lambda batches, epochs: [*range(batches)] * (epochs - 1),
            lambda batches, epochs: [*range(batches)] * (epochs + 1),
            lambda batches, epochs: range(batches),
        ),
    ),
    Mistake(
        "step-never-taken",
        "You never call `take_step`, so nothing is trained. It makes the whole update for a batch.",
        "training-loop",
        sign=lambda case, results: not results[ORDER],
    ),
    Mistake(
        "batches-miscounted",
        "An epoch does not take exactly one step for each batch. Check the ends of the inner loop, "
        "and that it calls `take_step` once.",
        "training-loop",
        sign=follows(
            "loop",
            ORDER,
            lambda batches, epochs: [*range(1, batches)] * epochs,
            lambda batches, epochs: [*range(batches - 1)] * epochs,
            lambda batches, epochs: [batches - 1] * epochs,
            lambda batches, epochs: sorted([*range(batches)] * 2) * epochs,
        ),
    ),
    Mistake(
        "batches-reordered",
        "You take the batches in another order. Here each epoch goes through all of them once, as "
        "they are given.",
        "training-loop",
        sign=reorders_batches,
    ),
    Mistake(
        "losses-not-per-step",
        "The steps are right, but your list does not have one loss for each. It lasts for the "
        "whole run, and grows at every step and not at every epoch.",
        "training-loop",
        sign=mislays_losses,
    ),
    Mistake(
        "rate-never-set",
        "Every step runs at the same rate. Either nothing sets the rate in Adam's `param_groups`, "
        "which is where it looks, or your count of steps never moves on.",
        "training-loop",
        sign=rates_follow(lambda *_: DEFAULT_RATE, lambda *_: rate(1)),
    ),
    Mistake(
        "stepped-once-an-epoch",
        "Your rate does not change within an epoch. The schedule counts batches: counted in "
        "epochs, a warm-up of 4,000 steps would outlast the whole run.",
        "training-schedule",
        sign=rates_follow(
            lambda done, batches: rate(done // batches + 1),
            lambda done, batches: rate(done // batches),
            lambda done, batches: rate(done - done % batches + 1),
        ),
    ),
    Mistake(
        "count-restarts",
        "Your count of steps starts again with each epoch, so the warm-up is repeated and the rate "
        "may never reach its decay.",
        "training-schedule",
        sign=rates_follow(
            lambda done, batches: rate(done % batches + 1),
            lambda done, batches: rate(done % batches),
        ),
    ),
    Mistake(
        "times-default-rate",
        "Your rates are multiplied by 0.001, which is Adam's default. `LambdaLR` treats a schedule "
        "as a factor on the optimiser's own rate, but ours gives the rate itself.",
        "training-schedule",
        sign=rates_follow(
            lambda done, _: DEFAULT_RATE * rate(done + 1),
            lambda done, _: DEFAULT_RATE * rate(done),
            lambda done, _: DEFAULT_RATE * rate(max(done, 1)),
        ),
    ),
    Mistake(
        "off-by-one",
        "Each step gets the rate of its neighbour. The first step is number 1, although `range`, "
        "`enumerate` and PyTorch's schedulers all count from 0.",
        "training-schedule",
        sign=rates_follow(lambda done, _: rate(done), lambda done, _: rate(done + 2)),
    ),
    Mistake(
        "rate-one-step-late",
        "From the second step on, each step runs at the rate meant for the one before. A step's "
        "own rate has to be in place before the step is taken, and the first step is number 1.",
        "training-loop",
        sign=is_set_late,
    ),
    Mistake(
        "rate-of-step-0",
        "You ask for the rate of step 0, perhaps to make the optimiser. Steps count from 1, and "
        "the paper's formula would divide by zero there.",
        "training-schedule",
        sign=lambda case, results: bool(counts_from_1(case, results)),
    ),
    Mistake(
        "checkpoints-not-copied",
        "Every checkpoint holds the final weights. The tensors in a `state_dict()` share their "
        "memory with the model, so they go on changing as it trains.",
        "training-loop",
        sign=shares_the_weights,
    ),
    Mistake(
        "checkpoints-at-other-times",
        "You keep checkpoints at the wrong moments. There is one for each epoch, taken after its "
        "last step, so look at which loop that line is in, and where.",
        "training-loop",
        sign=follows(
            "kept",
            WEIGHTS,
            lambda batches, epochs: range(1, batches * epochs + 1),
            lambda batches, epochs: range(0, batches * epochs, batches),
            lambda batches, epochs: range(0, batches * epochs + 1, batches),
            lambda batches, epochs: [batches * epochs],
            lambda batches, epochs: [batches * epochs] * batches * epochs,
        ),
    ),
    Mistake(
        "not-state-dictionaries",
        "What you keep is not a copy of `state_dict()`. That is a dictionary with the buffers as "
        "well as the parameters, and it is what `load_state_dict` takes.",
        "training-loop",
        sign=lambda case, results: case.part == "kept" and not results["loadable"],
        error="'collections.OrderedDict' object has no attribute",
    ),
    Mistake(
        "groups-are-a-list",
        "`param_groups` is a list, with a dictionary for each group of parameters. The rate is in "
        "those dictionaries.",
        "training-loop",
        error="list indices must be integers or slices, not str",
    ),
    Mistake(
        "function-for-rate",
        "You give Adam the function `rate` itself. It needs a number, which is what that function "
        "returns for a step.",
        "training-schedule",
        error="(instances of 'float' and|real number, not) 'method'",
    ),
    Mistake(
        "step-called-wrongly",
        "`take_step` takes four arguments: the model, the optimiser, and a batch's source and "
        "target, in that order.",
        "training-loop",
        error=r"NoteTaker.__call__\(\)|The step needs (the model|a batch)",
    ),
    Mistake(
        "results-swapped",
        "You return the checkpoints first. The losses come first, and then the checkpoints.",
        "training-loop",
        error="[dD]ict in place of a float",
    ),
]

EXERCISE = Exercise(
    name="train_for_epochs",
    parts={
        "loop": Part("the optimiser, the batches and the losses", 3),
        "rates": Part("the rate at each step", 3),
        "kept": Part("checkpoints", 2),
    },
    cases=cases,
    run=run,
    properties=[
        leaves_one_optimiser_to_the_step,
        has_the_papers_settings,
        counts_from_1,
        keeps_state_dictionaries,
    ],
    mistakes=MISTAKES,
)
