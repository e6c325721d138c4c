import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiopipe import InputError
from radiopipe.cohort.patients import join_patients
from radiopipe.cohort.splits import assign_splits, patient_folds

cohorts = st.lists(st.tuples(st.integers(0, 30).map(str), st.integers(0, 2)), min_size=5, max_size=80)


def test_the_papers_cohort_splits_as_the_paper_did():
    codes = np.repeat([1, 0], [36, 149])
    test = assign_splits([f"p{i}" for i in range(185)], codes) == "test"
    assert (test.sum(), codes[test].sum()) == (56, 11)


@given(cohorts, st.integers(0, 99), st.randoms())
def test_patients_stay_together_whatever_the_row_order(rows, seed, random):
    def parts(rows):
        ids, codes = zip(*rows, strict=True)
        splits = assign_splits(ids, np.array(codes), seed=seed, validation_fraction=0.1)
        return set(zip(ids, splits, patient_folds(ids, np.array(codes), 4, seed), strict=True))

    found = parts(rows)
    assert len(found) == len({patient for patient, _ in rows})
    assert parts(random.sample(rows, len(rows))) == found


@given(st.lists(st.integers(0, 2), min_size=10, max_size=90), st.integers(2, 10))
def test_folds_share_each_class_evenly(codes, count):
    codes = np.array(codes)
    folds = patient_folds(np.arange(len(codes)).astype(str), codes, count, 0)
    for code in set(codes):
        assert np.ptp(np.bincount(folds[codes == code], minlength=count)) <= 1


def test_ids_that_share_a_scan_are_one_patient():
    assert join_patients("cbbade", ["x", "x", "y", "y", "", ""]) == list("aaaade")


def test_given_splits_are_kept_and_checked():
    codes = np.array([0, 1, 0])
    assert assign_splits("abc", codes, ["Training", "TEST", "val"]).tolist() == [
        "train",
        "test",
        "validation",
    ]
    with pytest.raises(InputError, match="patient a is on both sides"):
        assign_splits("aab", codes, ["train", "test", "test"])
    with pytest.raises(InputError, match="every case"):
        assign_splits("abc", codes, ["train", "", "test"])
