"""Draw the speed table of docs/performance.md: python -m benchmarks.figure."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parent.parent / "docs"


def speed():
    table = (DOCS / "performance.md").read_text("utf-8").split("## All pairs")[1].split("\n## ")[0]
    rows = [
        line.replace(",", "").split("|")[1:6]
        for line in re.findall(r"^\| \d.*", table, re.MULTILINE)
    ]
    sizes, _, general, _, direct = np.array(rows[:5], dtype=float).T
    figure, ax = plt.subplots(figsize=(7.5, 3.6), layout="constrained")
    for shift, ratios, label in [
        (-0.2, general, 'Any (alpha, beta), against "riemann"'),
        (0.2, direct, '(0.5, 0.5), against "logdet"'),
    ]:
        bars = ax.bar(np.arange(5) + shift, ratios - 1, 0.38, bottom=1, label=label)
        ax.bar_label(bars, [f"{ratio:,.{int(ratio < 10)}f}×" for ratio in ratios], padding=2)
    ax.set(yscale="log", ylim=(1, 6000), xlabel="Matrix size", ylabel="Times as fast as pyRiemann")
    ax.set_title("All pairs, one thread each, validation included", size=11)
    ax.set_xticks(range(5), [f"{n:.0f} × {n:.0f}" for n in sizes])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    speed()
