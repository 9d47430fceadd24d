"""The nodes of a Structured Report's tree."""

from collections.abc import Iterable
from typing import Any

from pydicom.valuerep import format_number_as_ds

from bmcad.dicom.encoding import Item
from bmcad.reporting.objects.codes import Code, coded

CONTAINS, CONTEXT, MODIFIER = "CONTAINS", "HAS OBS CONTEXT", "HAS CONCEPT MOD"


def node(value_type: str, name: Code, relationship: str, *children: Item, **value: Any) -> Item:
    return {
        "RelationshipType": relationship,
        "ValueType": value_type,
        "ConceptNameCodeSequence": coded(name),
        "ContentSequence": list(children) or None,
        **value,
    }


def text(name: Code, words: str, relationship: str = CONTAINS) -> Item:
    return node("TEXT", name, relationship, TextValue=words)


def code(name: Code, value: Code, relationship: str = CONTAINS, *children: Item) -> Item:
    return node("CODE", name, relationship, *children, ConceptCodeSequence=coded(value))


def uid_reference(name: Code, uid: str, relationship: str = CONTAINS) -> Item:
    return node("UIDREF", name, relationship, UID=uid)


def image(name: Code, reference: Item, relationship: str = CONTAINS) -> Item:
    return node("IMAGE", name, relationship, ReferencedSOPSequence=[reference])


def number(name: Code, value: float, unit: Code, *children: Item) -> Item:
    measured = {
        "NumericValue": format_number_as_ds(float(value)),
        "FloatingPointValue": float(value),
        "MeasurementUnitsCodeSequence": coded(unit),
    }
    return node("NUM", name, CONTAINS, *children, MeasuredValueSequence=[measured])


def container(name: Code, children: Iterable[Item], continuity: str = "SEPARATE", template: int | None = None) -> Item:
    identification = [{"MappingResource": "DCMR", "TemplateIdentifier": template}] if template else None
    return node(
        "CONTAINER", name, CONTAINS, *children, ContinuityOfContent=continuity, ContentTemplateSequence=identification
    )
