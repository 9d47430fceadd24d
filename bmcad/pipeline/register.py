"""Align each of a patient's exams with its prior, and ask the prior's pixels about each of its lesions."""

from dataclasses import replace

from bmcad.imaging.registration import register
from bmcad.imaging.second_look import contrast_ratio
from bmcad.storage import outlines
from bmcad.storage.heads import load_head
from bmcad.storage.store import Store, Transaction
from bmcad.tracking.history import Alignment, History


def complete_alignments(store: Store, transaction: Transaction, history: History) -> list[Alignment]:
    """Add to the history whatever it lacks. Returns the alignments that are new or changed, for the caller to store."""
    changed = {}
    for exam, prior in history.missing_alignments():
        found = register(load_head(store, exam).brain, load_head(store, prior).brain)
        alignment = Alignment(exam.id, prior.id, found.matrix, found.similarity, found.succeeded, contrast_ratios={})
        changed[exam.id, prior.id] = history.alignments[exam.id, prior.id] = alignment
    changed |= {(one.exam_id, one.prior_id): one for one in complete_contrast_ratios(store, transaction, history)}
    return list(changed.values())


def complete_contrast_ratios(store: Store, transaction: Transaction, history: History) -> list[Alignment]:
    """The same, for the outlines that came after their exam was aligned: a reader's, or a later model's."""
    exams, changed = {exam.id: exam for exam in history.analysed}, []
    for pair, alignment in history.alignments.items():
        kept = {key for key, stored in history.outlines_of[alignment.exam_id].items() if stored.outline.kept}
        if alignment.succeeded and (missing := kept - set(alignment.contrast_ratios)):
            now, before = (load_head(store, exams[exam_id]).levels for exam_id in pair)
            ratios = {
                key: contrast_ratio(level_set, now, before, alignment.matrix)
                for key, level_set in outlines.level_sets(transaction, missing).items()
            }
            history.alignments[pair] = replace(alignment, contrast_ratios=alignment.contrast_ratios | ratios)
            changed.append(history.alignments[pair])
    return changed
