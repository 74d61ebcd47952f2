"""The result of a comparison."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from .._engine.choosing import choose_metrics, with_scorers_event
from .._engine.predicted import calibration_tables
from .._engine.scoring import Metric
from .._engine.study import Study
from .findings import Findings
from .layout import ReportLayout
from .page import as_fragment, as_page
from .plot import RobustnessDisplay
from .text import as_text
from .writing import Context, write_findings


@dataclass(frozen=True, repr=False, eq=False)
class RobustnessReport(Findings):
    """How estimators fared in held-out environments, as :func:`compare` returns it.

    Print it, show it in a notebook, plot it or write it as a page. In the frames,
    higher scores are better, as everywhere in scikit-learn; text and plots show a loss
    without its minus sign. The report holds the target and the predictions, but no
    rows of features and no fitted model. Its page holds no rows at all.

    Attributes
    ----------
    summary : DataFrame
        One row per estimator. ``mean`` and ``worst`` are over held-out environments,
        each with ``_low`` and ``_high``; ``worst_environment`` names the worst.
        An environment so small that its score is mostly chance counts in neither.
        Going forward, no figure counts a period whose model was trained on one period,
        or on under a third as many as the last.
        ``pooled`` is the random-effects estimate of the typical score, and
        ``next_low`` and ``next_high`` bound the true score of one more environment,
        if there are three. Each further score adds its mean, ``_low`` and ``_high``.
        ``shuffled`` is an ordinary cross-validation's score, and ``drop`` and
        ``worst_drop`` are how far the mean and the worst fall short of it. ``seen``
        is that split's mean score within environments, so ``seen - mean`` is the cost
        of an environment being new; it is NaN if the scorer is a plain function.
        ``fit_time`` is in seconds per fit, ``n_scored`` counts environments, and
        ``status`` is "ok", "undefined" or "failed". One failure leaves no mean.
    differences : DataFrame
        Each other estimator less the baseline, paired by environment. ``mean`` is
        pooled by random effects, and has
        ``_low``, ``_high``, a ``p_value`` and a ``verdict``: "better", "worse", "no
        evidence of a difference" or "not compared". ``worst`` is the difference of
        the worst scores, with its interval and ``worst_verdict``. ``n_better`` and
        ``n_worse`` count environments. Tests and intervals are corrected for the
        number of estimators.
    scores : DataFrame
        By estimator and environment: ``score`` with ``low`` and ``high``, the shuffled
        split's score there (``seen``), ``difference`` from the baseline with ``_low``
        and ``_high``, ``fit_time``, ``status`` and its ``detail``; then further scores.
    environments : DataFrame
        Each environment's size, and its class shares, or the mean and spread of y, or
        its events, follow-up and Kaplan-Meier ``risk`` by the horizon.
    characteristics : DataFrame
        For the first 50 features of a dense table, with a column for each environment:
        the mean and spread or the commonest labels' shares, and the share missing.
    shifts, feature_shifts : DataFrame
        What differs between the environments, as in :class:`ShiftReport`.
    shortcut_effects : DataFrame
        Each shortcut's effect in each environment, as :func:`find_shortcuts` gives it.
    calibration : DataFrame
        By estimator and environment, each with ``_low`` and ``_high``:
        ``observed_expected``, ``bias`` (observed less predicted), ``intercept``,
        ``slope`` and ``observed``; then ``expected``, and the tests ``level_p_value``
        and ``slope_p_value``. Intercept and slope are in log odds, or for censored
        times in log hazards; for regression the intercept is the bias. Past two
        classes, the event is that the most probable class is right. NaN for a model
        with no probabilities.
    pooled_calibration : DataFrame
        By estimator and measure: the random-effects estimate, its interval, the range
        for the next environment, ``tau`` and ``i_squared``.
    calibration_curves : DataFrame
        Points on each environment's smooth curve of ``observed`` against ``expected``,
        with the ``low`` and ``high`` edges of its band.
    net_benefit : DataFrame
        For an event: by risk threshold, for each estimator and for treating all.
    net_benefit_by_environment : DataFrame
        The same in each environment, with ``low`` and ``high``.
    staleness : DataFrame
        Each estimator's mean score by ``periods_ahead`` of its training, always in the
        same last periods. Empty unless five or more periods were taken forward.
    predictions : DataFrame
        By estimator and row position: the ``environment``, the ``split`` that held it
        out, ``y_true``, ``y_pred``, and the ``probability`` and ``decision`` of the
        second class or of each. Censored times have ``event``, ``time`` and ``risk``.
    problems : DataFrame
        Every failed fit and undefined score, with its reason.
    answers : dict of str to str
        The three questions at the top of the page, with their answers.
    verdict : str
        The findings in words, one to a line.
    notes : tuple of str
        What failed, what is undefined, and what limits the findings.
    next_steps : tuple of str
        What to do next.
    scoring : str
        The name of the first score.
    event : str
        What the calibration and the net benefit are about.
    baseline : str
        The estimator that the others were tested against.
    constant : str
        The name of the constant predictor's row.
    confidence_level : float
        The level of the intervals.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from skcausalrobust import compare
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, site = make_shifted_child(200, child_noise=[0.2, 0.5, 3], random_state=0)
    >>> report = compare({"pooled": LinearRegression()}, X, y, groups=site)
    >>> report.summary.index.tolist()
    ['pooled', 'constant']
    >>> report.shifts.loc["y given X", "finding"]
    'differs'
    """

    _context: Context
    _metrics: list[Metric]

    @classmethod
    def _write(
        cls, study: Study, context: Context, metrics: list[Metric], known: list[Metric]
    ) -> "RobustnessReport":
        findings = write_findings(study, context, metrics)
        return cls(**findings, _context=context, _metrics=known)

    def rescore(self, scoring: Any) -> "RobustnessReport":
        """Return the report under another score, from the predictions that were kept.

        Parameters
        ----------
        scoring : str, scorer, list or dict
            As in :func:`compare`. A plain function needs the fitted models, so it can
            only be named here if :func:`compare` was given it.

        Returns
        -------
        report : RobustnessReport
            A new report. Nothing is fitted.
        """
        known = {metric.label: metric for metric in self._metrics}
        if isinstance(scoring, str) and scoring in known:
            metrics = [known[scoring]]
        else:
            metrics = choose_metrics(scoring, [], self._study.data)
            metrics = [replace(metric, is_recorded=False) for metric in metrics]
        if any(metric.custom and not metric.is_recorded for metric in metrics):
            raise ValueError(
                "This score needs the fitted models, which a report does not keep. Use "
                "make_scorer, or give it to compare among several: scoring={...}."
            )
        study, context = self._study, self._context
        data = with_scorers_event(study.data, metrics)
        if data.event_code != study.data.event_code:
            study = replace(study, data=data)
            frames = context.frames | calibration_tables(study)
            context = replace(context, frames=frames)
        return self._write(study, context, metrics, self._metrics)

    def plot(
        self, ax: Any = None, *, kind: str | None = None, estimator: Any = None
    ) -> RobustnessDisplay:
        """Draw the held-out results.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        kind : str, default=None
            "estimators", the default for sites, sets the held-out scores beside the
            shuffled split's claim. "time", the default for periods, draws them in
            order, and "staleness" against the model's age. "environments" is a forest
            plot: each score's interval, the pooled score with its interval, and the
            range for the next one. "calibration" draws a panel for each environment, up
            to the 36 largest, and "net_benefit" the decision curve.
        estimator : str, default=None
            Whose calibration to draw; by default the baseline's.

        Returns
        -------
        display : RobustnessDisplay
            With ``ax_`` and ``figure_``.
        """
        return RobustnessDisplay(self).plot(ax, kind=kind, estimator=estimator)

    def to_html(self, path: str | PathLike[str] | None = None) -> str | None:
        """Write the report as one page, with no scripts and no outside files.

        Parameters
        ----------
        path : str or path-like, default=None
            The file to write.

        Returns
        -------
        page : str or None
            The page, if there is no ``path``.
        """
        page = as_page(ReportLayout(self))
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def __repr__(self) -> str:
        return as_text(ReportLayout(self))

    def _repr_html_(self) -> str:
        return as_fragment(ReportLayout(self))
