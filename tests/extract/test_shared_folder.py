"""All patients' DICOM files in one folder, as some PACS export them."""

import shutil
from collections import Counter

import numpy as np
import pytest

import radiopipe
from radiopipe.cohort import digests
from radiopipe.cohort.manifest import read_manifest
from radiopipe.cohort.table import read_table
from radiopipe.imaging.dicom import header
from radiopipe.synthetic.dicom import write_dicom_export


@pytest.fixture
def flat(tmp_path):
    write_dicom_export(tmp_path, 4)
    (tmp_path / "flat").mkdir()
    for number, file in enumerate(sorted((tmp_path / "export").glob("*/*/*"))):
        shutil.copy(file, tmp_path / "flat" / f"IM{number}")
    return radiopipe.scan(tmp_path / "flat", tmp_path / "flat.csv").manifest


def test_it_gives_the_features_of_separate_folders(flat, tmp_path):
    apart = radiopipe.scan(tmp_path / "export", tmp_path / "apart.csv").manifest
    first, second = (
        read_table(radiopipe.extract(manifest, tmp_path / f"{manifest.stem}-features.csv", jobs=1).table)
        for manifest in (flat, apart)
    )
    np.testing.assert_array_equal(first.values, second.values)
    assert len(set(first.column("image_hash"))) == len(np.unique(first.values, axis=0)) == 4


def test_each_file_is_opened_once_for_all_cases(flat, monkeypatch):
    calls = Counter()
    for module, name in [(header, "read_header"), (digests, "_digest")]:
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda path, real=real: calls.update([(real, path)]) or real(path))
    for case in map(radiopipe.Case, read_manifest(flat).rows):
        assert case.image().grid.shape[0] == 16 and case.image_hash()
    assert len(calls) == 2 * 4 * 17 and set(calls.values()) == {1}


def test_the_next_reading_sees_a_change(flat, tmp_path):
    before = radiopipe.Case(read_manifest(flat).rows[0])
    seen = before.image().grid.shape[0], before.image_hash()
    (tmp_path / "flat" / "IM7").unlink()
    after = radiopipe.Case(read_manifest(flat).rows[0])
    assert after.image_hash() != seen[1]
    with pytest.raises(radiopipe.InputError, match="missing"):
        after.image()
