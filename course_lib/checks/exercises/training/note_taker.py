"""Run a training loop with a step that only takes notes, and judge the notes."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from course_lib.checks.engine.exercise import Answer, Case, Failure, Results
from course_lib.checks.engine.forms import WrongForm, as_data, wrong_return
from course_lib.checks.engine.values import close

PAPER: Results = {
    "betas": [0.9, 0.98],
    "eps": 1e-9,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}

SETTINGS = "optimiser settings"
ORDER = "batch at each step"
RATES = "rate at each step"
WEIGHTS = "weight in each checkpoint"


def rate(step: int) -> float:
    return step / 100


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
        raise wrong_return("(losses, checkpoints)", returned)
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


PROPERTIES = [
    leaves_one_optimiser_to_the_step,
    has_the_papers_settings,
    counts_from_1,
    keeps_state_dictionaries,
]
