"""A DICOM file's planes: its one slice, or each frame of a multi-frame file."""

from dataclasses import dataclass

import numpy as np
from pydicom.uid import UncompressedTransferSyntaxes

from radiopipe.errors import InputError
from radiopipe.imaging.dicom.elements import Elements
from radiopipe.imaging.dicom.header import Header
from radiopipe.imaging.geometry import check_size

MAX_PLANES = 500_000  # in one file
_GROUPS = """
    PixelMeasuresSequence PlanePositionSequence PlaneOrientationSequence FrameContentSequence
    PixelValueTransformationSequence SegmentIdentificationSequence MRTimingAndRelatedParametersSequence
    MREchoSequence MRDiffusionSequence MRImageFrameTypeSequence FrameAnatomySequence TemporalPositionSequence
    CardiacSynchronizationSequence MultienergyCTCharacteristicsSequence
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
""".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False)
class Plane:
    """Frame `index` of a file. `tags` holds the file's elements, overlaid with the frame's own."""

    header: Header
    index: int
    tags: Elements

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.tags.count("Rows"), self.tags.count("Columns")

    @property
    def position(self) -> tuple[float, ...]:
        """The centre of the first pixel; empty where the file gives no position and orientation."""
        position, orientation = self.tags.numbers("ImagePositionPatient"), self.orientation
        if len(position) != 3 or not orientation:
            return ()
        if offsets := self.tags.numbers("GridFrameOffsetVector"):  # a dose grid
            normal = np.cross(orientation[:3], orientation[3:])
            return tuple(position + normal * (offsets[self.index] - offsets[0]))
        return position

    @property
    def orientation(self) -> tuple[float, ...]:
        """The directions of a row and of a column; empty if they are not given."""
        cosines = self.tags.numbers("ImageOrientationPatient")
        return cosines if len(cosines) == 6 and any(cosines) else ()


def planes_of(header: Header) -> list[Plane]:
    """Every plane of a file, once its claims are known to be within the limits."""
    tags = header.elements
    count = max(tags.count("NumberOfFrames"), 1)
    check_size((tags.count("Rows"), tags.count("Columns")))
    if count > MAX_PLANES:
        raise InputError(
            f"the header claims {count:,} frames, above the limit of {MAX_PLANES:,}. Export the file again."
        )
    bits = count * tags.count("Rows") * tags.count("Columns") * tags.count("BitsAllocated")
    if header.syntax in UncompressedTransferSyntaxes and bits > 8 * header.pixel_length:
        raise EOFError("it holds fewer pixels than its header promises")
    shared = _overlaid(tags, [tags, *tags.items("SharedFunctionalGroupsSequence")])
    if not (frames := tags.items("PerFrameFunctionalGroupsSequence")):
        return [Plane(header, index, shared) for index in range(count)]
    if len(frames) != count:
        raise ValueError(f"it has {count} frames, but describes {len(frames)}")
    return [Plane(header, index, _overlaid(shared, [frame])) for index, frame in enumerate(frames)]


def _overlaid(base: Elements, groups: list[Elements]) -> Elements:
    items = [
        item for group in groups for name in _GROUPS if name in group.raw for item in group.items(name)[:1]
    ]
    if not items:
        return base
    return Elements(base.raw | {key: raw for item in items for key, raw in item.raw.items()}, base.charset)
