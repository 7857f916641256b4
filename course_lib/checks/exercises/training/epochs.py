"""Rebuild: the loop that makes the optimiser, follows the schedule and keeps checkpoints.

The check supplies a step that only takes notes, so that a fault in the student's own step costs
nothing here.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.optim import Adam, Optimizer

from course_lib.checks.exercise import Answer, Case, Exercise, Failure, Mistake, Part, Results, Sign
from course_lib.checks.forms import WrongForm, as_data, kind_of
from course_lib.checks.inputs import sizes
from course_lib.checks.values import close

PAPER = {"betas": [0.9, 0.98], "eps": 1e-9, "weight_decay": 0.0, "amsgrad": False}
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
    """Stands in for a training step."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.order: list[int] = []
        self.rates: list[float] = []
        self.optimisers: list[Optimizer] = []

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
    returned = answer(model, batches, arguments["epochs"], rate, notes)
    if not (isinstance(returned, tuple | list) and len(returned) == 2):
        raise WrongForm(
            f"Your code should return (losses, checkpoints), but it returned {kind_of(returned)}."
        )
    if not notes.optimisers:
        raise WrongForm("Your code never called `take_step` on this model.")
    losses, checkpoints = returned
    group = notes.optimisers[0].param_groups[0]
    loadable = isinstance(checkpoints, list | tuple) and all(
        isinstance(each, Mapping) and each.keys() == model.state_dict().keys()
        for each in checkpoints
    )
    return {
        ORDER: notes.order,
        RATES: notes.rates,
        SETTINGS: {name: group[name] for name in PAPER},
        WEIGHTS: [each["weight"].item() for each in checkpoints] if loadable else [],
        "loadable": loadable,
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


def keeps_state_dictionaries(case: Case, results: Results) -> Failure | None:
    if case.part == "kept" and not results["loadable"]:
        statement = "Each checkpoint should be a dictionary with all the names of `state_dict()`."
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
    first, *later = results[RATES]
    late = rates_follow(lambda done, _: rate(done) if done else first)
    return bool(later and first) and late(case, results)


def keeps_a_default(case: Case, results: Results) -> bool:
    return case.part == "loop" and any(results[SETTINGS][k] == v for k, v in DEFAULTS.items())


def shares_the_weights(case: Case, results: Results) -> bool:
    batches, epochs = case.arguments.values()
    return case.part == "kept" and results[WEIGHTS] == [batches * epochs] * epochs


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
        "checkpoints-not-copied",
        "Every checkpoint holds the final weights. The tensors in a `state_dict()` share their "
        "memory with the model, so they go on changing as it trains.",
        "training-loop",
        sign=shares_the_weights,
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
    properties=[leaves_one_optimiser_to_the_step, keeps_state_dictionaries],
    mistakes=MISTAKES,
)
