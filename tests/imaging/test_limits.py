"""Headers that claim too much, and series larger than the memory at hand."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from isal import igzip

from radiopipe.imaging import lazy
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import nifti_bytes
from radiopipe.imaging.lazy import Access, lazy_image
from radiopipe.synthetic.dicom import save, series_datasets, write_rtstruct


def nifti_header(*sizes):
    header = bytearray(igzip.decompress(nifti_bytes(np.zeros((2, 2, 2), np.int16), Grid((2, 2, 2))))[:352])
    struct.pack_into("<5h", header, 40, 4, *sizes)
    return bytes(header)


def png_chunk(content):
    return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))


def test_claims_are_refused_before_memory_is_allocated(tmp_path, grid, voxels, run_capped):
    files = {
        "limit-voxels.nii": nifti_header(30000, 30000, 30000, 1),
        "limit-frames.nii.gz": igzip.compress(nifti_header(2, 2, 2, 30000)),
        "limit-total.nii": nifti_header(1000, 1000, 1000, 1000),
        "truncated-.nii.gz": igzip.compress(nifti_header(1000, 1000, 1000, 1)),
        "limit-.nrrd": b"NRRD0004\ntype: double\ndimension: 3\nsizes: 99999 99999 99999\nencoding: gzip\n\n",
        "truncated-.nrrd": b"NRRD0004\ntype: double\ndimension: 3\nsizes: 999 999 999\nencoding: raw\n\n",
        "limit-.mha": b"NDims = 3\nDimSize = 9999 9999 999\nElementType = MET_INT\nElementDataFile = LOCAL\n",
    }
    for name, side in [("limit-.png", 99999), ("truncated-.png", 30000)]:
        size = png_chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
        files[name] = b"\x89PNG\r\n\x1a\n" + size + png_chunk(b"IDAT" + zlib.compress(bytes(99)))
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for name, tags in {
        "limit-size.dcm": {"Rows": 65535, "Columns": 65535},
        "limit-frames.dcm": {"NumberOfFrames": 2**31 - 1},
        "truncated-.dcm": {"Rows": 30000, "Columns": 30000},
    }.items():
        save(tmp_path / name, source := series_datasets(voxels, grid, **tags)[0])
    write_rtstruct(
        tmp_path / "limit-rs.dcm", {"a": [np.array([[0, 0, 0], [0, 1e6, 0], [1e6, 0, 0]])]}, source
    )
    lines = run_capped(
        "from pathlib import Path\n"
        "from radiopipe.imaging.image import Grid\n"
        f"for path in Path({str(tmp_path)!r}).iterdir():\n"
        "    try:\n"
        "        read_mask(path, Grid((2, 2, 2))) if 'rs' in path.name else read_image(path).stack()\n"
        "    except InputError as error:\n"
        "        print(path.name.split('-')[0], str(error).removeprefix(str(path)))\n",
        megabytes=100,
    ).splitlines()
    assert len(lines) == len(list(tmp_path.iterdir()))
    for line in lines:
        expected, message = line.split(" ", 1)
        assert expected in message


def test_a_full_size_series_is_read_in_one_pass_and_little_memory(tmp_path, run_capped):
    """26 phases of 448 x 448 x 120 are 1.25 GB. The file is deleted to show that it is not read again."""
    frames = [igzip.compress(np.full((120, 448, 448), n, np.int16).data, 1) for n in (7, 9)]
    (path := tmp_path / "dce.nii.gz").write_bytes(
        igzip.compress(nifti_header(448, 448, 120, 26)) + b"".join(frames * 13)
    )
    printed = run_capped(
        "import os\n"
        f"image = read_image({str(path)!r})\n"
        "stack = image.stack((slice(50, 80), slice(200, 260), slice(100, 160)))\n"
        f"os.remove({str(path)!r})\n"
        "wider = image.frame(3, (slice(45, 85), slice(190, 270), slice(90, 170)))\n"
        "print(stack.shape, stack.mean(), wider.mean())\n",
        megabytes=300,
    )
    assert printed.strip() == "(26, 30, 60, 60) 8.0 9.0"


SPANS = st.tuples(st.integers(0, 4), st.integers(1, 5)).map(lambda span: slice(span[0], sum(span)))
REQUESTS = st.tuples(st.lists(st.integers(-1, 3), min_size=1, max_size=4), st.tuples(SPANS, SPANS, SPANS))


@given(st.sampled_from(Access), st.sampled_from([0, 900, 10**6]), st.lists(REQUESTS, max_size=8))
def test_whatever_is_kept_any_request_gets_its_voxels(grid, access, budget, requests):
    series = np.arange(4 * 5 * 6 * 7).reshape(4, 5, 6, 7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lazy, "KEPT_BYTES", 3 * budget)
        patch.setattr(lazy, "AHEAD_BYTES", budget)
        image = lazy_image(
            "file",
            replace(grid, shape=(5, 6, 7)),
            4,
            lambda frames, box: series[list(frames), *box],
            access,
            8,
        )
        for frames, box in requests:
            assert np.array_equal(image.stack(box, frames), series[frames, *box])
            assert np.array_equal(image.frame(frames[0], box), series[frames[0], *box])
