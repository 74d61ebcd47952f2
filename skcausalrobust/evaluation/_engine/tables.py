"""From held-out scores to the frames of a report."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..._core.aliases import Masks
from . import intervals, pooling
from .characteristics import environment_table
from .fitting import check_some_score, mean_of
from .intervals import UNKNOWN, BootstrappedScores, Estimate
from .scoring import FAILED, OK, UNDEFINED, Metric
from .study import Study

BETTER, WORSE, NO_EVIDENCE = "better", "worse", "no evidence of a difference"
NOT_COMPARED = "not compared"


class Results:
    """A study's outcomes under one score, for the environments that were held out."""

    def __init__(self, study: Study, metric: Metric) -> None:
        self.metric, self.data, self.alpha = metric, study.data, study.alpha
        self.baseline, self.constant = study.baseline, study.constant
        self.tested = study.tested
        self.is_early, self.frozen = study.is_early, study.frozen
        self.is_external = study.is_external
        #: One outside cohort is all that the report is about.
        self.is_cohort = self.is_external and len(self.tested) == 1
        self.labels = self.data.environments.labels[self.tested]
        self.held_out = {name: study.held_out(name, metric) for name in study.parts}
        own = [name for name in study.parts if name != study.constant]
        self.rivals = [name for name in own if name != study.baseline]
        folds = {name: study.folds(name, metric) for name in study.parts}
        self.shuffled = {n: mean_of([fold.score for fold in folds[n]]) for n in folds}
        self.seen = {name: study.seen(name, metric, folds[name]) for name in folds}

    @cached_property
    def too_small(self) -> Masks:
        """The environments that count in neither the mean nor the worst score."""
        scores = self.bootstrapped(self.baseline)
        marked, late = np.zeros_like(self.is_early), ~self.is_early
        by_class = self.metric.meaning.by_class
        marked[late] = pooling.too_small(scores.take(late), by_class, self.alpha)
        return marked

    def bootstrapped(self, name: str) -> BootstrappedScores:
        outcomes = self.held_out[name]
        return BootstrappedScores(
            np.array([outcome.score.value for outcome in outcomes]),
            np.array([outcome.resampled for outcome in outcomes]),
            np.array([outcome.n_units for outcome in outcomes]),
            np.array([outcome.exact for outcome in outcomes]),
            self.metric.meaning.limits,
        )

    def alpha_for(self, name: str) -> float:
        """Share alpha, so that trying more rivals does not find more false winners."""
        return self.alpha / (len(self.rivals) if name in self.rivals else 1)

    def status(self, name: str) -> str:
        statuses = {outcome.score.status for outcome in self.held_out[name]}
        return FAILED if FAILED in statuses else OK if OK in statuses else UNDEFINED


def report_tables(results: Results) -> dict[str, Any]:
    own = [each for name, each in results.held_out.items() if name != results.constant]
    check_some_score([part.score for each in own for part in each], results.metric)
    others = [name for name in results.held_out if name != results.baseline]
    return {
        "summary": _by_estimator({n: _summary(results, n) for n in results.held_out}),
        "differences": _by_estimator({n: difference(results, n) for n in others}),
        "scores": _scores(results),
        "environments": environment_table(results.data).iloc[results.tested],
        "problems": _problems(results),
    }


def _by_estimator(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    index = pd.Index(list(rows), name="estimator", tupleize_cols=False)
    frame = pd.DataFrame(list(rows.values()), index=index, dtype=object)
    # Beside a failed estimator's None, integer labels would become floats.
    return frame.apply(
        lambda part: part if part.name == "worst_environment" else part.infer_objects()
    )


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))


def _summary(results: Results, name: str) -> dict[str, Any]:
    scores, alpha = results.bootstrapped(name), results.alpha
    defined = np.isfinite(scores.values)
    if (defined & ~results.is_early).any():
        defined &= ~results.is_early
    counted = defined & ~results.too_small
    counted = counted if counted.any() else defined
    mean = worst = UNKNOWN
    pooled, worst_environment = pooling.PooledScore(UNKNOWN), None
    # No mean of the fits that survived: the failures may be the hardest environments.
    if results.status(name) == OK:
        pooled = pooling.pool_scores(scores.take(defined), alpha)
        scores = scores.take(counted)
        worst_environment = results.labels[counted].tolist()[scores.values.argmin()]
        mean = intervals.mean_score(scores, alpha)
        worst = intervals.worst_score(scores, alpha)
        if results.is_cohort:
            mean, pooled = worst, pooling.PooledScore(worst)
        mean, pooled = _agreeing(mean, pooled)
    shuffled = results.shuffled[name].value
    return {
        **_columns("mean", mean),
        **_columns("worst", worst),
        "worst_environment": worst_environment,
        **_columns("pooled", pooled.mean),
        "next_low": pooled.next_low,
        "next_high": pooled.next_high,
        "shuffled": shuffled,
        "seen": results.seen[name][counted].mean() if defined.any() else np.nan,
        "drop": shuffled - mean.value,
        "worst_drop": shuffled - worst.value,
        "fit_time": np.mean([outcome.fit_time for outcome in results.held_out[name]]),
        "n_scored": int(defined.sum()),
        "status": results.status(name),
    }


def _agreeing(
    mean: Estimate, pooled: pooling.PooledScore
) -> tuple[Estimate, pooling.PooledScore]:
    """The mean of all sites is no less certain than the score of one more.

    Its own interval weighs a small site like a large one, and can be the wider.
    """
    if np.isnan(pooled.next_low):
        return mean, pooled
    low, high = min(pooled.next_low, mean.value), max(pooled.next_high, mean.value)
    mean = Estimate(mean.value, max(mean.low, low), min(mean.high, high))
    return mean, pooling.PooledScore(pooled.mean, low, high)


def difference(results: Results, name: str) -> dict[str, Any]:
    ours, theirs = results.bootstrapped(name), results.bootstrapped(results.baseline)
    both = np.isfinite(ours.values - theirs.values) & ~results.is_early
    ours, theirs = ours.take(both), theirs.take(both)
    # Two ways to compute one model differ by rounding, often all in one direction.
    tie = 1e-6 * np.abs(theirs.values).min(initial=np.inf)
    differences = ours.values - theirs.values
    differences[np.abs(differences) <= tie] = 0
    mean = worst = UNKNOWN
    pvalue = np.nan
    if both.any() and results.status(name) == results.status(results.baseline) == OK:
        alpha = results.alpha_for(name)
        sizes = results.data.environments.sizes[results.tested][both]
        mean, pvalue = pooling.pool_differences(
            differences, ours.resampled - theirs.resampled, sizes, alpha
        )
        pvalue *= results.alpha / alpha
        worst = Estimate(0.0, 0.0, 0.0)
        if differences.any():
            counted = ~results.too_small[both] | results.too_small[both].all()
            worst = intervals.worst_difference(
                ours.take(counted), theirs.take(counted), alpha
            )
        if results.is_cohort:
            mean, pvalue = worst, worst.pvalue(0, alpha) * results.alpha / alpha
        pvalue = min(pvalue, 1.0)
    return {
        **_columns("mean", mean),
        "p_value": pvalue,
        "verdict": _judge(mean),
        **_columns("worst", worst),
        "worst_verdict": _judge(worst),
        "n_better": int((differences > 0).sum()),
        "n_worse": int((differences < 0).sum()),
    }


def _judge(change: Estimate) -> str:
    if np.isnan(change.value):
        return NOT_COMPARED
    if change.low > 0:
        return BETTER
    return WORSE if change.high < 0 else NO_EVIDENCE


def _scores(results: Results) -> pd.DataFrame:
    baseline = results.bootstrapped(results.baseline)
    frames = []
    for name, outcomes in results.held_out.items():
        scores = results.bootstrapped(name)
        low, high = scores.bounds(results.alpha)
        least, most = intervals.paired_bounds(scores, baseline, results.alpha_for(name))
        is_rival = name != results.baseline
        columns = {
            "score": scores.values,
            "low": low,
            "high": high,
            "seen": results.seen[name],
            "difference": scores.values - baseline.values,
            "difference_low": least if is_rival else 0 * scores.values,
            "difference_high": most if is_rival else 0 * scores.values,
            "fit_time": [outcome.fit_time for outcome in outcomes],
            "status": [outcome.score.status for outcome in outcomes],
            "detail": [outcome.score.detail for outcome in outcomes],
        }
        frames.append(pd.DataFrame(columns))
    index = estimator_index(list(results.held_out), results.labels)
    return pd.concat(frames).set_axis(index)


def other_scores(results: Results, label: str) -> dict[str, pd.DataFrame]:
    """Return a further score's columns for the summary and for the scores."""
    names = [label, f"{label}_low", f"{label}_high"]
    summary = _by_estimator({n: _summary(results, n) for n in results.held_out})
    too_few = (summary["n_scored"] < 3) & (not results.is_cohort)
    summary.loc[too_few, ["mean_low", "mean_high"]] = np.nan
    return {
        "summary": summary[["mean", "mean_low", "mean_high"]].set_axis(names, axis=1),
        "scores": _scores(results)[["score", "low", "high"]].set_axis(names, axis=1),
    }


def estimator_index(names: list[Any], labels: pd.Index) -> pd.MultiIndex:
    # Levels in this order, with rising codes, spare lookups a warning about sorting.
    return pd.MultiIndex(
        levels=[pd.Index(names, tupleize_cols=False), labels],
        codes=np.divmod(np.arange(len(names) * len(labels)), len(labels)),
        names=["estimator", "environment"],
    )


def _problems(results: Results) -> pd.DataFrame:
    places = [*results.labels.tolist(), "the shuffled split"]
    rows = []
    for name, outcomes in results.held_out.items():
        scores = [*(outcome.score for outcome in outcomes), results.shuffled[name]]
        rows += [
            (name, place, score.status, score.detail)
            for place, score in zip(places, scores, strict=True)
            if score.status != OK and not (results.is_external and score is scores[-1])
        ]
    return pd.DataFrame(rows, columns=["estimator", "environment", "status", "detail"])
