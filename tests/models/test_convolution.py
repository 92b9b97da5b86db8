import pytest
import torch
from torch import nn

from tirg.models.convolution import SmallMapConv, use_small_map_convs


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [(1, 1), (3, 2), (5, 4), (9, 9)])
def test_the_values_and_gradients_are_those_of_torchs_convolution(size, stride):
    torch.manual_seed(0)
    conv, maps = nn.Conv2d(256, 8, 3, stride, 1), torch.randn(2, 256, *size, requires_grad=True)
    expected = conv(maps)
    use_small_map_convs(conv)
    with torch.autocast("cpu", torch.bfloat16):
        found = conv(maps).float()
    outer, inputs = torch.randn_like(expected), (maps, conv.weight, conv.bias)
    results = [(output, *torch.autograd.grad(output, inputs, outer)) for output in (found, expected)]
    assert isinstance(conv, SmallMapConv)
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < 0.01 * theirs.norm()


@pytest.mark.parametrize("other", [{"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}])
def test_other_convolutions_are_left_alone(other):
    use_small_map_convs(conv := nn.Conv2d(256, 8, 3, padding=1, **other))
    assert type(conv) is nn.Conv2d
