"""Rebuild: cross-entropy with label smoothing, averaged over the real tokens."""

from typing import Any

import torch
from torch import Generator, Tensor

from course_lib.checks.engine.exercise import Case, Exercise, Part
from course_lib.checks.engine.forms import returns
from course_lib.checks.engine.inputs import floats, normal, sizes
from course_lib.checks.exercises.training.loss_mistakes import MISTAKES
from course_lib.training import label_smoothed_loss


def cases(generator: Generator) -> list[Case]:
    batch, length, groups = sizes(generator, 3)
    vocab_size, pad_id = 11, 4

    def case(
        part: str, description: str, logits: Tensor, targets: Any, pad_id: int, smoothing: float
    ) -> Case:
        arguments = {"logits": logits, "targets": torch.as_tensor(targets), "pad_id": pad_id}
        gradients = part == "training"
        return Case(part, description, arguments | {"smoothing": smoothing}, gradients=gradients)

    def drawn(part: str, description: str, smoothing: float, *shape: int) -> Case:
        logits = 2 * normal(generator, *shape, vocab_size)
        targets = torch.randint(pad_id + 1, vocab_size, shape, generator=generator)
        if part not in ("plain", "smoothing"):
            targets.view(-1)[:3] = torch.tensor([0, pad_id, pad_id - 1])
            targets.view(-1)[-length + 1 :] = pad_id
        return case(part, description, logits, targets, pad_id, smoothing)

    one = floats([[[1, 4, 2, 1]]]).log()
    four = floats([[[1, 4, 2, 1], [1, 1, 2, 4]], [[2, 1, 1, 4], [4, 2, 1, 1]]]).log()
    turned = torch.tensor([[1, 2], [0, 3]]).T
    chances = "probabilities of 1/8, 1/2, 1/4 and 1/8"
    far = floats([[[1000, -1000, 0, 0]]])
    sure = (300 * normal(generator, batch, 7, vocab_size)).clamp(-1000, 1000)
    half_right = sure.argmax(dim=-1).where(torch.arange(7) > 3, sure.argmin(dim=-1))
    return [
        case("plain", f"one token, with {chances}", one, [[1]], 3, 0.0),
        case("plain", "two sentences of two tokens", four, [[1, 2], [2, 1]], 3, 0.0),
        drawn("plain", "a batch", 0.0, batch, length),
        case("smoothing", f"one token, with {chances}", one, [[1]], 3, 0.2),
        case("smoothing", "one token in double precision", one.double(), [[2]], 3, 0.4),
        drawn("smoothing", "a batch", 0.1, batch, length),
        drawn("smoothing", "a batch with nothing but smoothing", 1.0, length, batch),
        case("padding", "one token and one of padding", four[:1], [[1, 3]], 3, 0.0),
        case("padding", "sentences of two tokens and one", four, [[1, 2], [3, 0]], 0, 0.2),
        drawn("padding", "a batch with padding inside a sentence", 0.15, batch + 1, length + 2),
        case("axes", "one token and no leading axis", one[0, 0], 1, 3, 0.2),
        case("axes", "one sentence and no batch axis", four[0], [1, 3], 3, 0.2),
        case("axes", "sentences of one token", four[:, :1], [[1], [2]], 3, 0.2),
        case("axes", "transposed tensors", four.transpose(0, 1), turned, 3, 0.2),
        drawn("axes", "three leading axes", 0.1, groups, batch, length),
        case("extreme", "a prediction that is sure and wrong", far, [[1]], 3, 0.0),
        case("extreme", "the same, with smoothing", far, [[1]], 3, 0.1),
        case("extreme", "a batch of large logits", sure, half_right, 0, 0.0),
        case("training", f"a backward pass, with {chances}", one, [[1]], 3, 0.2),
        drawn("training", "a backward pass with padding", 0.1, batch + 1, length),
    ]


EXERCISE = Exercise(
    name="label_smoothed_loss",
    parts={
        "plain": Part("no smoothing and no padding", 3),
        "smoothing": Part("smoothing", 4),
        "padding": Part("padding", 3),
        "axes": Part("any leading axes", 1),
        "extreme": Part("large logits", 1),
        "training": Part("gradients", 1),
    },
    cases=cases,
    run=returns("loss"),
    reference=label_smoothed_loss,
    mistakes=MISTAKES,
    forbidden=["label_smoothed_loss", "projected_loss", "cross_entropy(label_smoothing)"],
)
