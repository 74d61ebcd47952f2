"""Scores, intervals, splits and tests behind the evaluation tools."""
