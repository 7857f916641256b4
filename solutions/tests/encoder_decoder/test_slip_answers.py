"""Right answers to the extend exercises, each with the small edits that spoil it."""

import pytest
import torch

from course_lib import causal_mask, padding_mask
from course_lib.checks import check
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("prefix_lm_mask", "passed")
def prefix_lm_mask(tokens, separator_id, pad_id):
    sep = (tokens == separator_id).long()
    prefix = (sep.cumsum(1) - sep) == 0
    allowed = causal_mask(tokens.shape[1]) | prefix[:, None, :]
    return allowed & padding_mask(tokens, pad_id)


samples.add_slips(
    prefix_lm_mask,
    ("one-separator-assumed", "(sep.cumsum(1) - sep) == 0", "sep.flip(1).cumsum(1).flip(1) > 0"),
    (
        "separator-first",
        "(sep.cumsum(1) - sep) == 0",
        "(sep.cumsum(1) - sep == 0) | sep[:, :1].bool()",
    ),
    ("rules-joined-with-and", " | prefix", " & prefix"),
    ("prefix-and-target-swapped", "(sep.cumsum(1) - sep) == 0", "(sep.cumsum(1) - sep) > 0"),
    ("target-sees-its-future", "causal_mask(tokens.shape[1]) |", "(~prefix[:, :, None]) |"),
    (
        "target-cut-off",
        "causal_mask(tokens.shape[1]) | prefix[:, None, :]",
        "prefix[:, None, :] & prefix[:, :, None]",
    ),
    (
        "prefix-not-read-whole",
        "(sep.cumsum(1) - sep) == 0",
        "torch.arange(tokens.shape[1])[None] <= separator_id",
    ),
    ("prefix-ends-elsewhere", "sep.cumsum(1)", "sep.cumsum(0)"),
    (
        "padding-moves-the-prefix",
        "(sep.cumsum(1) - sep) == 0",
        "(sep.cumsum(1) - sep + (tokens == pad_id).cumsum(1)) == 0",
    ),
    (
        "search-finds-one",
        "(sep.cumsum(1) - sep) == 0",
        "torch.stack([torch.arange(len(r)) <= r.tolist().index(separator_id) for r in tokens])",
    ),
    ("axes-do-not-line-up", "prefix[:, None, :]", "prefix"),
    ("an-axis-missing", "causal_mask(tokens.shape[1]) | prefix[:, None, :]", "prefix[:, None, :]"),
)


@samples.add("stack_reach", "passed")
def stack_reach(masks):
    n = masks[0].shape[0]
    eye = torch.eye(n, dtype=torch.bool)
    reach = eye
    for mask in masks:
        step = mask | eye
        reach = (step.float() @ reach.float()) > 0
    return reach


samples.add_slips(
    stack_reach,
    ("never-spreads", "mask | eye", "mask & eye"),
    ("one-mask-for-all", "mask | eye", "masks[0] | eye"),
    ("everything-reached", "> 0", ">= 0"),
    (
        "numbers-for-truth-values",
        "(step.float() @ reach.float()) > 0",
        "step.float() @ reach.float()",
    ),
    ("table-of-another-size", "masks[0].shape[0]", "len(masks)"),
)


@samples.add("decoder_leaks", "passed")
def decoder_leaks(decode, vocab_size, max_length, pad_id):
    tokens = torch.randint(0, vocab_size, (24, max_length))
    for r in range(8):
        tokens[r, : 1 + r % 4] = pad_id
        tokens[8 + r, -1 - r % 4 :] = pad_id
    full = decode(tokens)
    for cut in range(1, max_length):
        short = decode(tokens[:, :cut])
        if (short - full[:, :cut]).abs().max() > 1e-4:
            return True
    return False


samples.add_slips(
    decoder_leaks,
    ("input-never-changes", "decode(tokens[:, :cut])", "decode(tokens)[:, :cut]"),
    ("everything-accused", "full[:, :cut]", "full[:cut]"),
    (
        "neighbour-not-compared",
        "(short - full[:, :cut]).abs().max() > 1e-4",
        "((short - full[:, :cut]).abs() > 1e-4).all()",
    ),
    ("nothing-accused", "> 1e-4", "> 1e4"),
    (
        "lengths-not-compared",
        "short = decode(tokens[:, :cut])",
        "short = decode(torch.cat([tokens[:, :cut], tokens[:, cut:].flip(0)], 1))[:, :cut]; "
        "decode(tokens[:, :1])",
    ),
    ("padding-not-compared", "(short - full[:, :cut])", "(short - full[:, :cut])[0]"),
    ("unfit-input", "range(1, max_length)", "range(max_length)"),
    ("nothing-to-compare", "short - full[:, :cut]", "short[:, : cut - 1] - full[:, : cut - 1]"),
    ("unequal-slices", "full[:, :cut]", "full[:, :2, :3]"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict_of_the_public_check(sample):
    result = check(sample.exercise, sample.answer)
    assert (result.mistake if result.status == "failed" else result.status) == sample.verdict
