import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure

from radiopipe.report import charts


@pytest.mark.skipif(not charts._INSTALLED.intersection(charts._EAST_ASIAN), reason="no East Asian font")
def test_chinese_names_are_drawn_without_complaint(caplog):
    """A missing glyph is the same box for every character of a script."""
    first, second = (charts.render(charts.bar_chart("a", "", {name: 1}, "x"))[1] for name in ("转移", "良性"))
    assert first != second
    font_manager.findfont(
        font_manager.FontProperties(family=charts._STYLE["font.family"][-1:], weight="heavy")
    )
    assert not caplog.records


def test_wide_characters_leave_room_for_the_bars():
    chart = charts.bar_chart("a", "", {"淋" * 200: 1}, "x")
    chart.draw(figure := Figure(chart.size))
    assert figure.axes[0].get_position().width > 0.3
