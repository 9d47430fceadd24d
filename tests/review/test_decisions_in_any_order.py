"""Decisions mixed with all that can befall an exam: none is lost, and none moves to another lesion."""

import datetime as dt
import math
import random

import pytest

from bmcad.pipeline import report
from bmcad.rano.model import Therapy
from bmcad.review.draft import discard_draft
from bmcad.tracking.standing import remark_on
from tests.support.known import A, B, C, KnownPatient, near

SIZES_MM = {A: 16, near(A, 17, 0, 0): 8, B: 11, C: 7}
"""By place. Two of them are neighbours."""
STEPS = 14


def place_of(lesion):
    return min(SIZES_MM, key=lambda place: math.dist(place, lesion.site_lps_mm))


class Story:
    """Does something at random, and keeps its own account of what people have entered, by place."""

    def __init__(self, store, seed):
        self.random, self.patient = random.Random(seed), KnownPatient(store)
        self.days = self.random.sample(range(0, 300, 60), 5)
        self.exams, self.entered = [], 0
        self.rejected, self.treated, self.redrawn = {}, {}, set()
        self.arrive()
        self.arrive()

    def outlined(self):
        """Each analysis draws the lesions a little differently, and in another order."""
        balls = [
            (near(place, *(self.random.uniform(-0.7, 0.7) for _ in range(3))), size + self.random.uniform(-0.7, 0.7))
            for place, size in SIZES_MM.items()
        ]
        return self.random.sample(balls, len(balls))

    def any_lesion(self):
        exam = self.random.choice(self.exams)
        return exam, self.random.choice(self.patient.findings(exam).shown)

    def enter(self, propose):
        self.patient.decide(propose)
        self.entered += 1

    def arrive(self):
        """The days are shuffled, so most arrivals are late priors."""
        if self.days:
            self.exams.append(self.patient.add(self.days.pop(), *self.outlined(), step_mm=2))

    def reanalyse(self):
        self.patient.again(self.random.choice(self.exams), *self.outlined())

    def change_id(self):
        self.patient.header["PatientID"] = name = f"MERGED-{self.random.randrange(3)}"
        for exam in self.random.sample(self.exams, len(self.exams)):
            self.patient.again(exam, PatientID=name)
            if self.random.random() < 0.5:
                self.patient.report()

    def reject(self):
        _, lesion = self.any_lesion()
        if len(self.rejected) < 2:
            self.enter(lambda reader: reader.reject(lesion.number))
            self.rejected[place_of(lesion)] = self.patient.course().history.decisions[-1].id

    def undo_a_rejection(self):
        if self.rejected:
            decision = self.rejected.pop(self.random.choice(list(self.rejected)))
            self.enter(lambda reader: reader.undo(decision))

    def treat(self):
        (_, lesion), date = self.any_lesion(), dt.date(2025, 1, 1) + dt.timedelta(self.entered)
        self.enter(lambda reader: reader.treatment(Therapy.RADIOTHERAPY, date, [lesion.number]))
        self.treated[date] = place_of(lesion)

    def correct(self):
        exam, lesion = self.any_lesion()
        place = place_of(lesion)
        change = self.random.choice([{}, {"drawn": [(place, SIZES_MM[place] + 1.5)], "erased": [lesion.number]}])
        self.patient.accept(self.patient.return_seg(exam, **change))
        self.entered += 1
        if self.random.random() < 0.3:
            discard_draft(self.patient.store, self.patient.id, "reader")
        else:
            self.patient.send()
            self.redrawn |= {(exam, place)} if change else set()

    def check(self):
        course = self.patient.course()
        assert len(course.history.decisions) == self.entered
        assert not any("No longer" in remark_on(one, course) for one in course.history.decisions)
        identities = set()
        for exam in self.exams:
            findings = course.findings[exam]
            assert sorted(map(place_of, findings.shown)) == sorted(set(SIZES_MM) - set(self.rejected))
            assert findings.assessment.new == findings.assessment.equivocal == ()
            for lesion in findings.shown:
                place, words = place_of(lesion), f"radiotherapy of lesion {lesion.number} on "
                dates = {line.removeprefix(words) for line in findings.entered if line.startswith(words)}
                assert dates == {str(date) for date, treated in self.treated.items() if treated == place}
                assert lesion.outlined_by_reader == ((exam, place) in self.redrawn)
                identities.add((place, lesion.number, lesion.tracking_uid))
        assert len(identities) == len(SIZES_MM) - len(self.rejected)


@pytest.mark.usefixtures("aligned_heads")
@pytest.mark.parametrize("seed", range(8))
def test_no_decision_is_lost_or_moves_to_another_lesion(store, monkeypatch, seed):
    monkeypatch.setattr(report, "write_result", lambda *_: {"sr": {}})
    story = Story(store, seed)
    events = [story.arrive, story.reanalyse, story.change_id]
    decisions = [story.reject, story.undo_a_rejection, story.treat, story.correct]
    story.patient.report()
    for _ in range(STEPS):
        story.random.choice([*events, *decisions])()
        story.patient.report()
        story.check()
