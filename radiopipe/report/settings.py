"""What the report says that the data cannot tell it."""

from pydantic import Field

from radiopipe.settings import Settings


class ReportSettings(Settings):
    """The report's wording. Lengths are bounded so that page one stays one page."""

    title: str | None = Field(None, max_length=160)
    """The title. Unset, it is made from the outcome."""
    outcome: str | None = Field(None, max_length=160)
    """What is predicted, such as "more than two metastatic axillary nodes"."""
    population: str | None = Field(None, max_length=240)
    """For whom, such as "women with T1 or T2 breast cancer, before surgery"."""
    class_names: dict[str | int, str] = Field(default_factory=dict)
    """Words for the labels, such as `{0: low burden, 1: high burden}`. Ignored unless each key is a label."""
    synthetic: bool = False
    """Say on every report and patient sheet that the data are generated."""
    word: bool = True
    """Write report.docx as well as report.html."""
