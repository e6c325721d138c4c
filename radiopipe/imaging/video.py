"""Video clips, through the `video` extra."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from radiopipe.errors import require_extra
from radiopipe.imaging.geometry import check_size, unplaced_grid
from radiopipe.imaging.image import Box, Image
from radiopipe.imaging.lazy import Access, lazy_image


def open_video(path: Path) -> Image:
    """Open a clip as grey frames, with their times from the first."""
    require_extra("video", "Reading video", "av")
    import av

    with path.open("rb") as file, av.open(file, "r") as container:
        if not container.streams.video:
            raise EOFError("it holds no video")
        stream: Any = container.streams.video[0]
        shape = (1, stream.codec_context.height, stream.codec_context.width)
        check_size(shape, stream.frames or 1)
        packets: list[Any] = [
            (p.pts, p.dts, p.is_discard, p.is_corrupt) for p in container.demux(stream) if p.size
        ]
        # AVI counts a repeated frame without storing it, so its count is judged by the last frame's number.
        reached = packets[-1][1] + 1 if container.format.name == "avi" and packets else len(packets)
        if not packets or reached < stream.frames or any(packet[3] for packet in packets):
            raise EOFError("it ends before its last frame")
        stamps = sorted(dts if pts is None else pts for pts, dts, hidden, _ in packets if not hidden)
        times = tuple(float((stamp - stamps[0]) * stream.time_base) for stamp in stamps)
        is_video_alone = len(container.streams) == 1  # sound may go on for longer
        if is_video_alone and len(times) > 1 and not stream.frames:
            stated = (container.duration or 0) / av.time_base - float(stamps[0] * stream.time_base)
            if stated > times[-1] + 1.5 * max(np.diff(times)):
                raise EOFError("it ends before its last frame")
    player = _Player(path)
    return lazy_image(
        path, unplaced_grid(shape), len(times), player.read, Access.FRAME, 1, times_s=times, stored_2d=True
    )


class _Player:
    """Keeps its place in the clip, so that frames read in order are decoded once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames = _decode(path)
        self.next_index = 0

    def read(self, indices: Sequence[int], box: Box) -> Iterator[np.ndarray]:
        for index in indices:
            if index < self.next_index:
                self.frames, self.next_index = _decode(self.path), 0
            while self.next_index <= index:
                frame = next(self.frames, None)
                self.next_index += 1
            if frame is None:
                raise EOFError(f"frame {index} cannot be decoded")
            yield frame.to_ndarray(format="gray")[None][box].copy()


def _decode(path: Path) -> Iterator[Any]:
    import av

    with path.open("rb") as file, av.open(file, "r") as container:
        yield from container.decode(video=0)
