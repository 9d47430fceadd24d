"""Checks each decision against the course as the draft leaves it, and puts it into words."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.dicom.radiotherapy import HIGHEST_DOSE_GY, MOST_FRACTIONS
from bmcad.errors import BmcadError
from bmcad.rano.criteria import MAX_TARGETS
from bmcad.rano.model import Category, ClinicalState, Steroids, Therapy, naming
from bmcad.reporting.words import dosage
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Details, Kind, PlanStatus, Proposal
from bmcad.tracking.findings import Findings
from bmcad.tracking.references import LesionReference, Seen

YEARS_BEFORE_FIRST_EXAM = 50
DAYS_AHEAD = 366
LONGEST_REASON = 200


@dataclass(frozen=True)
class Reader:
    """Lesions go by number, and exams by key."""

    course: Course

    def reject(self, lesion: int, why: str = "") -> Proposal:
        why = _one_line(why)
        summary = f"Lesion {lesion} is not a lesion, in any exam" + (f": {why}" if why else "")
        return Proposal(Kind.REJECT, summary, Details((self._as_seen(lesion),), value=why))

    def dismiss(self, candidate: int, exam: int) -> Proposal:
        date, outline = self._date(exam), self.course.outlines(exam).get(candidate)
        if outline is None or candidate in self.course.timeline(exam).number_of:
            raise BmcadError("that spot is no longer a weak candidate")
        summary = f"The candidate on image {outline.image_number} of {date} is not a lesion"
        return Proposal(Kind.DISMISS, summary, Details(exam_id=exam, removed=(Seen.of(exam, outline),)))

    def confirm(self, lesion: int) -> Proposal:
        return Proposal(Kind.CONFIRM, f"Lesion {lesion} is real", Details((self._as_seen(lesion),)))

    def link(self, first: int, second: int) -> Proposal:
        if first == second:
            raise BmcadError("name two different lesions to link")
        lesions = self._as_seen(first), self._as_seen(second)
        shorter, longer = sorted((self.course.history.chain(one.seen[0].exam_id) for one in lesions), key=len)
        if shorter[-1] not in longer:
            raise BmcadError("those lesions are in exams that could not be aligned, so they cannot be linked")
        return Proposal(Kind.LINK, f"Lesions {first} and {second} are one", Details(lesions))

    def unlink(self, lesion: int, exam: int) -> Proposal:
        here, date = self._as_seen_in(lesion, exam), self._date(exam)
        if self._as_seen(lesion).seen[0].exam_id == exam:
            raise BmcadError(f"lesion {lesion} is first seen on {date}, so there is nothing to unlink it from")
        return Proposal(Kind.UNLINK, f"From {date}, lesion {lesion} is another lesion", Details((here,)))

    def targets(self, lesions: Sequence[int], exam: int) -> Proposal:
        """The targets of the baseline that the exam is judged against."""
        date = self._findings(exam).assessment.baseline_date
        baselines = [key for key in self.course.history.chain(exam) if self._date(key) == date]
        if not baselines or not 1 <= len(set(lesions)) <= MAX_TARGETS:
            raise BmcadError(f"choose 1 to {MAX_TARGETS} lesions of a baseline exam")
        chosen = tuple(self._as_seen_in(lesion, baselines[-1]) for lesion in lesions)
        return Proposal(Kind.TARGETS, f"Targets from {date}: {naming(set(lesions))}", Details(chosen, baselines[-1]))

    def baseline(self, exam: int) -> Proposal:
        if not self._findings(exam).shown:
            raise BmcadError(f"the exam of {self._date(exam)} shows no lesion, so it cannot be the baseline")
        return Proposal(Kind.BASELINE, f"The exam of {self._date(exam)} is the baseline", Details(exam_id=exam))

    def progression(self, exam: int) -> Proposal:
        response = self._findings(exam).assessment.response
        if not response or response.diameter is not Category.PD:
            raise BmcadError(f"the exam of {self._date(exam)} does not read PD")
        return Proposal(Kind.PROGRESSION, f"The PD of {self._date(exam)} is real", Details(exam_id=exam))

    def treatment(
        self,
        therapy: Therapy,
        date: dt.date,
        lesions: Sequence[int],
        until: dt.date | None = None,
        dose_gy: float | None = None,
        fractions: int | None = None,
    ) -> Proposal:
        if therapy is Therapy.RESECTION and not lesions:
            raise BmcadError("name the lesion that was resected")
        if until and until < date:
            raise BmcadError("the treatment ends before it starts")
        if therapy is not Therapy.RADIOTHERAPY and (dose_gy, fractions) != (None, None):
            raise BmcadError("only radiotherapy has a dose and fractions")
        for day in filter(None, (date, until)):
            self._check_plausible(day)
        stated, seen = _checked_dosage(dose_gy, fractions), tuple(map(self._as_seen, dict.fromkeys(lesions)))
        details = Details(seen, value=therapy, date=date, until=until, dose_gy=dose_gy, fractions=fractions)
        where = f" of {naming(set(lesions))}" if lesions else ""
        more = "".join(f", {words}" for words in (until and f"until {until}", stated) if words)
        return Proposal(Kind.TREATMENT, f"{therapy.capitalize()}{where} on {date}{more}", details)

    def plan(
        self,
        number: int,
        was_given: bool | None = None,
        date: dt.date | None = None,
        lesions: Sequence[int] = (),
        dose_gy: float | None = None,
        fractions: int | None = None,
    ) -> Proposal:
        """Whatever is given takes the place of what the plan says."""
        plan = next((one.plan for one in self.course.history.plans if one.number == number), None)
        if plan is None or not plan.is_approved:
            raise BmcadError(f"this patient has no approved plan {number}; enter other radiotherapy as a treatment")
        if date:
            self._check_plausible(date)
        status = "" if was_given is None else PlanStatus.GIVEN if was_given else PlanStatus.NOT_GIVEN
        said = [
            status,
            date and f"on {date}",
            lesions and f"for {naming(set(lesions))}",
            _checked_dosage(dose_gy, fractions),
        ]
        if not any(said):
            raise BmcadError("say whether the plan was given, or correct its date, lesions, dose or fractions")
        seen = tuple(map(self._as_seen, dict.fromkeys(lesions)))
        details = Details(seen, value=status, date=date, dose_gy=dose_gy, fractions=fractions, plan_uid=plan.uid)
        return Proposal(Kind.PLAN, f"Plan {plan.label}: {', '.join(str(words) for words in said if words)}", details)

    def steroids(self, value: Steroids, exam: int) -> Proposal:
        return Proposal(Kind.STEROIDS, f"Steroids on {self._date(exam)}: {value}", Details(exam_id=exam, value=value))

    def clinical(self, value: ClinicalState, exam: int) -> Proposal:
        summary = f"Clinical state on {self._date(exam)}: {value}"
        return Proposal(Kind.CLINICAL, summary, Details(exam_id=exam, value=value))

    def metastases(self) -> Proposal:
        return Proposal(Kind.METASTASES, "The lesions are metastases", Details())

    def exclude(self, exam: int, why: str) -> Proposal:
        why = _one_line(why)
        summary = f"The exam of {self._date(exam)} is taken out of the course" + (f": {why}" if why else "")
        return Proposal(Kind.EXCLUDE, summary, Details(exam_id=exam, value=why))

    def undo(self, number: int) -> Proposal:
        decision = next((one for one in self.course.decisions.all if one.id == number), None)
        if decision is None:
            raise BmcadError(f"decision {number} is not one of this patient's, or is already undone")
        return Proposal(Kind.UNDO, f"Undo decision {number} ({decision.summary})", Details(undoes=number))

    def _check_plausible(self, date: dt.date) -> None:
        """A slip of the pen must not move the baseline or the targets."""
        born, exam_dates = (
            self.course.history.patient.birth_date,
            [one.date for one in self.course.exams.values() if one.date],
        )
        first, last = min(exam_dates, default=dt.date.today()), max([*exam_dates, dt.date.today()])
        if born and date < born:
            raise BmcadError(f"{date} is before the patient was born")
        if date.year < first.year - YEARS_BEFORE_FIRST_EXAM:
            raise BmcadError(f"{date} is over {YEARS_BEFORE_FIRST_EXAM} years before the first exam; check the year")
        if (date - last).days > DAYS_AHEAD:
            raise BmcadError(f"{date} is over a year from now; check the year")

    def _findings(self, exam: int) -> Findings:
        if exam not in self.course.findings:
            raise BmcadError("this patient has no analysed exam")
        return self.course.findings[exam]

    def _date(self, exam: int) -> dt.date | None:
        return self._findings(exam).date

    def _as_seen(self, lesion: int) -> LesionReference:
        """In every exam that shows it, or would if it were not rejected."""
        outlined = self.course.outlined
        if lesion not in outlined:
            known = ", ".join(map(str, sorted(outlined))) or "none"
            raise BmcadError(f"this patient has no lesion {lesion}; the numbers are: {known}")
        seen = tuple(Seen.of(exam, outline) for exam, outline in outlined[lesion])
        return LesionReference(self.course.numbering.tracking_uids[lesion], lesion, seen)

    def _as_seen_in(self, lesion: int, exam: int) -> LesionReference:
        date, timeline = self._date(exam), self.course.timeline(exam)
        point = timeline.points[exam].get(lesion)
        if point is None or not point.outline_keys:
            raise BmcadError(f"lesion {lesion} is not seen in the exam of {date}")
        seen = tuple(Seen.of(exam, timeline.outlines.by_key[key]) for key in point.outline_keys)
        return LesionReference(self.course.numbering.tracking_uids[lesion], lesion, seen)


def _one_line(reason: str) -> str:
    return " ".join(reason.split())[:LONGEST_REASON]


def _checked_dosage(dose_gy: float | None, fractions: int | None) -> str:
    if dose_gy is not None and not 0 < dose_gy <= HIGHEST_DOSE_GY:
        raise BmcadError(f"a dose is over 0 and at most {HIGHEST_DOSE_GY} Gy; give it in Gy, not cGy")
    if fractions is not None and not 1 <= fractions <= MOST_FRACTIONS:
        raise BmcadError(f"a course has 1 to {MOST_FRACTIONS} fractions")
    return dosage(dose_gy, fractions)


def parse_date(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text.strip())
    except ValueError as error:
        raise BmcadError(f"{text!r} is not a date; write it as 2026-03-01") from error
