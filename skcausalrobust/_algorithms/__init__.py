"""Algorithms on plain arrays, with no estimator in sight."""
