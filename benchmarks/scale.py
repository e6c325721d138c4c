"""`extract` at ten times the usual size: time, memory, cores and the cache, on synthetic volumes."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchmarks.timing import print_table, run_radiopipe
from radiopipe.cohort.sheets import write_sheet


def write_cases(folder: Path, count: int) -> list[list[str]]:
    """Noise volumes of 48 x 96 x 96, each with an ellipsoid of about 2,000 to 40,000 voxels."""
    random, rows = np.random.default_rng(0), []
    z, y, x = np.ogrid[-24:24, -48:48, -48:48]
    for index in range(count):
        a, b, c = random.uniform(8, 22, 3)
        arrays = {
            "image": random.integers(0, 400, (48, 96, 96), dtype=np.int16),
            "mask": ((z / a) ** 2 + (y / b) ** 2 + (x / c) ** 2 < 1).astype(np.uint8),
        }
        for kind, array in arrays.items():
            sitk.WriteImage(sitk.GetImageFromArray(array), folder / f"{index}_{kind}.nii")
        rows.append([f"case{index:04d}", f"{index}_image.nii", f"{index}_mask.nii"])
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, results = Path(name), []
        rows = write_cases(folder, 2000)

        def extract(count: int, jobs: int, resume: bool = False) -> list[object]:
            if not resume:
                shutil.rmtree(folder / "features.cache", ignore_errors=True)
            write_sheet(folder / "manifest.csv", ["case_id", "image", "mask"], rows[:count])
            wall, _, peak = run_radiopipe(
                "extract", folder / "manifest.csv", "-o", folder / "features.csv", "-j", jobs
            )
            return [count, jobs, "full" if resume else "empty", wall, 1000 * wall / count, peak]

        extract(4, 1)  # compiles, if need be
        for count, jobs in [(200, 1), (2000, 1), (200, 2), (2000, 2)]:
            results.append(min((extract(count, jobs) for _ in range(2)), key=lambda row: row[3]))
        results.append(extract(2000, 2, resume=True))
    print_table(["Cases", "Workers", "Cache", "Seconds", "ms a case", "Peak MB of a process"], results)
    print(f"Two workers are {results[1][3] / results[3][3]:.2f} times as fast as one, on 2,000 cases.")


if __name__ == "__main__":
    main()
