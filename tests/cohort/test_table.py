import numpy as np
import pandas as pd
import pytest

from radiopipe import InputError
from radiopipe.cohort.table import read_table


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["fae_example", "hosny_harvard"])
def test_real_tables_match_pandas(data, name):
    path = data / "tables" / name / "features.csv"
    table, frame = read_table(path), pd.read_csv(path, index_col=0)
    assert table.case_ids == list(frame.index)
    assert table.labels == list(frame.pop("label").astype(str))
    assert table.features == list(frame.columns)
    np.testing.assert_array_equal(table.values, frame.to_numpy(float))


def test_only_features_are_features(write):
    table = read_table(
        write(",Case ID,patient_id,Label,site,meta.age,note,a\n0,007,p,1,2,50,hm,1.5\n1,8,,0,2,61,so,NA\n")
    )
    assert (table.case_ids, table.patient_ids, table.labels) == (["007", "8"], ["p", "8"], ["1", "0"])
    assert table.features == ["a"]
    assert table.column("Age") == ["50", "61"]


def test_letter_case_does_not_split_a_patient_or_a_site(write):
    table = read_table(write("id,patient_id,site,a\nx,p1,Oslo,1\ny,P1,oslo,2\n"))
    assert (table.patient_ids, table.sites) == (["P1", "P1"], ["Oslo", "Oslo"])


def test_a_table_without_ids_keeps_its_first_feature(write):
    assert read_table(write("a,b,label\n0.5,1,0\n0.7,2,1\n")).features == ["a", "b"]


def test_pyradiomics_batch_output(write):
    header = "ID,Image,Mask,Label,nodes,diagnostics_Mask-original_VoxelNum,original_glcm_Contrast\n"
    path = write(header + "a,a.nrrd,m.nrrd,1,3,99,0.5\nb,b.nrrd,n.nrrd,2,0,12,0.7\n")
    assert (read_table(path).features, read_table(path).labels) == (["original_glcm_Contrast"], None)
    assert read_table(path, label="nodes").labels == ["3", "0"]


def test_another_outcome_does_not_make_label_a_feature(write):
    table = read_table(write("id,label,nodes,a\nx,1,4,0.1\ny,0,0,0.2\n"), label="nodes")
    assert (table.features, table.labels) == (["a"], ["4", "0"])


def test_outcomes_are_joined_and_mismatches_listed(write):
    outcomes = write("ID;Label;age\nb;no;50\n7;yes;60\na;yes;70\n", "outcomes.csv")
    table = read_table(write("case_id,label,f\na,0,1\n007,0,2\nb,1,3\n"), outcomes)
    assert (table.labels, table.features) == (["yes", "", "no"], ["f"])
    assert [note.rpartition(": ")[2] for note in table.notes[:2]] == ["007.", "7."]
    assert "leading zeros" in table.notes[2]


def test_outcomes_by_patient_reach_each_of_their_cases(write):
    table = write("case_id,patient_id,f\n1,2,1\n2,2,2\n3,1,3\n")
    assert read_table(table, write("patient_id,label\n1,0\n2,1\n", "outcomes.csv")).labels == ["1", "1", "0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,label,a\nx,1,1\ny,0,<0.1\nz,0,2\n", "row 3, column 'a': '<0.1'"),
        ("id,label,a\nx,1,1\nx,0,2\n", "duplicate ID 'x' in rows 2, 3"),
        ("id,label,a\nx,1,1\n,0,2\n", "no ID in row 3"),
        ("id,label\nx,1\ny,0\n", "no feature columns"),
    ],
)
def test_faults_are_named(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write(text))
