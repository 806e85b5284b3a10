"""Centroids, tangent vectors and projections: the linear algebra under the estimators."""
