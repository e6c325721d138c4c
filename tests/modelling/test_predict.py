import json

import numpy as np
import pytest
from PIL import Image

import radiopipe
from radiopipe import InputError
from radiopipe.synthetic.tables import make_features

VALUES, LABELS = make_features((130, 70), 30)
OLD, NEW = slice(100), slice(100, None)
RECORD = {"synthetic": {"type": "radiomics", "settings": {"params": {"setting": {"binCount": 32}}}}}


@pytest.fixture
def fitted(table, fit):
    """A model trained on the first hundred cases."""
    return fit(
        table(VALUES[OLD], LABELS[OLD], providers=RECORD, split=["train"] * 100), evaluation={"folds": 3}
    )


def trained_on(folder):
    return [row["case_id"] for row in folder.rows if row["split"] == "trained on"]


def test_another_hospitals_patients_count_although_their_ids_are_the_same(fitted, table, apply):
    found = apply(fitted, table(VALUES[NEW], LABELS[NEW]))
    assert found.primary["test"]["n"] == found.results["same_id_only"] == 100
    assert found.primary["cutoff"] == fitted.primary["cutoff"] and found.primary["cv"] is None


def test_training_patients_are_known_under_new_ids_rounded_and_with_fewer_columns(fitted, table, apply):
    columns = sorted({int(name[-4:]) for name in fitted.primary["features"]} | {20, 21, 22, 23})
    values = np.vectorize(lambda value: float(f"{value:.6g}"))(VALUES[90:150, columns])
    patients = [*range(59), 0]  # the last case is another lesion of a training patient
    found = apply(
        fitted,
        table(values, LABELS[90:150], names=[f"synthetic.f{c:04d}" for c in columns], patient_id=patients),
    )
    assert trained_on(found) == [f"case{row:05d}" for row in [*range(10), 59]]
    assert found.primary["test"]["n"] == 49


def test_ids_are_believed_once_most_are_confirmed_by_content(fitted, table, apply):
    few, most = VALUES[NEW].copy(), VALUES[OLD].copy()
    few[:10], most[:10] = VALUES[:10], VALUES[100:110]
    assert len(trained_on(apply(fitted, table(few, LABELS[NEW])))) == 10
    found = apply(fitted, table(most, LABELS[OLD]))
    assert len(trained_on(found)) == 100 and found.primary["test"] is None


def test_a_few_clinical_values_do_not_identify_a_patient(table, fit, apply):
    random = np.random.default_rng(0)
    values = np.column_stack(
        [random.integers(40, 80, 200), random.integers(0, 2, (200, 3)), LABELS ^ (random.random(200) < 0.2)]
    )
    fitted = fit(table(values[OLD], LABELS[OLD], split=["train"] * 100))
    assert not trained_on(apply(fitted, table(values[NEW], LABELS[NEW], case_id=range(100))))
    assert len(trained_on(apply(fitted, table(values[OLD], LABELS[OLD])))) == 100


def test_shared_zeros_do_not_identify_a_patient(table, fit, apply):
    values = VALUES * (np.arange(200) % 2)[:, None]  # as for lesions that do not enhance
    fitted = fit(table(values[OLD], LABELS[OLD], split=["train"] * 100), evaluation={"folds": 3})
    assert not trained_on(apply(fitted, table(values[NEW], LABELS[NEW], case_id=range(100))))


def test_far_and_imputed_cases_are_flagged_without_labels(fitted, table, apply):
    values, name = VALUES[NEW].copy(), fitted.primary["features"][0]
    values[:3, int(name[-4:])] = [
        values[:, int(name[-4:])].max() + 6 * values[:, int(name[-4:])].std(),
        np.inf,
        np.nan,
    ]
    found = apply(fitted, table(values, None))
    assert [row["out_of_range"] for row in found.rows] == ["1", "1"] + ["0"] * 98
    assert name in found.rows[0]["warning"] and "median" in found.rows[2]["warning"]
    assert found.primary["test"] is None


def test_other_extraction_settings_and_missing_features_are_refused(fitted, table, apply):
    other = json.loads(json.dumps(RECORD).replace("32", "64"))
    with pytest.raises(InputError, match=r"params\.setting\.binCount is 64, not 32"):
        apply(fitted, table(VALUES[NEW], None, providers=other))
    with pytest.raises(InputError, match="lacks features"):
        apply(fitted, table(VALUES[NEW, :1], None, providers=RECORD))
    assert "unchecked" in str(apply(fitted, table(VALUES[NEW], None)).results["limits"])
    assert "unchecked" not in str(apply(fitted, table(VALUES[NEW], None, providers=RECORD)).results["limits"])


def test_outcomes_are_read_as_in_training(table, fit, apply):
    nodes, outcome = LABELS * 4 + 1, {"column": "nodes", "cut": "> 2"}
    fitted = fit(table(VALUES[OLD], None, nodes=nodes[OLD]), outcome=outcome, evaluation={"folds": 3})
    expected = apply(fitted, table(VALUES[NEW], None, nodes=nodes[NEW])).primary["test"]
    words = table(VALUES[NEW], None, burden=np.array(["low", "high"])[LABELS[NEW]], flag=LABELS[NEW])
    assert expected["auc"]["value"] > 0.75
    assert apply(fitted, words, label="burden", positive="high").primary["test"] == expected
    with pytest.raises(InputError, match="--positive 1"):
        apply(fitted, words, label="flag")
    assert apply(fitted, table(VALUES[NEW], [5] * 100)).primary["test"] is None  # one class has no AUC


def test_the_model_is_never_overwritten_and_damage_is_named(fitted, table, apply):
    path = table(VALUES[NEW], None)
    with pytest.raises(InputError, match="would be lost"):
        radiopipe.predict(fitted.path, path, fitted.path)
    (fitted.path / "model.json").write_text('{"format_version": 1, "models": {"a": {}}}')
    with pytest.raises(InputError, match="damaged"):
        apply(fitted, path)
    (fitted.path / "model.json").unlink()
    with pytest.raises(InputError, match=r"holds no model\.json"):
        apply(fitted, path)


def test_a_classifiers_file_that_is_cut_short_or_holds_objects_is_refused(table, fit, apply):
    path = table()
    fitted = fit(path, model={"classifier": "naive_bayes", "n_features": 2}, evaluation={"folds": 3})
    file = next((fitted.path / "models").iterdir())
    whole = file.read_bytes()
    for damage in [
        lambda: file.write_bytes(b""),
        lambda: file.write_bytes(whole[:300]),
        lambda: np.savez(file, prior=None, mean=None, variance=None),
        file.unlink,
    ]:
        damage()
        with pytest.raises(InputError, match=r"\.npz is missing or damaged"):
            apply(fitted, path)


def test_a_manifest_is_extracted_with_the_stored_settings(tmp_path, fit, apply):
    random, lines = np.random.default_rng(0), ["case_id,image,mask,label"]
    Image.fromarray(np.pad(np.full((12, 12), 255, np.uint8), 4)).save(tmp_path / "mask.png")
    for case in range(24):
        Image.fromarray(random.integers(0, 150 + 40 * (case % 2), (20, 20), np.uint8)).save(
            tmp_path / f"{case}.png"
        )
        lines.append(f"c{case},{case}.png,mask.png,{case % 2}")
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(lines))
    providers = {
        "grey": {
            "type": "radiomics",
            "params": {"setting": {"binWidth": 7}, "featureClass": {"firstorder": []}},
        }
    }
    radiopipe.extract(manifest, tmp_path / "features.csv", {"providers": providers}, jobs=1)
    fitted = fit(tmp_path / "features.csv", evaluation={"folds": 3})
    manifest.write_text("\n".join([*lines, "lost,lost.png,mask.png,1"]))
    done = radiopipe.predict(fitted.path, manifest, tmp_path / "new", jobs=1)
    assert list(done.failed) == ["lost"] and done.results["trained_on"] == 16
    assert apply(fitted, tmp_path / "new/features.csv").agrees_with(fitted)
    assert "data:image/png" in (tmp_path / "new/patients/c3.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="Give a manifest"):
        radiopipe.predict(fitted.path, tmp_path, tmp_path / "other")
    manifest.write_text(f"{lines[0]},pixel_spacing_mm\n{lines[1]},0.5")
    with pytest.raises(InputError, match="in millimetres, but the model's were measured in pixels"):
        apply(fitted, manifest, jobs=1)


def test_the_positive_word_cannot_invert_the_model_and_one_class_is_scored(table, fit, apply, caplog):
    words = np.array(["benign", "malignant"])[LABELS]
    fitted = fit(table(VALUES[OLD], words[OLD]), {"positive": "malignant"}, evaluation={"folds": 3})
    with pytest.raises(InputError, match="upside down"):
        apply(fitted, table(VALUES[NEW], words[NEW]), positive="Benign")
    with pytest.raises(InputError, match="the one for 'malignant' with --positive"):
        apply(fitted, table(VALUES[NEW], LABELS[NEW]))
    for word, meaning in {"cancer": "malignant", "healthy": "benign"}.items():
        assert len(apply(fitted, table(VALUES[NEW], [word] * 100), positive="cancer").rows) == 100
        assert f"Every outcome is '{meaning}'" in caplog.text


def test_no_other_command_replaces_a_model(fitted, table):
    before = fitted.model_text
    with pytest.raises(InputError, match="would be lost"):
        radiopipe.compare(table(VALUES[NEW, :1], LABELS[NEW]), fitted.path)
    assert fitted.model_text == before
