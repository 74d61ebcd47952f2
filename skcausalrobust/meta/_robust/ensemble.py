"""The default model: diverse members, weighted by held-out environments."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator

from ..._core.aliases import Floats, Indices, Split, Values
from ..._core.data import Dataset
from ..._core.environments import Calendar, Environments, encode_labels
from ..._core.folds import forward_splits, held_out_splits
from ..._core.nesting import parts
from ..._core.progress import parallel_map, progress
from ..._core.targets import Target, read_target_for
from ..._core.warning_filters import silenced
from ..._invariance.samples import evidence_rows, sampled_rows
from .bases import Features
from .encoding import TableEncoder
from .members import FOR_SITES, Constant
from .over_time import LEVEL, Drifting, members_over_time
from .training import Member, Training, standing_for
from .weighting import convex_weights

_BATCH = 8192
_MAX_FOLDS, _FORWARD_FOLDS = 4, 5
# Members that train on this many rows rank about as they would on more.
_ROWS_TO_RANK, _ROWS_PER_COEFFICIENT = 4000, 200
# Of forward folds, the later count for more.
_FOLDS_TO_DOUBLE = 2.5
# Periods are taken several at a time if there are over this many, or with fewer rows.
_MAX_STRIDES, _ROWS_IN_STRIDE = 20, 30
# An environment with this many rows has half the weight: its loss is largely noise.
_HALF_WEIGHT_ROWS = 20
# Before any evidence, against 1 for other members. Held-out environments seldom reach
# far enough to show that only a line carries a trend on.
_PRIOR = {"constant": 0.3, "weak ridge": 3.0}
_NEGLIGIBLE, _ZEROS_IN_PILE = 0.01, 5


class Ensemble(BaseEstimator):
    """``members_`` has each member's ``weight``, and its ``unseen_loss``.

    Given ``weights``, by member, it holds out no environments to find them. With
    ``forward`` the environments are periods, and it predicts the next or those given.
    """

    __metadata_request__predict = {"groups": True}
    __metadata_request__predict_proba = {"groups": True}
    __metadata_request__decision_function = {"groups": True}

    def __init__(
        self,
        random_state: int = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
        weights: dict[str, float] | None = None,
        forward: bool = False,
    ) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.weights = weights
        self.forward = forward

    def with_weights_kept(self) -> Self:
        """Return an unfitted copy that is quick to fit on other rows."""
        weights = self.members_["weight"].to_dict()
        return type(self)(self.random_state, weights=weights, forward=self.forward)

    @silenced()  # members are rough on purpose, and not the user's to mend
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any,
        subjects: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        given = read_target_for([self], y)
        self._family, y = given.family, given.encoded
        self.encoder_ = TableEncoder(self.random_state)
        X = self.encoder_.fit_transform(X, given.response)
        target = read_target_for([self], y)
        labels = {"subjects": subjects, "sample_weight": sample_weight}
        environments = encode_labels(groups)
        self.calendar_ = Calendar.of(environments) if self.forward else None
        self._stride = _stride(environments)
        data = Dataset.of(X, y, target, environments, **labels)
        members = self._members()
        if self.weights is None:
            table = self._weigh(members, standing_for(data, evidence_rows(data)))
        else:
            table = pd.DataFrame({"weight": self.weights}, list(members)).fillna(0)
        data = sampled_rows(data, len(data))
        if not is_fittable(data.target, np.arange(len(data))):
            members = {"constant": Constant()}
            table["weight"] = 1.0 * (table.index == "constant")
        # A target that piles up at a least value of zero is an amount or a count.
        values = data.target.encoded
        is_amount = values.min() == 0 and np.sum(values == 0) >= _ZEROS_IN_PILE
        self._floor = 0 if is_amount else -np.inf
        self.members_ = table.assign(weight=table["weight"] / table["weight"].sum())

        training = Training(data, self.calendar_, self.random_state)
        used = self.members_.loc[table["weight"] > 0, "weight"].to_dict()
        names = progress(used, description="Fitting members", verbose=self.verbose)
        self._scorers = [(used[name], training.fitted(members[name])) for name in names]
        self._bases = training.bases
        level = training.fitted(members[LEVEL]) if LEVEL in members else None
        self._drift = level.drift if isinstance(level, Drifting) else None
        return self

    def _members(self) -> dict[str, Member]:
        return members_over_time(self._stride) if self.forward else FOR_SITES

    def describe_drift(self) -> str:
        if self._drift is None or self.calendar_ is None:
            return ""
        subject, step = "At equal features, the level", self.calendar_.step_name
        return self._drift.in_words(subject, step, self._family.classes)

    def _splits(self, data: Dataset) -> list[Split]:
        if self.calendar_:
            times = self.calendar_.steps(data.environments, len(data))
            return forward_splits(times, _FORWARD_FOLDS, self._stride)
        return held_out_splits(data.environments.codes, data.subjects, _MAX_FOLDS)

    def _weigh(self, members: dict[str, Member], data: Dataset) -> pd.DataFrame:
        target, codes = data.target, data.environments.codes
        splits = [
            s for s in self._splits(data) if len(s[1]) and is_fittable(target, s[0])
        ]
        table = pd.DataFrame({"weight": 1.0, "unseen_loss": np.nan}, list(members))
        table.loc[list(_PRIOR), "weight"] = list(_PRIOR.values())
        if splits:
            sizes = data.environments.sizes[codes] + _HALF_WEIGHT_ROWS
            row_weights = np.zeros(len(data))
            for fold, (train, test) in enumerate(splits):
                # A model that lacked most of the rows says little of one that has them.
                row_weights[test] = len(train) / sizes[test]
                row_weights[test] *= 2 ** (self.forward * fold / _FOLDS_TO_DOUBLE)
            row_weights *= 1 if data.weights is None else data.weights
            shared = [*members.values()], data, self.calendar_, self.random_state
            by_fold = parallel_map(
                _predict_held_out,
                [(*shared, *split) for split in splits],
                n_jobs=self.n_jobs,
                description="Weighing members",
                verbose=self.verbose,
            )
            rows = np.concatenate([test for _, test in splits])
            predictions = [np.vstack(each) for each in zip(*by_fold, strict=True)]
            tested, row_weights = target.take(rows), row_weights[rows]
            errors = [tested.squared_errors(each) for each in predictions]
            table["unseen_loss"] = np.average(errors, 1, row_weights)
            prior = table["weight"].to_numpy() / table["weight"].sum()
            rng = np.random.default_rng(self.random_state)
            table["weight"] = convex_weights(
                predictions, tested, row_weights, codes[rows], prior, rng
            )
        slight = table["weight"] < _NEGLIGIBLE * table["weight"].sum()
        # Where certainty could cost without limit, some of the constant always stays.
        least = 0 if target.family.is_quadratic else _NEGLIGIBLE / 10
        table.loc[slight, "weight"] = least * (table.index[slight] == "constant")
        return table

    def _mixture(self, X: Any, groups: Any) -> Floats:
        X, mixtures = self.encoder_.transform(X), []
        times = self.calendar_.steps(groups, X.shape[0]) if self.calendar_ else None
        for start in range(0, X.shape[0], _BATCH):
            at = slice(start, start + _BATCH)
            rows = Features(self._bases, X[at], None if times is None else times[at])
            mixtures.append(
                np.sum(
                    [w * self._family.prediction(f(rows)) for w, f in self._scorers], 0
                )
            )
        return np.maximum(np.vstack(mixtures), self._floor)

    def predict(self, X: Any, groups: Any = None) -> Values:
        return self._family.outputs(self._mixture(X, groups))["predict"]


class EnsembleRegressor(RegressorMixin, Ensemble):
    pass


class EnsembleClassifier(ClassifierMixin, Ensemble):
    @property
    def classes_(self) -> Any:
        return self._family.classes

    def predict_proba(self, X: Any, groups: Any = None) -> Floats:
        return self._mixture(X, groups)

    def decision_function(self, X: Any, groups: Any = None) -> Floats:
        return log_odds(self.predict_proba(X, groups))


def follows_time(model: Any) -> bool:
    """Tell if a model holds the default one, with periods for its environments."""
    if isinstance(model, FrozenEstimator):
        model = getattr(model.estimator, "estimator_", model.estimator)
    return any(isinstance(part, Ensemble) and part.forward for part in parts(model))


def log_odds(probabilities: Floats) -> Floats:
    logs = np.log(probabilities.clip(1e-300))
    return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs


def is_fittable(target: Target, rows: Indices) -> bool:
    return len(rows) >= 4 and target.varies(rows)


def _stride(periods: Environments) -> int:
    """Return how many periods to take as one, in validating and in forgetting."""
    count = periods.n_environments
    for_rows = min(
        _ROWS_IN_STRIDE // np.median(periods.sizes), count // _FORWARD_FOLDS - 1
    )
    return int(max(count // _MAX_STRIDES, for_rows, 1))


def _predict_held_out(
    members: list[Member],
    data: Dataset,
    calendar: Calendar | None,
    seed: int,
    train: Indices,
    test: Indices,
) -> list[Floats]:
    rows = data.take(train)
    n_coefficients = rows.X.shape[1] * rows.target.response.shape[1]
    enough = max(_ROWS_TO_RANK, _ROWS_PER_COEFFICIENT * n_coefficients)
    training = Training(standing_for(rows, sampled_rows(rows, enough)), calendar, seed)
    held_out = training.features_of(data.take(test))
    return [training.family.prediction(training.fitted(m)(held_out)) for m in members]
