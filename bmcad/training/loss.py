"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from bmcad.training.labelling import MAX_LESIONS

TYPICAL_VOXELS = 400
CROSS_ENTROPY_WEIGHT = 6.0
PEAK_WEIGHT = 0.08
PEAK_MARGIN = 5.0
PEAKED_VOXELS = 5
"""A smaller sliver of a lesion, as at a patch's edge, is not asked for a peak."""


def soft_dice(logits: Tensor, truth: Tensor, weight: Tensor | float = 1) -> Tensor:
    """One minus the Dice of the whole batch."""
    probability = logits.sigmoid()
    return 1 - (2 * (weight * probability * truth).sum() + 1) / ((weight * (probability + truth)).sum() + 1)


def false_peaks(logits: Tensor, clear: Tensor) -> torch.return_types.max:
    """Each patch's highest logit away from lesions, and the voxel that has it."""
    return logits.masked_fill(~clear, -torch.inf).clamp(min=-30).max(1)


def detection_loss(logits: Tensor, lesions: Tensor, counted: Tensor, clear: Tensor) -> Tensor:
    """Dice over the batch that favours small lesions, cross-entropy, and a term on peaks.

    A lesion is kept or dropped by its peak logit, so the last term trains that decision itself: up for each lesion's
    peak, down for each patch's highest peak away from lesions. All arguments are (patches, voxels).
    """
    truth, index = (lesions > 0).float(), lesions.long()
    table = logits.new_zeros(len(logits), MAX_LESIONS + 1)
    sizes = table.scatter_add(1, index, truth)
    weights = (TYPICAL_VOXELS / sizes.clamp(min=1)).pow(0.6).clamp(0.15, 5)
    weights[:, 0] = 1
    weight = weights.gather(1, index) * counted
    # A lesion's weight also covers its surroundings; else overshooting its edge would cost too little.
    nearby = (weights * sizes).sum(1, keepdim=True) / sizes.sum(1, keepdim=True).clamp(min=1)
    weight = torch.where(clear | (lesions > 0), weight, nearby * counted)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, counted.float())

    true_peaks = table.scatter_reduce(1, index, logits, "amax", include_self=False)
    shortfall = functional.softplus(PEAK_MARGIN - true_peaks) * (sizes > PEAKED_VOXELS)
    peaks = shortfall.sum() / 2 + functional.softplus(false_peaks(logits, clear).values).sum()
    return soft_dice(logits, truth, weight) + CROSS_ENTROPY_WEIGHT * entropy + PEAK_WEIGHT * peaks / len(logits)
