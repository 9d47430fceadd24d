import pytest
import torch

from bmcad.segmentation.networks.convolution import Convolution


@pytest.mark.parametrize("slices", [16, 17, 22, 39])
@torch.inference_mode()
def test_winograds_convolution_gives_what_the_layer_gives(slices):
    torch.manual_seed(slices)
    layer = torch.nn.Conv3d(16, 24, 3, padding=1)
    features = torch.randn(1, 16, slices, 7, 5).to(memory_format=torch.channels_last_3d)
    assert torch.allclose(Convolution(layer)._by_winograd(features), layer(features), atol=2e-5)
