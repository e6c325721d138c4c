import json
import tracemalloc

import numpy as np
import pytest
from scipy.special import expit

import radiopipe
from radiopipe import InputError
from radiopipe.study.fitting.validation import shuffle_by_patient
from radiopipe.synthetic.tables import make_features, write_table

TWO_PROVIDERS = [f"{provider}.f{column}" for column in range(10) for provider in ("a", "b")]
SPLIT = ["train"] * 70 + ["test"] * 30
FUSED = {
    "both": {"providers": ["a", "b"], "fusion": "late", "provider_models": {"b": {"classifier": "ridge"}}}
}


def test_pure_noise_is_reported_as_chance(table, fit):
    aucs = []
    for seed in range(20):
        values, labels = make_features((104, 25), 1000, informative=0, seed=seed)
        aucs.append(fit(table(values.round(4), labels, split=["train"] * 129)).primary["cv"]["auc"]["value"])
    assert 0.43 < np.mean(aucs) < 0.55


@pytest.mark.parametrize("sections", [{}, {"model": {"combat": True, "pca": True}}, {"feature_sets": FUSED}])
def test_test_cases_never_touch_the_model(sections, table, fit):
    values, labels = make_features((65, 35), 20)
    columns = {"names": TWO_PROVIDERS, "split": SPLIT, "site": ["x", "y"] * 50}
    before = fit(table(values, labels, **columns), evaluation={"folds": 4}, **sections)
    values[70:], labels[70:] = values[70:] * 3 + 1, 1 - labels[70:]
    values[80:, :8] = np.nan
    after = fit(table(values, labels, **columns), evaluation={"folds": 4}, **sections)
    assert after.model_text == before.model_text
    assert after.primary["cv"] == before.primary["cv"] and after.primary["test"] != before.primary["test"]


def test_row_order_changes_nothing_but_the_seed_does(table, fit):
    values, labels = make_features((65, 35), 20)
    ids = [f"c{row}" for row in range(100)]
    forward, backward = (table(values[::step], labels[::step], case_id=ids[::step]) for step in (1, -1))
    a, b = fit(forward), fit(backward)
    assert (a.model_text, a.results, a.rows) == (b.model_text, b.results, b.rows)
    assert fit(forward, {"seed": 1}).scores().keys() != a.scores().keys()


def test_a_patients_cases_stay_together_in_the_split_and_the_folds(table, fit):
    values, labels = make_features((40, 40), 300, informative=0)
    values, labels = np.repeat(values, 3, axis=0), np.repeat(labels, 3)
    fitted = fit(table(values, labels, patient_id=np.repeat(range(80), 3)))
    assert {len({row["split"] for row in fitted.rows[start : start + 3]}) for start in range(0, 240, 3)} == {
        1
    }
    assert fitted.primary["cv"]["auc"]["value"] < 0.75  # a copy in another fold would give nearly 1


def test_one_scan_under_two_ids_stays_on_one_side(table, fit):
    values, labels = make_features((30, 30), 20)
    values, labels, scans = np.repeat(values, 2, axis=0), np.repeat(labels, 2), np.repeat(range(60), 2)
    rows = fit(table(values, labels, **{"meta.image_hash": scans})).rows
    assert [row["split"] for row in rows[::2]] == [row["split"] for row in rows[1::2]]
    split = ["train"] * 99 + ["test"] * 21
    with pytest.raises(InputError, match="case00098, case00099 share an image"):
        fit(table(values, labels, split=split, **{"meta.image_hash": scans}))


def test_held_out_copies_of_training_rows_are_left_out_of_the_figures(table, fit):
    values, labels = make_features((50, 40), 20)
    split, patients = ["train"] * 60 + ["test"] * 30, [*range(89), 88]
    clean = fit(table(values[:87], labels[:87], split=split[:87], patient_id=patients[:87]))
    values[[87, 88]] = values[[3, 4]]  # 89 is no copy, but is the same patient as 88
    fitted = fit(table(values, labels, split=split, patient_id=patients))
    assert fitted.primary["test"] == clean.primary["test"] and fitted.model_text == clean.model_text
    assert "'A copy of a patient in another split': 3" in str(fitted.results)


def test_copies_of_a_row_do_not_narrow_the_intervals(table, fit):
    values, labels = make_features((50, 40), 20)
    rows = np.repeat(np.arange(90), 3)
    split = np.where(rows < 60, "train", "test")
    named = fit(table(values[rows], labels[rows], split=split, patient_id=[f"p{row:03}" for row in rows]))
    assert fit(table(values[rows], labels[rows], split=split)).primary["test"] == named.primary["test"]


def test_the_stored_formula_gives_the_reported_probabilities(table, fit):
    values, labels = make_features((65, 35), 20)
    fitted = fit(table(values, labels, names=TWO_PROVIDERS, split=SPLIT), feature_sets=FUSED)

    def log_odds(entry, columns):
        x = np.column_stack([columns[name] for name in entry["inputs"]["names"]])
        return x @ entry["linear"]["coefficients"][0] + entry["linear"]["intercept"][0]

    entry, raw = (
        json.loads(fitted.model_text)["models"]["both"],
        dict(zip(TWO_PROVIDERS, values[70:].T, strict=True)),
    )
    scores = {f"{name} score": log_odds(member, raw) for name, member in entry["members"].items()}
    np.testing.assert_allclose(np.ravel([*fitted.scores().values()]), expit(log_odds(entry, scores)))
    calls = [row["call"] == "1" for row in fitted.rows[70:]]
    assert calls == (expit(log_odds(entry, scores)) >= entry["cutoff"]).tolist()


def test_feature_sets_share_the_split_and_the_first_is_primary(table, fit, apply):
    values, labels = make_features((40, 30, 30), 20, effect=2)
    names = [f"{'good' if column < 10 else 'bad'}.f{column}" for column in range(20)]
    sets = {
        "noise": ["bad"],
        "fused": {"providers": ["bad", "good"], "fusion": "late"},
        "one": ["good.f1", "*.f0"],
    }
    path = table(values, labels, names=names)
    fitted = fit(path, feature_sets=sets, evaluation={"folds": 4})
    models = fitted.results["models"]
    assert (
        fitted.results["primary"] == "noise" and fitted.scores().keys() == fitted.scores(model="fused").keys()
    )
    assert models["fused"]["test"]["auc"]["value"] > 0.9 > models["noise"]["test"]["auc"]["value"]
    assert set(models["one"]["features"]) == {"good.f0", "good.f1"} and len(models["one"]["cutoff"]) == 3
    assert apply(fitted, path).agrees_with(fitted, "fused")


def test_unusable_columns_of_a_real_table_are_listed(data, fit):
    selection = fit(data / "tables/hosny_harvard/features.csv").primary["selection"]
    assert selection["dropped"]["exponential_glcm_Correlation"] == "mostly missing"
    assert [count for _, count in selection["funnel"][:2]] == [1004, 1004 - len(selection["dropped"])]


def test_real_breast_ultrasound_reaches_its_auc(data, fit, tmp_path):
    path = radiopipe.extract(data / "cohorts/breast_usg/manifest.csv", tmp_path / "breast.csv", jobs=1).table
    assert np.mean([fit(path, {"seed": seed}).primary["test"]["auc"]["value"] for seed in range(10)]) >= 0.82


def test_cutoff_rules(table, fit):
    path = table(*make_features((200, 100), 8, effect=0.6))
    youden, fixed = fit(path).primary, fit(path, evaluation={"cutoff": 0.2}).primary
    assert (fixed["cutoff"], fixed["youden_cutoff"]) == (0.2, youden["cutoff"])
    ruling_out = fit(path, evaluation={"cutoff": {"sensitivity": 0.95}}).primary
    assert ruling_out["cutoff"] < youden["cutoff"] and ruling_out["cv"]["sensitivity"]["value"] > 0.9


def test_validation_cases_are_held_out_and_are_the_test_set_if_there_is_no_other(table, fit):
    values, labels = make_features((65, 35), 20)
    three = fit(table(values, labels, split=["train"] * 60 + ["validation"] * 20 + ["test"] * 20))
    two = fit(table(values, labels, split=["train"] * 60 + ["validation"] * 40))
    assert [three.primary[part]["n"] for part in ("cv", "validation", "test")] == [60, 20, 20]
    assert two.model_text == three.model_text and two.primary["test"]["n"] == 40


def test_exclusion_and_missing_outcomes_are_counted(table, fit):
    values, labels = make_features((65, 35), 20)
    path = table(values, ["", *labels[1:]], **{"meta.dcis": ["no"] * 95 + ["yes"] * 5})
    fitted = fit(path, exclude=["dcis"])
    assert (
        fitted.results["left_out"] == {"Excluded: dcis is yes": 5, "No outcome": 1} and len(fitted.rows) == 94
    )


def with_repeats(path, values, rows, spoilt):
    """Two repeats of some rows: all but exact, except in the column that each kind spoils."""
    random, blocks = np.random.default_rng(0), []
    for column in spoilt.values():
        blocks.append(values[rows] + 0.01 * values.std(axis=0) * random.standard_normal(values[rows].shape))
        blocks[-1][:, column] += 3 * values[:, column].std()  # a bias, which only absolute agreement sees
        blocks[-1][np.array(rows) >= 70] *= -50  # test patients must not count
        blocks[-1][:, 4] = np.nan  # as from a provider that reads no mask
    columns = {
        "case_id": [f"case{row:05d}" for row in rows] * 2,
        "repeat": np.repeat(list(spoilt), len(rows)),
    }
    write_table(path.with_suffix(".repeats.csv"), np.vstack(blocks), None, columns=columns)
    return path


def test_icc_filter_needs_both_kinds_of_agreement_in_training_patients(table, fit):
    values, labels = make_features((65, 35), 20, effect=1.5)
    path = with_repeats(
        table(values, labels, split=SPLIT), values, range(58, 80), {"mask_repeat": 0, "mask_reader2": 1}
    )
    fitted, unstable = fit(path, model={"n_features": 5}), ["synthetic.f0000", "synthetic.f0001"]
    assert fitted.results["icc"]["dropped"] == unstable and not set(unstable) & set(
        fitted.primary["features"]
    )
    assert ["ICC above 0.75", 18] in fitted.primary["selection"]["funnel"]
    assert fit(path, icc={"form": "ICC(3,1)"}).results["icc"]["dropped"] == []
    with_repeats(path, values, range(61, 80), {"mask_repeat": 0, "mask_reader2": 1})
    with pytest.raises(InputError, match="only 9 training patients"):
        fit(path)
    assert "icc" not in fit(path, icc={"enabled": False}).results


def test_combat_removes_a_site_effect_and_refuses_an_unseen_site(table, fit, apply):
    values, labels = make_features((120, 80), 30, informative=2, effect=2)
    sites = np.resize(["north", "south"], 200)
    values[sites == "south"] += 8 * values.std(axis=0)
    path, model = table(values, labels, site=sites), {"n_features": 1}
    harmonised = fit(path, model={"combat": True, **model})
    assert (
        harmonised.primary["cv"]["auc"]["value"] > fit(path, model=model).primary["cv"]["auc"]["value"] + 0.1
    )
    with pytest.raises(InputError, match="cannot harmonise site 'east'"):
        apply(harmonised, table(values, labels, site=["east"] * 200))
    with pytest.raises(InputError, match="cannot harmonise site 'east'"):
        fit(
            table(values, labels, site=[*sites[:190], *["east"] * 10], split=["train"] * 150 + ["test"] * 50),
            model={"combat": True},
        )


def test_leaving_a_site_out_exposes_a_model_that_learned_the_sites(table, fit):
    random, sites = np.random.default_rng(0), np.repeat(range(8), 25)
    labels = (random.random(200) < np.where(sites % 2, 0.9, 0.1)).astype(int)
    values = 3 * np.eye(8)[sites] + random.normal(0, 0.3, (200, 8))
    primary = fit(table(values, labels, site=sites), evaluation={"leave_one_site_out": True}).primary
    assert primary["leave_one_site_out"]["n"] == 200
    assert primary["cv"]["auc"]["value"] > 0.8 and primary["leave_one_site_out"]["auc"]["value"] < 0.6


def test_repeats_are_the_fits_of_the_next_seeds_and_permutations_give_a_p_value(table, fit):
    path, evaluation = table(), {"folds": 3}
    fitted = fit(path, evaluation={"repeats": 3, "permutations": 9, **evaluation})
    alone = [
        fit(path, {"seed": seed}, evaluation=evaluation).primary["test"]["auc"]["value"] for seed in range(3)
    ]
    assert fitted.primary["repeated_aucs"] == pytest.approx(alone)
    assert fitted.primary["permutation_p"] == pytest.approx(0.1)
    assert np.mean(fitted.primary["permuted_aucs"]) == pytest.approx(0.5, abs=0.1)


def test_shuffling_moves_whole_patients():
    patients, codes = np.repeat(range(40), [1, 3] * 20), np.repeat([0, 0, 1, 1] * 10, [1, 3] * 20)
    shuffled = shuffle_by_patient(codes, patients, [0])
    assert shuffled.sum() == codes.sum() and (shuffled != codes).any()
    assert len(set(zip(patients, shuffled, strict=True))) == 40


def test_a_wide_table_needs_no_features_by_features_matrix():
    values, labels = make_features((30, 20), 8000)
    tracemalloc.start()
    radiopipe.ForwardAnovaLogistic(order="fae", cv=2).fit(values, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2  # even one byte for each pair would be more


@pytest.mark.parametrize(
    ("sizes", "sections", "message"),
    [
        ((60, 8), {}, "too few events for 10 folds.*6 patients of class '1'.*folds: 6"),
        ((60, 0), {}, "only one class"),
        ((40, 40), {"feature_sets": {"x": ["synthetc"]}}, "Did you mean 'synthetic'"),
        ((40, 40), {"model": {"centre": False}}, "Did you mean 'center'"),
        ((40, 40), {"model": {"combat": True}}, "ComBat needs a 'site'"),
        ((40, 40), {"model": {"classifier": "score"}}, "takes one provider's 'score'"),
        ((40, 40), {"evaluation": {"leave_one_site_out": True}}, "two or more sites"),
    ],
)
def test_bad_input_gets_one_message_and_no_folder(sizes, sections, message, table, fit, tmp_path):
    with pytest.raises(InputError, match=message):
        fit(table(*make_features(sizes, 6)), **sections)
    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_tables_with_nothing_to_fit(table, fit):
    labels = np.arange(60) % 2
    with pytest.raises(InputError, match="every feature is constant"):
        fit(table(np.ones((60, 3)), labels))
    with pytest.raises(InputError, match="--outcomes"):
        fit(table(np.ones((60, 3)), None))
    with pytest.raises(InputError, match="the outcome itself"):
        fit(
            table(labels[:, None], None, names=["clinical.nodes"], **{"meta.nodes": labels}),
            {"label": "nodes"},
        )


def test_copies_of_a_row_under_other_ids_are_never_parted(table, fit):
    random = np.random.default_rng(0)
    values, labels = np.tile(random.normal(size=(60, 30)), (2, 1)), np.tile([0, 1], 60)
    fitted = fit(table(values, labels), evaluation={"folds": 3})
    tested = {int(case.removeprefix("case")) for case in fitted.scores()}
    assert len(tested) == 36 and tested == {(row + 60) % 120 for row in tested}
