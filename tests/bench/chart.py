"""Draws the comparison as an SVG that reads well on light and dark pages."""

from compare import MEASURES, PEERS

TITLES = {
    "start-1": "Start 1 plugin",
    "start-50": "Start 50 plugins",
    "enable": "Enable and call",
    "memory-1": "Memory, 1 plugin",
    "memory-50": "Memory, 50 plugins",
    "call": "One call",
    "call-4mb": "One 4 MB call",
    "pipelined": "Pipelined calls",
    "spawn": "Spawn and wait",
    "stream": "Agent events",
}
COLUMNS, PANEL_WIDTH, PANEL_HEIGHT, BAR_WIDTH = 5, 184, 108, 80
STYLE = """<style>
text { font: 11px system-ui, sans-serif; fill: #7d8590 } .title { font-weight: 600; font-size: 12px }
rect { fill: #7d8590; opacity: .45 } rect.plugd { fill: #2f81f7; opacity: 1 } text.plugd { fill: #2f81f7; font-weight: 600 }
</style>"""


def draw(table: dict[str, dict[str, float]]) -> str:
    table = {measure: table[measure] for measure in TITLES}
    panels = [draw_panel(index, measure, costs) for index, (measure, costs) in enumerate(table.items())]
    size = f"{COLUMNS * PANEL_WIDTH} {-(-len(table) // COLUMNS) * PANEL_HEIGHT}"
    title = "<title>plugd beside Node, Deno and Bun. Shorter is better.</title>"
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}">', title, STYLE, *panels, "</svg>\n"])


def draw_panel(index: int, measure: str, costs: dict[str, float]) -> str:
    row, column = divmod(index, COLUMNS)
    unit = MEASURES[measure][0].split("/")[0].replace("us", "µs")
    parts = [f'<g transform="translate({column * PANEL_WIDTH} {row * PANEL_HEIGHT})">']
    parts.append(f'<text class="title" y="14">{TITLES[measure]} ({unit})</text>')
    for line, name in enumerate(["plugd", *sorted(PEERS, key=costs.__getitem__)]):
        cost, top = costs[name], 24 + line * 17
        width = max(1, cost / max(costs.values()) * BAR_WIDTH)
        label = f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"
        parts.append(f'<text class="{name}" y="{top + 10}">{name if name == "plugd" else name.title()}</text>')
        parts.append(f'<rect class="{name}" x="40" y="{top}" width="{width:.1f}" height="12" rx="2"/>')
        parts.append(f'<text class="{name}" x="{44 + width:.1f}" y="{top + 10}">{label}</text>')
    return "".join([*parts, "</g>"])
