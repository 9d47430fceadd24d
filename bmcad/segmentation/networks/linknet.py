"""deepbet's networks (Fisch 2024), run from their weights. Its own trace copies each feature map twice a layer."""

import torch
from torch import Tensor
from torch.nn import functional

from bmcad.segmentation.device import precision
from bmcad.segmentation.networks.convolution import convolve
from bmcad.segmentation.networks.deepbet_weights import weights


class LinkNet:
    def __init__(self, name: str, device: torch.device) -> None:
        stored = weights(name)
        # One channel for the log odds of brain, in place of two and a softmax. A bias before a norm does nothing.
        stored["tp_conv2.weight"] = stored["tp_conv2.weight"].diff(dim=1)
        self.bias = float(stored["tp_conv2.bias"].diff())
        self.device, self.dtype = device, precision(device)
        # Turning the kernels spares turning the image: deepbet's first axis is bmcad's last.
        self.kernels = {
            key.removesuffix(".weight"): kernel.transpose(2, 4).to(
                device, self.dtype, memory_format=torch.channels_last_3d
            )
            for key, kernel in stored.items()
            if kernel.ndim == 5
        }

    @torch.inference_mode()
    def __call__(self, image: Tensor) -> Tensor:
        """The probability of brain in an upright cube whose side 32 divides."""
        # deepbet's axes run right and anterior.
        features = self._conv(image.to(self.device, self.dtype).flip(1, 2)[None, None], "init.0", 2)
        features, skips = functional.max_pool3d(features, 3, 2, 1).relu_(), []
        for level in range(4):
            skips.append(features)
            features = self._residual(features, f"down{level}.block1", 2 if level else 1)
            features = self._residual(features, f"down{level}.block2", 1)
        for level in range(4):
            features = self._conv(features, f"up{level}.conv1.0").relu_()
            features = self._expand(features, f"up{level}.tp_conv.0", 2 if level < 3 else 1)
            features = self._conv(features, f"up{level}.conv2.0").relu_() + skips.pop()
        features = self._conv(self._expand(features, "tp_conv1.0", 2), "conv.0").relu_()
        blocks = features[0].permute(1, 2, 3, 0) @ self.kernels["tp_conv2"].flatten(1)
        z, y, x, _ = blocks.shape
        logits = blocks.reshape(z, y, x, 2, 2, 2).permute(0, 3, 1, 4, 2, 5).reshape(2 * z, 2 * y, 2 * x)
        return logits.flip(1, 2).float().add_(self.bias).sigmoid_()

    def _residual(self, features: Tensor, name: str, stride: int) -> Tensor:
        inner = self._conv(self._conv(features, f"{name}.double_conv.0", stride).relu_(), f"{name}.double_conv.3")
        return inner.add_(self._conv(features, f"{name}.downsample.0", stride) if stride > 1 else features).relu_()

    def _conv(self, features: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel = self.kernels[name]
        return _normalised(convolve(features, kernel, None, [stride] * 3, [kernel.shape[-1] // 2] * 3))

    def _expand(self, features: Tensor, name: str, stride: int) -> Tensor:
        return _normalised(
            functional.conv_transpose3d(features, self.kernels[name], None, stride, 1, stride - 1)
        ).relu_()


def _normalised(features: Tensor) -> Tensor:
    """Instance norm. For one image it equals batch norm, which keeps the channels last."""
    return functional.batch_norm(features, None, None, training=True)
