"""The open tools that bmcad is timed against. Their networks have random weights, since only their time counts."""

import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from pynetdicom import AE, AllStoragePresentationContexts, evt

from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.segmentation.backends import aurora
from bmcad.segmentation.backends.checkpoints import in_windows
from bmcad.segmentation.backends.nnunet import build_network
from bmcad.simulation.pacs import LOOPBACK
from tests.support.needs import until


def deepbet_masker() -> Callable[[Path, Path], None]:
    """It reads an image's file, and writes the mask's."""
    from deepbet.bet import BrainExtraction
    from torch.jit._serialization import load

    torch.jit.load = load  # deepbet calls it, and torch has made it private.
    extraction = BrainExtraction(no_gpu=True)
    return lambda image, mask: extraction.run(str(image), mask_path=str(mask))


def stock_aurora(brain: Volume) -> None:
    """In its own windows, over its atlas's box."""
    atlas = Grid.build(aurora.ATLAS_SHAPE, brain.grid.axes, brain.grid.affine[:3, 3])
    image = torch.from_numpy(brain.resample(atlas).voxels / brain.voxels.max()).permute(2, 1, 0)
    in_windows(aurora.aurora_network().eval(), image, aurora.WINDOW, torch.device("cpu"))


def nnunet_network() -> torch.nn.Module:
    """What nnU-Net plans for a 1 mm brain."""
    arguments = {
        "n_stages": 6,
        "features_per_stage": [32, 64, 128, 256, 320, 320],
        "conv_op": "torch.nn.Conv3d",
        "kernel_sizes": 3,
        "strides": [1, 2, 2, 2, 2, 2],
        "n_conv_per_stage": 2,
        "n_conv_per_stage_decoder": 2,
        "norm_op": "torch.nn.InstanceNorm3d",
        "norm_op_kwargs": {"affine": True},
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    }
    imports = ["conv_op", "norm_op", "nonlin"]
    return build_network(
        {"network_class_name": "PlainConvUNet", "arch_kwargs": arguments, "_kw_requires_import": imports}, 2
    )


@torch.inference_mode()
def tuned_pass(network: torch.nn.Module, brain: Volume, dtype: torch.dtype) -> None:
    """A peer's network, run as bmcad runs its own: once, over the brain's box, channels last."""
    padded = np.pad(brain.voxels, [(0, -side % 32) for side in brain.grid.shape])
    image = torch.from_numpy(padded).to(dtype)[None, None]
    network.eval().to(dtype, memory_format=torch.channels_last_3d)(image.to(memory_format=torch.channels_last_3d))


def _matrix(turn: Array, centre: Array, shift: Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn, centre + shift - turn @ centre
    return matrix


def simpleitk_rigid(current: Volume, prior: Volume) -> Array:
    fixed, moving = (one.with_voxels(one.voxels.astype(np.float32)).to_itk() for one in (current, prior))
    by_moments = sitk.CenteredTransformInitializerFilter.MOMENTS
    transform = sitk.Euler3DTransform(
        sitk.CenteredTransformInitializer(fixed, moving, sitk.Euler3DTransform(), by_moments)
    )
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.1, 0.02, 0.005], 1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 200, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    method.SetInitialTransform(transform)
    method.Execute(fixed, moving)
    return _matrix(
        np.reshape(transform.GetMatrix(), (3, 3)), np.array(transform.GetCenter()), np.array(transform.GetTranslation())
    )


def elastix_rigid(current: Path, prior: Path) -> Array:
    import itk

    settings = itk.ParameterObject.New()
    rigid = settings.GetDefaultParameterMap("rigid")
    rigid["AutomaticTransformInitialization"], rigid["WriteResultImage"] = ["true"], ["false"]
    settings.AddParameterMap(rigid)
    images = (itk.imread(str(path), itk.F) for path in (current, prior))
    found = itk.elastix_registration_method(*images, parameter_object=settings, log_to_console=False)[
        1
    ].GetParameterMap(0)
    values, centre = (np.array(found[key], float) for key in ("TransformParameters", "CenterOfRotationPoint"))
    return _matrix(np.reshape(sitk.Euler3DTransform([0, 0, 0], *values[:3]).GetMatrix(), (3, 3)), centre, values[3:])


@contextmanager
def stock_pynetdicom(folder: Path) -> Iterator[int]:
    def keep(event: evt.Event) -> int:
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        dataset.save_as(folder / dataset.SOPInstanceUID, enforce_file_format=True)
        return 0

    ae = AE()
    ae.supported_contexts = AllStoragePresentationContexts
    yield ae.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, keep)]).server_address[1]
    ae.shutdown()


@contextmanager
def listening(command: list[object], port: int) -> Iterator[int]:
    def accepts() -> bool:
        with suppress(OSError), socket.create_connection((LOOPBACK, port)):
            return True
        return False

    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        until(accepts)
        yield port
        process.kill()
