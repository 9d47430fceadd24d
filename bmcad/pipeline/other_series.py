"""Give a study's other series their roles, and align each with the analysed one."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bmcad.dicom.series_words import Verdict
from bmcad.dicom.source import Source
from bmcad.dicom.stack import Stack
from bmcad.errors import BmcadError
from bmcad.imaging.appearance import Contrast, appearance
from bmcad.imaging.volume import Volume
from bmcad.imaging.within_study import align_series
from bmcad.imaging.zero_level import with_true_zero
from bmcad.pipeline.series import Series
from bmcad.storage.heads import Head, save_head
from bmcad.storage.store import Store
from bmcad.tracking.exam_facts import AlignedSeries, Role

MAX_TRIED = 8
LEAST_COVERED = 0.8
"""Of the brain."""
ROLE_OF = {
    (Verdict.POST, Contrast.GIVEN): Role.SECOND_POST_CONTRAST,
    (Verdict.POST, Contrast.DOUBTFUL): Role.SECOND_POST_CONTRAST,
    (Verdict.UNDECIDED, Contrast.GIVEN): Role.SECOND_POST_CONTRAST,
    (Verdict.UNDECIDED, Contrast.ABSENT): Role.PRE_CONTRAST,
    (Verdict.PRE, Contrast.ABSENT): Role.PRE_CONTRAST,
    (Verdict.PRE, Contrast.DOUBTFUL): Role.PRE_CONTRAST,
    **{(Verdict.FLAIR, contrast): Role.FLAIR for contrast in Contrast},
}
"""By what the header and the pixels say. A series on which they disagree gets no role."""


def align_other_series(
    store: Store,
    study_uid: str,
    found: Sequence[Series],
    analysed: Source,
    head: Head,
    known: Sequence[AlignedSeries] = (),
) -> tuple[AlignedSeries, ...]:
    """For each role, the first of `found` that fills it. One that is `known` stays, unless its images have changed."""
    filled: dict[Role, AlignedSeries] = {}
    tried = 0
    for series in found:
        open_roles = {role for (verdict, _), role in ROLE_OF.items() if verdict is series.reading.verdict} - set(filled)
        is_other = series.uid != analysed.series_uid
        if open_roles and is_other and series.reading.diagnostic and tried < MAX_TRIED:
            with suppress(BmcadError):  # No fault in another series may cost the exam its report.
                stack = series.stack or Stack.build(series.instances)
                source = Source.of(stack)
                tried += 1
                aligned = next((one for one in known if one.fingerprint == source.fingerprint), None)
                aligned = aligned or align(
                    store, study_uid, source, stack.load(), series.reading.verdict, head, open_roles
                )
                if aligned:
                    filled.setdefault(aligned.role, aligned)
    filled = {one.role: one for one in known} | filled
    return tuple(filled[role] for role in Role if role in filled)


def align(
    store: Store, study_uid: str, source: Source, image: Volume, verdict: Verdict, head: Head, open_roles: set[Role]
) -> AlignedSeries | None:
    """None unless it can be aligned, covers the brain, and fills one of the roles."""
    image = with_true_zero(image).binned(float(head.levels.grid.spacing_mm.min()))
    matrix = align_series(head.levels, head.inside, image)
    if matrix is None:
        return None
    box = image.moved(np.linalg.inv(matrix)).resample(head.levels.grid)
    covered = head.inside.voxels & (box.voxels > 0)
    if np.count_nonzero(covered) < LEAST_COVERED * np.count_nonzero(head.inside.voxels):
        return None
    own_head = Head.of(box, box.with_voxels(covered))
    role = ROLE_OF.get((verdict, appearance(own_head.brain).contrast))
    if role is None or role not in open_roles:
        return None
    file = save_head(store, study_uid, own_head)
    return AlignedSeries(
        role, source.series_uid, source.label, source.fingerprint, matrix.tolist(), file, source.slice_mm
    )
