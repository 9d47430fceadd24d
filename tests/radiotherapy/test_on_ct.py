"""Plans on a planning CT with no registration object, from pixels to results."""

import datetime as dt
import math
from dataclasses import replace

import numpy as np

import bmcad
from bmcad.dicom.ct import read_ct
from bmcad.dicom.files import read_instance
from bmcad.imaging.ct import STORED_MM, align_ct, head_of
from bmcad.imaging.volume import apply
from bmcad.simulation.head import TISSUE, generate_head, motion
from bmcad.simulation.lesions import Lesion, places
from bmcad.storage.heads import load_head_file
from tests.support.needs import PROTEAS, PROTEAS_MORE, REMIND, needs_scans
from tests.support.node import destination
from tests.support.radiotherapy import Planning
from tests.support.scans import LARGE, SHRUNK, exam, named, report_on, save

PATIENT = {"PatientID": "GENERATED-1", "PatientName": "Generated^Patient", "PatientBirthDate": "19600101"}


def moved(seed):
    return motion(np.random.default_rng(seed), 12, 60)


@needs_scans(PROTEAS, PROTEAS_MORE)
def test_the_real_plan_treats_the_left_parietal_lesion_and_not_the_cerebellar_one(real):
    first, _, third = bmcad.analyze([real / "proteas-p01", real / "proteas-p01-more"])
    assert math.dist(first.plans[0].isocentres_lps_mm[0], (27.7, 42.3, 44.5)) < 2
    treated, new = third.lesions
    (plan,) = treated.treatments
    assert (treated.side, treated.region, treated.location) == ("left", "parietal", first.lesions[0].location)
    assert (plan.status, plan.dose_gy, plan.fractions, plan.date) == ("planned", 20, 1, dt.date(2020, 1, 10))
    assert (new.side, new.region, new.change, third.untreated) == ("left", "cerebellum", "new", [new.number])
    assert "Planned 20 Gy in 1 fraction on 2020-01-10, 4 months before this exam" in third.report_text
    assert "new lesion 2 (left cerebellar)" in third.headline


def test_fifteen_lesions_two_courses_and_one_left_out(tmp_path):
    brain = generate_head(1, skull=False)
    brain = brain.with_voxels(brain.voxels / TISSUE)
    centres = places(brain, brain.voxels > 1.5, 15, np.random.default_rng(2)).round(1).tolist()
    lesions = [Lesion(tuple(centre), 11, 2.2, 2 + index % 2) for index, centre in enumerate(centres)]
    early, left_out, late = lesions[:8], lesions[8], lesions[9:]
    save(exam(*early, left_out, date="20260105"), tmp_path)
    save(exam(*(replace(one, diameter_mm=9) for one in early), left_out, *late, date="20260406", moved=3), tmp_path)

    one, two = Planning("20260112", moved(1), **PATIENT), Planning("20260413", moved(2), **PATIENT)
    structures = one.structures(*((lesion.centre_lps_mm, 13) for lesion in (*early, left_out)))
    plan = one.plan(structures, {number: 18 + number % 2 * 6 for number in range(1, 9)})
    save([*one.ct(), structures, plan], tmp_path)
    structures = two.structures(*((lesion.centre_lps_mm, 13) for lesion in lesions))
    plan = two.plan(structures, [27], fractions=3)
    save([*two.ct(), structures, plan, two.dose(plan, *((lesion.centre_lps_mm, 13, 27) for lesion in late))], tmp_path)

    _, result = bmcad.analyze(tmp_path)
    expected = (
        [[("2026-01-12", 18 + number % 2 * 6, 1)] for number in range(1, 9)] + [[]] + [[("2026-04-13", 27, 3)]] * 6
    )
    assert len(result.lesions) == 15
    for lesion, treatments in zip(lesions, expected, strict=True):
        there = apply(motion(np.random.default_rng(3)), lesion.centre_lps_mm)
        (found,) = [one for one in result.lesions if math.dist(one.centroid_lps_mm, there) < 4]
        assert [(str(one.date), one.dose_gy, one.fractions) for one in found.treatments] == treatments
        assert (found.number in result.untreated) == (lesion is left_out)


@needs_scans(REMIND, PROTEAS_MORE)
def test_another_persons_ct_is_not_aligned(real, pipeline):
    def instances(folder):
        return [read_instance(path) for path in folder.rglob("*.dcm")]

    outcome = pipeline.examine(instances(next(real.glob("remind*/t1-post"))), final=True)
    mr = load_head_file(pipeline.store, outcome.study.uid, outcome.analysis.facts.whole_head_file)
    ct = read_ct(instances(real / "proteas-p01-more" / "2020-01-10" / "ct"), STORED_MM)
    assert align_ct(mr.levels, mr.inside, head_of(ct)) is None


def test_the_node_takes_a_plan_and_sends_the_pdf_contours_and_series(start_node, pacs):
    node = start_node(destination(pacs.port, 'objects = ["sr", "pdf", "rtstruct", "prior", "difference"]'))
    before, now = exam(LARGE), exam(SHRUNK, date="20260406", moved=3)
    planning = Planning("20260112", moved(1), **PATIENT)
    plan = planning.plan(None, [20], [LARGE.centre_lps_mm])
    assert set(pacs.send(node.peer, [plan, *planning.ct(), *before])) == {0}
    report_on(pacs, before)
    pacs.send(node.peer, now)
    assert "Planned 20 Gy in 1 fraction on 2026-01-12" in named(report_on(pacs, now), "Summary")[0].TextValue

    def of_now(modality, count=1):
        return pacs.wait_for(
            lambda one: (one.Modality, one.StudyInstanceUID) == (modality, now[0].StudyInstanceUID), count, 120
        )

    series = of_now("MR", 2 * len(now))
    assert len({one.SOPInstanceUID for one in series}) == 2 * len(now)
    assert of_now("DOC")[0].EncapsulatedDocument.startswith(b"%PDF")
    assert of_now("RTSTRUCT")[0].StructureSetROISequence[0].ROIName == "Lesion 1 right frontal, planned"

    pacs.send(node.peer, [*series, *of_now("RTSTRUCT"), planning.record(plan, "20260114")])
    assert "Given 20 Gy" in named(report_on(pacs, now, 2), "Summary")[0].TextValue
    of_now("DOC", 2)
    assert len(of_now("MR")) == len(series)
    assert "lesion 1, 20 Gy in 1 fraction" in node.command("show", "GENERATED-1").stdout
    node.settle()
    assert node.command("erase", "GENERATED-1", "--yes").returncode == 0
    assert not list(node.data.glob("studies/*/*"))
    assert not any(b"GENERATED-1" in path.read_bytes() for path in node.data.glob("tracker.sqlite*"))
