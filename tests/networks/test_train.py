"""`train` and the provider, as a user meets them, on generated data."""

import csv
import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

pytest.importorskip("torch")
pytest.importorskip("timm")

import radiopipe
from radiopipe import InputError
from radiopipe.cohort.manifest import read_manifest
from radiopipe.cohort.splits import assign_splits
from radiopipe.networks.registry import build_inputs
from radiopipe.networks.trainer import Trainer
from radiopipe.providers.registry import build_provider
from radiopipe.settings import read_yaml
from radiopipe.stats.performance import blind_micro_auc
from radiopipe.study.pipeline import SHIPPED, load_pipeline
from radiopipe.synthetic.nodes import write_dect_study, write_ultrasound_study

NETWORK = {
    "input": {"type": "spectral", "size": 16},
    "architecture": {"type": "space_squeeze"},
    "training": {"epochs": 2, "learning_rate": 0.01},
}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_dect_study(tmp_path_factory.mktemp("dect"), patients=42)


@pytest.fixture(scope="module")
def trained(manifest, tmp_path_factory):
    return train(manifest, tmp_path_factory.mktemp("trained"))


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch, request):
    """Drawing takes longer than training these networks, so only the tests of `run` do it."""
    if "through_run" not in request.node.name:
        monkeypatch.setattr("radiopipe.study.training.report.write_document", lambda *_: None)


@pytest.fixture
def epochs(monkeypatch):
    """Grows by one with each epoch that is trained."""
    seen, original = [], Trainer.train_epoch
    monkeypatch.setattr(
        Trainer, "train_epoch", lambda self, epoch: seen.append(epoch) or original(self, epoch)
    )
    return seen


def train(manifest, folder, seed=0, **changes):
    return radiopipe.train(manifest, folder, {"networks": {"net": NETWORK | changes}}, seed=seed).folders[
        "net"
    ]


def provider(folder, **settings):
    return build_provider("net", {"type": "network", "path": folder, **settings})


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def edited(manifest, name, change):
    rows = change(read(manifest))
    with (manifest.parent / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return manifest.parent / name


def case_of(manifest, patient):
    return radiopipe.Case(next(row for row in read_manifest(manifest).rows if row.patient_id == patient))


def test_scores_are_out_of_fold_or_the_mean_and_embeddings_come_from_one_network(manifest, trained):
    net = provider(trained, embedding=True)
    learned, rows = net.learned(), read_manifest(manifest).rows
    shared = assign_splits(
        [row.patient_id for row in rows], np.array([int(row.cell("label")) for row in rows])
    )
    assert [learned.split[row.patient_id] for row in rows] == shared.tolist()
    assert learned.seen == [patient for patient, split in learned.split.items() if split == "train"]
    assert learned.out_of_fold == ["score.0", "score.1", "score.2"]
    for row in rows[:15]:
        arrays = net.inputs.prepare(radiopipe.Case(row)).arrays
        strangers = [row.patient_id not in fold.trained_on + fold.stopped_on for fold in net.record.members]
        assert sum(strangers) == (3 if learned.split[row.patient_id] == "test" else 1)
        expected = net.trained.probabilities(arrays)[strangers, 0].mean(axis=0)
        values = list(net.extract(radiopipe.Case(row)).values())
        np.testing.assert_allclose(values, [*expected, *net.trained.apply(0, arrays)[1][0]])


def test_patients_are_recognised_by_content_and_not_by_id(manifest, trained, tmp_path):
    net = provider(trained)
    seen = case_of(manifest, net.learned().seen[0])
    new = case_of(manifest, next(who for who, split in net.learned().split.items() if split == "test"))

    def disguised(case, case_id):
        sitk.WriteImage(sitk.ReadImage(case.row.paths("image")[0]), tmp_path / "copy.nii.gz")
        cells = {"case_id": case_id, "image": tmp_path / "copy.nii.gz", "mask": case.row.paths("mask")[0]}
        return radiopipe.Case.from_cells(cells)

    assert net.extract(disguised(seen, "stranger")) == net.extract(seen)
    assert net.extract(disguised(new, seen.id)) == net.extract(new)


def test_a_lone_network_gives_no_score_to_those_it_trained_on(manifest, tmp_path):
    net = provider(train(manifest, tmp_path, folds=1))
    (member,) = net.record.members
    assert net.learned().out_of_fold == []
    assert np.isnan(net.extract(case_of(manifest, member.trained_on[0]))["score.0"])
    assert 0 < net.extract(case_of(manifest, member.stopped_on[0]))["score.0"] < 1


def test_row_order_and_test_patients_change_no_weight(manifest, trained, tmp_path):
    split = provider(trained).learned().split

    def change(rows):
        rows = [row | {"split": split[row["case_id"]]} for row in reversed(rows)]
        return [row | {"label": "0"} if row["split"] == "test" else row for row in rows]

    again = train(edited(manifest, "reversed.csv", change), tmp_path)
    assert provider(again).record.digest == provider(trained).record.digest


def test_finished_training_is_reused_and_stale_training_is_not(manifest, trained, tmp_path, epochs):
    folder = shutil.copytree(trained.parent, tmp_path / "out")
    manifest = shutil.copytree(manifest.parent, tmp_path / "cohort") / manifest.name
    train(manifest, folder)
    assert not epochs
    stored = provider(folder / "net").for_cohort([]).stored_settings()

    path = case_of(manifest, provider(trained).learned().seen[0]).row.paths("image")[0]
    image = sitk.ReadImage(path)
    image[20, 20, 1, 0] += 1
    sitk.WriteImage(image, path)
    train(manifest, folder)
    assert len(epochs) == 6
    with pytest.raises(InputError, match="trained again"):
        build_provider("net", {"type": "network", **stored}).learned()

    (folder / "net" / "fold-2.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="changed since training"):
        provider(folder / "net").learned()
    train(manifest, folder)
    train(manifest, folder, augment={"rotate": 1})
    assert len(epochs) == 18
    assert not list(folder.glob(".draft-*"))


def test_a_second_stage_starts_from_the_first_stages_winner(manifest, tmp_path):
    first = NETWORK | {"search": {"architecture.squeeze_width": [2, 3], "training.batch_size": [4]}}
    second = NETWORK | {"start_from": "first", "training": {"epochs": 1, "learning_rate": 1e-12}}
    folders = radiopipe.train(manifest, tmp_path, {"networks": {"first": first, "second": second}}).folders
    before, after = (provider(folder).trained for folder in folders.values())
    for fold, member in enumerate(after.record.members):
        assert member.settings.training.batch_size == 4
        assert member.held_out == before.record.members[fold].held_out
        np.testing.assert_allclose(after.member(fold).head.weight, before.member(fold).head.weight, atol=1e-9)


def test_a_bad_case_fails_alone(manifest, tmp_path):
    broken = edited(manifest, "broken.csv", lambda rows: [rows[0] | {"image": rows[0]["mask"]}, *rows[1:]])
    failed = radiopipe.train(broken, tmp_path, {"networks": {"net": NETWORK}}).failed
    assert list(failed) == ["node001"]
    assert "11 energies are expected" in failed["node001"]


def test_copies_of_a_scan_under_two_ids_are_never_parted(manifest, tmp_path):
    def doubled(rows, own=None, copy=None):
        return [row | (own or {}) for row in rows] + [
            row | {"case_id": row["case_id"] + "b"} | (copy or {}) for row in rows
        ]

    def with_ids(rows):
        return [row | {"patient_id": row["case_id"]} for row in rows]

    record = provider(
        train(edited(manifest, "two.csv", lambda rows: with_ids(doubled(rows))), tmp_path)
    ).record
    for side in [
        side for fold in record.members for side in (fold.trained_on, fold.stopped_on, fold.held_out)
    ]:
        assert side[1::2] == [patient + "b" for patient in side[::2]]
    parted = edited(
        manifest, "two.csv", lambda rows: with_ids(doubled(rows, {"split": "train"}, {"split": "test"}))
    )
    with pytest.raises(InputError, match="same image"):
        train(parted, tmp_path)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"folds": 8}, "class '1' has 8 usable training patient"),
        ({"start_from": "other"}, "no earlier network"),
        ({"input": {"image": "imgae"}}, "Did you mean 'image'"),
        ({"architecture": {"weights": "absent.safetensors"}}, "no such file"),
    ],
)
def test_bad_input_is_refused_before_any_training(manifest, tmp_path, epochs, network, message):
    with pytest.raises(InputError, match=message):
        train(manifest, tmp_path, **network)
    assert not epochs


def test_a_cohort_that_outgrows_memory_is_refused(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr("radiopipe.study.training.cohort.memory_bytes", lambda: 3 * 10 * 11 * 16 * 16 * 4)
    with pytest.raises(InputError, match="only 10 of the 42 cases fit"):
        train(manifest, tmp_path)


def test_a_folder_of_other_files_is_left_alone(manifest, tmp_path):
    (tmp_path / "net").mkdir()
    (tmp_path / "net" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not radiopipe's"):
        train(manifest, tmp_path)


def test_the_ablation_holds_every_variant_of_the_paper():
    networks = load_pipeline("dect-ablation").networks
    assert networks["full"] == load_pipeline("dect-space-squeeze").networks["squeeze"]
    ours = [one.architecture for one in networks.values() if one.architecture.type == "space_squeeze"]
    assert len({(one.attention, one.virtual_class) for one in ours}) == 4
    assert {one.squeeze_width for one in ours if one.attention} == set(range(1, 12))
    assert {one.input.use_kev[0] for one in networks.values() if one.input.use_kev} == set(range(40, 141, 10))


def test_the_spectral_curve_is_learned_through_run_and_predict_needs_only_the_results(tmp_path):
    pipeline = read_yaml(SHIPPED / "dect-space-squeeze.yaml")
    network = pipeline["networks"]["squeeze"]
    network["input"]["size"] = 16
    network["training"] |= {"epochs": 25, "learning_rate": 0.01}
    pipeline["providers"]["squeeze"]["gradcam"] = True
    pipeline["report"]["word"] = False
    manifest = write_dect_study(tmp_path / "cohort", patients=120)
    radiopipe.run(manifest, tmp_path / "out", pipeline, jobs=1)
    results = (tmp_path / "out").rename(tmp_path / "moved")
    model = json.loads((results / "results.json").read_text())["models"]["squeeze"]
    alone = json.loads((results / "networks" / "training.json").read_text())["networks"]["squeeze"]
    assert model["test"]["auc"]["value"] > 0.85
    assert model["test"]["auc"]["value"] == pytest.approx(alone["test"]["auc"]["value"])
    assert len(list(results.glob("features.files/*/squeeze.gradcam.png"))) == 120
    report, training = (
        (results / name).read_text(encoding="utf-8") for name in ("report.html", "networks/training.html")
    )
    assert "node0" not in training
    assert "Little training data" not in report  # three class scores are not three fitted inputs

    tested = {row["case_id"]: row for row in read(results / "predictions.csv") if row["split"] == "test"}
    blind = blind_micro_auc(np.array([int(row["label"]) for row in tested.values()]))
    assert all(f"gives a micro AUC of {blind:.2f}." in page for page in (report, training))
    new = edited(
        manifest, "new.csv", lambda rows: [row | {"label": ""} for row in rows if row["case_id"] in tested]
    )
    radiopipe.predict(results, new, tmp_path / "new", jobs=1)
    predicted = {
        row["case_id"]: float(row["probability.2"]) for row in read(tmp_path / "new" / "predictions.csv")
    }
    assert predicted == pytest.approx({case: float(row["probability.2"]) for case, row in tested.items()})

    leaky = edited(
        results / "features.csv",
        "features.csv",
        lambda rows: [row | {"split": "train" if row["split"] == "test" else "test"} for row in rows],
    )
    with pytest.raises(InputError, match="squeeze"):
        radiopipe.select_and_fit(leaky, tmp_path / "leaky")


def test_the_ultrasound_study_through_run(tmp_path):
    pipeline = read_yaml(SHIPPED / "ultrasound-repvgg-cbam.yaml")
    for network in pipeline["networks"].values():
        network["input"] |= {"size": 32, "frames": 2}
        network["architecture"] = {"type": "space_squeeze"}
        network["training"] = network["training"] | {"epochs": 30, "optimiser": "adam"}
    pipeline["evaluation"] |= {"test_size": 0.25, "validation_size": 0.25}
    pipeline["report"]["word"] = False
    radiopipe.run(write_ultrasound_study(tmp_path / "cohort", 60), tmp_path / "out", pipeline, jobs=1)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    bmode = results["models"]["bmode"]
    assert (bmode["cutoff"], bmode["cv"], bmode["test"]["n"]) == (0.2, None, 15)
    assert "validation" not in bmode
    assert "youden_cutoff" in bmode
    assert {"bmode", "reader_bmode"} in [{test["a"], test["b"]} for test in results["comparisons"]]
    rows = [row for row in read(tmp_path / "out" / "predictions.csv") if row["split"] == "test"]
    calls = {name: [row["call"] for row in rows if row["model"] == name] for name in results["models"]}
    assert set(calls["bmode_or_ceus"]) == {"0", "1"}
    assert calls["bmode_or_ceus"] == list(map(max, calls["bmode"], calls["ceus"]))


def test_a_failed_second_run_and_stray_outputs_leave_the_model_usable(manifest, tmp_path):
    pipeline = {"networks": {"net": NETWORK}, "providers": {"net": {"type": "network"}}}
    pipeline |= {"evaluation": {"folds": 3, "bootstraps": 100}, "report": {"word": False}}
    out = tmp_path / "out"
    with pytest.raises(InputError, match="jobs"):
        radiopipe.run(manifest, out, pipeline, jobs=0)
    assert not out.exists()
    with pytest.raises(InputError, match="too few events"):
        radiopipe.run(manifest, out, pipeline | {"evaluation": {"folds": 30}})
    assert not out.exists()
    first = radiopipe.run(manifest, out, pipeline, jobs=1).fit.results["models"]["net"]
    with pytest.raises(InputError, match="no columns from"):  # found only after training afresh
        radiopipe.run(manifest, out, pipeline | {"feature_sets": {"none": ["net.absent"]}}, seed=1, jobs=1)
    modes = {file.stat().st_mode for file in (out / "networks" / "net").glob("[!.]*")}
    assert len(modes) == 1  # whoever may read the record may read the weights
    with pytest.raises(InputError, match="holds a fitted model"):
        radiopipe.train(manifest, out, pipeline)
    with pytest.raises(InputError, match="holds a trained network"):
        radiopipe.predict(out, manifest, out / "networks" / "net")
    again = radiopipe.predict(out, manifest, tmp_path / "new", jobs=1, report=False).results["models"]["net"]
    assert again["test"]["auc"]["value"] == pytest.approx(first["test"]["auc"]["value"])


def test_both_regions_are_samples_of_one_network_and_their_scores_are_averaged(tmp_path):
    manifest = write_ultrasound_study(tmp_path / "cohort", 40, frames=2)
    network = NETWORK | {"input": {"size": 16, "region": "both"}, "folds": 1}
    folder = radiopipe.train(manifest, tmp_path / "out", {"networks": {"net": network}}).folders["net"]
    provider = build_provider("net", {"type": "network", "path": str(folder)})
    row = next(row for row in read_manifest(manifest).rows if row.patient_id not in provider.record.seen)
    scores = []
    for region in "masked", "box":
        alone = build_inputs(provider.record.settings.input.model_copy(update={"region": region}))
        scores.append(provider.trained.apply(0, alone.prepare(radiopipe.Case(row)).arrays)[0][:, 1].mean())
    assert abs(scores[0] - scores[1]) > 1e-4
    assert provider.extract(radiopipe.Case(row))["score"] == pytest.approx(np.mean(scores), abs=1e-6)


def test_a_copy_in_another_format_is_refused_also_among_the_test_cases(manifest, tmp_path):
    def with_copy(rows):
        sitk.WriteImage(sitk.ReadImage(manifest.parent / rows[0]["image"]), tmp_path / "copy.nrrd")
        copy = rows[0] | {"case_id": "copy", "patient_id": "copy", "image": tmp_path / "copy.nrrd"}
        placed = [row | {"patient_id": row["case_id"], "split": "train"} for row in rows]
        return [placed[0] | {"split": "test"}, copy | {"split": "test"}, *placed[1:]]

    with pytest.raises(InputError, match="same image"):
        train(edited(manifest, "copy.csv", with_copy), tmp_path / "out")


def test_a_failing_case_needs_no_split_in_run(manifest, tmp_path):
    def with_blank(rows):
        placed = [row | {"split": "train" if number % 4 else "test"} for number, row in enumerate(rows)]
        return [placed[0] | {"split": "", "image": "", "mask": ""}, *placed[1:]]

    pipeline = {
        "providers": {"radiomics": {"frame": 0}},
        "evaluation": {"folds": 3},
        "report": {"word": False},
    }
    done = radiopipe.run(edited(manifest, "blank.csv", with_blank), tmp_path, pipeline, jobs=1)
    assert len(done.failed) == 1 and done.fit.results["models"]["radiomics"]["test"]["n"] == 10
