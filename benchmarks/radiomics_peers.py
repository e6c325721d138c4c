"""The peers of benchmarks.radiomics, each run in a process of its own. It imports nothing of radiopipe.

python radiomics_peers.py pictologics FOLDER NAME...    # best times for FOLDER/NAME.npz, as JSON
python radiomics_peers.py pyradiomics PARAMS IMAGE MASK
"""

import json
import sys
import time
from itertools import product

import numpy as np

TEXTURE = ["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
BANDS = ["".join(letters) for letters in product("LH", repeat=3)]
SIGMAS = [1.0, 2.0, 3.0, 4.0, 5.0]


def by_functions(image, mask, spacing, filtered):
    """pictologics's own functions, on a crop with the margin that each filter needs."""
    from pictologics.features import intensity, morphology, texture
    from pictologics.features._utils import compute_nonzero_bbox
    from pictologics.filters import laplacian_of_gaussian, wavelet_transform
    from pictologics.loader import Image
    from pictologics.preprocessing import apply_mask, discretise_image

    box = compute_nonzero_bbox(mask)
    voi = np.ascontiguousarray(mask[box])

    def near(margins, apply):
        outer = tuple(slice(max(s.start - m, 0), s.stop + m) for s, m in zip(box, margins, strict=True))
        inner = tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(box, outer, strict=True))
        return np.ascontiguousarray(apply(image[outer].astype(np.float64))[inner])

    images = [near([0] * 3, np.asarray)]
    for band in BANDS * filtered:
        images.append(near([3] * 3, lambda part, band=band: wavelet_transform(part, "coif1", 1, band)))
    for sigma in SIGMAS * filtered:
        margins = [int(4 * sigma / step) + 1 for step in spacing]
        images.append(near(margins, lambda part, s=sigma: s * s * laplacian_of_gaussian(part, s, spacing)))
    results = [morphology.calculate_morphology_features(Image(voi, spacing, (0.0, 0.0, 0.0)))]
    for part in images:
        values = apply_mask(part, voi)
        levels = discretise_image(part, "FBS", voi, bin_width=25, min_val=float(values.min()))
        count = int((values.max() - values.min()) // 25) + 1
        results.append(intensity.calculate_intensity_features(values))
        results.append(texture.calculate_all_texture_features(levels, voi, count, families=TEXTURE))
    return results


def time_pictologics(folder, *names):
    times = {}
    for name, filtered in product(names, (False, True)):
        case = np.load(f"{folder}/{name}.npz")
        arguments = case["image"], case["mask"].astype(np.uint8), tuple(case["spacing"].tolist()), filtered
        runs = []
        for _ in range(4 if filtered else 10):
            start = time.process_time()
            by_functions(*arguments)
            runs.append(time.process_time() - start)
        times[f"{name} {filtered}"] = min(runs)
    print(json.dumps(times))


def run_pyradiomics(params, image, mask):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    RadiomicsFeatureExtractor(params, additionalInfo=False).execute(image, mask)


if __name__ == "__main__":
    del sys.path[0]  # benchmarks/radiomics.py would hide pyradiomics
    {"pictologics": time_pictologics, "pyradiomics": run_pyradiomics}[sys.argv[1]](*sys.argv[2:])
