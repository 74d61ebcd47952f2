"""Whether y given X differs between sites, with no model of the user's.

Any model of y is of the wrong shape somewhere, and so errs differently wherever the
features differ. What is left of that error counts against the sites only through what X
says of the site. So the test removes a smooth function of X that explains y, and one
that explains the site, and holds its level if either is right. This is the generalised
covariance measure (Shah and Peters, 2020), with Cochran's Q as its statistic.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd

from .._core.aliases import Floats, Indices, Masks
from .._core.columns import clip_outliers
from .._core.data import Dataset
from .._core.frames import take_columns
from .._core.tables import GAPS, code_table, placeholders
from .adjusted import orthonormal
from .by_site import SiteEffects, compare_means
from .samples import evidence_rows, most_related, read_outcome, standardised
from .sites import TINY, Sites, membership

MEAN, SPREAD = "the mean of y differs", "the spread of y differs"
#: A difference that explains less of the variance than this is slight.
SLIGHT = 0.01

_MAX_ROWS, _MIN_UNITS, _ROWS_PER_TERM = 5000, 10, 10
_MAX_COLUMNS, _MAX_CURVED, _MAX_PAIRED, _MAX_SITE_SCORES = 200, 16, 8, 4
_MAX_LEVELS, _MIN_LEVEL_ROWS = 60, 5
_MAX_PRODUCTS = 400  # of residuals and columns
# With less of a contrast between sites left, the model's errors would decide it.
_LEAST_LEFT = 0.1


class Mechanism(NamedTuple):
    """``tests`` has a p-value for the mean and the spread, and ``slope`` for the column
    on which y's slope differs most. Each allows for the others.
    """

    tests: dict[str, float]
    effect_size: float
    column: int
    slope_pvalue: float
    tells_site: bool  # X gives a site away, which hides any difference

    @property
    def pvalue(self) -> float:
        return min(self.tests.values())

    def difference(self, alpha: float) -> str:
        """Name what clearly differs. A mean that does moves the spread too."""
        found = [name for name, pvalue in self.tests.items() if pvalue <= alpha]
        return found[0] if found and self.effect_size >= SLIGHT else ""


def compare_mechanisms(
    data: Dataset, hidden: Any = (), hidden_gaps: Any = ()
) -> Mechanism | None:
    """Test y given the columns that are not hidden. None if too little varies."""
    n_sites = data.environments.n_environments
    data = evidence_rows(data, max(_MAX_ROWS, _ROWS_PER_TERM * n_sites))
    sites, outcome = Sites.of(data), read_outcome(data.target)[0]
    if sites.units.max() < _MIN_UNITS or sites.n_sites < 2 or not outcome.any():
        return None
    X, sources, groupings = _inputs(data.X, hidden, hidden_gaps, outcome, sites)
    present, X = ~np.isnan(X), np.nan_to_num(X)
    basis = _adjustment(X, present, groupings, outcome, sites)
    left = _left_of_contrasts(basis, sites)

    def adjusted(values: Floats) -> Floats:
        return values - basis @ (basis.T @ (sites.weights * values))

    def test(values: Floats) -> SiteEffects:
        values = adjusted(values)
        return compare_means(values / np.maximum(values.std(axis=0), 1e-6), sites)

    errors = adjusted(outcome)
    within = sites.centre(errors)
    # Opposite slopes cancel in a pooled model, and show only against their column.
    ranks = _centred_ranks(X) * present
    later, earlier = np.tril_indices(min(X.shape[1], _MAX_PAIRED // 2))
    ranks = np.hstack([ranks, ranks[:, later] * ranks[:, earlier]])
    sources = np.append(sources, sources[earlier])
    leading = within[:, : max(_MAX_PRODUCTS // max(len(sources), 1), 1), None]
    slopes = test((leading * ranks[:, None]).reshape(len(X), -1))
    found = [test(errors), test(within * _centred_ranks(outcome - errors)), slopes]
    if data.target.family.has_dispersion and within.std() > 1e-6:
        found.append(test(_centred_ranks(np.abs(within))))
    least = [each.pooled.pvalue_given(left).min(initial=1) for each in found]
    counts = np.array([each.pvalue.size for each in found]).clip(1)
    pvalues = np.minimum(len(found) * counts * least, 1).tolist()
    tests = {MEAN: min(pvalues[:3]), SPREAD: min(pvalues[3:], default=1.0)}
    effect = max(each.saving(left.mean()).max(initial=0) for each in found)
    column = sources[slopes.pooled.q.argmax() % len(sources)] if len(sources) else -1
    return Mechanism(tests, effect, int(column), pvalues[2], left.min() <= _LEAST_LEFT)


def _inputs(
    X: Any, hidden: Any, hidden_gaps: Any, outcome: Floats, sites: Sites
) -> tuple[Floats, Indices, list[Indices]]:
    """Return standardised columns with NaN for gaps, their sources, and groupings.

    Those that differ most by site, or say most of y, come first.
    """
    columns = np.setdiff1d(np.arange(X.shape[1]), hidden)
    if not len(columns):
        return outcome[:, :0], columns, []
    X = take_columns(X, columns)
    if sparse.issparse(X):
        kept = most_related(sparse.csc_array(X, dtype=np.float64), outcome, sites)
        X, columns = X[:, kept].toarray(), columns[kept]
    coded = code_table(X, _MAX_LEVELS)
    # That some sites never record a feature names them, and explains nothing of y.
    for column in coded.values.T if coded.values.shape[1] <= _MAX_COLUMNS else ():
        for code in placeholders(column):
            if _between_share(1.0 * (column == code)[:, None], sites) > 0.5:
                column[column == code] = np.nan
    values = standardised(clip_outliers(coded.values))
    sources = columns[coded.sources]
    is_policy = (_between_share(values, sites) > 0.5) | np.isin(sources, hidden_gaps)
    relevance = _between_share(values, sites) + _between_share(values**2, sites)
    relevance += ((values.T @ outcome / len(outcome)) ** 2).max(axis=1)
    values[np.isnan(coded.values)] = np.nan
    order = np.argsort(-relevance, kind="stable")
    order = order[((coded.aspects != GAPS) | ~is_policy)[order]]
    return values[:, order], sources[order], coded.groupings


def _adjustment(
    X: Floats, present: Masks, groupings: list[Indices], outcome: Floats, sites: Sites
) -> Floats:
    """Return an orthonormal basis of smooth functions that explain y or the site."""
    weights, room = sites.weights[:, 0], sites.n_rows // _ROWS_PER_TERM
    # Curves would find the one value in all gaps, and so the sites that have gaps.
    drawn, rng = X.copy(), np.random.default_rng(0)
    for j in np.flatnonzero(~present.all(axis=0)):
        draws = rng.choice(X[present[:, j], j], len(X))
        drawn[:, j] = np.where(present[:, j], X[:, j], draws)
    later, earlier = np.tril_indices(min(X.shape[1], _MAX_PAIRED))
    products = drawn[:, later] * drawn[:, earlier]
    is_flag = ((drawn == drawn.min(axis=0)) | (drawn == drawn.max(axis=0))).all(axis=0)
    curved = drawn[:, np.flatnonzero(~is_flag)[:_MAX_CURVED]]
    curves = _hinges(curved, int(np.clip(room // 3 // max(curved.shape[1], 1), 3, 6)))
    if X.shape[1] > (width := min(_MAX_COLUMNS, 2 * room)):
        components = randomized_svd(X[:, width // 2 :], width // 2, random_state=0)[0]
        X = np.hstack([X[:, : width // 2], components * np.sqrt(len(X))])
    terms = np.hstack([X, products[:, : room // 2], curves[:, : room // 2]])
    basis = orthonormal(terms, weights)
    if groupings:
        errors = outcome - basis @ (basis.T @ (sites.weights * outcome))
        means = [
            _level_means(each, codes)
            for codes in groupings
            for each in (outcome, errors)
        ]
        basis = orthonormal(np.hstack([basis[:, 1:], *means]), weights)

    directions = np.linalg.svd(_site_loadings(basis, sites), full_matrices=False)[2]
    n_scores = min(sites.n_sites - 1, _MAX_SITE_SCORES)
    site_scores = basis[:, 1:] @ directions[:n_scores].T
    fitted = basis @ (basis.T @ (sites.weights * outcome))
    indexes = _hinges(np.hstack([site_scores, fitted]), min(6, room // 4))
    return orthonormal(np.hstack([basis[:, 1:], indexes]), weights)


def _left_of_contrasts(basis: Floats, sites: Sites) -> Floats:
    """Return the share of each contrast between sites that the basis does not explain.

    Part of any residual's variance is explained by chance too, which is allowed for.
    """
    explained = np.zeros(sites.n_sites - 1)
    correlations = np.linalg.svd(_site_loadings(basis, sites), compute_uv=False)
    explained[: len(correlations)] = correlations[: len(explained)] ** 2
    # The fit follows heavy rows most closely, and they make up most of the variance.
    weights = sites.weights[:, 0]
    moved = basis @ (basis.T * weights**2 @ basis)
    taken = np.vecdot(2 * weights[:, None] * basis - moved, basis)
    by_chance = np.average(taken, weights=weights**2)
    return np.maximum((1 - explained) / (1 - by_chance), _LEAST_LEFT)


def _site_loadings(basis: Floats, sites: Sites) -> Floats:
    return sites.sum(sites.weights * basis[:, 1:]) / np.sqrt(sites.sum(sites.weights))


def _level_means(values: Floats, codes: Indices) -> Floats:
    """Return the mean of each row's level. That of a rare one would only memorise."""
    counts = np.bincount(codes)[:, None]
    return (membership(codes) @ values / counts * (counts >= _MIN_LEVEL_ROWS))[codes]


def _hinges(values: Floats, n_knots: int) -> Floats:
    knots = np.quantile(values, (np.arange(n_knots) + 0.5) / max(n_knots, 1), axis=0)
    return np.maximum(values[:, :, None] - knots.T, 0).reshape(len(values), -1)


def _centred_ranks(values: Floats) -> Floats:
    return (rankdata(values.round(9), axis=0) - 0.5) / len(values) - 0.5


def _between_share(values: Floats, sites: Sites) -> Floats:
    within = sites.centre(values).var(axis=0)
    return 1 - (within + TINY) / (values.var(axis=0) + TINY)
