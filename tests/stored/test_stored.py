"""What each format version stored must open in every later release. Never regenerate these folders.

Each is a `run` on 60 synthetic nodes, with a small network, texture features, their fusion and a tree.
"""

from pathlib import Path

import pandas as pd
import pytest

import radiopipe
from radiopipe.files import FORMAT_VERSION

FOLDERS = [Path(__file__).with_name(f"format_{version}") for version in range(1, FORMAT_VERSION + 1)]
pytestmark = pytest.mark.parametrize("stored", FOLDERS, ids=lambda folder: folder.name)


def predictions(folder):
    table = pd.read_csv(folder / "predictions.csv").set_index(["case_id", "model"])
    return table[table["split"].isin(["test", "new"]) | table["split"].isna()].drop(
        columns=["split", "label"]
    )


def assert_same_predictions(new, old):
    pd.testing.assert_frame_equal(new[old.columns].sort_index(), old.sort_index(), atol=1e-5)


def test_a_stored_model_gives_its_stored_predictions(stored, tmp_path):
    radiopipe.predict(stored, stored / "features.csv", tmp_path, report=False)
    assert len(predictions(stored)) == 18 * 4
    assert_same_predictions(predictions(tmp_path), predictions(stored))


def test_a_stored_network_and_settings_give_the_same_from_the_image(stored, tmp_path):
    pytest.importorskip("torch")
    radiopipe.predict(stored, stored / "manifest.csv", tmp_path, report=False)
    assert_same_predictions(predictions(tmp_path), predictions(stored).loc[["node001"]])


def test_a_stored_table_fits_again_on_its_networks_split(stored, tmp_path):
    pipeline = {"feature_sets": {"net": ["net"]}, "evaluation": {"folds": 3}}
    radiopipe.select_and_fit(stored / "features.csv", tmp_path, pipeline, report=False)
    assert_same_predictions(predictions(tmp_path), predictions(stored).xs("net", level=1, drop_level=False))


def test_a_scan_keeps_the_digest_by_which_stored_models_know_it(stored):
    case = radiopipe.Case.from_cells({"image": stored / "node001.nii.gz"})
    assert case.image_hash() == (stored / "node001.digest").read_text().strip()
