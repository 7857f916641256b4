"""Judge a backward pass that was written by hand.

Its formulas must not be in the package, so autograd supplies the right gradients. It supplies the
wrong ones too, from a forward pass that has been altered.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Case, Failure, Sign, Tensors
from course_lib.checks.engine.values import close

FORBIDDEN = ["backward", "grad", "make_dual"]


@dataclass(frozen=True)
class Autograd:
    """A case's arguments are those of `forward`, starting with `x`, and then `grad_output`."""

    forward: Answer
    judged: Mapping[str, Sequence[str]]  # for each part, results such as "grad_x"

    def gradients(self, case: Case, forward: Answer | None = None) -> Tensors:
        names = self.judged[case.part]
        with torch.inference_mode(False), torch.enable_grad():
            inputs = {
                f"grad_{name}": each.clone().requires_grad_() if isinstance(each, Tensor) else each
                for name, each in case.arguments.items()
            }
            *arguments, grad_output = inputs.values()
            total = ((forward or self.forward)(*arguments) * grad_output).sum()
            found = torch.autograd.grad(total, [inputs[name] for name in names])
        return dict(zip(names, found, strict=True))

    def agrees(self, case: Case, results: Tensors) -> Failure | None:
        for name, right in self.gradients(case).items():
            yours = results[name]
            evidence = {f"expected {name}": right, f"your {name}": yours}
            if yours.shape != right.shape:
                shapes = f"{tuple(right.shape)}, not {tuple(yours.shape)}"
                return Failure(f"`{name}` should have shape {shapes}.", evidence)
            if yours.dtype != right.dtype:
                dtypes = f"{right.dtype}, not {yours.dtype}"
                return Failure(f"`{name}` should have dtype {dtypes}.", evidence, well_formed=False)
            if not close(yours, right, case.tolerance):
                return Failure(f"Your `{name}` is not what autograd finds.", evidence)
        return None

    def as_if(self, *forwards: Answer) -> Sign:
        """A sign: these are the gradients of one of these other forward passes."""

        def sign(case: Case, results: Tensors) -> bool:
            yours = {name: results[name] for name in self.judged[case.part]}
            return self.agrees(case, results) is not None and any(
                close(yours, self.gradients(case, each), case.tolerance) for each in forwards
            )

        return sign

    def right_but_for(self, is_explained: Callable[[Case, Tensor, Tensor], bool]) -> Sign:
        """A sign: some gradients are wrong, and this test holds for each beside the right one."""

        def sign(case: Case, results: Tensors) -> bool:
            pairs = [(results[name], right) for name, right in self.gradients(case).items()]
            wrong = [pair for pair in pairs if not close(*pair, case.tolerance)]
            return bool(wrong) and all(is_explained(case, *pair) for pair in wrong)

        return sign


def small_gradient(generator: torch.Generator, output: Tensor) -> Tensor:
    """A `grad_output` of whole numbers with both signs, to be followed by hand."""
    signs = (-1) ** torch.arange(output.size(-1))
    return (signs * torch.randint(1, 4, output.shape, generator=generator)).to(output)
