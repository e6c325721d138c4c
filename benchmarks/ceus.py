"""The flow of one clip and a whole prediction, on one core. python -m benchmarks.ceus"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.timing import best_time, print_table
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image
from radiopipe.kinetics.flow import match_patches, tiles
from radiopipe.networks.ceus_settings import CeusInput, ParticleSpaceTimeArchitecture
from radiopipe.networks.network import Task
from radiopipe.networks.registry import build_inputs, build_network
from radiopipe.providers.case import Case
from radiopipe.synthetic.ceus import moving_speckle

PAPER_SECONDS = 2.31


def cpu_time(job, repeats: int = 3) -> float:
    return best_time(job, repeats, time.process_time)


def numpy_match(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The same search in whole-array NumPy, without the sub-pixel step."""
    first, second = before.astype(np.float32), after.astype(np.float32)
    height, width = np.multiply(tiles(first, 5, 5).shape[:2], 5)
    a, distances = first[5 : 5 + height, 5 : 5 + width], []
    for y, x in np.ndindex(11, 11):
        b = second[y : y + height, x : x + width]
        rows = ((a - b) ** 2 / (b + 1)).reshape(-1, 5, width).sum(axis=1)
        distances.append(rows.reshape(len(rows), -1, 5) @ np.ones(5, np.float32))
    return np.argmin(distances, axis=0)


def flow() -> None:
    rows = []
    for size in (128, 400):
        clip = moving_speckle(51, size + 10, (0.7, -1.3))
        ours, peer = (
            cpu_time(lambda match=match, clip=clip: list(map(match, clip[:-1], clip[1:])))
            for match in (match_patches, numpy_match)
        )
        rows.append([f"{size} x {size}", ours, peer, peer / ours])
    print_table(["Flow of 50 pairs, by region", "radiopipe, s", "NumPy, s", "Ratio"], rows)


def prediction(folder: Path) -> None:
    """From the files to the probability, with one full-size network. Weights do not affect the time."""
    grid, mask = Grid((1, 256, 256)), np.zeros((1, 256, 256), np.uint8)
    mask[0, 64:192, 64:192] = 1
    write_image(folder / "clip.nii", moving_speckle(300, 256, (0.7, -1.3))[:, None], grid)
    write_image(folder / "mask.nii", mask, grid)
    cells = {"image": "clip.nii", "mask": "mask.nii", "times": " ".join(str(n / 10) for n in range(300))}
    inputs = build_inputs(CeusInput())

    def prepare() -> dict[str, np.ndarray]:
        return inputs.prepare(Case.from_cells(cells, folder)).arrays

    shapes = {name: array.shape[1:] for name, array in prepare().items()}
    network = build_network(ParticleSpaceTimeArchitecture(), Task(shapes, 2)).eval()
    with torch.no_grad():
        whole = cpu_time(lambda: network(network.batch_of(prepare())).softmax(dim=1))
    rows = [["Reading, cropping and flow", cpu_time(prepare)], ["Whole prediction, one network", whole]]
    print_table(["One clip of 300 frames", "s"], [*rows, ["The paper, on its own hardware", PAPER_SECONDS]])


if __name__ == "__main__":
    torch.set_num_threads(1)
    flow()
    with TemporaryDirectory() as scratch:
        prediction(Path(scratch))
