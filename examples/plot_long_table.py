"""
A long table
============

One row for each observation, a column that names its group, and a label. Pass a CSV file and the
names of those two columns. Without one, the Japanese vowels are laid out that way and shuffled.
"""

import argparse

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_logdet import CovarianceDescriptor, LogDetSVC, group_rows
from sklearn_logdet.datasets import load_japanese_vowels
from sklearn_logdet.plotting import EmbeddingDisplay, PairwiseDisplay

parser = argparse.ArgumentParser(description="Classify the groups of a long table.")
parser.add_argument("file", nargs="?", help="CSV file; all other columns are features")
parser.add_argument("--group", default="utterance")
parser.add_argument("--label", default="speaker")
arguments = parser.parse_args()

if arguments.file:
    table = pd.read_csv(arguments.file)
else:
    data = load_japanese_vowels()
    table = pd.DataFrame(data.X).add_prefix("cepstrum ")
    table = table.assign(utterance=data.groups, speaker=data.y[data.groups]).sample(
        frac=1, random_state=0
    )

# %%
# ``group_rows`` gives one block and one label for each group, so cross-validation splits groups.
grouped = group_rows(table, arguments.group, arguments.label)
model = make_pipeline(CovarianceDescriptor(mean="embed"), LogDetSVC())
scores = cross_val_score(model, grouped.blocks, grouped.y)
print(f"{len(table):,} rows in {len(grouped.ids)} groups: accuracy {scores.mean():.1%}")

# %%
model.fit(grouped.blocks, grouped.y)
display = EmbeddingDisplay.from_estimator(model, grouped.blocks, grouped.y)
display.ax_.set_title(f"One point for each {arguments.group}, coloured by {arguments.label}")

# %%
display = PairwiseDisplay.from_estimator(model, grouped.blocks, grouped.y)
display.figure_.suptitle(f"The kernel between all pairs, sorted by {arguments.label}")
plt.show()
