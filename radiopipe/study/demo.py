"""`demo`: the DCE-MRI study, on a generated cohort."""

import logging
from pathlib import Path

from radiopipe.files import MODEL_FILE, check_output_folder, output_folder
from radiopipe.study.pipeline import RUN_ENTRIES, load_pipeline
from radiopipe.study.run import Run, run
from radiopipe.synthetic.dce import write_dce_study

logger = logging.getLogger(__name__)


def demo(output: str | Path = "radiopipe-demo", *, jobs: int | None = None) -> Run:
    """Generate 185 synthetic DCE-MRI patients in `output/cohort`, and run `dce-aln-burden` on them."""
    output = Path(output)
    check_output_folder(output, RUN_ENTRIES, MODEL_FILE)
    logger.info("Generating a synthetic cohort of 185 patients.")
    with output_folder(output / "cohort") as draft:
        manifest = write_dce_study(draft).relative_to(draft)
    pipeline = load_pipeline("dce-aln-burden").on_synthetic_data()
    return run(output / "cohort" / manifest, output, pipeline, jobs=jobs)
