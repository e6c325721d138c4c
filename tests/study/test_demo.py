import json

import radiopipe
from radiopipe.cohort.table import read_table


def test_the_demo_is_the_papers_study_and_says_that_it_is_synthetic(tmp_path):
    done = radiopipe.demo(tmp_path)
    table = read_table(tmp_path / "features.csv")
    assert (len(table.case_ids), done.failed) == (185, {})
    assert set(table.repeats) == {"mask_repeat", "mask_reader2"}
    results = json.loads((tmp_path / "results.json").read_text())
    model = results["models"][results["primary"]]
    assert (model["cv"]["n"], model["test"]["n"]) == (129, 56)
    assert done.summary().endswith(str(tmp_path / "report.html"))
    assert "Synthetic data." in (tmp_path / "report.html").read_text(encoding="utf-8")

    refitted = radiopipe.select_and_fit(table.path, tmp_path / "again", "dce-aln-burden", report=False)
    assert refitted.results["synthetic"]
