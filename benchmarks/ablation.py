"""What each part of the Auto classifier earns: python -m benchmarks.ablation [pattern].

It needs aeon for the data: see `recipes`.
"""

import re
import sys
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import sklearn_logdet as logdet
from sklearn_logdet._estimators.ensemble import on_signals, settings, stack

from . import recipes
from .spoilt import accuracy
from .timing import describe_machine, print_table

# Values of the settings that switch a rule off.
RULES = {
    "a second view in full": {"FITTED_IN_FULL": 1},
    "the pull of the weights": {"PULL_OF_CLASSES": 0},
    "the weights of blocks": {"BLOCK_EXPONENT": 0},
    "quietening the noise": {"NOISE_EXPONENT": 0},
}


def _without(table, row):
    return [other for other in table if other is not row]


def removals():
    """Yield the name of each part, and a context in which it is gone."""
    for row in on_signals.VIEWS:
        yield (
            f"View {row.__name__}",
            mock.patch.object(on_signals, "VIEWS", _without(on_signals.VIEWS, row)),
        )
    for kind in stack.MEMBERS:
        if not kind.screens:  # Without it, no view could be chosen.
            yield (
                f"Member {kind.name}",
                mock.patch.object(stack, "MEMBERS", _without(stack.MEMBERS, kind)),
            )
    for name, values in RULES.items():
        yield f"Rule: {name}", mock.patch.multiple(settings, **values)


def rows(pattern):
    tasks = {name: task() for name, task in recipes.TASKS.items()}

    def accuracies():
        return np.array([accuracy(problems, crops=False) for problems in tasks.values()])

    whole = accuracies()
    for name, removal in removals():
        if re.search(pattern, name):
            with removal:
                earned = whole - accuracies()
            yield (
                name,
                f"{earned.mean():+.2f}",
                f"{earned.max():+.1f}",
                list(tasks)[earned.argmax()],
            )


if __name__ == "__main__":
    describe_machine()
    logdet.warm_up()
    with threadpool_limits(1):
        print_table(["Part", "Earns on average", "At most", "On"], rows(" ".join(sys.argv[1:])))
