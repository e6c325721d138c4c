"""Both shipped studies, shrunk, from the manifest to a prediction."""

import json
import shutil

import pandas as pd
import pytest

import radiopipe
from radiopipe.settings import read_yaml
from radiopipe.study.pipeline import SHIPPED
from radiopipe.synthetic.ceus import write_ceus_study
from radiopipe.synthetic.mammography import write_mammography_study

pytest.importorskip("timm")


def test_mammograms_through_both_stages_and_a_folder_of_new_ones(tmp_path):
    pipeline = read_yaml(SHIPPED / "mammography-fatty-nodes.yaml")
    for network in pipeline["networks"].values():
        network["input"]["size"], network["training"]["epochs"] = 48, 1
    pipeline["networks"]["stage1"] |= {
        "architecture": {"model": "test_resnet", "pretrained": False},
        "search": {"training.batch_size": [8, 16]},
    }
    output = tmp_path / "results"
    assert not radiopipe.run(write_mammography_study(tmp_path / "data", 20), output, pipeline, jobs=1).failed

    splits = pd.read_csv(output / "features.csv")["split"].value_counts().to_dict()
    assert splits == {"train": 14, "validation": 2, "test": 4}
    models = json.loads((output / "results.json").read_text())["models"]
    patches = json.loads((output / "networks" / "training.json").read_text())["patches"]
    for stage in ("stage1", "stage2"):
        assert patches[stage]["all"]["n"] > patches[stage]["axillary"]["n"] == 4
        for metric in ("auc", "accuracy", "sensitivity", "specificity"):
            assert patches[stage]["axillary"][metric]["value"] == models[stage]["test"][metric]["value"]
    assert "Axillary and non-axillary patches" in (output / "report.html").read_text()

    write_mammography_study(tmp_path / "new", 3, seed=1).unlink()
    shutil.rmtree(tmp_path / "data")
    assert not radiopipe.predict(output, tmp_path / "new", tmp_path / "calls", jobs=1).failed
    calls = pd.read_csv(tmp_path / "calls" / "predictions.csv").query("model == 'stage2'")
    assert len(calls) == 3 and (calls["call"] == (calls["probability"] >= 0.5)).all()
    assert len(list((tmp_path / "calls").rglob("stage2.gradcam.png"))) == 3


def test_the_flow_stream_and_its_classical_rival_find_the_direction(tmp_path):
    pipeline = read_yaml(SHIPPED / "ceus-particle-space-time.yaml")
    for section in ("networks", "providers", "feature_sets"):
        pipeline[section] = {k: v for k, v in pipeline[section].items() if k in ("flow", "perfusion")}
    network = pipeline["networks"]["flow"] | {"folds": 2, "search": {}}
    network["input"] |= {"frames": 2, "pairs": 4, "size": 16, "flow_size": 16}
    network["architecture"] |= {"widths": [4], "feature_width": 16, "lstm_widths": [8], "fusion_width": 8}
    network["training"] |= {"epochs": 4, "learning_rate": 0.01}
    pipeline["networks"]["flow"] = network
    manifest = write_ceus_study(tmp_path / "data", 48, frames=24, size=40)
    assert not radiopipe.run(manifest, tmp_path / "results", pipeline, jobs=1).failed
    for figures in json.loads((tmp_path / "results" / "results.json").read_text())["models"].values():
        for part in ("test", "cv"):
            assert min(figures[part][metric]["value"] for metric in ("auc", "average_precision")) >= 0.85
