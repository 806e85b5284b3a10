"""Divergence objects for ``divergence=``, and the named measures of both papers.

Equation numbers are those of Cichocki, Cruces and Amari (2015), unless marked as Minh's.
"""

from .._utils.storage import publish
from ._alpha_beta.divergence import AlphaBeta
from ._bures_wasserstein import BuresWasserstein
from ._euclidean import Euclidean
from ._gaussian import (
    gaussian_bhattacharyya,
    gaussian_cauchy_schwarz,
    gaussian_divergence,
    gaussian_kullback_leibler,
    gaussian_renyi,
)
from ._interface import Divergence, LowerBound
from ._log_euclidean import LogEuclidean
from ._minh import Minh, extended_logdet, extended_trace, minh_divergence, minh_rkhs_divergence
from ._named import (
    ab_parameter_gradient,
    alpha_divergence,
    beta_divergence,
    bhattacharyya_distance,
    eigenvalue_bounds,
    gamma_divergence,
    hilbert_distance,
    itakura_saito_divergence,
    jeffreys_divergence,
    log_spectrum,
    multiway_divergence,
    power_divergence,
    riemannian_distance,
    s_divergence,
    stein_loss,
    trace_divergence,
)
from ._rkhs import (
    rkhs_approximation,
    rkhs_compressed_spectrum,
    rkhs_conditional_covariances,
    rkhs_divergence,
    rkhs_lower_bound,
    rkhs_relative_divergence,
    rkhs_scaled_divergence,
)
from ._spectral import BetaInfinity, Gamma, Hilbert, Shrunk, SpectralDivergence
from ._trace import Trace

__all__ = [
    "AlphaBeta",
    "BetaInfinity",
    "BuresWasserstein",
    "Divergence",
    "Euclidean",
    "Gamma",
    "Hilbert",
    "LogEuclidean",
    "LowerBound",
    "Minh",
    "Shrunk",
    "SpectralDivergence",
    "Trace",
    "ab_parameter_gradient",
    "alpha_divergence",
    "beta_divergence",
    "bhattacharyya_distance",
    "eigenvalue_bounds",
    "extended_logdet",
    "extended_trace",
    "gamma_divergence",
    "gaussian_bhattacharyya",
    "gaussian_cauchy_schwarz",
    "gaussian_divergence",
    "gaussian_kullback_leibler",
    "gaussian_renyi",
    "hilbert_distance",
    "itakura_saito_divergence",
    "jeffreys_divergence",
    "log_spectrum",
    "minh_divergence",
    "minh_rkhs_divergence",
    "multiway_divergence",
    "power_divergence",
    "riemannian_distance",
    "rkhs_approximation",
    "rkhs_compressed_spectrum",
    "rkhs_conditional_covariances",
    "rkhs_divergence",
    "rkhs_lower_bound",
    "rkhs_relative_divergence",
    "rkhs_scaled_divergence",
    "s_divergence",
    "stein_loss",
    "trace_divergence",
]
publish(globals())
