"""Generated DICOM series: grouping, order, times, values and faults."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from radiopipe.errors import InputError
from radiopipe.imaging.image import Grid
from radiopipe.imaging.read import read_image
from radiopipe.synthetic.dicom import item, save, series_datasets, write_seg, write_series


def store(folder, datasets):
    for number, dataset in enumerate(np.random.default_rng(1).permutation(len(datasets))):
        save(Path(folder, f"f{number}"), datasets[dataset])
    return folder


def clock(seconds):
    return f"{seconds // 3600 % 24:02}{seconds // 60 % 60:02}{seconds % 60:02}"


# How vendors mark a phase that starts `t` seconds after the first, and whether that gives its time.
MARKS = {
    "acquisition time": (lambda frame, t: {"AcquisitionTime": clock(36000 + t)}, True),
    "over midnight": (lambda frame, t: {"AcquisitionTime": clock(86399 + t)}, True),
    "trigger time": (lambda frame, t: {"AcquisitionTime": "100000", "TriggerTime": 1000 * t + 5}, True),
    "content time": (lambda frame, t: {"ContentTime": clock(50000 + t)}, True),
    "temporal position": (lambda frame, t: {"TemporalPositionIdentifier": frame + 1}, False),
    "acquisition number": (lambda frame, t: {"AcquisitionNumber": frame + 8}, False),
}


@settings(max_examples=40)
@given(
    st.sampled_from(list(MARKS)), st.lists(st.integers(1, 400), max_size=3), st.integers(1, 4), st.randoms()
)
def test_any_names_order_and_numbering_give_the_same_series(grid, mark, gaps, slices, random):
    times, grid = np.cumsum([0, *gaps]).tolist(), replace(grid, shape=(slices, 2, 3))
    series = np.arange(len(times) * slices * 6, dtype=np.int16).reshape(-1, *grid.shape)
    datasets = series_datasets(series, grid, AcquisitionTime=None)
    numbers = random.sample(range(len(datasets)), len(datasets))
    with tempfile.TemporaryDirectory() as folder:
        for index, dataset in enumerate(datasets):
            frame = index // slices
            dataset.update(item(InstanceNumber=numbers[index], **MARKS[mark][0](frame, times[frame])))
            for _ in range(random.choice([1, 1, 2])):  # some were exported twice
                save(Path(folder, random.choice("ab"), f"{random.random()}-{index}-{_}"), dataset)
        image = read_image(folder)
        np.testing.assert_array_equal(image.stack(), series)
    np.testing.assert_allclose(image.grid.affine, grid.affine, atol=1e-6)
    assert image.times_s == (tuple(times) if gaps and MARKS[mark][1] else None)


@settings(max_examples=20)
@given(st.integers(1, 3), st.integers(3, 6), st.data())
def test_any_missing_inner_slice_fails(grid, frames, slices, data):
    grid = replace(grid, shape=(slices, 2, 3))
    datasets = series_datasets(np.zeros((frames, *grid.shape), np.int16), grid, [0, 10, 20])
    edge = 1 if frames == 1 else 0  # a lone volume's end leaves no gap
    del datasets[data.draw(st.integers(edge, len(datasets) - 1 - edge))]
    with tempfile.TemporaryDirectory() as folder, pytest.raises(InputError, match="slice is missing"):
        read_image(store(folder, datasets))


def test_each_slice_has_its_own_rescale(tmp_path, grid, voxels):
    datasets = series_datasets(voxels, grid, RescaleSlope=1, RescaleIntercept=-1024)
    np.testing.assert_array_equal(read_image(store(tmp_path, datasets)).frame(), voxels - 1024, strict=True)
    slopes = np.array([1, 100, 0.37, 2, 1, 1.5])
    for dataset, slope in zip(datasets, slopes, strict=True):
        dataset.RescaleSlope = slope
    expected = voxels * slopes[:, None, None] - 1024
    np.testing.assert_array_equal(read_image(store(tmp_path, datasets)).frame(), expected)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
        None,
    ],
)
def test_transfer_syntaxes_and_truncation(tmp_path, grid, voxels, syntax):
    for number, dataset in enumerate(series_datasets(voxels, grid, ImageComments="x" * 9000)):
        dataset.add_new(0x00291010, "OB", b"\xe0\x7f\x10\x00" * 9000)  # a long header, with a false pixel tag
        if syntax is None:
            del dataset.file_meta
        elif syntax.is_compressed:
            dataset.compress(syntax)
        else:
            dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(
            tmp_path / str(number), enforce_file_format=bool(syntax), implicit_vr=None if syntax else True
        )
    np.testing.assert_array_equal(read_image(tmp_path).frame(), voxels)
    whole = (tmp_path / "5").read_bytes()
    for length in (len(whole) - 30, len(whole) // 2, 200):
        (tmp_path / "5").write_bytes(whole[:length])
        with pytest.raises(InputError, match="5 is truncated"):
            read_image(tmp_path)


def test_unused_bits_and_monochrome1(tmp_path, grid):
    grid = replace(grid, shape=(1, 1, 3))
    for dtype, photometric, expected in [
        ("u2", "MONOCHROME2", [1, 4095, 5]),
        ("i2", "MONOCHROME2", [1, -1, 5]),
        ("u2", "MONOCHROME1", [4094, 0, 4090]),
    ]:
        stored = np.array([1, 0x0FFF, 0x8005], "u2").view(dtype)
        store(tmp_path, series_datasets(stored, grid, BitsStored=12, PhotometricInterpretation=photometric))
        assert read_image(tmp_path).frame().ravel().tolist() == expected


def test_enhanced_multiframe_in_any_frame_order(tmp_path, grid, voxels):
    series = np.stack([voxels, voxels + 1, voxels + 2])
    slices = series_datasets(series, grid, [0, 30, 75.5])
    order = np.random.default_rng(0).permutation(len(slices))
    dataset = series_datasets(voxels, grid, NumberOfFrames=len(slices), AcquisitionTime="090000")[0]
    dataset.PixelData = b"".join(slices[index].PixelData for index in order)
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=dataset.pop(0x00200037).value)],
            PixelMeasuresSequence=[item(PixelSpacing=dataset.pop(0x00280030).value)],
            MRTimingAndRelatedParametersSequence=[item(RepetitionTime=4.5, FlipAngle=12)],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=slices[index].ImagePositionPatient)],
            FrameContentSequence=[item(FrameAcquisitionDateTime="20200229" + slices[index].AcquisitionTime)],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=index // 6)],
        )
        for index in order.tolist()
    ]
    image = read_image(store(tmp_path, [dataset]))
    np.testing.assert_array_equal(image.stack(), [voxels, voxels + 2, voxels + 4])
    np.testing.assert_allclose(image.grid.affine, grid.affine, atol=1e-6)
    assert image.times_s == (0, 30, 75.5)
    assert (image.acquisition.repetition_time_ms, image.acquisition.flip_angle_deg) == (4.5, 12)


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
@given(st.lists(st.booleans(), min_size=6, max_size=6))
@settings(max_examples=12)
def test_nested_sequences_of_any_length_encoding(grid, voxels, syntax, undefined):
    inner = item(
        PixelSpacingCalibrationDescription="x" * 3, PixelMeasuresSequence=[item(PixelSpacing=[3, 4])]
    )
    icon = item(ReferencedImageSequence=[item(Rows=1)])
    grid = replace(grid, shape=(1, 9, 11))
    values = voxels[:1].astype(np.dtype("i2").newbyteorder("><"[syntax.is_little_endian]))
    (dataset,) = series_datasets(
        values, grid, SharedFunctionalGroupsSequence=[inner], IconImageSequence=[icon]
    )
    parts = [
        dataset["SharedFunctionalGroupsSequence"],
        inner["PixelMeasuresSequence"],
        dataset["IconImageSequence"],
    ]
    for element, flag in zip(parts, undefined[:3], strict=True):
        element.is_undefined_length = flag
    for element, flag in zip(parts, undefined[3:], strict=True):
        element.value[0].is_undefined_length_sequence_item = flag
    dataset.file_meta.TransferSyntaxUID = syntax
    with tempfile.TemporaryDirectory() as folder:
        image = read_image(store(folder, [dataset]))
        assert image.grid.spacing[1:] == (3, 4) and np.array_equal(image.frame(), voxels[:1])


def test_injection_time_and_times_that_do_not_increase(tmp_path, grid, voxels):
    series = np.stack([voxels] * 3)
    for stated, expected in [("100025", 25), ("000000", None)]:
        store(tmp_path, series_datasets(series, grid, [0, 20, 50], ContrastBolusStartTime=stated))
        assert read_image(tmp_path).acquisition.injection_time_s == expected
    for times in ([0, 50, 20], [0, 20, 20]):
        datasets = series_datasets(series, grid, times)
        for index, dataset in enumerate(datasets):
            dataset.TemporalPositionIdentifier = index // 6 + 1
        with pytest.raises(InputError, match=r"do not increase.*'times'"):
            read_image(store(tmp_path, datasets))
        assert read_image(tmp_path, times_s=[0, 1, 2]).times_s == (0, 1, 2)


def test_choosing_among_series(tmp_path, grid, voxels, lesion):
    first = write_series(tmp_path, voxels, grid, SeriesNumber=3, SeriesDescription="T1 früh")[0]
    write_seg(tmp_path / "seg", {"a": lesion}, grid, first)
    (tmp_path / "notes.txt").write_text("not DICOM")
    np.testing.assert_array_equal(read_image(tmp_path).frame(), voxels)
    write_series(tmp_path, voxels + 1, grid, [90], SeriesNumber=12, SeriesDescription="T2")
    with pytest.raises(InputError, match=r"2 series and none is chosen: 3 'T1 früh'.*, 12 'T2'"):
        read_image(tmp_path)
    for choice in ("3", "t1 FRÜH", first.SeriesInstanceUID):
        np.testing.assert_array_equal(read_image(tmp_path, series=choice).stack(), [voxels])
    assert read_image(tmp_path, series="3|12").times_s == (0, 90)
    with pytest.raises(InputError, match=r"no series '4'.*T2"):
        read_image(tmp_path, series="4")
    with pytest.raises(InputError, match=r"a mask \(SEG\), not an image"):
        read_image(tmp_path / "seg")


def test_phases_stored_as_series_of_their_own(tmp_path, grid, voxels):
    for phase, time in enumerate([0, 70, 150]):
        write_series(
            tmp_path / str(phase),
            voxels + phase,
            grid,
            [time],
            SeriesNumber=9 - phase,
            SeriesDescription="dyn",
        )
    for source in (tmp_path, [tmp_path / name for name in "012"]):
        image = read_image(source)
        assert image.times_s == (0, 70, 150)
        np.testing.assert_array_equal(image.frame(2), voxels + 2)
    with pytest.raises(InputError, match="do not increase"):
        read_image([tmp_path / name for name in "021"])


def test_dixon_images_and_scouts_are_not_taken_for_phases(tmp_path, grid, voxels):
    same = {"SeriesInstanceUID": "1.2.3", "SeriesNumber": 5}
    write_series(tmp_path, voxels, grid, ImageType=["DERIVED", "PRIMARY", "WATER"], **same)
    write_series(
        tmp_path, voxels[0], Grid((1, 9, 11)), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **same
    )
    assert "scout" in read_image(tmp_path).notes[0]
    write_series(tmp_path, voxels + 1, grid, ImageType=["DERIVED", "PRIMARY", "FAT"], **same)
    with pytest.raises(InputError, match=r"5/1.*FAT.*5/2.*WATER"):
        read_image(tmp_path)
    np.testing.assert_array_equal(read_image(tmp_path, series="5/2").stack(), [voxels])


def test_energies_are_ordered_by_kev(tmp_path, grid, voxels):
    for number, kev in enumerate([100, 40, 70]):
        energy = [item(MonoenergeticEnergyEquivalent=kev)]
        tags = {"Modality": "CT", "SeriesNumber": number, "MultienergyCTCharacteristicsSequence": energy}
        write_series(tmp_path, voxels + kev, grid, **tags)
    image = read_image(tmp_path)
    assert image.energies_kev == (40, 70, 100) and image.times_s is None
    assert (image.stack() - voxels).mean(axis=(1, 2, 3)).tolist() == [40, 70, 100]


@pytest.mark.parametrize(
    ("move", "cause"),
    [(lambda z: [0, 0, 0.6 * (z == 2)], "not evenly spaced"), (lambda z: [0, z, 0], "tilted")],
)
def test_uneven_and_tilted_stacks_fail(tmp_path, grid, voxels, move, cause):
    datasets = series_datasets(voxels, Grid(grid.shape, (4, 1, 1)))
    for z, dataset in enumerate(datasets):
        dataset.ImagePositionPatient = np.add([0, 0, 4 * z], move(z)).tolist()
    with pytest.raises(InputError, match=cause):
        read_image(store(tmp_path, datasets))


def test_a_mammogram(tmp_path, grid, voxels):
    tags = dict.fromkeys(["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])
    tags |= {"Modality": "MG", "ImagerPixelSpacing": [0.1, 0.07], "ImageLaterality": "R"}
    tags |= {"ViewCodeSequence": [item(CodeValue="399368009")]}
    image = read_image(store(tmp_path, series_datasets(voxels[0], replace(grid, shape=(1, 9, 11)), **tags)))
    assert image.grid.spacing == (1, 0.1, 0.07) and image.grid.spacing_known and not image.grid.placed
    assert (image.acquisition.laterality, image.acquisition.view) == ("R", "MLO")


def test_only_the_slices_needed_are_read_and_only_once(tmp_path, grid, voxels):
    datasets = write_series(tmp_path / "all", voxels, grid)
    image = read_image(tmp_path / "all")

    def keep_only(slices):
        shutil.rmtree(tmp_path / "all")
        for z in slices:
            save(tmp_path / "all" / f"IM{datasets[z].SOPInstanceUID[-9:]}", datasets[z])

    keep_only([2, 3])
    np.testing.assert_array_equal(image.frame(0, np.s_[2:4, 1:3, 1:3]), voxels[2:4, 1:3, 1:3])
    keep_only([0, 1, 4, 5])
    np.testing.assert_array_equal(image.frame(), voxels)
