"""The second step of detection: each spot that a quick pass proposed is scored and outlined anew, in a small window."""

from collections.abc import Sequence

import cc3d
import numpy as np

from bmcad.imaging.boxes import Array, Box, bounding_box, grown, placed, shared, sides, whole, within
from bmcad.imaging.components import components
from bmcad.segmentation.inference import BrainImage, Runner
from bmcad.segmentation.networks.detector import OUTSIDE, SIDE_STEP

PROPOSED_FROM = -1.5
"""The logit at which the quick pass proposes a spot."""
HOPELESS_BELOW = -1.0
"""A spot that the first network puts lower is spared the others."""
CORE_MARGIN_VOXELS = 4
CONTEXT_VOXELS = 5
LEAST_WINDOW_VOXELS = 32
GROWTHS = 4
"""How often a window may widen, where the quick pass saw only part of a lesion."""


class Scorer:
    """Averages some networks, each shown the window as it is and mirrored."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        self.views = [(runner, mirrored) for mirrored in (False, True) for runner in runners]

    def rescored(self, brain: BrainImage, quick: Array) -> Array:
        """The quick pass's logits, replaced around each proposal. Where two overlap, the stronger one's stand."""
        outside = brain.voxels == 0
        quick[outside] = OUTSIDE
        settled: list[tuple[Box, Array]] = []
        for box in _proposals(quick):
            # A large lesion may be proposed in many pieces.
            if not any(_holds(core, grown(box, CORE_MARGIN_VOXELS, quick.shape)) for core, _ in settled):
                settled.append(self._settled(brain, box))
        for core, logits in reversed(settled):
            quick[core] = logits
        quick[outside] = OUTSIDE
        return quick

    def _settled(self, brain: BrainImage, proposal: Box) -> tuple[Box, Array]:
        """A box that holds the whole outline, and the logits in it."""
        shape, box = brain.voxels.shape, proposal
        for _ in range(GROWTHS + 1):
            core = grown(box, CORE_MARGIN_VOXELS, shape)
            window = _window(core)
            logits = self._logits(brain, window, core)
            box = _with_outline(box, logits, window, shape)
            if _holds(core, grown(box, 1, shape)):
                break
        return core, logits[within(core, window)]

    def _logits(self, brain: BrainImage, window: Box, core: Box) -> Array:
        answers = (runner.logits(brain, window, mirrored) for runner, mirrored in self.views)
        first = next(answers)
        if first[within(core, window)].max() < HOPELESS_BELOW:
            return first
        return sum(answers, first) / len(self.views)


def _proposals(logits: Array) -> list[Box]:
    """The strongest first."""
    return sorted((box for box, _ in components(logits > PROPOSED_FROM)), key=lambda box: -logits[box].max())


def _holds(outer: Box, inner: Box) -> bool:
    return shared(inner, outer) == inner


def _window(core: Box) -> Box:
    """The core with some context, in sides that the networks take."""
    lengths = np.maximum(np.add(sides(core), 2 * CONTEXT_VOXELS), LEAST_WINDOW_VOXELS)
    lengths += -lengths % SIDE_STEP
    starts = [(part.start + part.stop - length) // 2 for part, length in zip(core, lengths.tolist(), strict=True)]
    return tuple(slice(start, start + length) for start, length in zip(starts, lengths.tolist(), strict=True))


def _with_outline(box: Box, logits: Array, window: Box, shape: Sequence[int]) -> Box:
    """The box, widened to hold each outline that reaches into it."""
    parts = cc3d.connected_components(logits > 0)
    held = np.isin(parts, np.unique(parts[within(box, window)])) & (parts > 0)
    held[within(box, window)] = True
    return shared(placed(bounding_box(held), window), whole(shape))
