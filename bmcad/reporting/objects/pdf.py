"""The report as an Encapsulated PDF, for viewers and record systems that show no SR."""

from pydicom import Dataset, uid

from bmcad.reporting.objects.codes import DIAGNOSTIC_REPORT, coded
from bmcad.reporting.objects.common import Issue, date_and_time


def build_pdf(issue: Issue, document: bytes) -> Dataset:
    return issue.build(
        "pdf",
        uid.EncapsulatedPDFStorage,
        "report",
        **date_and_time("Content"),
        Modality="DOC",
        ConversionType="SYN",
        AcquisitionDateTime="",
        BurnedInAnnotation="YES",
        DocumentTitle="bmcad report",
        ConceptNameCodeSequence=coded(DIAGNOSTIC_REPORT),
        VerificationFlag="UNVERIFIED",
        MIMETypeOfEncapsulatedDocument="application/pdf",
        EncapsulatedDocumentLength=len(document),
        EncapsulatedDocument=document + b"\0" * (len(document) % 2),
    )


def document_in(dataset: Dataset) -> bytes:
    return dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength]
