"""The golden cases beyond the plain AB divergence and the centroids."""

import numpy as np
import pytest

from sklearn_logdet import RKHSDescriptor, pairwise_divergences
from sklearn_logdet import divergences as dv
from tests.helpers import GOLDEN, assert_golden, golden

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly2": {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1},
    "rbf": {"kernel": "rbf", "gamma": 0.25},
}


def pick(case, *names):
    return {name: case[name] for name in names}


def point(case):
    return pick(case, "alpha", "beta")


def by_object(case, divergence):
    return pairwise_divergences([case["P"]], [case["Q"]], divergence=divergence)


def multiway(case, **options):
    P, Q = ([case[f"scale_{side}"] * case[side][0], *case[side][1:]] for side in "PQ")
    return dv.multiway_divergence(P, Q, **options)


def rkhs(function, case, **options):
    rank = case.get("rank_X"), case.get("rank_Y")
    return function(
        case["X"], case["Y"], rowvar=False, rank=rank, **KERNELS[case["kernel"]], **options
    )


def shrunk(case, base):
    return by_object(case, dv.Shrunk(base, **pick(case, "tau", "power")))


MEASURES = {
    "log_spectrum": lambda c: dv.log_spectrum(c["P"], c["Q"]),
    "ab_trace": lambda c: dv.trace_divergence(c["P"], c["Q"], **point(c)),
    "ab_parameter_gradient": lambda c: dv.ab_parameter_gradient(c["P"], c["Q"], **point(c)),
    "beta_infinity": lambda c: dv.beta_divergence(c["P"], c["Q"], beta=np.inf),
    "hilbert": lambda c: dv.hilbert_distance(c["P"], c["Q"]),
    "gamma_cca": lambda c: dv.gamma_divergence(c["P"], c["Q"], **pick(c, "gamma2", "gamma1")),
    "ab_shrunk": lambda c: shrunk(c, dv.AlphaBeta(**point(c))),
    "gamma_cca_shrunk": lambda c: shrunk(c, dv.Gamma(c["gamma2"], c["gamma1"])),
    "gamma_cca_ab": lambda c: by_object(
        c, dv.Gamma(c["gamma2"], c["gamma1"], terms=dv.AlphaBeta(**point(c)))
    ),
    "gaussian_gamma": lambda c: dv.gaussian_divergence(
        c["mean_P"], c["P"], c["mean_Q"], c["Q"], **point(c)
    ),
    "multiway_ab": lambda c: multiway(c, **point(c)),
    "multiway_hilbert": lambda c: multiway(c, divergence=dv.Hilbert()),
    "multiway_riemann_squared": lambda c: 2 * multiway(c, alpha=0, beta=0),
    "rkhs_compressed_log_spectrum": lambda c: np.log(rkhs(dv.rkhs_compressed_spectrum, c)),
    "rkhs_lower_bound": lambda c: rkhs(dv.rkhs_lower_bound, c, **point(c)),
    "rkhs_lower_bound_sym1": lambda c: rkhs(dv.rkhs_lower_bound, c, **point(c), symmetrize="mean"),
    "rkhs_replace": lambda c: rkhs(
        dv.rkhs_divergence, c, **point(c), rho=c["rho"], regularization="replace"
    ),
    "rkhs_theorem3": lambda c: rkhs(dv.rkhs_approximation, c, **point(c), rho=c["rho"]),
    "rkhs_conditional_spectra": lambda c: np.concatenate(
        [*map(np.linalg.eigvalsh, rkhs(dv.rkhs_conditional_covariances, c))]
    ),
    "rkhs_scaled": lambda c: rkhs(dv.rkhs_scaled_divergence, c, **point(c)),
    "rkhs_scaled_sym1": lambda c: rkhs(dv.rkhs_scaled_divergence, c, **point(c), symmetrize="mean"),
    "rkhs_relative": lambda c: rkhs(dv.rkhs_relative_divergence, c, **point(c)),
    "rkhs_additive": lambda c: rkhs(
        dv.rkhs_divergence, c, **point(c), rho=(c["gamma"], c["mu"]), dimension=c["dim"]
    ),
    "minh": lambda c: rkhs(
        dv.minh_rkhs_divergence, c, order=c["alpha"], shift_X=c["gamma"], shift_Y=c["mu"]
    ),
    "minh_operators": lambda c: dv.minh_divergence(
        c["A"], c["B"], order=c["alpha"], shift_A=c["gamma"], shift_B=c["mu"]
    ),
    "minh_finite": lambda c: [
        by_object(c, dv.Minh(c["alpha"])).item(),
        dv.minh_divergence(c["P"], c["Q"], order=c["alpha"], shift_A=0, shift_B=0),
    ],
    "extended_logdet": lambda c: dv.extended_logdet(c["A"], c["gamma"]),
}


@pytest.mark.parametrize("what", MEASURES)
def test_golden(backend, what):
    for case in golden(what):
        assert_golden(MEASURES[what](case), case)


def test_no_golden_case_is_left_out():
    elsewhere = {"scalar", "scalar_sym1", "ab", "ab_sym1", "ab_sym2", "centroid"}
    assert sum(len(golden(what)) for what in {*MEASURES, *elsewhere}) == len(GOLDEN["cases"]) == 887


def test_golden_rkhs_through_the_descriptor(backend):
    equal_shifts = [
        {**c, "rho": c["gamma"]} for c in golden("rkhs_additive") if c["gamma"] == c["mu"]
    ]
    for case in golden("rkhs_replace") + equal_shifts:
        parameters = dict(KERNELS[case["kernel"]])
        options = {
            "regularization": "replace" if "rank_X" in case else "add",
            "rho": case["rho"],
            "rowvar": False,
        }
        descriptor = RKHSDescriptor(
            parameters.pop("kernel"), kernel_params=parameters, **options
        ).fit([case["X"]])
        X, Y = (
            descriptor.set_params(rank=case.get(f"rank_{side}")).transform([case[side]])
            for side in "XY"
        )
        assert_golden(pairwise_divergences(X, Y, **point(case)), case)
