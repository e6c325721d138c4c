"""From an image and a VOI to named features."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from radiopipe.limits import threads
from radiopipe.radiomics.binning import discretise
from radiopipe.radiomics.catalogue import choose, source_class
from radiopipe.radiomics.directional import glcm_and_glrlm
from radiopipe.radiomics.filters import filter_jobs
from radiopipe.radiomics.firstorder import first_order
from radiopipe.radiomics.lattice import Lattice
from radiopipe.radiomics.neighbours import gldm_and_ngtdm
from radiopipe.radiomics.params import DEFAULT_CLASSES, Params, Setting
from radiopipe.radiomics.preprocess import flatness, preprocess
from radiopipe.radiomics.scan import Scan, Voi
from radiopipe.radiomics.shape import shape_2d, shape_3d
from radiopipe.radiomics.workers import Workers
from radiopipe.radiomics.zones import glszm

Values = dict[str, list[float]]  # by feature class
_THREADED_VOXELS = 50_000  # below this, starting threads costs more than they save


@dataclass
class Measurement:
    """The features, and what the user should know of them."""

    features: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    flatness: str = ""  # a warning, if the VOI varies by less than one bin
    voxels: int = 0


class Engine:
    """Measures any number of cases with one set of parameters."""

    def __init__(self, params: Params) -> None:
        self.params = params
        classes = params.featureClass or dict.fromkeys(DEFAULT_CLASSES)
        self.chosen = {name: choose(name, wanted) for name, wanted in classes.items()}
        self.intensity_classes = [name for name in classes if not name.startswith("shape")]
        self.image_types = params.image_types()
        self._needed = set(map(source_class, self.intensity_classes))
        self._with_mcc = "glcm_MCC" in self.chosen.get("glcm", {})
        self._names: dict[tuple[str, str], list[str]] = {}

    def measure(self, scan: Scan, voi: Voi) -> Measurement:
        scan, voi, outline = preprocess(scan, voi, self.params.setting)
        result = Measurement(voxels=int(np.count_nonzero(voi.mask)))
        types = {kind: _for_scan(setting, scan, result.notes) for kind, setting in self.image_types.items()}
        is_large = result.voxels * (1 + 4 * bool(types.keys() - {"Original"})) > _THREADED_VOXELS
        workers = Workers(threads() if is_large else 1)
        result.flatness = flatness(scan, voi, types)
        images = _make_images(scan, voi, types, workers, result.notes)
        reach = max((max(setting.distances) for setting in types.values()), default=1)
        lattice = Lattice(voi.mask, scan.spacing, reach)
        jobs = [partial(self._measure_image, *image, lattice, workers.share(len(images))) for image in images]
        for features in workers.run([partial(self._measure_shape, scan, outline, result.notes), *jobs]):
            result.features |= features
        return result

    def _measure_shape(self, scan: Scan, voi: Voi, notes: list[str]) -> dict[str, float]:
        setting, values = self.params.setting, {}
        across = 0 if scan.planar else setting.across
        if "shape" in self.chosen and not scan.planar:
            values["shape"] = shape_3d(voi.mask, scan.spacing, setting.is_ibsi)
        if "shape2D" in self.chosen and across is not None and voi.mask.shape[across] == 1:
            spacing = scan.spacing[:across] + scan.spacing[across + 1 :]
            values["shape2D"] = shape_2d(voi.mask.squeeze(across), spacing, setting.is_ibsi)
        if not values and "shape2D" in self.chosen:
            notes.append("shape2D is left out: it needs a 2D image, or force2D and a VOI in one slice.")
        elif not values and "shape" in self.chosen:
            notes.append("shape is left out: the image is 2D. Enable the class shape2D.")
        return self._named("original", values, list(values))

    def _measure_image(
        self, name: str, values: np.ndarray, setting: Setting, lattice: Lattice, workers: Workers
    ) -> dict[str, float]:
        binned = discretise(values, lattice, setting, name)
        jobs: dict[tuple[str, ...], Callable[[], Values]] = {
            ("glcm", "glrlm"): lambda: glcm_and_glrlm(binned, setting, workers, self._needed, self._with_mcc),
            ("glszm",): lambda: {"glszm": glszm(binned, setting)},
            ("gldm", "ngtdm"): lambda: gldm_and_ngtdm(binned, setting),
            ("firstorder",): lambda: {"firstorder": first_order(binned, setting)},
        }
        results: Values = {}
        for part in workers.run([job for classes, job in jobs.items() if self._needed.intersection(classes)]):
            results |= part
        return self._named(name, results, self.intensity_classes)

    def _named(self, image: str, values: Values, classes: list[str]) -> dict[str, float]:
        features: dict[str, float] = {}
        for name in classes:
            chosen, row = self.chosen[name], values[source_class(name)]
            if (names := self._names.get((image, name))) is None:
                names = self._names[image, name] = [f"{image}_{feature}" for feature in chosen]
            features.update(zip(names, map(row.__getitem__, chosen.values()), strict=True))
        return features


def _make_images(
    scan: Scan, voi: Voi, types: dict[str, Setting], workers: Workers, notes: list[str]
) -> list[tuple[str, np.ndarray, Setting]]:
    """Each image's name, its values in the VOI, and its settings."""
    jobs = [(job, own) for kind, own in types.items() for job in filter_jobs(kind, scan, voi, own, notes)]
    made = workers.run([job for job, _ in jobs])
    return [(*image, own) for images, (_, own) in zip(made, jobs, strict=True) for image in images.items()]


def _for_scan(setting: Setting, scan: Scan, notes: list[str]) -> Setting:
    """pyradiomics counts force2Ddimension among a 2D image's own two axes, and so drops one of them."""
    if not (scan.planar and setting.force2D):
        return setting
    if setting.is_ibsi or setting.force2Ddimension == 2:
        return setting.model_copy(update={"force2D": False})
    note = "force2D on a 2D image measures texture along one axis only, as in pyradiomics. Leave force2D out."
    notes += [note] * (note not in notes)
    return setting.model_copy(update={"force2Ddimension": setting.force2Ddimension + 1})
