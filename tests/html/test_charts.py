from askonce.html import Axis, bar_chart, line_chart

MARKUP = "<script>alert(1)</script><img src=x>{{ 7 * 7 }}"


def test_charts_place_their_points_and_escape_their_labels():
    series = {MARKUP: [(0, 0), (5, 1), (10, 0.5)], "flat": [(0, 0)]}
    lines = line_chart(series, x=Axis(MARKUP), y=Axis("y"), mark=(5, 1, MARKUP))
    assert 'points="68.0,232.0 278.0,12.0 488.0,122.0 "' in lines
    bars = bar_chart({MARKUP: 1, "b": 4})
    assert 'width="25.0%"' in bars
    assert "<script" not in lines + bars
    assert "<img" not in lines + bars
    assert "svg" in line_chart({"a": [(0, 0)]}, x=Axis("x"), y=Axis("y")) + bar_chart({"a": 0})
