"""A patient's radiotherapy plans, as the commands and the console list them."""

from bmcad.rano.model import naming
from bmcad.reporting.words import dosage
from bmcad.tracking.plans import PlanInForce

TITLES = ["Plan", "Label", "Status", "Date", "Treats", "Remark"]


def row_of(plan: PlanInForce) -> list[str]:
    by_dose: dict[float | None, list[int]] = {}
    for lesion, dose_gy in plan.doses_gy.items():
        if lesion:
            by_dose.setdefault(dose_gy, []).append(lesion)
    treated = [(naming(lesions), dose_gy) for dose_gy, lesions in by_dose.items()]
    if None in plan.doses_gy:
        treated.append(("the whole brain", plan.doses_gy[None]))
    treats = "; ".join(", ".join(filter(None, [what, dosage(dose_gy, plan.fractions)])) for what, dose_gy in treated)
    label, date = plan.stored.plan.label, str(plan.date or "")
    return [str(plan.stored.number), label, plan.status, date, treats or "no known lesion", plan.doubt or ""]
