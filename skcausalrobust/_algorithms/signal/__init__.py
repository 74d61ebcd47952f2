"""Clocks, resampling and spectra of sensor recordings."""
