"""The response table: targets, non-targets, new lesions, steroids and clinical state, made into one category."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.rano.model import Category, ClinicalState, Steroids, naming
from bmcad.rano.new_lesions import NewLesions
from bmcad.rano.targets import TargetVerdict


@dataclass(frozen=True)
class Evidence:
    """All that bears on a time point's category, apart from its targets."""

    new_lesions: NewLesions
    progressed: Sequence[int]
    """Non-targets that grew unequivocally."""
    remaining: Sequence[int]
    """Non-targets that are not known to be gone."""
    resected: Sequence[int]
    partial: bool
    immunotherapy: bool
    steroids: Steroids | None
    clinical: ClinicalState | None

    @property
    def non_target_category(self) -> Category:
        return Category.PD if self.progressed else Category.SD if self.remaining else Category.CR


def overall(targets: TargetVerdict | None, evidence: Evidence) -> tuple[Category, str]:
    """The category and its reason. Progression is tested first: a sum can be far under baseline and over the nadir."""
    found = evidence.new_lesions
    appeared = [f"New {naming(found.new)}"] if found.new else []
    if found.confirmed:
        appeared.append(f"New {naming(found.confirmed)} confirmed, first seen on {found.first_shown}")
    growth = [targets.reason] if targets and targets.category is Category.PD else []
    if evidence.progressed:
        growth.append(f"Unequivocal growth of non-target {naming(list(evidence.progressed))}")
    clinical = ["The clinical state is worse"] if evidence.clinical is ClinicalState.WORSE else []
    context = [targets.reason] if targets and targets.category is not Category.PD else []

    if growth or clinical or (appeared and not evidence.immunotherapy):
        effect = [] if appeared or clinical else ["Progression or treatment effect: MRI cannot tell them apart"]
        return Category.PD, _sentences(*appeared, *growth, *clinical, *effect, *context)
    if targets and targets.category is Category.NE:
        return Category.NE, _sentences(targets.reason)
    if evidence.partial:
        return Category.NE, _sentences("Part of the brain was not imaged, so progression cannot be excluded", *context)
    if evidence.steroids is Steroids.MORE:
        return Category.NE, _sentences("Steroids were increased, which can mask progression", *context)

    reasons = context or ["No measurable disease"]
    bars_to_cr = [f"Equivocal new {naming(found.equivocal)}"] if found.equivocal else []
    if evidence.remaining:
        bars_to_cr.append(f"No progression seen in non-target {naming(list(evidence.remaining))}")
    if evidence.resected:
        bars_to_cr.append(f"The resection of {naming(list(evidence.resected))} does not count as a response")
    if appeared:
        return Category.SD, _sentences(*appeared, "Under immunotherapy that alone is not progression", *reasons)
    gone = targets is None or targets.category is Category.CR
    if gone and evidence.steroids is Steroids.SAME_OR_LESS:
        bars_to_cr.append("The patient is still on steroids")
    if gone and not bars_to_cr:
        return Category.CR, _sentences("No lesion remains, and none is new")
    if targets is None:
        return Category.SD, _sentences("Non-CR/non-PD: no measurable disease", *bars_to_cr)
    return (Category.SD if targets.category is Category.SD else Category.PR), _sentences(*reasons, *bars_to_cr)


def _sentences(*parts: str) -> str:
    return " ".join(f"{part}." for part in parts)
