"""The pretend GPU follows PyTorch's rules about which device a result is on."""

import pytest
import torch
from torch import nn

from course_lib.checks.exercises.positions.pretend_gpu import CPU, GPU, PretendGPU


@pytest.fixture
def x():
    with PretendGPU():
        yield torch.ones(2, 3).to(GPU)


def test_every_way_of_moving_keeps_the_values_and_leaves_the_original(x):
    table = torch.arange(6.0).view(2, 3)
    for moved in [
        table.to(x),
        table.to("cuda:1", torch.float64),
        table.to(device=x.device),
        table.cuda(),
        table.type_as(x),
        table.type(x.type()),
        table.to(x.get_device()),
        table.to(x).type(torch.float64),
        x.new_tensor(table.tolist()),
        torch.as_tensor(table.numpy(), device=x.device),
        torch.empty_like(x).copy_(table),
    ]:
        assert moved.device == GPU and moved.is_cuda and not moved.is_cpu
        assert moved.tolist() == table.tolist()
        assert moved.cpu().device == moved.to(table).device == table.device == CPU
        assert moved.type(torch.FloatTensor).get_device() == -1


def test_results_stay_on_the_device(x):
    results = [x[0], x[torch.arange(2)], x.half(), x * torch.tensor(2.0), *x.max(dim=0), 2**x]
    assert {each.device for each in results} == {GPU}


def test_a_new_tensor_starts_on_the_default_device(x):
    assert torch.arange(3).device == torch.ones(3).expand_as(x).device == CPU
    with torch.device(x.device):
        assert torch.arange(3).device == GPU


@pytest.mark.parametrize("mix", [torch.add, torch.Tensor.add_, lambda *both: torch.cat(both)])
def test_devices_do_not_mix(x, mix):
    with pytest.raises(RuntimeError, match="same device"):
        mix(x, torch.ones(2, 3))


def test_a_module_moves_its_parameters_and_buffers_alone(x):
    module = nn.BatchNorm1d(3)
    module.table = torch.ones(3)
    module.to(x.device)
    assert (module.weight.device, module.running_mean.device) == (GPU, GPU)
    assert module.table.device == CPU
