import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radiopipe.imaging.image import Grid


@pytest.fixture(scope="session")
def grid():
    """Oblique, with three different sizes and spacings, so that no swap of axes goes unseen."""
    direction = Rotation.from_euler("xyz", [17, -24, 33], degrees=True).as_matrix()
    return Grid((6, 9, 11), (2.5, 0.8, 0.6), (-31.0, 12.5, 40.25), tuple(direction.ravel().tolist()))


@pytest.fixture(scope="session")
def voxels(grid):
    return np.random.default_rng(0).integers(-500, 1500, grid.shape).astype(np.int16)


@pytest.fixture(scope="session")
def lesion(grid):
    """A shape without any symmetry, away from the edges."""
    array = np.zeros(grid.shape, bool)
    array[1:4, 2:7, 3:6] = array[3:5, 5:8, 5:10] = True
    return array


@pytest.fixture(scope="session")
def run_capped():
    """Run Python code in a process that may map only so many more megabytes, and return what it prints."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's limit on address space")

    def run(code, megabytes):
        preamble = (
            "import resource, sys\n"
            "from radiopipe.errors import InputError\n"
            "from radiopipe.imaging.read import read_image, read_mask\n"
            "import radiopipe.imaging.dicom.masks\n"
            "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
            f"resource.setrlimit(resource.RLIMIT_AS, (used + {megabytes} * 2**20,) * 2)\n"
        )
        done = subprocess.run([sys.executable, "-c", preamble + code], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
