"""A chart of grouped, horizontal bars as SVG. It brings its own background, for dark pages."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

# Told apart by lightness as well as by hue.
COLOURS = ["#d9480f", "#1c4f8c", "#74a9dd", "#9aa0a6"]
INK, FAINT_INK, PAPER = "#1f2328", "#59636e", "#ffffff"
WIDTH, MARGIN, BARS_LEFT, LONGEST_BAR = 720, 20, 150, 480
LEGEND_TOP, BARS_TOP = 66, 98
BAR_HEIGHT, BAR_PITCH, GROUP_GAP = 12, 14, 12
CHARACTER_WIDTH = 6.6


@dataclass(frozen=True)
class Bar:
    length: float
    label: str


@dataclass(frozen=True)
class Group:
    title: str
    bars: list[Bar | None]  # One for each series.


def add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    spelled = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    SubElement(parent, tag, spelled).text = text


def add_legend(svg: Element, series: list[tuple[str, str]]) -> None:
    x = MARGIN
    for name, colour in series:
        add(svg, "rect", x=x, y=LEGEND_TOP, width=BAR_HEIGHT, height=BAR_HEIGHT, fill=colour)
        add(svg, "text", name, x=x + BAR_HEIGHT + 6, y=LEGEND_TOP + BAR_HEIGHT - 2)
        x += round(len(name) * CHARACTER_WIDTH) + BAR_HEIGHT + 2 * MARGIN


def add_group(svg: Element, group: Group, top: int, scale: float) -> int:
    """Gives the height that it took."""
    bars = [(bar, colour) for bar, colour in zip(group.bars, COLOURS, strict=False) if bar]
    height = len(bars) * BAR_PITCH
    add(svg, "text", group.title, x=BARS_LEFT - 10, y=top + height // 2 + 3, text_anchor="end")
    for index, (bar, colour) in enumerate(bars):
        y, width = top + index * BAR_PITCH, max(round(bar.length * scale), 1)
        add(svg, "rect", x=BARS_LEFT, y=y, width=width, height=BAR_HEIGHT, fill=colour)
        add(svg, "text", bar.label, x=BARS_LEFT + width + 6, y=y + BAR_HEIGHT - 2, font_size=11)
    return height + GROUP_GAP


def draw(title: str, subtitle: str, series: list[str], groups: list[Group]) -> str:
    font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "13"}
    svg = Element("svg", font, xmlns="http://www.w3.org/2000/svg", role="img", fill=INK)
    add(svg, "title", title)
    add(svg, "rect", width="100%", height="100%", rx=6, fill=PAPER)
    add(svg, "text", title, x=MARGIN, y=30, font_size=16, font_weight="bold")
    add(svg, "text", subtitle, x=MARGIN, y=50, fill=FAINT_INK)
    shown = [i for i in range(len(series)) if any(group.bars[i] for group in groups)]
    add_legend(svg, [(series[i], COLOURS[i]) for i in shown])

    scale = LONGEST_BAR / max(bar.length for group in groups for bar in group.bars if bar)
    height = BARS_TOP
    for group in groups:
        height += add_group(svg, group, height, scale)
    svg.attrib |= {"width": str(WIDTH), "height": str(height), "viewBox": f"0 0 {WIDTH} {height}"}
    indent(svg)
    return tostring(svg, "unicode") + "\n"
