"""The mathematics of censored times, as functions on arrays of ``RECORD``."""
