"""Line charts as inline SVG, styled by the report's style sheet."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT = 480, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 462, 12, 274


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]
    """The first and the last are its ends. A value beyond an end is drawn there."""
    unit: str = "%"
    logarithmic: bool = False

    def share(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        return (
            math.log(value / low) / math.log(high / low) if self.logarithmic else (value - low) / (high - low)
        )

    def text(self, tick: float) -> str:
        return f"{tick:,.10g}{self.unit}"


def round_ticks(top: float) -> list[float]:
    """From 0 to `top` or a little beyond, in at most six steps."""
    power = 10.0 ** math.floor(math.log10(top / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if 6 * power * factor >= top)
    return [step * i for i in range(math.ceil(top / step) + 1)]


class Chart:
    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        self._title, self._x, self._y = title, x, y
        self._marks: list[str] = []
        self._legend: dict[str, str] = {}

    def line(self, xs: Iterable[float], ys: Iterable[float], style: str, name: str = "") -> None:
        # Points that fall on one pixel are drawn once, which bounds the page for any length of stream.
        points = dict.fromkeys("{:.0f},{:.0f}".format(*self._at(x, y)) for x, y in zip(xs, ys, strict=True))
        self._marks.append(f'<polyline class="{style}" points="{" ".join(points)}"/>')
        if name:
            self._legend[name] = f"line {style}"

    def dot(self, x: float, y: float, tip: str, radius: float = 5, name: str = "") -> None:
        left, top = self._at(x, y)
        self._marks.append(
            f'<circle cx="{left:.1f}" cy="{top:.1f}" r="{radius:.1f}"><title>{escape(tip)}</title></circle>'
        )
        if name:
            self._legend[name] = "dot"

    def html(self, caption: str) -> str:
        keys = "".join(
            f'<span><i class="{kind}"></i>{escape(name)}</span>' for name, kind in self._legend.items()
        )
        return (
            f'<figure class="card"><h2>{escape(self._title)}</h2><div class="legend">{keys}</div>'
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(self._title)}">'
            f"{self._frame()}{''.join(self._marks)}</svg><figcaption>{escape(caption)}</figcaption></figure>"
        )

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return _LEFT + self._x.share(x) * (_RIGHT - _LEFT), _BOTTOM - self._y.share(y) * (_BOTTOM - _TOP)

    def _frame(self) -> str:
        parts = []
        for tick in self._x.ticks:
            left, _ = self._at(tick, 0)
            parts.append(f'<path class="grid" d="M{left:.0f} {_TOP}V{_BOTTOM}"/>')
            parts.append(f'<text x="{left:.0f}" y="{_BOTTOM + 18}">{self._x.text(tick)}</text>')
        for tick in self._y.ticks:
            _, top = self._at(0, tick)
            parts.append(f'<path class="grid" d="M{_LEFT} {top:.0f}H{_RIGHT}"/>')
            parts.append(f'<text class="end" x="{_LEFT - 8}" y="{top + 4:.0f}">{self._y.text(tick)}</text>')
        parts.append(f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_HEIGHT - 6}">{escape(self._x.title)}</text>')
        turned = f"translate(12 {(_TOP + _BOTTOM) // 2}) rotate(-90)"
        parts.append(f'<text transform="{turned}">{escape(self._y.title)}</text>')
        return "".join(parts)
