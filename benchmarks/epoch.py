"""An epoch of the trainer beside the bare forward and backward passes that it contains.

The epoch includes batching, augmentation, the optimiser, validation and keeping the best weights. The bare
passes run on batches that are ready in memory, and include the validation set's forward passes.
"""

import os

import numpy as np
import torch

from benchmarks.timing import best_time, print_table
from radiopipe.limits import cores
from radiopipe.networks.network import Task
from radiopipe.networks.registry import build_network
from radiopipe.networks.settings import NetworkSettings
from radiopipe.networks.trainer import Trainer
from radiopipe.study.pipeline import load_pipeline

STUDIES = {
    "dect-space-squeeze": (load_pipeline("dect-space-squeeze").networks["squeeze"], (11, 176, 176), 96),
    "ultrasound-repvgg-cbam": (load_pipeline("ultrasound-repvgg-cbam").networks["bmode"], (1, 224, 224), 32),
    "ResNet18": (NetworkSettings(augment={"flip_horizontal": 0.5, "rotate": 0.5}), (1, 224, 224), 32),
}


def measure(settings, shape, count, seconds=30):
    """Wall seconds of an epoch and of its bare passes: the best of each, alternating for `seconds`."""
    size, total = settings.training.batch_size, count + count // 6
    arrays, labels = (
        {"image": np.random.default_rng(0).random((total, *shape), np.float32)},
        np.arange(total) % 2,
    )
    network = build_network(settings.architecture, Task({"image": shape}, 2))
    trainer = Trainer(network, settings, arrays, labels, np.arange(count), np.arange(count, total), seed=0)
    images, targets = torch.from_numpy(arrays["image"]), torch.from_numpy(labels)

    def epoch():
        trainer.history.kept = -1  # the dearest case: every epoch is the best so far
        trainer.run_epoch(len(trainer.history.train_loss))

    def bare():
        network.train()
        for batch, truth in zip(images[:count].split(size), targets[:count].split(size), strict=True):
            network.zero_grad()
            network.loss({"image": batch}, truth).backward()
        with torch.no_grad():
            network.eval()({"image": images[count:]})

    times = []
    while np.sum(times) < seconds or len(times) < 3:
        times.append([best_time(job, 1) for job in (epoch, bare)])
    return np.min(times, axis=0).tolist()


if __name__ == "__main__":
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # as `train` does; it speeds both sides
    rows = []
    for name, study in STUDIES.items():
        for threads in sorted({1, cores()}):
            torch.set_num_threads(threads)
            epoch, bare = measure(*study)
            rows.append([name, study[2], threads, epoch, bare, epoch / bare])
    print_table(["Network", "Training samples", "Cores", "Epoch, s", "Bare passes, s", "Ratio"], rows)
