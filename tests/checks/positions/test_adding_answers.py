"""Answers to the module that adds positions, written as students write them."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import course_lib
from course_lib import sinusoidal_positions
from course_lib.checks.testing import Samples

samples = Samples()


def sample(verdict):
    return samples.add("SinusoidalPositions", verdict)


@sample("passed")
class Stored(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.d = d
        self.keep(sinusoidal_positions(1024, d))

    def keep(self, table):
        self.register_buffer("pe", table, persistent=False)

    def forward(self, x):
        return x + self.pe[: x.size(1)]


@sample("passed")
class ComputedWithBooleanIndices(nn.Module):
    def __init__(self, d):
        super().__init__()

    def forward(self, x):
        _, n, d = x.shape
        j = torch.arange(d, device=x.device)
        pe = torch.arange(n, device=x.device)[:, None] / 10000 ** ((j - j % 2) / d)
        even = j % 2 == 0
        pe[:, even], pe[:, ~even] = pe[:, even].sin(), pe[:, ~even].cos()
        return x + pe.type_as(x)


@sample("table-left-behind")
class PlainAttribute(Stored):
    def keep(self, table):
        self.pe = table


@sample("passed")
class MovedInEachCall(PlainAttribute):
    def forward(self, x):
        output = x.clone()
        output += self.pe[: x.size(1)].to(x)
        return output


@sample("table-left-behind")
class AddedToACopy(PlainAttribute):
    def forward(self, x):
        output = x.clone()
        output += self.pe[: x.size(1)]
        return output


@sample("table-left-behind")
class MovedInTheFirstCallOnly(Stored):
    cache = None

    def forward(self, x):
        if self.cache is None:
            self.cache = sinusoidal_positions(1000, self.d).to(x)
        return x + self.cache[: x.size(1)]


@sample("table-stays-float32")
class DeviceOnly(PlainAttribute):
    def forward(self, x):
        return x + self.pe[: x.size(1)].to(x.device)


@sample("angles-in-half-precision")
class AllInTheInputsDtype(Stored):
    def forward(self, x):
        j = torch.arange(self.d, device=x.device)
        angles = torch.arange(x.size(1)).to(x)[:, None] / (1e4 ** ((j - j % 2) / self.d)).to(x)
        return x + torch.where(j % 2 == 0, angles.sin(), angles.cos())


@sample("table-is-a-parameter")
class AsAParameter(Stored):
    def keep(self, table):
        self.pe = nn.Parameter(table)


@sample("never-added")
class SumThrownAway(Stored):
    def forward(self, x):
        x.add(self.pe[: x.size(1)])
        return x


@sample("codes-alone")
class OnlyTheTable(Stored):
    def forward(self, x):
        return self.pe[: x.size(1)]


@sample("indexed-by-batch")
class LengthFirst(Stored):
    def forward(self, x):
        return x + self.pe.unsqueeze(1)[: x.size(0)]


@sample("indexed-by-batch")
class ByLen(Stored):
    def forward(self, x):
        return x + sinusoidal_positions(len(x), self.d).to(x)


@sample("one-row")
class ColonMissing(Stored):
    def forward(self, x):
        return x + self.pe.unsqueeze(0)[:, x.size(1)]


@sample("counted-from-one")
class FromOne(Stored):
    def forward(self, x):
        return x + self.pe[1 : x.size(1) + 1]


@sample("scaled-again")
class Scaled(Stored):
    def forward(self, x):
        return x * self.d**0.5 + self.pe[: x.size(1)]


@sample("codes-concatenated")
class SideBySide(Stored):
    def forward(self, x):
        return torch.cat([x, self.pe[: x.size(1)].repeat(len(x), 1, 1)], dim=2)


@sample("dropout-included")
class WithDropout(Stored):
    def forward(self, x):
        return F.dropout(x + self.pe[: x.size(1)], 0.1, self.training)


@sample("sum-detached")
class Detached(Stored):
    def forward(self, x):
        return (x + self.pe[: x.size(1)]).detach()


@sample(None)
class InPlace(Stored):
    def forward(self, x):
        x += self.pe[: x.size(1)]
        return x


@sample("first-table-kept")
class TableCutForGood(Stored):
    def forward(self, x):
        self.pe = self.pe[: x.size(1)]
        return x + self.pe


@sample("table-too-short")
class TooShort(Stored):
    def keep(self, table):
        self.register_buffer("pe", table[:512])


@sample("refused")
class Wrapped(Stored):
    def forward(self, x):
        return course_lib.SinusoidalPositions(self.d)(x)


@pytest.mark.parametrize("sample", samples, ids=str)
def test_verdict(sample):
    sample.assert_verdict()
