import csv
import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import radiopipe
from radiopipe.cli.main import app
from radiopipe.cohort.sheets import write_sheet
from radiopipe.errors import InputError

LABELS = np.arange(60) % 3 == 0
SCORES = np.random.default_rng(0).normal(LABELS * 1.5, 1, (2, 60))


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def compare(tmp_path):
    def run(columns, order=slice(None), /, **options):
        columns = {"case_id": [f"c{n:03}" for n in range(60)], "label": LABELS.astype(int), **columns}
        columns = {name: cells for name, cells in columns.items() if cells is not None}
        write_sheet(tmp_path / "scores.csv", list(columns), list(zip(*columns.values(), strict=True))[order])
        return radiopipe.compare(
            tmp_path / "scores.csv", tmp_path / "out", **{"report": False} | options
        ).results

    return run


def test_the_ultrasound_papers_tables(data, tmp_path):
    folder = data / "statistics/ultrasound_readers"
    command = ["compare", str(folder / "calls.csv"), "-o", str(tmp_path), "--interval", "delong"]
    assert CliRunner().invoke(app, [*command, "--or", "both=model_tdus,model_ceus"]).exit_code == 0
    results = json.loads((tmp_path / "results.json").read_text())
    names = {"sens": "sensitivity", "spec": "specificity", "acc": "accuracy"}
    second = rows_of(folder / "expected_table2.csv")
    for row in second:
        measure, _, bound = row["quantity"].partition("_")
        estimate = results["models"][row["reader"]]["test"][names.get(measure, measure)]
        found = estimate[{"": "value", "lo": "low", "hi": "high"}[bound]]
        assert found == pytest.approx(float(row["computed"]), abs=1e-9)
    pairs = {(pair["a"], pair["b"]): pair for pair in results["comparisons"]}
    third = rows_of(folder / "expected_table3.csv")
    for row in third:
        pair = pairs[row["a"], row["b"]]
        wanted = [float(row[key]) for key in ("z", "p", "diff", "lo", "hi")]
        assert [pair["z"], pair["p"], *pair["difference"].values()] == pytest.approx(wanted, abs=1e-9)
    assert (len(second), len(third)) == (108, 15)
    assert results["models"]["both"]["test"] == results["models"]["model_cbus"]["test"]
    assert "0.794 (0.699–0.889)" in (tmp_path / "report.html").read_text("utf-8")


def test_delong_matches_proc(data, tmp_path):
    folder = data / "statistics/asah"
    results = radiopipe.compare(
        folder / "asah.csv", tmp_path, columns="wfns,ndka,s100b", report=False
    ).results
    found = {f"{pair['a']},{pair['b']}": pair for pair in results["comparisons"]}
    expected = json.loads((folder / "expected.json").read_text())["paired"]
    assert set(found) == set(expected)
    for names, wanted in expected.items():
        pair = found[names]
        ours = [pair["z"], pair["p"], pair["difference"]["low"], pair["difference"]["high"]]
        assert ours == pytest.approx([wanted["z"], wanted["p"], *wanted["ci"]], abs=1e-9)


def test_a_cutoff_found_on_noise_shows_no_skill(compare):
    """Judged on the cases that chose it, the mean Youden index of these columns would be about 0.18."""
    noise = np.random.default_rng(1).random((60, 60))
    models = compare({f"noise{n}": column for n, column in enumerate(noise)})["models"].values()
    youden = [one["test"]["sensitivity"]["value"] + one["test"]["specificity"]["value"] - 1 for one in models]
    assert abs(np.mean(youden)) < 0.06


def test_fixed_cutoffs_words_gaps_and_text_columns(compare):
    calls = np.where(SCORES[1] > 1, "Yes", "no").astype(object)
    calls[:6] = ""
    results = compare({"sex": ["F", "F", "M"] * 20, "model": SCORES[0], "reader": calls}, cutoff=0.75)
    model, reader = results["models"].values()
    assert (model["cv"], model["cutoff"], model["test"]["tp"]) == (
        None,
        0.75,
        (SCORES[0][LABELS] >= 0.75).sum(),
    )
    assert reader["test"]["n"] == results["comparisons"][0]["n"] == 54
    on_both = [roc_auc_score(LABELS[6:], one[6:]) for one in (SCORES[0], SCORES[1] > 1, SCORES[0] >= 0.75)]
    assert results["comparisons"][0]["difference"]["value"] == pytest.approx(on_both[0] - on_both[1])
    assert results["comparisons"][0]["at_cutoff"]["difference"]["value"] == pytest.approx(
        on_both[2] - on_both[1]
    )


def test_the_order_of_rows_changes_nothing(compare):
    columns = {"patient_id": np.arange(60) // 2, "a": SCORES[0], "b": SCORES[1]}
    forwards = compare(columns)
    assert forwards["models"]["a"]["test"]["patients"] == 30
    assert compare(columns, slice(None, None, -1)) == forwards
    typed = [f"{'pP'[row % 2]}{row // 2}" for row in range(60)]
    assert compare(columns | {"patient_id": typed})["models"]["a"]["test"]["patients"] == 30


def test_a_split_keeps_the_cutoff_from_the_test_cases(compare):
    split = np.where(np.arange(60) < 39, "train", "test")
    first = compare({"split": split, "a": SCORES[0]})["models"]["a"]
    second = compare({"split": split, "a": np.where(split == "test", -SCORES[0], SCORES[0])})["models"]["a"]
    assert (first["cutoff"], first["test"]["n"], first["cv"]) == (second["cutoff"], 21, None)


def test_several_classes_and_reading_predictions_back(compare, tmp_path):
    codes = np.arange(60) % 3
    scores = np.random.default_rng(2).normal(codes[:, None] == np.arange(3))
    names = np.array(["N0", "N1", "N2"])
    columns = {f"net.{name}": column for name, column in zip(names, scores.T, strict=True)}
    results = compare({"label": names[codes], **columns, "reader": names[scores.argmax(axis=1)]})
    net, reader = (results["models"][name]["test"] for name in ("net", "reader"))
    assert net["auc"]["value"] == pytest.approx(roc_auc_score(codes[:, None] == np.arange(3), scores))
    assert net["confusion"] == reader["confusion"]
    again = radiopipe.compare(tmp_path / "out/predictions.csv", tmp_path / "again", report=False).results
    assert again["models"] == results["models"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": SCORES[0], "label": None}, {}, "no column 'label'"),
        ({"a": SCORES[0], "label": [1] * 60}, {}, "only one class"),
        ({"a": SCORES[0], "case_id": ["x"] * 60}, {}, "duplicate ID"),
        ({"a": ["0.3x", *SCORES[0][1:]]}, {}, "Column 'a' holds '0.3x'"),
        ({"a": ["inf", *SCORES[0][1:]]}, {}, "Column 'a' holds 'inf'"),
        ({"a": ["word"] * 60}, {}, "no column of scores"),
        ({"a": np.where(LABELS, np.nan, SCORES[0])}, {}, "Column 'a'"),
        ({"model": SCORES[0]}, {"columns": ["modle"]}, "Did you mean 'model'"),
        ({"a": SCORES[0]}, {"any_of": "a"}, "two or more"),
        ({"a": SCORES[0]}, {"any_of": "a,b"}, "no model or reader"),
        ({"a": SCORES[0]}, {"interval": "wald"}, "'logit'"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(compare, tmp_path, columns, options, message):
    with pytest.raises(InputError, match=message):
        compare(columns, **options)
    assert not (tmp_path / "out").exists()


def test_identifiers_are_not_taken_for_scores(compare, caplog):
    columns = {"MRN": 880000 + np.arange(60) // 2, "chart": 7700100 + np.arange(60), "Bruno": np.arange(60)}
    assert list(compare(columns)["models"]) == ["Bruno"]
    assert "look like identifiers: MRN" in caplog.text
    assert list(compare(columns, columns="chart")["models"]) == ["chart"]


def test_a_fixed_cutoff_on_another_scale_is_pointed_out(compare, caplog):
    compare({"model": SCORES[0], "birads": 3 + LABELS}, cutoff=0.5)
    assert "'birads' runs from 3 to 4" in caplog.text
    assert "'model'" not in caplog.text
