"""`RadiomicsExtractor`: the engine behind the interface of pyradiomics's `RadiomicsFeatureExtractor`."""

import logging
import os
import warnings
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from radiopipe import __version__
from radiopipe.errors import InputError, listing
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import from_itk
from radiopipe.radiomics.engine import Engine, Measurement
from radiopipe.radiomics.labels import label_voi
from radiopipe.radiomics.params import DEFAULT_CLASSES, IMAGE_TYPES, Params
from radiopipe.radiomics.scan import Scan, Voi
from radiopipe.settings import read_yaml, validate

Source = str | os.PathLike[str] | sitk.Image


class RadiomicsExtractor:
    """Gives pyradiomics's features, under its names, from its parameters.

        extractor = RadiomicsExtractor("Params.yaml")  # or a dict, or keywords such as binWidth=10
        extractor.execute("image.nrrd", "mask.nrrd")["original_glcm_Contrast"]

    As in pyradiomics, `settings`, `enabledImagetypes` and `enabledFeatures` may be changed between calls.
    """

    def __init__(
        self, params: Mapping[str, Any] | str | os.PathLike[str] | None = None, **settings: Any
    ) -> None:
        is_file = isinstance(params, str | os.PathLike)
        self._source = str(params) if is_file else "parameters"
        given = read_yaml(Path(params)) if isinstance(params, str | os.PathLike) else dict(params or {})
        checked = validate(Params, given, self._source)
        self.settings: dict[str, Any] = checked.setting.model_dump() | settings
        self.enabledImagetypes: dict[str, Any] = deepcopy(checked.imageType) or {"Original": {}}
        self.enabledFeatures: dict[str, Any] = deepcopy(checked.featureClass) or dict.fromkeys(
            DEFAULT_CLASSES
        )
        self._built_from: dict[str, Any] = {}
        self._refresh()

    def execute(
        self,
        imageFilepath: Source,
        maskFilepath: Source,
        label: int | None = None,
        label_channel: int | None = None,
    ) -> dict[str, Any]:
        """The features of the voxels where the mask equals `label`. Both are paths or SimpleITK images."""
        self._refresh()
        setting = self._engine.params.setting
        scan = _scan(imageFilepath)
        channel = setting.label_channel if label_channel is None else label_channel
        voi = _voi(maskFilepath, (setting.label or 1) if label is None else label, channel or 0, scan)
        result = self._engine.measure(scan, voi)
        for note in result.notes:
            logging.getLogger(__name__).warning(note)
        if result.flatness:
            warnings.warn(result.flatness, stacklevel=2)
        return (
            self._diagnostics(scan, voi, result) | result.features
            if setting.additionalInfo
            else result.features
        )

    def enableAllImageTypes(self) -> None:
        self.enabledImagetypes = {name: {} for name in IMAGE_TYPES}

    def disableAllImageTypes(self) -> None:
        self.enabledImagetypes = {}

    def enableImageTypes(self, **imageTypes: dict[str, Any]) -> None:
        self.enabledImagetypes |= imageTypes

    def enableImageTypeByName(
        self, imageType: str, enabled: bool = True, customArgs: dict[str, Any] | None = None
    ) -> None:
        _switch(self.enabledImagetypes, imageType, enabled, customArgs or {})

    def enableAllFeatures(self) -> None:
        self.enabledFeatures = dict.fromkeys(DEFAULT_CLASSES)

    def disableAllFeatures(self) -> None:
        self.enabledFeatures = {}

    def enableFeaturesByName(self, **features: list[str] | None) -> None:
        self.enabledFeatures |= features

    def enableFeatureClassByName(self, featureClass: str, enabled: bool = True) -> None:
        _switch(self.enabledFeatures, featureClass, enabled, [])

    def addProvenance(self, provenance_on: bool = True) -> None:
        self.settings["additionalInfo"] = provenance_on

    def _refresh(self) -> None:
        given = {
            "setting": self.settings,
            "imageType": self.enabledImagetypes,
            "featureClass": self.enabledFeatures,
        }
        if given == self._built_from:
            return
        if not (self.enabledImagetypes and self.enabledFeatures):
            raise InputError("nothing is enabled. Enable at least one image type and one feature class.")
        self._engine = Engine(validate(Params, given, self._source))
        self._built_from = deepcopy(given)

    def _diagnostics(self, scan: Scan, voi: Voi, result: Measurement) -> dict[str, Any]:
        held = len(scan.axes)
        entries = {
            "Versions_radiopipe": __version__,
            "Configuration_Settings": dict(self.settings),
            "Configuration_EnabledImageTypes": deepcopy(self.enabledImagetypes),
            "Image-original_Dimensionality": f"{held}D",
            "Image-original_Spacing": scan.grid.spacing[::-1][:held],
            "Image-original_Size": scan.grid.shape[::-1][:held],
            "Mask-original_BoundingBox": (*voi.corner[::-1][:held], *voi.mask.shape[::-1][:held]),
            "Mask-original_VoxelNum": int(np.count_nonzero(voi.mask)),
            "Mask-measured_VoxelNum": result.voxels,
        }
        return {f"diagnostics_{name}": value for name, value in entries.items()}


def _switch(entries: dict[str, Any], name: str, enabled: bool, value: object) -> None:
    if enabled:
        entries[name] = value
    else:
        entries.pop(name, None)


def _open(source: Source) -> tuple[np.ndarray, Grid, bool]:
    """The voxels as (channel, z, y, x), their grid, and whether the image is 2D."""
    if isinstance(source, sitk.Image):
        array, grid = from_itk(source, copy=False)
        return array.reshape(-1, *grid.shape), grid, source.GetDimension() == 2
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path or a SimpleITK image, but got {type(source).__name__}.")
    from radiopipe.imaging.read import read_image

    image = read_image(Path(source))
    grid = Grid(image.grid.shape, image.grid.spacing, image.grid.origin, image.grid.direction)
    return image.stack() if image.frames > 1 else image.frame()[None], grid, image.stored_2d


def _scan(source: Source) -> Scan:
    array, grid, is_2d = _open(source)
    if len(array) > 1:
        raise InputError(f"the image has {len(array)} channels or frames. Choose one of them first.")
    return Scan(array[0], grid, is_2d)


def _voi(source: Source, label: int, channel: int, scan: Scan) -> Voi:
    layers, grid, is_2d = _open(source)
    if is_2d != scan.planar and scan.grid.shape[0] > 1:
        raise InputError("the mask is 2D, but the image is 3D. Save the mask on the image's grid.")
    if not 0 <= channel < len(layers):
        raise InputError(f"label_channel is {channel}, but the mask has {len(layers)}, counted from 0.")
    labels = layers[channel]
    if (voi := label_voi(labels, label, grid)) is None:
        held = listing(f"{value:g}" for value in np.unique(labels) if value)
        raise InputError(
            f"the mask has no label {label}. " + (f"Choose from: {held}." if held else "It is empty.")
        )
    return voi
