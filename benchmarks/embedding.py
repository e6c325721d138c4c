"""`extract` with embeddings beside the bare network, on one core.

python -m benchmarks.embedding [bfloat16]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import DATA, ONE_THREAD, print_table, run_process, run_radiopipe

CASES = 252
# Ready tensors in, nothing out. It leaves the CPU seconds of the forward passes alone in a file.
BARE = """
import sys, time, timm, torch
layout = getattr(torch, sys.argv[1])
network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
network.eval().to(memory_format=layout)
batch = torch.rand(4, 3, 224, 224).contiguous(memory_format=layout)
start = time.process_time()
with torch.inference_mode():
    for _ in range(int(sys.argv[2]) // 4):
        network(batch)
open(sys.argv[3], "w").write(str(time.process_time() - start))
"""


def main(folder: Path) -> None:
    seconds = {}
    for name, layout in [("timm as it comes", "contiguous_format"), ("channels last", "channels_last")]:
        command = [sys.executable, "-c", BARE, layout, CASES, folder / "seconds"]
        seconds[f"Bare script, {name}"] = run_process(command, **ONE_THREAD)[1]
        seconds[f"Its forward passes alone, {name}"] = float((folder / "seconds").read_text())
    manifest = DATA / "cohorts" / "breast_usg" / "manifest.csv"
    for precision in [*sys.argv[1:], "float32"]:
        pipeline = folder / f"{precision}.yaml"
        pipeline.write_text(json.dumps({"providers": {"cnn": {"type": "embedding", "precision": precision}}}))
        arguments = ["extract", manifest, "-p", pipeline, "-o", folder / f"{precision}.csv", "-j", 1]
        seconds[f"radiopipe extract, {precision}"] = ours = run_radiopipe(*arguments, **ONE_THREAD)[1]
    print_table(
        [f"ResNet18, {CASES} images", "CPU s", "Images/s", "extract (float32) as % of it"],
        [[name, time, CASES / time, 100 * time / ours] for name, time in seconds.items()],
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
