"""Muon for the weights of inner 3D convolutions, AdamW for the rest."""

import torch
from torch import nn

MUON_RATE = 0.015
MUON_DECAY = 0.02
ADAM_RATE = 0.003
INNER_CHANNELS = 8
"""A convolution with no more inputs or outputs than this is a stem or a head."""


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        """The network's kernels must be laid out channels last."""
        self.kernels = [p for p in network.parameters() if p.ndim == 5 and min(p.shape[:2]) > INNER_CHANNELS]
        # torch's Muon takes only matrices, so it gets views that share the kernels' memory.
        self.matrices = [p.detach().permute(0, 2, 3, 4, 1).view(len(p), -1) for p in self.kernels]
        others = [p for p in network.parameters() if not any(p is kernel for kernel in self.kernels)]
        muon = [torch.optim.Muon(self.matrices, lr=MUON_RATE, weight_decay=MUON_DECAY)] if self.matrices else []
        self.parts = [*muon, torch.optim.AdamW(others, lr=ADAM_RATE, weight_decay=0.0)]

    def step(self, factor: float) -> None:
        for kernel, matrix in zip(self.kernels, self.matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = kernel.grad.permute(0, 2, 3, 4, 1).reshape(matrix.shape)
        for part in self.parts:
            part.param_groups[0]["lr"] = part.defaults["lr"] * factor
            part.step()
