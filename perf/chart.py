#!/usr/bin/env python3
"""Draws the speed-ups in a page's tables, so that the figures stand in one place.

    chart.py docs/performance.md docs/speed-up.svg

Each section gets a panel if it has a table with the column "one thread", and perhaps "two".
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLUMNS = {"one thread": "tab:blue", "two": "lightsteelblue"}
Row = dict[str, str]


def rows_of(section: str) -> list[Row]:
    for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE):
        header, _, *lines = (
            [cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()
        )
        if "one thread" in header:
            return [dict(zip(["name", *header[1:]], line, strict=True)) for line in lines]
    return []


def draw(axes: Axes, title: str, rows: list[Row]) -> None:
    for offset, (column, colour) in zip((-0.2, 0.2), COLUMNS.items(), strict=True):
        cells = {i + offset: row[column] for i, row in enumerate(rows) if row.get(column)}
        widths = [float(cell.removesuffix("x")) - 1 for cell in cells.values()]
        bars = axes.barh(list(cells), widths, 0.4, left=1, color=colour, label=column)
        axes.bar_label(bars, list(cells.values()), padding=3, fontsize=7)
    axes.set_title(title, loc="left", fontsize=10)
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(1, color="black", linewidth=1)


def main(page: Path, chart: Path) -> None:
    sections = (section.split("\n", 1) for section in page.read_text().split("\n## "))
    panels = {title: rows for title, text in sections if (rows := rows_of(text))}
    heights = [len(rows) for rows in panels.values()]
    figure = Figure(figsize=(7, 1.5 + 0.28 * sum(heights)), layout="constrained")
    column = figure.subplots(len(panels), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for axes, (title, rows) in zip(column, panels.items(), strict=True):
        draw(axes, title, rows)
    column[0].legend(loc="lower right", fontsize=8)
    column[-1].set_xscale("log", base=2)
    column[-1].set_xlim(2 / 3, 1.6 * column[-1].get_xlim()[1])
    column[-1].xaxis.set_major_formatter("{x:g}x")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sluice"}):
        figure.savefig(chart, metadata={"Date": None})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
