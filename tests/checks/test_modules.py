"""Checks of answers that are modules, and of answers that return plain data."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib.checks.checking import check_cases
from course_lib.checks.engine.exercise import Case, Exercise, Part
from course_lib.checks.engine.forbidden_calls import watching
from course_lib.checks.engine.forms import WrongForm, as_data
from course_lib.checks.engine.modules import as_module, draw_parameters, structure_mistakes


class Scale(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))
        self.layer = nn.Linear(width, width)

    def forward(self, x):
        return F.dropout(self.layer(x * self.gain), 0.5, self.training)


INPUTS = {"width": 3, "x": torch.arange(12.0).view(4, 3)}
SET = INPUTS | {"parameters": draw_parameters(Scale(3), torch.Generator().manual_seed(0))}
CASES = [Case("built", "", INPUTS), Case("output", "", SET), Case("back", "", SET, gradients=True)]
EXERCISE = Exercise(
    "Scale",
    {case.part: Part(case.part, 1) for case in CASES},
    lambda _: CASES,
    as_module(["width"], ["output"]),
    reference=Scale,
    mistakes=structure_mistakes("ffn-module"),
)


def variant(init=lambda self: None, forward=Scale.forward):
    def construct(self, width):
        Scale.__init__(self, width)
        init(self)

    return check_cases(
        EXERCISE, type("Mine", (Scale,), {"__init__": construct, "forward": forward}), CASES
    )


def test_extra_attributes_and_buffers_are_no_mistake():
    def init(self):
        self.register_buffer("table", torch.ones(2))
        self.steps = [nn.ReLU(), self.layer]

    assert variant(init).passed


@pytest.mark.parametrize(
    ("init", "words"),
    [
        (lambda self: delattr(self, "gain"), "no parameter called `gain`"),
        (lambda self: setattr(self, "more", nn.Linear(1, 1)), "should be no parameter called"),
        (lambda self: setattr(self, "layer", nn.Linear(3, 5)), "shape (3,), not (5,)"),
        (lambda self: setattr(self, "gain", self.layer.bias), "one and the same"),
        (lambda self: self.gain.requires_grad_(False), "could not change `gain`"),
        (lambda self: setattr(self, "more", [nn.Linear(1, 1)]), "plain list"),
    ],
)
def test_a_fault_of_structure_is_put_into_words(init, words):
    assert words in variant(init).message


def test_layers_made_in_forward_are_named():
    assert variant(forward=lambda self, x: nn.Linear(3, 3)(x)).mistake == "layers-made-in-forward"


def test_the_mode_and_the_parameters_gradients_count():
    assert variant(forward=lambda self, x: F.dropout(self.layer(x * self.gain))).points == 1
    detached = variant(forward=lambda self, x: self.layer(x * self.gain.detach()))
    assert detached.points == 2 and "gradient of parameters['gain']" in detached.message


def test_a_module_in_place_of_its_class_gets_advice():
    assert "your class itself" in check_cases(EXERCISE, Scale(3), CASES).message


@pytest.mark.parametrize(
    ("value", "form"),
    [((1, 2), list[int]), (torch.tensor([1, 2]), list[int]), ([["a", "b"]], list[tuple[str, str]])],
)
def test_a_container_of_another_kind_is_refused_unless_the_contract_allows_any(value, form):
    with pytest.raises(WrongForm, match="in place of a"):
        as_data(value, form)
    assert as_data(value, form, any_container=True) in ([1, 2], [["a", "b"]])


def test_plain_data_is_held_as_json_would_hold_it():
    assert as_data([np.int64(1), torch.tensor(2), 3.0], list[int]) == [1, 2, 3]
    assert as_data({("b", "a"): 1, ("a", "b"): 2}, dict[tuple[str, str], int]) == [
        [["a", "b"], 2],
        [["b", "a"], 1],
    ]
    with pytest.raises(WrongForm, match=r"list\[list\[int\]\], but .* int in place of a list"):
        as_data([1], list[list[int]])


def test_forbidden_calls_are_seen_with_or_without_tensors():
    names = ["learning_rate", "LayerNorm.forward", "cross_entropy(label_smoothing)"]

    def learning_rate():
        return F.cross_entropy(torch.ones(1, 2), torch.tensor([0]))

    with watching(names) as called:
        learning_rate()
    assert called == set()
    with watching(names) as called:
        course_lib.learning_rate(1, 2, 3)
        nn.LayerNorm(2)(torch.ones(2))
        F.cross_entropy(torch.ones(1, 2), torch.tensor([0]), label_smoothing=0.1)
    assert called == set(names)
