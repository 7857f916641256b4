"""Right answers to the rebuild exercises, and copies of them with one slip each."""

import math

import pytest
import torch
from torch import nn

import course_lib
from course_lib.checks.testing import Samples

samples = Samples()


@samples.add("split_heads", "passed")
def split_heads_another_way(x, heads):
    return torch.stack(x.chunk(heads, dim=-1), dim=1)


samples.add_slips(
    split_heads_another_way,
    ("length-split", "dim=-1)", "dim=1)"),
)


@samples.add("MultiHeadAttention", "passed")
def attention_module(d_model, heads, dropout=0.0):
    class MultiHeadAttention(nn.Module):
        def __init__(self, d_model, heads, *, dropout=0.0):
            super().__init__()
            self.heads = heads
            self.dropout = dropout
            self.query = nn.Linear(d_model, d_model)
            self.key = nn.Linear(d_model, d_model)
            self.value = nn.Linear(d_model, d_model)
            self.output = nn.Linear(d_model, d_model)

        def forward(self, x, context, mask=None):
            q = course_lib.split_heads(self.query(x), self.heads)
            k = course_lib.split_heads(self.key(context), self.heads)
            v = course_lib.split_heads(self.value(context), self.heads)
            if mask is not None:
                mask = mask.unsqueeze(-3)
            rate = self.dropout if self.training else 0.0
            out, w = course_lib.scaled_dot_product_attention(q, k, v, mask, dropout=rate)
            return self.output(course_lib.merge_heads(out)), w

    return MultiHeadAttention(d_model, heads, dropout=dropout)


samples.add_slips(
    attention_module,
    ("modes-swapped", "if self.training", "if not self.training"),
    ("head-axis-behind-the-queries", "unsqueeze(-3)", "unsqueeze(-2)"),
    ("roles-swapped", "(q, k, v,", "(q, v, k,"),
    ("projection-skipped", "self.key(context)", "context"),
    ("query-layer-for-values", "self.value(context)", "self.query(context)"),
    ("not-merged", "course_lib.merge_heads(out)", "out"),
    ("not-split", "(q, k, v,", "(self.query(x), self.key(context), self.value(context),"),
)


@samples.add("MultiHeadAttention", "passed")
def attention_module_another_way(d_model, heads, dropout=0.0):
    class MultiHeadAttention(nn.Module):
        def __init__(self, d_model, heads, *, dropout=0.0):
            super().__init__()
            self.h = heads
            self.d_k = d_model // heads
            self.query, self.key, self.value, self.output = [
                nn.Linear(d_model, d_model) for _ in range(4)
            ]
            self.drop = nn.Dropout(dropout)

        def forward(self, x, context, mask=None):
            b, n, d = x.shape
            q = self.query(x).view(b, -1, self.h, self.d_k).transpose(1, 2)
            k = self.key(context).view(b, -1, self.h, self.d_k).transpose(1, 2)
            v = self.value(context).view(b, -1, self.h, self.d_k).transpose(1, 2)
            s = q @ k.transpose(-2, -1) / math.sqrt(self.d_k)
            if mask is not None:
                s = s.masked_fill(~mask.unsqueeze(-3), float("-inf"))
            w = s.softmax(dim=-1)
            out = (self.drop(w) @ v).transpose(1, 2).reshape(b, n, d)
            return self.output(out), w

    return MultiHeadAttention(d_model, heads, dropout=dropout)


samples.add_slips(
    attention_module_another_way,
    ("multiplied-by-scale", "/ math.sqrt", "* math.sqrt"),
    ("scaled-by-length", "sqrt(self.d_k)", "sqrt(n)"),
    ("no-softmax", "s.softmax(dim=-1)", "s"),
    ("blends-with-scores", "self.drop(w) @ v", "self.drop(s) @ v"),
    ("lengths-mixed-up", "b, n, d = x.shape", "b, n, d = context.shape"),
    ("returns-scores", "self.output(out), w", "self.output(out), s"),
    ("attention-unused", "self.output(out)", "self.output(x)"),
    ("another-layer-for-output", "self.output(out)", "self.value(out)"),
)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
