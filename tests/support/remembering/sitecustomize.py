"""Spares a run of the tests from putting the same voxels through the same shipped networks twice.

Most tests send one of a few generated heads. Each process that pytest starts loads this file, since conftest.py
puts its folder on the path. The first to meet a head does the real work, and the others read its answer.
"""

import hashlib
import os
import pickle
import sys
from compression import zstd
from importlib.machinery import PathFinder
from pathlib import Path


def remembered(compute, volumes, *settings):
    from bmcad.segmentation.device import pick_device, uses_bf16

    key = hashlib.sha256(repr((settings, uses_bf16(pick_device("cpu")))).encode())
    for volume in volumes:
        key.update(volume.voxels.tobytes() + repr(volume.grid.shape).encode() + volume.grid.affine.tobytes())
    path = Path(os.environ["BMCAD_TEST_ANSWERS"], key.hexdigest())
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(zstd.compress(pickle.dumps(compute()), level=1))
        partial.replace(path)
    return pickle.loads(zstd.decompress(path.read_bytes()))


def remember_masks(module):
    predict = module.BrainMasker._predict

    def predict_once(masker, head):
        is_on_host = isinstance(head.voxels, module.np.ndarray)
        return remembered(lambda: predict(masker, head), [head]) if is_on_host else predict(masker, head)

    module.BrainMasker._predict = predict_once


def remember_candidates(module):
    detect = module.detect

    def detect_once(model, scan, logits=None):
        if logits or not model.name.startswith("default "):
            return detect(model, scan, logits)
        settings = model.name, model.point, model.proposer.device, model.proposer.dtype, scan.slice_mm
        return remembered(lambda: detect(model, scan), [scan.head, scan.mask], *settings)

    module.detect = detect_once


CHANGES = {"bmcad.segmentation.brain": remember_masks, "bmcad.segmentation.detection": remember_candidates}


class OnImport:
    """Only a process that needs these modules may import them, since they bring in torch."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name not in CHANGES:
            return None
        spec = PathFinder.find_spec(name, path)
        run = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (run(module), CHANGES[name](module))
        return spec


sys.meta_path.insert(0, OnImport)
