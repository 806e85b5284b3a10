"""Draw the speed table of docs/performance.md: python -m benchmarks.figure."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parent.parent / "docs"


def speed():
    table = (DOCS / "performance.md").read_text("utf-8").split("## Whole jobs")[1].split("\n## ")[0]
    rows = [line.split("|")[1:5] for line in re.findall(r"^\| .*\d \|$", table, re.MULTILINE)]
    names, ours, theirs, ratios = zip(*rows, strict=True)
    places = np.arange(len(rows))
    figure, ax = plt.subplots(figsize=(7.5, 4.4), layout="constrained")
    bars = ax.barh(places - 0.2, np.array(ours, float), 0.38, label="sklearn_logdet")
    ax.barh(places + 0.2, np.array(theirs, float), 0.38, color="silver", label="pyRiemann")
    ax.bar_label(bars, [f"{ratio.strip()}× as fast" for ratio in ratios], padding=3, size=8)
    ax.set_yticks(places, [name.strip() for name in names])
    ax.invert_yaxis()
    ax.set_xlabel("Seconds")
    ax.set_title("Whole scripts from start to exit, one thread each", size=11)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    speed()
