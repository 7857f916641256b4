"""Right answers to the extend exercises, and copies of them with one slip each."""

import math

import pytest
import torch

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("head_contributions", "passed")
def head_contributions(block, x, context, mask=None):
    _, w = block(x, context, mask)
    v = course_lib.split_heads(block.value(context), block.heads)
    wo = block.output.weight.T.reshape(block.heads, v.size(-1), -1)
    p = torch.einsum("bhkv,hvd->bhkd", v, wo)
    return w[..., None] * p[:, :, None]


samples.add_slips(
    head_contributions,
    ("axis-lost", "w[..., None] * p[:, :, None]", "(w[..., None] * p[:, :, None]).sum(3)"),
    ("values-from-another-layer", "block.value(context)", "block.key(context)"),
    ("not-weighted", "w[..., None] *", "torch.ones_like(w)[..., None] *"),
)


@samples.add("head_contributions", "passed")
def head_contributions_another_way(block, x, context, mask=None):
    weights = block(x, context, mask)[1]
    values = block.value(context)
    d_v = values.shape[-1] // block.heads
    terms = []
    for h in range(block.heads):
        part = slice(h * d_v, (h + 1) * d_v)
        projected = values[:, :, part] @ block.output.weight[:, part].T
        terms.append(weights[:, h].unsqueeze(-1) * projected.unsqueeze(1))
    return torch.stack(terms, dim=1)


samples.add_slips(
    head_contributions_another_way,
    ("rows-for-columns", "[:, part].T", "[part].T"),
    ("widths-assumed", "values.shape[-1] // block.heads", "x.shape[-1] // block.heads"),
    ("one-head-weights", "weights[:, h]", "weights[:, 0]"),
    ("axes-misplaced", "dim=1)", "dim=0)"),
    ("wrong-slice", "h * d_v, (h + 1) * d_v", "h, h + d_v"),
)


@samples.add("remove_head", "passed")
def remove_head(block, head):
    h = block.heads
    d_model = block.query.in_features
    dk, dv = block.query.out_features // h, block.value.out_features // h
    new = course_lib.MultiHeadAttention(d_model, h - 1, d_k=dk, d_v=dv)

    def keep(w):
        return [i for i in range(h * w) if i // w != head]

    with torch.no_grad():
        for name, w in (("query", dk), ("key", dk), ("value", dv)):
            getattr(new, name).weight.copy_(getattr(block, name).weight[keep(w)])
            getattr(new, name).bias.copy_(getattr(block, name).bias[keep(w)])
        new.output.weight.copy_(block.output.weight[:, keep(dv)])
        new.output.bias.copy_(block.output.bias)
    return new


samples.add_slips(
    remove_head,
    ("cut-in-the-wrong-place", "i // w != head", "i % h != head"),
    (
        "layers-mixed-up",
        "getattr(block, name).weight[keep(w)]",
        'getattr(block, "query" if name == "key" else name).weight[keep(w)]',
    ),
    (
        "weight-not-copied",
        "        new.output.weight.copy_(block.output.weight[:, keep(dv)])\n",
        "",
    ),
)


@samples.add("remove_head", "passed")
def remove_head_another_way(block, head):
    d_model = block.output.out_features
    d_k = block.key.out_features // block.heads
    d_v = block.value.out_features // block.heads

    def cut(t, w, dim=0):
        return torch.cat(
            [
                t.narrow(dim, 0, head * w),
                t.narrow(dim, (head + 1) * w, t.size(dim) - (head + 1) * w),
            ],
            dim,
        )

    state = block.state_dict()
    for name in ["query.weight", "query.bias", "key.weight", "key.bias"]:
        state[name] = cut(state[name], d_k)
    for name in ["value.weight", "value.bias"]:
        state[name] = cut(state[name], d_v)
    state["output.weight"] = cut(state["output.weight"], d_v, 1)
    new = course_lib.MultiHeadAttention(d_model, block.heads - 1, d_k=d_k, d_v=d_v)
    new.load_state_dict(state)
    return new


samples.add_slips(
    remove_head_another_way,
    ("output-layer-cut-like-the-others", ", d_v, 1)", ", d_v)"),
    ("not-a-block", "return new", "return state"),
)


@samples.add("widen_heads", "passed")
def widen_heads(block, d_k, d_v):
    h = block.heads
    d_model = block.query.in_features
    ok, ov = block.query.out_features // h, block.value.out_features // h
    new = course_lib.MultiHeadAttention(d_model, h, d_k=d_k, d_v=d_v)
    rk = [i * d_k + j for i in range(h) for j in range(ok)]
    rv = [i * d_v + j for i in range(h) for j in range(ov)]
    c = math.sqrt(d_k / ok)
    with torch.no_grad():
        new.query.weight.zero_()
        new.query.bias.zero_()
        new.query.weight[rk] = block.query.weight * c
        new.query.bias[rk] = block.query.bias * c
        new.key.weight[rk] = block.key.weight
        new.key.bias[rk] = block.key.bias
        new.value.weight[rv] = block.value.weight
        new.value.bias[rv] = block.value.bias
        new.output.weight.zero_()
        new.output.weight[:, rv] = block.output.weight
        new.output.bias.copy_(block.output.bias)
    return new


samples.add_slips(
    widen_heads,
    ("columns-added-at-the-end", "weight[:, rv]", "weight[:, :h * ov]"),
    ("values-scaled", "= block.output.weight", "= block.output.weight * math.sqrt(d_v / ov)"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
