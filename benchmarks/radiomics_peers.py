"""The peers of benchmarks.radiomics, each run in a process of its own. It imports nothing of radiopipe.

python radiomics_peers.py pictologics FOLDER NAME...    # best times for FOLDER/NAME.npz, as JSON
python radiomics_peers.py pyradiomics PARAMS IMAGE MASK
"""

import json
import sys
import time
import timeit
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

TEXTURE = ["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
BANDS = ["".join(letters) for letters in product("LH", repeat=3)]
ORIGIN = (0.0, 0.0, 0.0)
SIGMAS = [1.0, 2.0, 3.0, 4.0, 5.0]


def by_functions(image, mask, spacing, filtered):
    """pictologics at its fastest: inner functions on crops made by hand. Returns each image's minimum."""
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
    morphology.calculate_morphology_features(Image(voi, spacing, ORIGIN))
    minima = []
    for part in images:
        values = apply_mask(part, voi)
        minima.append(float(values.min()))
        levels = discretise_image(part, "FBS", voi, bin_width=25, min_val=minima[-1])
        intensity.calculate_intensity_features(values)
        texture.calculate_all_texture_features(
            levels, voi, int((values.max() - minima[-1]) // 25) + 1, families=TEXTURE
        )
    return minima


def as_pipeline(image, mask, spacing, filtered):
    """A job that runs pictologics's documented interface. Its bins need each image's minimum in advance."""
    from pictologics import RadiomicsPipeline
    from pictologics.loader import Image

    bands = [{"type": "wavelet", "wavelet": "coif1", "level": 1, "decomposition": band} for band in BANDS]
    filters = [None, *(bands + [{"type": "log", "sigma_mm": sigma} for sigma in SIGMAS]) * filtered]
    pipeline, names = RadiomicsPipeline(load_standard=False), []
    for params, low in zip(filters, by_functions(image, mask, spacing, filtered), strict=True):
        steps = [("filter", params)] * bool(params) + [
            ("discretise", {"method": "FBS", "bin_width": 25, "min_val": low}),
            ("extract_features", {"families": ["morphology"] * (not params) + ["intensity", *TEXTURE]}),
        ]
        names.append(str(len(names)))
        pipeline.add_config(names[-1], [{"step": step, "params": values} for step, values in steps])
    images = Image(image.astype(np.float64), spacing, ORIGIN), Image(mask, spacing, ORIGIN)
    # It remembers results by the identity of arrays, so each run gets new views, as a new case would.
    return lambda: pipeline.run(*(replace(each, array=each.array[:]) for each in images), config_names=names)


def time_pictologics(folder, *names):
    times = {}
    for name, filtered in product(names, (False, True)):
        case = np.load(f"{folder}/{name}.npz")
        arguments = case["image"], case["mask"], tuple(case["spacing"].tolist()), filtered
        times[f"{name} {filtered}"] = [
            min(timeit.repeat(job, timer=time.process_time, number=1, repeat=3 if filtered else 10))
            for job in (as_pipeline(*arguments), partial(by_functions, *arguments))
        ]
    print(json.dumps(times))


def run_pyradiomics(params, image, mask):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    RadiomicsFeatureExtractor(params, additionalInfo=False).execute(image, mask)


if __name__ == "__main__":
    del sys.path[0]  # benchmarks/radiomics.py would hide pyradiomics
    {"pictologics": time_pictologics, "pyradiomics": run_pyradiomics}[sys.argv[1]](*sys.argv[2:])
