"""Seeded differential tests: random images, masks, spacings and settings, against pyradiomics itself."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from radiopipe import InputError, RadiomicsExtractor

pytestmark = pytest.mark.filterwarnings("ignore:the VOI's values run")
CLASSES = ("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
FILTERS = ("Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient", "LBP2D", "LBP3D")


def pick(random, *options):
    return options[random.integers(len(options))]


def random_case(random, itk, dimensions, sides=(7, 15)):
    """A textured image, and a ragged VOI that may be one voxel thick or touch the image's edges."""
    shape = random.integers(*sides, dimensions) * (3 if dimensions == 2 else 1)
    texture = gaussian_filter(random.normal(size=shape), pick(random, 0, 0.6, 1.2))
    array = texture / texture.std() * random.uniform(30, 70) + pick(random, -40, 0, 500)
    array = array.astype(pick(random, np.int16, np.int32, np.float32, np.float64))
    field = gaussian_filter(random.normal(size=shape), pick(random, 0.5, 1, 2))
    box = [slice(pick(random, 0, 1, 2), size - pick(random, 0, 1, 2)) for size in shape]
    if dimensions == 3 and random.random() < 0.25:
        axis = random.integers(3)
        box[axis] = slice(start := pick(random, 0, 3, shape[axis] - 1), start + 1)
    mask = np.zeros(shape, bool)
    mask[tuple(box)] = field[tuple(box)] > np.quantile(field[tuple(box)], random.uniform(0, 0.4))
    spacing = list(pick(random, np.ones(dimensions), random.uniform(0.5, 2, dimensions)))
    origin = list(random.uniform(-99, 99, dimensions))
    images = itk(array, spacing, origin), itk(mask, spacing, origin)
    if dimensions == 3 and random.random() < 0.3:
        direction = Rotation.from_rotvec(random.normal(size=3)).as_matrix().ravel()
        for image in images:
            image.SetDirection(direction)
    return images


def random_setting(random, dimensions):
    choices = {
        "binWidth": [7, 12.5, 40],
        "binCount": [1, 8, 32],
        "distances": [[2], [1, 2]],
        "weightingNorm": ["euclidean", "manhattan", "infinity", "no_weighting"],
        "symmetricalGLCM": [False],
        "gldm_a": [1, 3],
        "voxelArrayShift": [300],
        "force2D": [True],
        "force2Ddimension": [1, 2][: dimensions - 1],
        "preCrop": [True],
        "padDistance": [0, 2],
        "resegmentShape": [True],
        "resampledPixelSpacing": [
            [1.3, 1.3, 0][:dimensions],
            [1, 1, 1][:dimensions],
            [0.9, 1.5, 2][:dimensions],
        ],
        "interpolator": ["sitkLinear", "sitkNearestNeighbor", "sitkLanczosWindowedSinc", 2],
    }
    setting = {name: pick(random, *options) for name, options in choices.items() if random.random() < 0.3}
    if random.random() < 0.3:
        setting |= {"normalize": True, "normalizeScale": 60, "removeOutliers": pick(random, None, 2.2)}
    if random.random() < 0.3:
        mode, bounds = pick(random, ("sigma", [2, -1.5]), ("relative", [-0.5, 0.95]), ("absolute", [-80]))
        setting |= {"resegmentMode": mode, "resegmentRange": bounds}
    return setting


def classes(dimensions):
    return dict.fromkeys(["shape" if dimensions == 3 else "shape2D", *CLASSES])


@pytest.mark.parametrize("seed", range(60))
def test_original_image(seed, itk, pyradiomics, differences):
    random = np.random.default_rng(seed)
    dimensions = pick(random, 2, 3, 3)
    image, mask = random_case(random, itk, dimensions)
    params = {"setting": random_setting(random, dimensions), "featureClass": classes(dimensions)}
    assert not differences(RadiomicsExtractor(params).execute(image, mask), pyradiomics(params, image, mask))


@pytest.mark.parametrize("seed", range(40))
def test_filtered_images(seed, itk, pyradiomics, differences):
    kind = FILTERS[seed % len(FILTERS)]
    if kind.startswith("LBP"):
        pytest.importorskip("skimage" if kind == "LBP2D" else "trimesh")
    random = np.random.default_rng([1, seed])
    dimensions = 3 if kind == "LBP3D" else pick(random, 2, 3, 3)
    image, mask = random_case(random, itk, dimensions)
    own = {
        "Wavelet": {
            "wavelet": pick(random, "coif1", "haar", "db3", "bior2.2"),
            "level": pick(random, 1, 2),
            "start_level": pick(random, 0, 1),
        },
        "Gradient": {"gradientUseSpacing": pick(random, True, False)},
        "LBP2D": {
            "lbp2DRadius": pick(random, 1, 1.5, 2),
            "lbp2DSamples": pick(random, 6, 8, 9),
            "lbp2DMethod": pick(random, "default", "ror", "uniform", "var"),
            "binCount": 10,
        },
        "LBP3D": {
            "lbp3DLevels": pick(random, 2, 3),
            "lbp3DIcosphereRadius": pick(random, 1, 1.5),
            "lbp3DIcosphereSubdivision": pick(random, 0, 1, 2),
            "binWidth": 0.37,
        },
    }.get(kind, {})
    params = {
        "setting": random_setting(random, dimensions),
        "imageType": {kind: own},
        "featureClass": dict.fromkeys(["firstorder", "glrlm", "gldm"]),
    }
    assert not differences(RadiomicsExtractor(params).execute(image, mask), pyradiomics(params, image, mask))


@pytest.mark.parametrize("seed", range(6))
def test_laplacian_of_gaussian(seed, itk, pyradiomics, differences):
    random = np.random.default_rng([2, seed])
    image, mask = random_case(random, itk, pick(random, 2, 3, 3))
    params = {
        "imageType": {"LoG": {"sigma": [1, 2.5, 40.0], "binWidth": 5}},
        "featureClass": dict.fromkeys(CLASSES),
    }
    ours, theirs = RadiomicsExtractor(params).execute(image, mask), pyradiomics(params, image, mask)
    assert len(differences(ours, theirs, 1e-4)) <= 0.03 * len(ours)
    assert not differences(ours, theirs, 1e-2)


@pytest.mark.parametrize("corner", [0, 1, 33, 70])
@pytest.mark.parametrize(
    "setting", [{}, {"normalize": True, "normalizeScale": 90}, {"resampledPixelSpacing": [1.3, 0.8, 1.1]}]
)
def test_cropping_changes_no_value(corner, setting, itk, pyradiomics, differences):
    """The image is larger than any filter's margin, odd along two axes, and brightest far from the VOI."""
    random = np.random.default_rng(corner)
    array = random.normal(100, 60, (77, 78, 77)).astype(np.int16)
    array[50, 20, 60] = 900
    mask = np.zeros(array.shape, bool)
    mask[(slice(corner, corner + 7),) * 3] = random.random((7, 7, 7)) < 0.8
    types = {name: {} for name in ("Original", "Wavelet", "Square", "Logarithm", "Gradient")}
    params = {"setting": setting, "imageType": types, "featureClass": {"firstorder": None}}
    image, mask = itk(array), itk(mask)
    assert not differences(RadiomicsExtractor(params).execute(image, mask), pyradiomics(params, image, mask))


@pytest.mark.parametrize("seed", range(12))
def test_shape_of_scattered_voxels(seed, itk, pyradiomics, differences):
    """Noise holds every arrangement of a cube's corners, and lines that miss each other."""
    random = np.random.default_rng([3, seed])
    dimensions = 2 + seed % 2
    mask = random.random([14] * dimensions) < pick(random, 0.04, 0.5, 0.8)
    spacing = list(random.uniform(0.3, 4, dimensions))
    image, mask = itk(random.normal(0, 50, mask.shape), spacing), itk(mask, spacing)
    params = {"featureClass": dict.fromkeys(["shape" if dimensions == 3 else "shape2D", "glrlm", "ngtdm"])}
    assert not differences(RadiomicsExtractor(params).execute(image, mask), pyradiomics(params, image, mask))


@pytest.mark.parametrize("setting", [{"correctMask": True}, {"resampledPixelSpacing": [1.5, 1.5, 1.5]}])
def test_mask_on_another_grid(setting, itk, pyradiomics, differences):
    random = np.random.default_rng(4)
    image = itk(random.normal(0, 80, (20, 21, 22)).astype(np.int16), [1, 1, 2])
    mask = itk(np.pad(random.random((9, 10, 11)) < 0.8, 1), [0.8, 1.2, 1.7], [3.1, 2.2, 5.3])
    params = {"setting": setting}
    assert not differences(RadiomicsExtractor(params).execute(image, mask), pyradiomics(params, image, mask))
    with pytest.raises(InputError, match="correctMask"):
        RadiomicsExtractor().execute(image, mask)
    mask.SetOrigin([15, 2, 5])
    with pytest.raises(InputError, match="outside the image"):
        RadiomicsExtractor(params).execute(image, mask)


def test_label_and_channel(itk, pyradiomics, differences):
    import SimpleITK as sitk

    random = np.random.default_rng(5)
    image = itk(random.normal(0, 80, (8, 9, 10)))
    mask = sitk.Compose([itk(random.integers(0, 3, (8, 9, 10), np.uint8)) for _ in range(2)])
    params = {"setting": {"label": 2, "label_channel": 1}}
    expected = pyradiomics(params, image, mask)
    assert not differences(RadiomicsExtractor(params).execute(image, mask), expected)
    assert not differences(RadiomicsExtractor().execute(image, mask, label=2, label_channel=1), expected)


def test_many_grey_levels(itk, pyradiomics, differences):
    """MCC comes from an iteration, which is slowest where the matrix is large and nearly empty."""
    random = np.random.default_rng(6)
    image, mask = itk(random.normal(0, 400, (6, 7, 8))), itk(np.ones((6, 7, 8), bool))
    params = {"featureClass": {"glcm": None}}
    assert not differences(RadiomicsExtractor(params).execute(image, mask), pyradiomics(params, image, mask))
