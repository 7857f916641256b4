"""Judge a backward pass that was written by hand.

Its formulas must not be in the package, so autograd supplies the right gradients. It supplies the
wrong ones too, from a forward pass that has been altered.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from course_lib.checks.engine.exercise import Answer, Case, Failure, Mistake, Sign, Tensors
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

    def as_if(self, forward: Answer, *, part: str | None = None) -> Sign:
        """A sign: these are the gradients of another forward pass. It may be for one part only."""

        def sign(case: Case, results: Tensors) -> bool:
            if part not in (None, case.part) or self.agrees(case, results) is None:
                return False
            wrong = self.gradients(case, forward)
            return all(close(results[name], wrong[name], case.tolerance) for name in wrong)

        return sign

    def right_but_for(self, is_explained: Callable[[Case, Tensor, Tensor], bool]) -> Sign:
        """A sign: some gradients are wrong, and this test holds for each beside the right one."""

        def sign(case: Case, results: Tensors) -> bool:
            pairs = [(results[name], right) for name, right in self.gradients(case).items()]
            wrong = [pair for pair in pairs if not close(*pair, case.tolerance)]
            return bool(wrong) and all(is_explained(case, *pair) for pair in wrong)

        return sign

    def summing_mistakes(self) -> list[Mistake]:
        """The mistakes that can be made with any parameter that the tokens share."""
        return [
            Mistake(
                "not-summed",
                "A parameter's gradient still has a leading axis. Every token of every sentence "
                "uses the same parameters, so all their shares belong in one gradient.",
                "ffn-position-wise",
                sign=self.right_but_for(is_not_summed),
            ),
            Mistake(
                "averaged",
                "You average over the tokens. A shared parameter affects the loss through each of "
                "them, and those effects add up. If the loss is a mean, `grad_output` allows for "
                "that already.",
                "ffn-position-wise",
                sign=self.right_but_for(is_averaged),
            ),
        ]


def is_not_summed(case: Case, yours: Tensor, right: Tensor) -> bool:
    extra = yours.dim() - right.dim()
    return extra > 0 and close(yours.flatten(0, extra - 1).sum(dim=0), right, case.tolerance)


def is_averaged(case: Case, yours: Tensor, right: Tensor) -> bool:
    return close(yours, right / case.arguments["x"].shape[:-1].numel(), case.tolerance)


def small_gradient(generator: torch.Generator, output: Tensor) -> Tensor:
    """A `grad_output` of whole numbers with both signs, to be followed by hand."""
    signs = (-1) ** torch.arange(output.size(-1))
    return (signs * torch.randint(1, 4, output.shape, generator=generator)).to(output)
