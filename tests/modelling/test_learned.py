"""Guards for providers that learned from labels. The tables stand in for a network's."""

import shutil

import numpy as np
import pytest
from scipy.special import expit

import radiopipe
from radiopipe import InputError
from radiopipe.study.fitting.model_file import read_model_file
from radiopipe.synthetic.tables import make_features

IDS = [f"case{row:05d}" for row in range(120)]
SPLIT = ["train"] * 70 + ["validation"] * 20 + ["test"] * 30
NAMES = ["net.score", "net.embedding.0", "hand.a", "hand.b"]


@pytest.fixture
def learned_table(table):
    def write(folds=True, classes=("0", "1"), path=None, **columns):
        values, labels = make_features((70, 50), 4, informative=3)
        values[:, 0] = expit(2 * labels - 1 + np.random.default_rng(0).normal(size=120))
        values[:, 1] = (
            np.where(np.arange(120) < 70, labels, 0.5) + 0.1 * values[:, 3] / values[:, 3].std()
        )  # memorised
        seen = 70 if folds else 90
        if not folds:
            values[:70, 0] = np.nan
        learned = {
            "split": dict(zip(IDS, SPLIT, strict=True)),
            "seen": IDS[:seen],
            "classes": list(classes),
            "out_of_fold": ["score"] * folds,
            "image_hashes": [f"h{row}" for row in range(seen)],
        }
        providers = {
            "net": {"type": "network", "settings": {"path": path}, "learned": learned},
            "hand": {"type": "radiomics", "settings": {}},
        }
        columns = {"meta.image_hash": [f"h{row}" for row in range(120)], **columns}
        write.scores = values[:, 0]
        return table(values, labels, names=NAMES, providers=providers, **columns)

    return write


def test_out_of_fold_scores_are_judged_as_they_are_and_only_they_get_a_cv_figure(learned_table, fit, apply):
    sets = {
        "alone": ["net"],
        "late": {"providers": ["net", "hand"], "fusion": "late"},
        "early": ["net.score", "hand"],
    }
    path = learned_table()
    fitted = fit(path, {"seed": 5}, feature_sets={**sets, "embedding": ["net.embedding"], "hand": ["hand"]})
    models = fitted.results["models"]
    assert fitted.scores() == {
        case: [score] for case, score in zip(IDS[90:], learned_table.scores[90:], strict=True)
    }
    assert [name for name, model in models.items() if model["cv"]] == ["alone", "hand"]
    assert all("optimistic" in models[name]["cv_reason"] for name in ("late", "early", "embedding"))
    assert (
        "validation" in models["late"] and "validation" not in models["embedding"]
    )  # it set the cutoff there
    assert not fitted.scores("train", "embedding")
    assert apply(fitted, path).agrees_with(fitted, "late")


def test_without_folds_the_cutoff_comes_from_validation_and_nothing_may_be_fused(learned_table, fit, apply):
    path = learned_table(folds=False)
    fitted = fit(path, feature_sets={"alone": ["net"]})
    assert fitted.primary["cv"] is None and "validation" not in fitted.primary
    ordered = np.sort(learned_table.scores[70:90])
    assert np.isclose(fitted.primary["cutoff"], (ordered[1:] + ordered[:-1]) / 2).any()
    again = apply(fitted, path)
    assert again.agrees_with(fitted) and len(again.rows) == 50  # blank scores are not made up
    for members in (["net", "hand"], {"providers": ["net", "hand"], "fusion": "late"}):
        with pytest.raises(InputError, match="Fusion needs folds"):
            fit(path, feature_sets={"fused": members})


def test_late_fusion_refuses_an_embedding(learned_table, fit):
    with pytest.raises(InputError, match="late fusion needs out-of-fold scores"):
        fit(learned_table(), feature_sets={"x": {"providers": ["net.embedding", "hand"], "fusion": "late"}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split": ["test", *SPLIT[1:]]}, "trained on test patient case00000"),
        ({"meta.image_hash": [f"h{row % 119}" for row in range(120)]}, "trained on test patient case00119"),
        (
            {"meta.image_hash": [f"h{row or 'x'}" for row in range(120)]},
            "case00000 has a scan that was changed",
        ),
        ({"classes": ["1", "0"]}, "trained for the classes 1, 0"),
    ],
)
def test_leaks_are_refused(change, message, learned_table, fit):
    with pytest.raises(InputError, match=message):
        fit(learned_table(**change))


def test_further_validation_passes_over_trained_providers(learned_table, fit):
    sets, evaluation = {"alone": ["net"], "hand": ["hand"]}, {"repeats": 2, "permutations": 2, "folds": 3}
    models = fit(learned_table(), feature_sets=sets, evaluation=evaluation).results["models"]
    assert {"repeated_aucs", "permuted_aucs"} <= models["hand"].keys() - models["alone"].keys()


def test_the_network_travels_with_the_results(learned_table, fit, tmp_path):
    (network := tmp_path / "net").mkdir()
    (network / "weights").write_text("w")
    moved = shutil.move(fit(learned_table(path=str(network))).path, tmp_path / "moved")
    shutil.rmtree(network)
    assert read_model_file(moved).providers["net"]["settings"]["path"] == str(moved / "models/net")
    assert (moved / "models/net/weights").read_text() == "w"


def test_a_networks_columns_are_refused_without_their_record(learned_table, fit):
    (path := learned_table()).with_suffix(".json").unlink()
    with pytest.raises(InputError, match="could leak"):
        fit(path)


def test_a_score_classifier_never_drops_another_providers_columns(learned_table, fit):
    with pytest.raises(InputError, match="cannot fuse hand, net"):
        fit(learned_table(), feature_sets={"fused": ["net.score", "hand"]}, model={"classifier": "score"})


def test_patients_that_a_lone_network_trained_on_are_not_counted_as_scored(learned_table, fit, fresh):
    path = learned_table(folds=False)
    fitted, lines = fit(path, feature_sets={"alone": ["net"]}), path.read_text().splitlines()
    (some := fresh(".csv")).write_text("\n".join(lines[:5] + lines[71:72]))
    finished = radiopipe.predict(fitted.path, some, fresh(), report=False)
    assert "Scored 1 patient." in finished.summary()
    assert "Given no score, as the one network trained on them: 4 cases" in str(finished.results["limits"])
    some.write_text("\n".join(lines[:3]))
    with pytest.raises(InputError, match="trained on these patients"):
        radiopipe.predict(fitted.path, some, fresh())
