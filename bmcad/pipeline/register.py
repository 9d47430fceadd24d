"""Align each of a patient's exams with its prior, and ask each exam's pixels about the other's lesions."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bmcad.imaging.arrays import Device
from bmcad.imaging.other_view import Imaged, other_view
from bmcad.imaging.quality import Quality, quality_of
from bmcad.imaging.registration import register
from bmcad.imaging.second_look import contrast_ratio
from bmcad.imaging.volume import Volume
from bmcad.storage import outlines
from bmcad.storage.heads import LEVELS_PER_MEDIAN, Head, load_head
from bmcad.storage.store import Store, Transaction
from bmcad.threads import side_by_side
from bmcad.tracking.history import Alignment, Exam, History
from bmcad.tracking.limits import references


def complete_alignments(
    store: Store, transaction: Transaction, history: History, device: Device = None
) -> list[Alignment]:
    """Add to the history whatever it lacks. Returns the alignments that are new or changed, for the caller to store.

    A draft that takes an exam out, or puts one back, gives others new priors. Those are aligned too.
    """
    stored = dict(history.alignments)
    for decided in dict.fromkeys(history.as_decided(drafts) for drafts in (False, True)):
        for exam, prior in decided.missing_alignments():
            found = register(load_head(store, exam).brain_on(device), load_head(store, prior).brain_on(device))
            alignment = Alignment(exam.id, prior.id, found.matrix, found.similarity, found.succeeded, found.is_mirrored)
            history.alignments[exam.id, prior.id] = alignment
        complete_second_looks(store, transaction, decided)
    return [alignment for pair, alignment in history.alignments.items() if alignment is not stored.get(pair)]


def complete_second_looks(store: Store, transaction: Transaction, history: History) -> list[Alignment]:
    """The same for exams that are aligned already, whose outlines a reader or a later model may have added to."""
    exams, changed = {exam.id: exam for exam in history.analysed}, []
    for exam in history.analysed:
        for prior_id in references(history, exam):
            through_others = Alignment(exam.id, prior_id, history.to_earlier(exam.id, prior_id), 0, succeeded=True)
            before = history.alignments.get((exam.id, prior_id), through_others)
            if before.succeeded:
                after = _looked_at(store, transaction, history, before, exam, exams[prior_id])
                history.alignments[exam.id, prior_id] = after
                changed += [] if after is before else [after]
    return changed


def _looked_at(
    store: Store, transaction: Transaction, history: History, alignment: Alignment, exam: Exam, prior: Exam
) -> Alignment:
    own_keys, prior_keys = (
        {key for key, stored in history.outlines_of[one.id].items() if stored.outline.kept} for one in (exam, prior)
    )
    if alignment.qualities and own_keys | prior_keys <= set(alignment.views):
        return alignment
    level_sets = outlines.level_sets(transaction, own_keys | prior_keys)
    own_head, prior_head = load_head(store, exam), load_head(store, prior)
    model = history.facts[exam.id].model
    own, before = (
        _imaged(history, one, head, model, level_sets) for one, head in ((exam, own_head), (prior, prior_head))
    )
    views, ratios, to_prior = dict(alignment.views), dict(alignment.contrast_ratios), alignment.matrix

    def look_at(key: int) -> None:
        here, there, to_there = (own, before, to_prior) if key in own_keys else (before, own, np.linalg.inv(to_prior))
        if key not in views:
            views[key] = other_view(level_sets[key], here, there, to_there)
        if key in own_keys and key not in ratios:
            ratios[key] = contrast_ratio(level_sets[key], own_head.levels, prior_head.levels, to_prior)

    side_by_side(look_at, own_keys | prior_keys)
    qualities = alignment.qualities or (_quality(history, exam, own), _quality(history, prior, before))
    return replace(alignment, qualities=qualities, views=views, contrast_ratios=ratios)


def _imaged(history: History, exam: Exam, head: Head, model: str, level_sets: dict[int, Volume]) -> Imaged:
    """With the outlines that the model drew in it, or else those of the model that analysed it."""
    facts = history.facts[exam.id]
    drawn_by = model if model in facts.remeasured_by else None
    keys: Iterable[int] = (
        key for key, one in history.outlines_of[exam.id].items() if one.remeasured_by == drawn_by and not one.by_reader
    )
    drawn = [level_sets[key] for key in keys if key in level_sets]
    return Imaged(head.levels, LEVELS_PER_MEDIAN, head.inside, facts.grid, drawn)


def _quality(history: History, exam: Exam, imaged: Imaged) -> Quality:
    """From another of the exam's alignments, if it has one."""
    for pair, alignment in history.alignments.items():
        if alignment.qualities and exam.id in pair:
            return alignment.qualities[pair.index(exam.id)]
    return quality_of(imaged.head, imaged.median, imaged.inside, imaged.outlines)
