"""Mechanisms that the whole package shares, one module each."""
