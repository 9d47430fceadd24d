"""The coded concepts of the reports. Those that no standard has are in a private scheme."""

from typing import NamedTuple

from bmcad.dicom.encoding import Item
from bmcad.imaging.places import Place, Region
from bmcad.rano.model import Category


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


PRIVATE = "99BMCAD"

MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en", "RFC5646", "English")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
OBSERVER_UID = Code("121012", "DCM", "Device Observer UID")
OBSERVER_NAME = Code("121013", "DCM", "Device Observer Name")
OBSERVER_MODEL = Code("121015", "DCM", "Device Observer Model Name")
DEVICE = Code("121007", "DCM", "Device")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
PROCEDURE_REPORTED = Code("121058", "DCM", "Procedure reported")
MRI = Code("25056-3", "LN", "MRI unspecified body region")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
IMAGING_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")

CONCLUSION = Code("121077", "DCM", "Conclusion")
FINDING = Code("121071", "DCM", "Finding")
SUMMARY = Code("121111", "DCM", "Summary")
DIAGNOSTIC_REPORT = Code("18748-4", "LN", "Diagnostic Imaging Report")
COMMENT = Code("121106", "DCM", "Comment")
REASON = Code("REASON", PRIVATE, "Reason")
COMPARISON = Code("COMPARISON", PRIVATE, "Comparison and technique")
LIMITS = Code("LIMITS", PRIVATE, "Limits")

RESPONSE_METHOD = Code("112021", "DCM", "Response Evaluation Method")
RANO = Code("C114879", "NCIt", "RANO")
CURRENT_RESPONSE = Code("112048", "DCM", "Current Response")
VOLUME_RESPONSE = Code("VOLRESPONSE", PRIVATE, "Response by volume")
TARGET_RESPONSE = Code("TGTRESPONSE", PRIVATE, "Target response")
NON_TARGET_RESPONSE = Code("NTGTRESPONSE", PRIVATE, "Non-target response")
SUM_OF_DIAMETERS = Code("SUMDIAMETERS", PRIVATE, "Sum of target diameters")
SUM_OF_VOLUMES = Code("SUMVOLUMES", PRIVATE, "Sum of target volumes")
OVERALL = {
    Category.CR: Code("C4870", "NCIt", "Complete Response"),
    Category.PR: Code("C18058", "NCIt", "Partial Response"),
    Category.SD: Code("C18213", "NCIt", "Stable Disease"),
    Category.PD: Code("C35571", "NCIt", "Progressive Disease"),
    Category.NE: Code("C62222", "NCIt", "Not Evaluable"),
}
TARGET: dict[Category | None, Code] = {
    Category.CR: Code("112041", "DCM", "Target Lesion Complete Response"),
    Category.PR: Code("112042", "DCM", "Target Lesion Partial Response"),
    Category.PD: Code("112043", "DCM", "Target Lesion Progressive Disease"),
    Category.SD: Code("112044", "DCM", "Target Lesion Stable Disease"),
}
NON_TARGET: dict[Category | None, Code] = {
    Category.CR: Code("112045", "DCM", "Non-Target Lesion Complete Response"),
    Category.SD: Code("112046", "DCM", "Non-Target Lesion Incomplete Response or Stable Disease"),
    Category.PD: Code("112047", "DCM", "Non-Target Lesion Progressive Disease"),
}

MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
TRACKING_IDENTIFIER = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
FINDING_CATEGORY = Code("276214006", "SCT", "Finding category")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
LATERALITY = Code("272741003", "SCT", "Laterality")
ALTERED_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
ENHANCING_LESION = Code("C113842", "NCIt", "Enhancing Lesion")
METASTASIS = Code("14799000", "SCT", "Neoplasm, Secondary")

ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_PARAMETERS = Code("111002", "DCM", "Algorithm Parameters")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
REFERENCED_SEGMENT = Code("121191", "DCM", "Referenced Segment")
SOURCE = Code("260753009", "SCT", "Source")
SOURCE_SERIES = Code("121232", "DCM", "Source Series for Segmentation")
SOURCE_FOR_PROCESSING = Code("121322", "DCM", "Source image for image processing operation")

TIME_POINT = Code("C2348792", "UMLS", "Time Point")
TIME_POINT_TYPE = Code("126072", "DCM", "Time Point Type")
BASELINE = Code("C1442488", "UMLS", "Baseline")
LONG_AXIS = Code("103339001", "SCT", "Long Axis")
SHORT_AXIS = Code("103340004", "SCT", "Short Axis")
VOLUME = Code("118565006", "SCT", "Volume")
CERTAINTY = Code("111012", "DCM", "Certainty of Finding")
LESION_ROLE = Code("112016", "DCM", "Baseline Category")
ROLES = {
    "target": Code("112074", "DCM", "Target Lesion at Baseline"),
    "non-target": Code("112075", "DCM", "Non-Target Lesion at Baseline"),
    "new": Code("NEW-LESION", PRIVATE, "New lesion"),
    "equivocal": Code("42425007", "SCT", "Equivocal"),
    "doubtful": Code("42425007", "SCT", "Equivocal"),
    "not enhancing": Code("NOT-ENHANCING", PRIVATE, "As bright before contrast"),
}
BRAIN = Code("12738006", "SCT", "Brain")
REGION_SITES = {
    Region.FRONTAL: Code("83251001", "SCT", "Frontal lobe"),
    Region.PARIETAL: Code("16630005", "SCT", "Parietal lobe"),
    Region.TEMPORAL: Code("78277001", "SCT", "Temporal lobe"),
    Region.OCCIPITAL: Code("31065004", "SCT", "Occipital lobe"),
    Region.INSULA: Code("36169008", "SCT", "Insula"),
    Region.VENTRICLE: Code("35764002", "SCT", "Brain ventricle"),
    Region.CEREBELLUM: Code("113305005", "SCT", "Cerebellum"),
    Region.BRAINSTEM: Code("119238007", "SCT", "Brain stem"),
}
DEEP_SITES: dict[str | None, Code] = {
    "thalamus": Code("42695009", "SCT", "Thalamus"),
    "caudate nucleus": Code("11000004", "SCT", "Caudate nucleus"),
    "corpus callosum": Code("88442005", "SCT", "Corpus callosum"),
    "basal ganglia": Code("31428008", "SCT", "Corpus striatum"),
}
SIDES = {"left": Code("7771000", "SCT", "Left"), "right": Code("24028007", "SCT", "Right")}

MM = Code("mm", "UCUM", "mm")
MM3 = Code("mm3", "UCUM", "mm3")
PERCENT = Code("%", "UCUM", "%")


def site_of(place: Place | None) -> Code:
    return REGION_SITES.get(place.region, DEEP_SITES.get(place.name, BRAIN)) if place else BRAIN


def finding_of(is_metastasis: bool) -> Code:
    return METASTASIS if is_metastasis else ENHANCING_LESION


def coded(code: Code) -> list[Item]:
    """As a code sequence."""
    return [{"CodeValue": code.value, "CodingSchemeDesignator": code.scheme, "CodeMeaning": code.meaning}]
