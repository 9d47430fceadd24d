"""After a change of model. The stored heads show true sizes, which the later model reads and the earlier did not."""

import numpy as np
import pytest

from bmcad.pipeline.remeasure import remeasure_priors
from bmcad.segmentation.model import OperatingPoint
from tests.support.known import A, B, C, KnownPatient, ball


class Given:
    """A model that outlines the given balls in any head."""

    point = OperatingPoint()

    def __init__(self, name, *balls):
        self.name, self.balls, self.runs = name, balls, 0

    def logits(self, scan):
        self.runs += 1
        level_sets = [ball(*one).resample(scan.brain.grid, outside=-9).voxels for one in self.balls]
        return scan.brain.with_voxels(5 * np.max(level_sets, axis=0))


@pytest.fixture
def patient(store):
    return KnownPatient(store)


def first_exam(patient, true, outlined):
    """An exam that shows the `true` balls, reported with the `outlined` ones."""
    exam = patient.add(0, *outlined, pixels=true, model="old")
    patient.report()
    return exam


def follow_up(patient, model, day=90, balls=None):
    exam = patient.add(day, *(balls or model.balls), model=model.name)
    remeasure_priors(patient.store, model, patient.id)
    assert patient.report() == [exam]
    return exam


@pytest.mark.parametrize("outlined_mm", [14, 30])
def test_another_models_outline_reads_as_no_change(patient, outlined_mm):
    first = first_exam(patient, [(A, 20)], [(A, outlined_mm)])
    before, model = patient.findings(first), Given("new", (A, 20))
    second = follow_up(patient, model)
    (lesion,) = patient.findings(second).lesions
    assert patient.category(second) == "SD"
    assert lesion.previous.long_axis_mm == pytest.approx(20, abs=0.3)
    assert lesion.tracking_uid == before.lesions[0].tracking_uid
    assert "measured again" in patient.findings(second).notes[0]
    assert patient.findings(first) == before
    assert patient.category(follow_up(patient, model, 180, [(A, 28)])) == "PD"
    assert model.runs == 1


def test_a_lesion_that_the_earlier_model_missed_is_not_new_and_counts_from_the_baseline(patient):
    first = first_exam(patient, [(A, 20), (B, 16)], [(A, 20)])
    second = follow_up(patient, Given("new", (A, 20), (B, 16)))
    assert (patient.category(second), patient.findings(second).assessment.targets) == ("SD", (1, 2))
    assert (patient.numbers(first), patient.numbers(second)) == ([1], [1, 2])
    assert patient.report() == []


def test_an_earlier_models_false_lesion_is_no_response(patient):
    first_exam(patient, [(A, 20)], [(A, 20), (B, 18)])
    second = follow_up(patient, Given("new", (A, 20)))
    assert patient.category(second) == "SD"
    assert "earlier lesion 2" in patient.findings(second).notes[1]


def test_a_lesion_that_only_the_earlier_model_saw_at_first_keeps_its_number(patient):
    first_exam(patient, [(A, 20), (B, 9)], [(A, 20), (B, 9)])
    second = follow_up(patient, Given("new", (A, 20)), balls=[(A, 20), (B, 9)])
    assert (patient.category(second), patient.numbers(second)) == ("SD", [1, 2])


def test_decisions_hold_across_models_in_both_directions(patient):
    balls = [(A, 20), (B, 16), (C, 12)]
    first = first_exam(patient, balls, balls)
    patient.decide(lambda reader: reader.reject(2))
    second = follow_up(patient, Given("new", *balls))
    third = follow_up(patient, Given("newer", *balls), 180)
    assert patient.numbers(second) == patient.numbers(third) == [1, 3]
    assert patient.decide(lambda reader: reader.reject(3)) == [first, second, third]
    assert patient.numbers(first) == patient.numbers(third) == [1]


def test_a_prior_that_could_not_be_measured_again_is_named(patient):
    later = patient.add(90, (A, 20), model="old")
    patient.add(0, (A, 20), model="new")
    remeasure_priors(patient.store, Given("new", (A, 20)), patient.id)
    patient.report()
    assert "Another model outlined the exams of 2026-01-01" in patient.findings(later).notes[0]
