"""The segments that a mask file holds, and choosing one."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from radiopipe.errors import InputError, listing


@dataclass(frozen=True)
class Segment:
    """A label's value, or a DICOM segment's or contour's number. `layer` is set where a file has several."""

    value: float
    name: str = ""
    layer: int | None = None

    @property
    def choice(self) -> str:
        """The text that chooses it by number."""
        value = f"{self.value:.0f}" if self.value % 1 == 0 else f"{self.value:.6g}"
        return value if self.layer is None else f"{value} in layer {self.layer}"

    def __str__(self) -> str:
        return f"{self.choice} ({self.name})" if self.name else self.choice


def choose_segment(segments: Sequence[Segment], choice: str | None) -> Segment:
    """The one segment that a name, a value, `layer L` or `VALUE in layer L` means, or the only one."""
    if not segments:
        raise InputError("the mask is empty. Draw it again, or take the case out of the manifest.")
    matches = list(segments) if choice is None else _matching(segments, choice.strip())
    if len(matches) == 1:
        return matches[0]
    if choice is None:
        problem = f"the mask holds {len(segments)} segments and none is chosen"
    elif matches:
        problem = f"segment '{choice}' could be any of"
    else:
        problem = f"the mask has no segment '{choice}'. It holds"
    raise InputError(
        f"{problem}: {listing(matches or segments, 30)}. Give the value or name of one in the manifest's "
        "'segment' column."
    )


def _matching(segments: Sequence[Segment], choice: str) -> list[Segment]:
    named = [segment for segment in segments if segment.name.strip() == choice]
    named = named or [segment for segment in segments if segment.name.strip().casefold() == choice.casefold()]
    parts = re.fullmatch(r"(.*?)\s*(?:(?:in )?layer (\d+))?", choice, re.IGNORECASE | re.DOTALL)
    if parts is None or not choice:
        return []
    value, layer = parts.groups()
    numbered = [
        segment
        for segment in segments
        if (layer is None or int(layer) == (segment.layer or 0))
        and (not value or _equals(value, segment.value))
    ]
    return list(dict.fromkeys(named + numbered))


def _equals(text: str, value: float) -> bool:
    try:
        top, _, bottom = text.replace(",", ".").partition("/")
        number = float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        return False
    return number == value or (value % 1 != 0 and math.isclose(number, value, rel_tol=1e-3))
