"""Reading images beside SimpleITK, one thread each; then the memory that a full-size dynamic series takes."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from isal import igzip
from pydicom import uid

from benchmarks.timing import DATA, best_time, print_table
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import to_itk, write_image
from radiopipe.imaging.read import read_image
from radiopipe.synthetic.dicom import save, series_datasets, write_series

PHASES = 26
# The process reports its own peak, since the one that the system gives its parent includes the parent's.
STACK_A_BOX = """
import re, sys, time
from radiopipe.imaging.read import read_image
read_image(sys.argv[1:]).stack((slice(50, 80), slice(200, 260), slice(100, 160)))
print(time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def synthetic(shape: tuple[int, int, int]) -> tuple[np.ndarray, Grid]:
    """A noisy disc on black, which compresses about as a scan does."""
    y, x = np.ogrid[-1 : 1 : shape[1] * 1j, -1 : 1 : shape[2] * 1j]
    noise = np.random.default_rng(0).integers(900, 1000, shape, dtype=np.int16)
    return noise * (y * y + x * x < 0.7), Grid(shape, (2.0, 0.8, 0.7))


def inputs(folder: Path) -> Iterator[tuple[str, Path]]:
    yield "DICOM, real CT, 3 slices", DATA / "formats/dcmqi_seg/ct-3slice"
    yield "DICOM, real MR, 59 slices", DATA / "formats/sarcoma_rtstruct/dicom"
    yield "DICOM, real DCE, 3 x 60 slices", DATA / "kinetics/breast_dce/dynamic"
    voxels, grid = synthetic((200, 512, 512))
    write_series(folder / "ct", voxels, grid, Modality="CT", RescaleSlope=1, RescaleIntercept=-1024)
    yield "DICOM, synthetic, 512 x 512 x 200", folder / "ct"
    for name, syntax in [("JPEG-LS", uid.JPEGLSLossless), ("RLE", uid.RLELossless)]:
        for number, dataset in enumerate(series_datasets(*synthetic((20, 256, 256)))):
            dataset.compress(syntax)
            save(folder / name / str(number), dataset)
        yield f"DICOM {name}, synthetic, 256 x 256 x 20", folder / name
    yield "DICOM lossless JPEG, real still", DATA / "formats/ultrasound/JPGLosslessP14SV1_1s_1f_8b.dcm"
    yield "DICOM JPEG 2000, real radiograph", DATA / "formats/dicom_variants/RG3_J2KI.dcm"
    yield "DICOM JPEG cine, real, 30 frames", DATA / "formats/ultrasound/examples_ybr_color.dcm"
    yield "NRRD, real CT", DATA / "radiomics/pyradiomics/lung2_image.nrrd"
    yield "NIfTI, real CT", DATA / "radiomics/ibsi1_ct_phantom/nifti/image/phantom.nii.gz"
    sitk.WriteImage(to_itk(*synthetic((60, 256, 256))), folder / "a.mha", useCompression=True)
    yield "MHA, synthetic, 256 x 256 x 60", folder / "a.mha"
    yield "PNG, real ultrasound", DATA / "cohorts/breast_usg/images/case008.png"


def with_simpleitk(path: Path) -> np.ndarray:
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(path) if path.is_dir() else path
    return sitk.GetArrayFromImage(sitk.ReadImage(files))


def whole(path: Path) -> list[np.ndarray]:
    image = read_image(path)
    return [image.frame(index) for index in range(image.frames)]


def fifth_of_slices(path: Path) -> np.ndarray:
    image = read_image(path)
    depth = image.grid.shape[0]
    return image.stack((slice(2 * depth // 5, 3 * depth // 5 + 1), slice(None), slice(None)))


def beside_simpleitk(folder: Path) -> Iterator[list[object]]:
    for name, path in inputs(folder):
        peer, ours, part = (
            1000 * best_time(partial(read, path), clock=time.process_time)
            for read in (with_simpleitk, whole, fifth_of_slices)
        )
        yield [name, peer, ours, peer / ours, peer / part if path.is_dir() else ""]


def full_size_series(folder: Path) -> Iterator[tuple[str, list[Path]]]:
    """The same phase 26 times, in each way that a series is stored."""
    voxels, grid = synthetic((120, 448, 448))
    write_image(folder / "phase.nii", voxels, grid)
    header = bytearray((folder / "phase.nii").read_bytes()[:352])
    (folder / "phase.nii.gz").write_bytes(igzip.compress((folder / "phase.nii").read_bytes(), 1))
    yield "26 .nii.gz files", [folder / "phase.nii.gz"] * PHASES
    header[40:50] = np.array([4, 448, 448, 120, PHASES], "<i2").tobytes()
    with igzip.open(folder / "dce.nii.gz", "wb", 1) as file:
        for content in [header, *[voxels.data] * PHASES]:
            file.write(content)
    yield "one .nii.gz", [folder / "dce.nii.gz"]
    with (folder / "dce.nrrd").open("wb") as plain:
        plain.write(b"NRRD0004\ntype: short\nsizes: 26 448 448 120\nkinds: list domain domain domain\n")
        plain.write(b"dimension: 4\nendian: little\nencoding: gzip\n\n")
        with igzip.open(plain, "wb", 1) as file:
            for plane in voxels:
                file.write(plane.repeat(PHASES).data)
    yield "one MultiVolume .nrrd", [folder / "dce.nrrd"]
    for phase in range(PHASES):
        write_series(
            folder / "dce", voxels, grid, [15 * phase], SeriesInstanceUID="1.2", AcquisitionNumber=phase
        )
    yield "3,120 DICOM files", [folder / "dce"]


def main() -> None:
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    with tempfile.TemporaryDirectory() as folder:
        columns = ["Input", "SimpleITK, CPU ms", "radiopipe, CPU ms", "Speed-up", "For a fifth of the slices"]
        print_table(columns, list(beside_simpleitk(Path(folder))))
    if "--quick" in sys.argv:
        return
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [name, *map(float, subprocess.check_output([sys.executable, "-c", STACK_A_BOX, *paths]).split())]
            for name, paths in full_size_series(Path(folder))
        ]
        print_table(["A box through 26 synthetic phases of 448 x 448 x 120", "CPU s", "Peak MB"], rows)


if __name__ == "__main__":
    main()
