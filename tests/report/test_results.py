import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from radiopipe.errors import InputError
from radiopipe.report.document import Table
from radiopipe.report.results import evaluate, write_results
from radiopipe.report.sections.patients import patients_section
from radiopipe.report.settings import ReportSettings
from radiopipe.report.study import Predictions
from radiopipe.report.wording import cutoff_text, named_classes, percent, title_text
from radiopipe.stats.settings import IntervalSettings

RIVALS = IntervalSettings(readers=["reader", "age"], any_of={"either": ["combined", "reader"]})


def written(study, folder):
    write_results(study, folder, render=False)
    with (folder / "predictions.csv").open(encoding="utf-8") as file:
        return json.loads((folder / "results.json").read_text()), list(csv.DictReader(file))


def test_results_can_be_recounted_from_predictions(study_of, tmp_path):
    content, rows = written(study_of(classes=["low", "high"], evaluation=RIVALS)[0], tmp_path)
    assert list(rows[0]) == ["case_id", "model", "split", "label", "probability", "call"]
    assert (content["format_version"], content["primary"]) == (1, "combined")
    assert list(content["models"]) == ["combined", "deep", "reader", "age", "either"]
    for name, model in content["models"].items():
        for part, split in ("cv", "train"), ("test", "test"):
            own = [row for row in rows if (row["model"], row["split"]) == (name, split)]
            truth, calls = (np.array([row[key] == "high" for row in own]) for key in ("label", "call"))
            recounted = {
                "auc": roc_auc_score(truth, [float(row["probability"]) for row in own]),
                "sensitivity": calls[truth].mean(),
                "specificity": (~calls[~truth]).mean(),
                "ppv": truth[calls].mean(),
                "npv": (~truth[~calls]).mean(),
                "accuracy": (calls == truth).mean(),
            }
            assert model[part]["n"] == len(own)
            assert {key: model[part][key]["value"] for key in recounted} == pytest.approx(recounted)
    called = {(row["model"], row["case_id"]): row["call"] == "high" for row in rows}
    for case in {row["case_id"] for row in rows}:
        assert called["either", case] == (called["combined", case] or called["reader", case])
    assert len(content["comparisons"]) == 10
    assert {"a", "b", "difference", "z", "p", "p_adjusted"} <= set(content["comparisons"][0])


def test_a_readers_cutoff_never_sees_test_labels(study_of):
    study, _ = study_of(evaluation=RIVALS)
    before = evaluate(study).content["models"]["age"]["cutoff"]
    study.cases.labels[130:] = np.array(study.cases.meta["age"][130:], float) > 45
    assert evaluate(study).content["models"]["age"]["cutoff"] == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"readers": ["raeder"]}, "Did you mean 'reader'"),
        ({"readers": ["grade"]}, "Column 'grade' holds 'I'"),
        ({"any_of": {"x": ["combined", "dep"]}}, "Did you mean 'deep'"),
        ({"any_of": {"deep": ["combined", "deep"]}}, "called 'deep'"),
    ],
)
def test_rivals_that_cannot_be_formed_are_refused(study_of, settings, message):
    with pytest.raises(InputError, match=message):
        evaluate(study_of(evaluation=IntervalSettings(**settings))[0])


def test_formula_and_nomogram_give_the_probabilities(study_of):
    study, values = study_of(names=["a", "b", "c"])
    model, test = evaluate(study).content["models"]["combined"], study.models[0].predictions["test"]
    score, probability = model["formula"].replace("\n  ", " ").split("\n")
    points = model["nomogram"]
    for row, wanted in zip(values[test.rows], test.scores, strict=True):
        scope = {"exp": math.exp, **dict(zip("abc", row, strict=True))}
        exec(f"{score}\n{probability}", scope)
        total = sum(points["per_unit"][name] * (scope[name] - points["zero_at"][name]) for name in "abc")
        assert scope["probability"] == pytest.approx(wanted, abs=1e-12)
        assert 1 / (1 + math.exp(-points["base"] - points["per_point"] * total)) == pytest.approx(wanted)


def test_several_classes(study_of, tmp_path):
    content, rows = written(study_of(classes=["a", "b", "c"])[0], tmp_path)
    test = [row for row in rows if (row["model"], row["split"]) == ("combined", "test")]
    scores = [[float(row[f"probability.{name}"]) for name in "abc"] for row in test]
    assert [row["call"] for row in test] == ["abc"[k] for k in np.argmax(scores, axis=1)]
    wanted = roc_auc_score([row["label"] for row in test], scores, multi_class="ovr")
    assert content["models"]["combined"]["test"]["auc"]["value"] == pytest.approx(wanted)
    assert list(content["comparisons"][0]["classes"]) == ["a", "b", "c"]


@pytest.mark.parametrize(("size", "warned"), [(185, True), (400, False)])
def test_under_ten_training_events_for_each_input_is_a_limit(study_of, size, warned):
    leads = [limit.lead for limit in evaluate(study_of(size=size)[0]).limits]
    assert ("Little training data." in leads) == warned


def test_a_missing_cv_has_its_reason_and_a_fixed_cutoff_has_youdens_beside_it(study_of):
    study, _ = study_of()
    model = study.models[0]
    del model.predictions["cv"]
    model.no_cv_reason, model.youden_cutoff, model.cutoff, model.cutoff_rule = "It saw them.", 0.3, 1.0, 1.0
    entry = evaluate(study).content["models"]["combined"]
    assert (entry["cv"], entry["cv_reason"]) == (None, "It saw them.")
    assert entry["test"]["ppv"] == {"value": None, "low": None, "high": None}
    assert (
        entry["test"]["at_youden"]["tp"]
        == (model.predictions["test"].scores[study.cases.labels[130:] == 1] >= 0.3).sum()
    )


def leads(study):
    return " ".join(evaluate(study).content["limits"])


def test_limits_follow_the_run(study_of):
    assert "No proven skill" in leads(study_of(signal=0)[0])
    assert "Too few events" in leads(study_of()[0])
    study, _ = study_of(size=2000)
    assert "Too few events" not in leads(study) and "No proven skill" not in leads(study)
    assert "No external validation" in leads(study)
    assert "No external validation" not in leads(replace(study, kind="external"))
    test = study.models[0].predictions["test"]
    test.scores = test.scores**0.25
    assert "Poor calibration. The probabilities were too high" in leads(study)


def test_a_confounder_is_found_whichever_way_it_points(study_of):
    study, _ = study_of()
    assert "confounding" not in leads(study)
    study.cases.meta["site"] = np.random.default_rng(0).integers(30, size=185)
    assert "confounding" not in leads(study)
    sizes = np.random.default_rng(0).normal(5 - 2 * study.cases.labels)
    study.cases.meta.update(pixel_size_mm=sizes, site=np.where(study.cases.labels, "A", "B"))
    found = evaluate(study).content["confounders"]
    assert found["pixel_size_mm"]["auc"]["value"] == pytest.approx(roc_auc_score(study.cases.labels, -sizes))
    assert found["site"]["held_out_auc"]["value"] == 1
    assert "Possible confounding" in leads(study)


def test_each_confounders_auc_says_whom_it_comes_from(study_of):
    study, _ = study_of()
    sizes = np.random.default_rng(0).normal(3 * study.cases.labels)
    study.cases.meta.update(pixel_size_mm=sizes, lesion_size=sizes)
    limits = {limit.lead: limit.text for limit in evaluate(study).limits}
    assert "over all patients" in limits["Possible confounding."]
    assert "In the tested patients" in limits["Not shown to beat lesion size."]


@pytest.mark.parametrize("shares", [([0.5, 0.5], [0.5, 0.5]), ([0.6, 0.3, 0.1], [0.1, 0.3, 0.6])])
def test_cross_validation_does_not_lower_the_auc_of_a_few_sites(study_of, shares):
    study, _ = study_of()
    rng, labels = np.random.default_rng(0), study.cases.labels
    study.cases.meta["site"] = sites = [rng.choice(len(shares[0]), p=shares[label]) for label in labels]
    found = evaluate(study).content["confounders"]["site"]["auc"]["value"]
    assert abs(found - 0.5) == pytest.approx(abs(roc_auc_score(labels, sites) - 0.5))


@pytest.mark.parametrize(
    ("classes", "column", "title"),
    [
        (["0", "1"], "label", "Prediction model report"),
        (["no", "yes"], "relapse", "A model to predict “relapse”"),
        (["benign", "malignant"], "label", "A model to tell malignant from benign"),
        (["cyst", "adenoma", "cancer"], "label", "A model to tell cyst, adenoma and cancer apart"),
    ],
)
def test_the_title_uses_what_words_the_sheet_has(study_of, classes, column, title):
    assert title_text(study_of(classes=classes, label_column=column)[0]) == title


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (["0", "1"], ["low", "high"]),
        (["0", "1", "2"], ["low", "high", "class 2"]),
        (["1", "2"], ["class 1", "class 2"]),
        (["few", "many"], ["few", "many"]),
    ],
)
def test_names_for_another_coding_of_the_outcome_are_not_used(classes, names):
    assert named_classes(classes, ReportSettings(class_names={0: "low", 1: "high"})) == names


def test_table_one_counts_patients_and_leaves_out_what_does_not_describe_them(study_of):
    study, _ = study_of()
    study.cases.meta.update({"kinetics.voxels": range(185), "PatientID": range(185)})
    study.cases.meta.update(
        hospital_no=range(185), chart=range(7700100, 7700285), node_number=[0, 1, 2, 3, 9] * 37
    )
    tables = [block for block in patients_section(study).blocks if isinstance(block, Table)]
    rows = {row[0]: row[1:] for row in tables[0].rows}
    assert not any(word in title for title in rows for word in ("kinetics", "PatientID", "accession"))
    assert not any(title.startswith(("hospital_no", "chart")) for title in rows)
    assert "node_number, n (%)" in rows
    called = np.array(study.cases.meta["reader"])[study.cases.labels == 1] == "yes"
    assert rows["reader, n (%)"][1] == f"{called.sum()} ({called.mean():.0%})"
    assert ["kinetics.voxels", "92", "0", "184"] in tables[3].rows


def test_a_rounded_cutoff_gives_the_same_calls(study_of):
    model = study_of()[0].models[0]
    model.cutoff, model.predictions = 0.21349, {"test": Predictions(np.arange(2), np.array([0.1, 0.4]))}
    assert cutoff_text(model) == "0.213"
    model.predictions["test"].scores[0] = 0.2132
    assert cutoff_text(model) == "0.2135"
    assert [percent(share) for share in (0, 0.002, 0.998, 1)] == ["0%", "<1%", ">99%", "100%"]
