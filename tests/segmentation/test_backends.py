"""Other people's models, against the packages that make and run them."""

import json
import os

import numpy as np
import pytest
import torch
from scipy import ndimage, special

from bmcad.errors import BmcadError
from bmcad.imaging.volume import Grid
from bmcad.segmentation.backends import aurora
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.extras import extra
from bmcad.segmentation.model import Scan
from bmcad.simulation.head import scan
from tests.support.scans import LARGE, head

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def brain():
    image = scan(head(1, skull=False), [LARGE]).crop(np.s_[70:140, 20:90, 10:80])
    return Scan.stripped(image)


def result_folder(folder, network_class="PlainConvUNet"):
    """Written with nnU-Net's own network builder, laid out as its trainer leaves it."""
    from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

    blocks = "n_conv_per_stage" if network_class == "PlainConvUNet" else "n_blocks_per_stage"
    arguments = {
        "n_stages": 2,
        "features_per_stage": [3, 4],
        "conv_op": "torch.nn.modules.conv.Conv3d",
        "kernel_sizes": [[1, 3, 3], [3, 3, 3]],
        "strides": [[1, 1, 1], [1, 1, 1]],  # With a stride, the output depends on where each window starts.
        blocks: [1, 1],
        "n_conv_per_stage_decoder": [1],
        "conv_bias": True,
        "norm_op": "torch.nn.modules.batchnorm.BatchNorm3d",
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "dropout_op": None,
        "dropout_op_kwargs": None,
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    }
    dotted, imports = (
        f"dynamic_network_architectures.architectures.unet.{network_class}",
        ["conv_op", "norm_op", "dropout_op", "nonlin"],
    )
    settings = {
        "preprocessor_name": "DefaultPreprocessor",
        "patch_size": [48, 40, 40],
        "spacing": [1.0, 1.0, 1.0],
        "normalization_schemes": ["ZScoreNormalization"],
        "use_mask_for_norm": [True],
        "architecture": {"network_class_name": dotted, "arch_kwargs": arguments, "_kw_requires_import": imports},
    }
    for kind in ("data", "seg", "probabilities"):
        settings[f"resampling_fn_{kind}"] = "resample_data_or_seg_to_shape"
        settings[f"resampling_fn_{kind}_kwargs"] = {
            "is_seg": kind == "seg",
            "order": 3 if kind == "data" else 1,
            "order_z": 0,
            "force_separate_z": None,
        }
    plans = {
        "transpose_forward": [2, 0, 1],
        "transpose_backward": [1, 2, 0],
        "configurations": {"3d_fullres": settings},
    }
    (folder / "plans.json").write_text(json.dumps(plans | {"foreground_intensity_properties_per_channel": {"0": {}}}))
    labels = {"background": 0, "oedema": 1, "metastasis": 2}
    (folder / "dataset.json").write_text(
        json.dumps({"channel_names": {"0": "T1c"}, "labels": labels, "file_ending": ".nii.gz"})
    )
    for fold in range(2):
        torch.manual_seed(fold)
        network = get_network_from_plans(dotted, arguments, imports, 1, 3, deep_supervision=True)
        checkpoint = {
            "network_weights": network.state_dict(),
            "init_args": {"configuration": "3d_fullres"},
            "trainer_name": "nnUNetTrainer",
            "inference_allowed_mirroring_axes": None,
            "logging": {"val_losses": [np.float32(0.4), np.array([0.1])]},
        }
        (folder / f"fold_{fold}").mkdir()
        torch.save(checkpoint, folder / f"fold_{fold}/checkpoint_final.pth")


@pytest.mark.parametrize(
    ("network_class", "spacing_mm"),
    [("PlainConvUNet", (2, 1.4, 1.4)), ("PlainConvUNet", (4, 1, 1)), ("ResidualEncoderUNet", (1, 1, 1))],
)
def test_an_nnunet_folder_gives_what_nnunet_gives(tmp_path, brain, network_class, spacing_mm):
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.preprocessing.preprocessors.default_preprocessor import DefaultPreprocessor

    result_folder(tmp_path, network_class)
    source = brain.head.resample(Grid.around(brain.head.grid.corners_lps_mm, spacing_mm), nearest=True)
    source = source.with_voxels(source.voxels.astype(np.float32))
    predictor = nnUNetPredictor(use_mirroring=False, perform_everything_on_device=False, device=CPU, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(str(tmp_path), None)
    plans = predictor.plans_manager, predictor.configuration_manager, predictor.dataset_json
    their_input, *_ = DefaultPreprocessor(False).run_case_npy(
        source.voxels[None], None, {"spacing": spacing_mm}, *plans
    )
    model = load_model(str(tmp_path), CPU)
    our_input = model.inputs_for(Scan.stripped(source))[1].voxels.transpose(model.order)
    assert np.abs(our_input - their_input[0]).mean() < 0.005

    _, theirs = predictor.predict_single_npy_array(
        source.voxels[None], {"spacing": spacing_mm}, save_or_return_probabilities=True
    )
    ours = model.logits(Scan.stripped(source))
    inside = ndimage.binary_erosion(Scan.stripped(source).brain.voxels > 0, iterations=4)
    expected = source.with_voxels(special.logit(theirs[2].clip(1e-6, 1 - 1e-6))).resample(ours.grid).voxels
    probability, expected = special.expit(ours.voxels[inside]), special.expit(expected[inside])
    assert np.corrcoef(probability, expected)[0, 1] > 0.98
    assert np.abs(probability - expected).mean() < 0.01


def test_an_aurora_checkpoint_gives_what_monai_gives(tmp_path, brain):
    extra("monai")
    from monai.inferers import SlidingWindowInferer
    from monai.networks.nets import BasicUNet
    from monai.transforms import ScaleIntensityRangePercentiles

    torch.save(
        {"model_state": torch.nn.DataParallel(BasicUNet(3, 1, 2, (32, 32, 64, 128, 256, 32), act="mish")).state_dict()},
        tmp_path / "t1c-o_best.tar",
    )
    model = load_model(str(tmp_path / "t1c-o_best.tar"), CPU)
    model.network = torch.nn.Conv3d(1, 2, (3, 1, 5), padding="same")  # The real one takes minutes on a CPU.
    ours = model.logits(brain)
    image = brain.head.resample(ours.grid, nearest=True).voxels.astype(np.float32)
    spare = np.maximum(np.subtract(aurora.ATLAS_SHAPE, image.shape), 0)
    atlas = np.pad(image, np.column_stack([spare - spare // 2, spare // 2])).T[::-1, ::-1].copy()  # RAS
    scaled = ScaleIntensityRangePercentiles(0.5, 99.5, 0, 1, clip=True)(atlas[None])
    with torch.no_grad():
        theirs = SlidingWindowInferer((192, 192, 32), overlap=0.5, mode="gaussian")(scaled[None], model.network)[
            0, 1
        ].numpy()
    assert np.allclose(ours.voxels[image > 0.5], theirs[::-1, ::-1].T[atlas[::-1, ::-1].T > 0.5], atol=1e-3)


def test_loading_never_runs_code_from_a_file(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model_state": MakesAFolder()}, tmp_path / "model.tar")
    with pytest.raises(BmcadError, match="not a checkpoint of plain weights"):
        load_model(str(tmp_path / "model.tar"), CPU)
    assert not (tmp_path / "ran").exists()
    result_folder(tmp_path)
    (tmp_path / "plans.json").write_text(
        (tmp_path / "plans.json").read_text().replace("torch.nn.LeakyReLU", "os.mkdir")
    )
    with pytest.raises(BmcadError, match="bmcad runs only"):
        load_model(str(tmp_path), CPU)
