"""The measures between two sets of points in a kernel's feature space."""

from functools import partial

import numpy as np

from sklearn_logdet import divergences as dv

from .. import baselines
from .checks import (
    GENERAL,
    NUMPY,
    close,
)

GAMMA, RHO, RANK = 0.2, 1e-4, 5


def rkhs_cases(n_times):
    X, Y = np.random.default_rng(0).standard_normal((2, 4, n_times))
    spans = partial(baselines.rkhs_spans, X.T, Y.T, GAMMA, RANK)

    def exact():
        return baselines.rkhs_pairs([X, Y], GAMMA, RHO)[0, 1]

    def compressed():
        _, y, cross = spans()
        return np.linalg.svd(cross / y, compute_uv=False)[::-1] ** 2

    def conditional(rho=0.0):
        x, y, cross = spans()
        cross = np.sqrt(1 - rho / x)[:, None] * cross * np.sqrt(1 - rho / y)
        sides = [(x, y, cross), (y, x, cross.T)]
        return np.array([np.diag(a - rho - rho**2 / b) - c / b @ c.T for a, b, c in sides])

    def approximation():
        return baselines.ab_sum(np.log(np.linalg.eigvalsh(conditional(RHO)) / RHO), 0.5, 0.5).sum()

    def same_spectra(ours, theirs):
        close()(np.linalg.eigvalsh(ours), np.linalg.eigvalsh(theirs))

    ranked = {"rank": RANK}
    for function, options, plain, check in [
        (dv.rkhs_divergence, {"rho": RHO}, exact, close()),
        (dv.minh_rkhs_divergence, {"shift_X": RHO, "shift_Y": RHO}, exact, close()),
        (dv.rkhs_compressed_spectrum, ranked, compressed, close()),
        (
            dv.rkhs_lower_bound,
            ranked | GENERAL,
            lambda: baselines.ab_sum(np.log(compressed())),
            close(),
        ),
        (dv.rkhs_conditional_covariances, ranked, conditional, same_spectra),
        (dv.rkhs_approximation, ranked | {"rho": RHO}, approximation, close()),
        (dv.rkhs_scaled_divergence, ranked, lambda: conditional()[0].trace(), close()),
        (
            dv.rkhs_relative_divergence,
            ranked,
            lambda: np.linalg.slogdet(conditional())[1].sum(),
            close(),
        ),
    ]:
        yield (
            function.__name__,
            partial(function, X, Y, gamma=GAMMA, **options),
            NUMPY,
            plain,
            check,
        )
