from dataclasses import replace

import numpy as np
import pytest

from radiopipe.errors import InputError
from radiopipe.imaging.crops import resize
from radiopipe.imaging.image import Acquisition, Grid, Image
from radiopipe.imaging.mammogram import find_breast
from radiopipe.imaging.mammogram_patches import cut_patches
from radiopipe.imaging.read import read_image
from radiopipe.synthetic.dicom import write_series
from radiopipe.synthetic.mammography import mammogram

# Model-labelled points on the burned-in labels and bright film edges: (x, y) in thousandths of the picture.
MIAS_LABELS = {
    "mdb003": [(255, 35), (250, 175), (300, 175)],
    "mdb004": [(680, 70), (665, 205), (705, 210)],
    "mdb012": [(595, 55), (785, 500)],
    "mdb015": [(253, 40)],
    "mdb023": [(315, 80), (355, 80)],
    "mdb025": [(235, 20)],
    "mdb028": [(730, 75), (745, 185)],
    "mdb134": [(970, 500)],
    "mdb141": [(115, 10), (85, 80)],
    "mdb184": [(800, 80)],
    "mdb271": [(190, 60), (250, 200)],
}


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def view(array, pixel_mm=None):
    spacing = (1, pixel_mm or 1, pixel_mm or 1)
    return Image.from_array(array, Grid((1, *array.shape), spacing, spacing_known=bool(pixel_mm)))


@pytest.fixture(scope="module")
def generated():
    return mammogram(True, np.random.default_rng(0))


def test_real_films_match_the_published_masks_and_the_patch_holds_the_pectoral_corner(data):
    folder, scores = data / "formats" / "ddsm_mlo_tissue", []
    for path in sorted((folder / "images").glob("*.png")):
        film, tissue = (read_image(folder / part / path.name).frame()[0] for part in ("images", "tissue"))
        for step in (1, -1):
            breast = find_breast(film[:, ::step])
            scores.append(dice(breast.as_given(breast.mask), tissue[:, ::step] > 64))
            patches = cut_patches(view(film[:, ::step]), 224, 105, 0.45)
            (top, left), shape = patches.corners[0], patches.breast.mask.shape
            muscle = patches.breast.as_given(resize(tissue[:, ::step] == 255, *shape) > 0.5)
            assert muscle[top + 10, left + 10]
            assert muscle[top : top + 224, left : left + 224].sum() > 0.85 * muscle.sum()
    assert len(scores) == 12 and np.mean(scores) >= 0.95


@pytest.mark.parametrize("name", MIAS_LABELS)
def test_burned_in_labels_are_blanked(data, name):
    film = read_image(data / "formats" / "mias_mlo" / "images" / f"{name}.png").frame()[0]
    breast = find_breast(film)
    assert not breast.inverted and not breast.upside_down and breast.mask.mean() > 0.2
    for x, y in np.rint(np.multiply(MIAS_LABELS[name], 1.024)).astype(int):
        around = np.s_[max(y - 15, 0) : y + 15, x - 15 : x + 15]
        assert np.ptp(film[around]) > 10 or film[around].min() > 100  # something is there
        assert not breast.as_given(breast.pixels)[around].any()


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("steps", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_any_polarity_and_orientation_give_the_same_breast(generated, inverted, steps):
    array, truth = generated
    turned = array[:: steps[0], :: steps[1]].astype(np.uint16) * 16
    breast = find_breast(4095 - turned if inverted else turned)
    assert (breast.inverted, breast.upside_down, breast.mirrored) == (inverted, steps[0] < 0, steps[1] < 0)
    assert dice(breast.mask, truth) > 0.98
    assert array[:60, 200:].max() == 255 and not breast.pixels[:60, 200:].any()
    np.testing.assert_allclose(breast.pixels / 16, find_breast(array).pixels, atol=0.01)


def test_a_processed_digital_view_with_a_sharp_edge_on_pure_black(generated):
    array, truth = generated
    breast = find_breast(np.pad(np.where(truth, array + 2000.0, 0), ((0, 0), (0, 100))))
    assert not breast.inverted and dice(breast.mask[:, :-100], truth) > 0.99


def test_patches_cover_the_same_tissue_on_any_detector(generated):
    array, _ = generated
    coarse = cut_patches(view(array, 0.6), 224, 105, 0.45)
    fine = cut_patches(view(resize(array, 1200, 900), 0.2), 224, 105, 0.45)
    unscaled = cut_patches(view(array), 224, 105, 105 / 240)
    assert coarse.corners == fine.corners == unscaled.corners == [(0, 0), (224, 0), (224, 112), (336, 0)]
    assert np.corrcoef(coarse.pixels.ravel(), fine.pixels.ravel())[0, 1] > 0.99
    np.testing.assert_allclose(coarse.pixels, unscaled.pixels)
    np.testing.assert_allclose(coarse.pixels.mean(axis=(1, 2)), 0, atol=1e-4)
    np.testing.assert_allclose(coarse.pixels.std(axis=(1, 2)), 1, atol=1e-4)


def test_what_is_not_a_whole_oblique_view_is_refused(generated):
    array, _ = generated
    refused = [
        (replace(view(array), acquisition=Acquisition(view="CC")), "CC view"),
        (view(array, 0.07), "28 mm high"),
        (view(np.zeros((300, 200))), "no breast"),
        (view(np.random.default_rng(0).random((300, 200))), "no breast"),
        (Image.from_array(np.zeros((3, 300, 200))), "volume"),
    ]
    for image, message in refused:
        with pytest.raises(InputError, match=message):
            cut_patches(image, 224, 105, 0.45)


def test_a_real_crop_from_inside_a_breast_is_refused(data):
    with pytest.raises(InputError, match="no breast"):
        cut_patches(read_image(data / "formats" / "mammogram_crop" / "crop.dcm"), 224, 105, 0.45)


def test_a_right_monochrome1_dicom_gives_the_patches_of_the_left_picture(generated, tmp_path):
    array, _ = generated
    stored = 4095 - array[None, :, ::-1].astype(np.uint16) * 16
    tags = dict.fromkeys(
        ["PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient", "SliceThickness"]
    )
    tags |= {"Modality": "MG", "PhotometricInterpretation": "MONOCHROME1", "ViewPosition": "MLO"}
    write_series(tmp_path, stored, Grid(stored.shape), ImagerPixelSpacing=[0.6, 0.6], **tags)
    found, expected = (
        cut_patches(image, 224, 105, 0.3) for image in (read_image(tmp_path), view(array, 0.6))
    )
    assert found.breast.mirrored
    np.testing.assert_allclose(found.pixels, expected.pixels, atol=0.01)
