"""The response table: targets, non-targets, new lesions, steroids and clinical state, made into one category."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.rano.model import Category, ClinicalState, Progression, Steroids, naming
from bmcad.rano.new_lesions import NewLesions
from bmcad.rano.targets import TargetVerdict

TREATMENT_EFFECT = "Progression or treatment effect: MRI cannot tell them apart"


@dataclass(frozen=True)
class Evidence:
    """All that bears on a time point's category, apart from its targets."""

    new_lesions: NewLesions
    equivocal: Sequence[int]
    """New lesions that are equivocal, and non-targets that seem to have grown but are doubtful."""
    equivocal_and_measurable: Sequence[int]
    still_there: Sequence[int]
    """Lesions that were new at an earlier time point since the baseline."""
    progressed: Sequence[int]
    """Non-targets that grew unequivocally."""
    remaining: Sequence[int]
    """Non-targets that are not known to be gone."""
    ever_sure: Sequence[int]
    """Non-targets that were more than doubtful at some time point."""
    resected: Sequence[int]
    untreated: Sequence[int]
    """Lesions that are known not to have been irradiated."""
    partial: bool
    immunotherapy: bool
    steroids: Steroids | None
    clinical: ClinicalState | None

    @property
    def non_target_category(self) -> Category | None:
        """Doubtful lesions alone have none."""
        if not self.ever_sure:
            return None
        return Category.PD if self.progressed else Category.SD if self.remaining else Category.CR

    @property
    def appeared(self) -> list[str]:
        found = self.new_lesions
        words = [f"New {naming(found.new)}"] if found.new else []
        if found.confirmed:
            words.append(f"New {naming(found.confirmed)} confirmed, first seen on {found.first_shown}")
        return words


def overall(targets: TargetVerdict | None, evidence: Evidence) -> tuple[Category, str]:
    """The category and its reason. Progression is tested first: a sum can be far under baseline and over the nadir."""
    context = [targets.reason] if targets and targets.category is not Category.PD else []
    if progression := _progression(targets, evidence):
        return Category.PD, sentences(*progression, *context)
    if targets and targets.category is Category.NE:
        return Category.NE, sentences(targets.reason)
    if evidence.partial:
        return Category.NE, sentences("Part of the brain was not imaged, so progression cannot be excluded", *context)
    if evidence.steroids is Steroids.MORE:
        return Category.NE, sentences("Steroids were increased, which can mask progression", *context)

    reasons = context or ["No measurable disease"]
    if evidence.appeared:
        return Category.SD, sentences(*evidence.appeared, "Under immunotherapy that alone is not progression", *reasons)
    gone = targets is None or targets.category is Category.CR
    bars_to_pr, bars_to_cr = _bars_to_pr(evidence), _bars_to_cr(evidence, gone)
    if targets is None and not (bars_to_cr or evidence.ever_sure):
        return Category.NE, sentences("Only doubtful spots were seen before, so their absence is no response")
    if gone and not bars_to_cr:
        return Category.CR, sentences("No lesion remains, and none is new")
    if targets is None:
        return Category.SD, sentences("Non-CR/non-PD: no measurable disease", *bars_to_cr)
    if targets.category is Category.SD:
        return Category.SD, sentences(*reasons, *bars_to_cr)
    return (Category.SD if bars_to_pr else Category.PR), sentences(*reasons, *bars_to_cr, *bars_to_pr)


def kinds_of_progression(targets: TargetVerdict | None, evidence: Evidence) -> tuple[Progression, ...]:
    """Empty unless it is PD. Under immunotherapy new lesions count only beside another kind."""
    found = {
        Progression.LOCAL: evidence.progressed or (targets and targets.category is Category.PD),
        Progression.DISTANT: evidence.appeared,
        Progression.CLINICAL: evidence.clinical is ClinicalState.WORSE,
    }
    kinds = tuple(kind for kind, is_found in found.items() if is_found)
    return () if evidence.immunotherapy and kinds == (Progression.DISTANT,) else kinds


def _progression(targets: TargetVerdict | None, evidence: Evidence) -> list[str]:
    """Empty unless it is PD."""
    growth, grown = [], list(evidence.progressed)
    if targets and targets.category is Category.PD:
        growth.append(targets.reason)
        grown += targets.grown
    if evidence.progressed:
        growth.append(f"Unequivocal growth of non-target {naming(evidence.progressed)}")
    if set(grown) - set(evidence.untreated):
        growth.append(TREATMENT_EFFECT)
    clinical = ["The clinical state is worse"] if evidence.clinical is ClinicalState.WORSE else []
    return [*evidence.appeared, *growth, *clinical] if kinds_of_progression(targets, evidence) else []


def _bars_to_pr(evidence: Evidence) -> list[str]:
    bars = []
    if evidence.equivocal_and_measurable:
        bars.append(f"No response is given while equivocal {naming(evidence.equivocal_and_measurable)} is this large")
    if evidence.still_there:
        bars.append(f"No response is given while new {naming(evidence.still_there)} can still be seen")
    return bars


def _bars_to_cr(evidence: Evidence, targets_are_gone: bool) -> list[str]:
    new = evidence.new_lesions.equivocal
    bars = [f"Equivocal new {naming(new)}"] if new else []
    if regrown := set(evidence.equivocal) - set(new):
        bars.append(f"Equivocal: doubtful {naming(regrown)}, larger or seen again")
    if quiet := set(evidence.remaining) - set(evidence.equivocal) - set(evidence.still_there):
        bars.append(f"No progression seen in non-target {naming(quiet)}")
    if evidence.still_there:
        bars.append(f"New since the baseline, with no unequivocal growth since: {naming(evidence.still_there)}")
    if evidence.resected:
        bars.append(f"The resection of {naming(evidence.resected)} does not count as a response")
    if targets_are_gone and evidence.steroids is Steroids.SAME_OR_LESS:
        bars.append("The patient is still on steroids")
    return bars


def sentences(*parts: str) -> str:
    return " ".join(f"{part}." for part in parts)
