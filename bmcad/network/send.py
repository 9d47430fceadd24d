"""Store objects at a destination, by DIMSE or DICOMweb. Each object has its own outcome."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pydicom import Dataset, uid
from pynetdicom import build_context

from bmcad.config import Destination
from bmcad.network.forms import as_class, classes_for
from bmcad.network.peers import associate, echo
from bmcad.network.statuses import CLASS_NOT_SUPPORTED, DUPLICATE

STORED = {0x0000, 0x0001, 0x0107, 0x0116, DUPLICATE, *range(0xB000, 0xC000)}
"""Success, each warning, and "it is there already", which some servers give as the warning B00E."""


type Instances = Sequence[Dataset]
"""One object, or the images of one series. It is stored once all of them are."""


@dataclass(frozen=True)
class Stored:
    class_uid: str
    instance_uids: list[str]


@dataclass(frozen=True)
class NotStored:
    reason: str
    has_stalled: bool = False
    """The destination hung on it, or broke off. Nothing more is offered in this call."""


def send(own_title: str, destination: Destination, objects: Sequence[Instances]) -> Iterator[Stored | NotStored]:
    """An outcome for each object in turn, up to one that stalls. Raises where the destination cannot be reached."""
    return _stow(destination, objects) if destination.url else _c_store(own_title, destination, objects)


def ping(own_title: str, destination: Destination) -> None:
    if not destination.url:
        return echo(own_title, destination)
    from bmcad.network.dicomweb import WebArchive  # requests is slow to import, and most sites do not need it.

    return WebArchive(destination).ping()


def _c_store(own_title: str, destination: Destination, objects: Sequence[Instances]) -> Iterator[Stored | NotStored]:
    syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
    proposed = dict.fromkeys(sop_class for one in objects for sop_class in classes_for(one[0]))
    # Offered a choice in one context, many archives take implicit VRs, and the object would have to be encoded anew.
    contexts = [build_context(sop_class, syntax) for sop_class in proposed for syntax in syntaxes]
    with associate(own_title, destination, contexts) as link:
        accepted = {context.abstract_syntax for context in link.accepted_contexts}

        def store(dataset: Dataset) -> int | None:
            try:
                return link.send_c_store(dataset).get("Status")
            except RuntimeError:  # The association has ended.
                return None

        for instances in objects:
            outcome = _offer(instances, [one for one in classes_for(instances[0]) if one in accepted], store)
            yield outcome
            if not link.is_established or (isinstance(outcome, NotStored) and outcome.has_stalled):
                return


def _stow(destination: Destination, objects: Sequence[Instances]) -> Iterator[Stored | NotStored]:
    from bmcad.network.dicomweb import RefusalError, WebArchive

    archive = WebArchive(destination)
    for instances in objects:
        try:
            yield _offer(instances, classes_for(instances[0]), archive.store)
        except RefusalError as error:
            yield NotStored(str(error))


def _offer(
    instances: Instances, classes: Sequence[uid.UID], store: Callable[[Dataset], int | None]
) -> Stored | NotStored:
    for sop_class in classes:
        forms = [as_class(dataset, sop_class) for dataset in instances]
        status = next((status for status in map(store, forms) if status not in STORED), 0)
        if status is None:
            return NotStored("it gave no status", has_stalled=True)
        if status == 0:
            return Stored(sop_class, [form.SOPInstanceUID for form in forms])
        if status != CLASS_NOT_SUPPORTED:
            return NotStored(f"it answered 0x{status:04X}")
    return NotStored(f"it does not accept {instances[0].SOPClassUID.name}; take that kind out of its `objects`")
