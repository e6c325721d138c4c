import json
import os

import pytest

import radiopipe
from radiopipe.cohort.table import read_table


def test_the_table_holds_features_roles_and_nothing_else_of_the_manifest(study):
    for index, row in enumerate(study.rows.values()):
        row.update(label=index % 2, site="=cmd()", diagnosis="gives it away", pixel_spacing_mm="0.5")
    study.extract()
    table = read_table(study.folder / "features.csv")
    assert study.column("a.mean") == study.truth
    assert (table.features, table.labels, table.sites) == (["a.mean"], list("010101"), ["=cmd()"] * 6)
    assert table.column("lesion_size") == ["6.0"] * 6
    text = (study.folder / "features.csv").read_text()
    assert "gives it away" not in text and ",=cmd" not in text
    assert table.record["providers"]["a"]["settings"]["gain"] == 1
    assert (study.folder / "features.files/c0/a.gain.txt").read_text() == "1.0"


def test_workers_and_row_order_change_no_value(study):
    study.providers["texture"] = {"type": "radiomics"}
    study.extract("-j", "1", output="one.csv")
    study.extract("-j", "3", output="three.csv")
    assert study.stored("one") == study.stored("three")
    study.rows = dict(reversed(study.rows.items()))
    study.extract()
    assert sorted(study.stored()[0].splitlines()) == sorted(study.stored("one")[0].splitlines())


def test_workers_do_not_oversubscribe_the_cores(study):
    study.providers["a"]["threads"] = True
    study.environment.pop("OMP_NUM_THREADS", None)
    study.extract()
    workers = len({pid for *_, pid in study.log()})
    assert workers * max(study.column("a.threads").values()) <= os.cpu_count()


def test_repeat_masks_get_their_own_table(study):
    study.draw_mask("again.png", 7)
    study.rows["c1"].update(mask_repeat="c1_mask.png", mask_reader2="again.png")
    study.extract()
    repeats = read_table(study.folder / "features.csv").repeats
    assert repeats["mask_repeat"].case_ids == repeats["mask_reader2"].case_ids == ["c1"]
    assert repeats["mask_repeat"].values[0, 0] == study.truth["c1"] != repeats["mask_reader2"].values[0, 0]
    del study.rows["c1"]["mask_repeat"], study.rows["c1"]["mask_reader2"]
    study.extract()
    assert not (study.folder / "features.repeats.csv").exists()


def test_known_and_unknown_pixel_sizes_are_not_mixed(study):
    study.rows["c2"]["pixel_spacing_mm"] = "0.1"
    assert "pixel_spacing_mm" in study.extract(status=2)
    assert not (study.folder / "features.csv").exists()


def test_other_files_are_never_overwritten(study):
    (study.folder / "outcomes.csv").write_text("case_id,label\na,1\n")
    assert "not radiopipe's" in study.extract(output="outcomes.csv", status=2)
    assert "manifest itself" in study.extract(output="manifest.csv", status=2)
    assert (study.folder / "outcomes.csv").read_text() == "case_id,label\na,1\n"


def test_a_good_table_survives_a_run_where_every_case_fails(study):
    study.extract()
    before = study.stored()
    for path in study.folder.glob("*.png"):
        path.unlink()
    assert "Every case failed" in study.extract(status=2)
    assert study.stored() == before


def clinical(tmp_path, text, **settings):
    (tmp_path / "manifest.csv").write_text(text)
    pipeline = {"providers": {"clinical": settings}}
    done = radiopipe.extract(tmp_path / "manifest.csv", tmp_path / "out.csv", pipeline, jobs=1)
    return read_table(done.table), done.failed


def test_clinical_columns_and_their_stored_categories(tmp_path):
    text = "id;Age;er;margin\na;50,5;yes;Smooth\nb;NA;No;spiky\nc;61;;smooth\n"
    table, _ = clinical(tmp_path, text, columns=["age", "er", "margin"])
    assert table.features == [f"clinical.{name}" for name in ("age", "er", "margin=smooth", "margin=spiky")]
    assert (
        json.dumps(table.values.tolist())
        == "[[50.5, 1.0, 1.0, 0.0], [NaN, 0.0, 0.0, 1.0], [61.0, NaN, 1.0, 0.0]]"
    )
    stored = table.record["providers"]["clinical"]["settings"]
    new, failed = clinical(tmp_path, "id,age,er,margin\nx,40,no,spiky\ny,41,no,round\n", **stored)
    assert new.values.tolist() == [[40, 0, 0, 1]]
    assert "'round'" in failed["y"]


@pytest.mark.parametrize(
    ("column", "cause"),
    [("age", "row 3, column 'age': '4O'"), ("label", "may not use"), ("aeg", "Did you mean 'age'")],
)
def test_clinical_faults(tmp_path, column, cause):
    with pytest.raises(radiopipe.InputError, match=cause):
        clinical(tmp_path, "id,age,label\na,50,1\nb,4O,0\nc,60,0\n", columns=[column])


def test_the_record_names_the_libraries_in_use_and_synthetic_data(study):
    study.extract()
    output = study.folder / "made-up.csv"
    radiopipe.extract(study.folder / "manifest.csv", output, {"report": {"synthetic": True}}, jobs=1)
    plain, made_up = (json.loads(study.stored(stem)[1]) for stem in ("features", "made-up"))
    assert (plain.get("synthetic"), made_up["synthetic"]) == (None, True)
    assert "numpy" in plain["versions"] and "torch" not in plain["versions"]
