"""The report as an Encapsulated PDF, for viewers and record systems that show no SR."""

import datetime as dt

from pydicom import Dataset, uid

from bmcad.dicom.header import dataset_of
from bmcad.reporting.objects.codes import DIAGNOSTIC_REPORT, coded
from bmcad.reporting.objects.common import Issue


def build_pdf(issue: Issue, document: bytes) -> Dataset:
    dataset, now = issue.blank("pdf", uid.EncapsulatedPDFStorage), dt.datetime.now()
    dataset.update(
        dataset_of(
            Modality="DOC",
            ConversionType="SYN",
            ContentDate=now.strftime("%Y%m%d"),
            ContentTime=now.strftime("%H%M%S"),
            AcquisitionDateTime="",
            BurnedInAnnotation="YES",
            DocumentTitle="bmcad report",
            ConceptNameCodeSequence=[coded(DIAGNOSTIC_REPORT)],
            VerificationFlag="UNVERIFIED",
            MIMETypeOfEncapsulatedDocument="application/pdf",
            EncapsulatedDocumentLength=len(document),
            EncapsulatedDocument=document + b"\0" * (len(document) % 2),
        )
    )
    return issue.finish(dataset, "report")


def document_in(dataset: Dataset) -> bytes:
    return dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength]
