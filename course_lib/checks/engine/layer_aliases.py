"""A layer that is also put in an `nn.Sequential` or an `nn.ModuleList` gains a second name.

That is no mistake: `with_block` hands over the trained weights by each parameter's first name.
"""

from collections.abc import Collection
from typing import Any

from torch import nn

from course_lib.checks.engine.exercise import Answer
from course_lib.checks.engine.modules import construct


def without_aliases(answer: Answer, layers: Collection[str]) -> Answer:
    """The exercise's own `layers` keep their names, so that one layer in two roles still shows."""

    def build(*arguments: Any) -> nn.Module:
        module = construct(answer, *arguments)
        first_names = dict(module.named_parameters())
        named = [
            (name, parameter)
            for name, parameter in module.named_parameters(remove_duplicate=False)
            if name in first_names or name.partition(".")[0] in layers
        ]
        vars(module)["named_parameters"] = lambda *_, **__: iter(named)
        return module

    return build
