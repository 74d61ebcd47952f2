"""The parameters and attributes that the six estimators document alike."""

from .._core.docstrings import fill_docstring

_MODULE = """\
    module : torch.nn.Module class or instance, default=None
        The network; None is :class:`MLP`. It returns {outputs}.
        A class is given whichever of ``input_shape``, ``n_features``,
        ``n_channels``, ``n_outputs`` and ``hidden_layer_sizes`` it names. An
        instance is copied, and trained from its present weights.
"""

_SIZES = """\
    hidden_layer_sizes : int, sequence of int or "auto", default="auto"
        Widths of the hidden layers; ``()`` gives a linear model. "auto" is two
        layers as wide as the input, but of 32 to 64 units. In pooled training on a
        table, the default network is then averaged with a linear model.
"""

_CLASS_WEIGHT = """\
    class_weight : dict or "balanced", default=None
        Weight of each class. "balanced" gives all classes the same total.
"""

_TRAINING = """\
    max_epochs : int or "auto", default="auto"
        Passes over the data. "auto" plans about 500 steps, in at least 5 epochs,
        and pooled training ends sooner if the held-out loss of ``cv`` says so.
    batch_size : int, "full" or "auto", default="auto"
        Rows in a step. "auto" takes all if that is cheap for this network, else as
        many as are cheap, at least 128. With a penalty, a batch takes equally many
        rows from each environment, and at least four, as far as it has them. If
        batches are small, IRM's and V-REx's penalty takes up to 1,024 rows of its
        own, as far as that is cheap.
    warmup_fraction : float, default=0.3
        Share of the steps, at the start, that are pooled training.
    optimizer : torch.optim.Optimizer class, default=None
        None is Adam with ``betas=(0.9, 0.99)``; for a linear model under IRM's or
        V-REx's penalty, ``(0.9, 0.9)``.
    lr : float or "auto", default="auto"
        Learning rate. "auto" is 0.3 over the root of the number of weights, which
        suits Adam. IRM and V-REx divide it by the fourth root of the penalty weight.
    lr_schedule : {"decay", "constant"}, default="decay"
        "decay" lowers the rate to zero over the second half of training. A skorch
        ``LRScheduler`` among the callbacks replaces it.
    weight_decay : float or "auto", default="auto"
        L2 regularisation, relative to the risk. "auto" starts at 0.001, or more for
        an MLP on few rows. An MLP's is raised while that lowers the held-out loss of
        ``cv``. In IRM and V-REx it also grows with the penalty weight.
    standardize : bool, default=True
        Centre and scale each column of a table, or each channel (axis 1) of an
        array with more dimensions.
    cv : int or None, default=3
        The number of folds in which training is rehearsed, to choose what is "auto"
        and to calibrate the predictions. They hold out whole environments if there
        are enough, and otherwise runs of consecutive rows. None trains only once,
        and needs a number for ``penalty_weight``.
    early_stopping : bool, default=False
        Stop when the loss on held-out rows, penalty included, has not fallen for
        50 steps and 3 epochs, and keep the best weights. Only epochs with the
        penalty at its full weight count.
    validation_fraction : float, default=0.2
        Share of each environment held out, for early stopping or for a callback
        that needs validation scores. Otherwise all rows are trained on. Windows (3-D
        ``X``) are held out as consecutive runs, since neighbours overlap.
    callbacks : list of skorch callbacks, default=None
        They see class codes, or standardised targets. A fit uses shallow copies, which
        report to the writer, trial or list that they were given.
    device : str or torch.device, default="cpu"
        Where to train. Prediction uses it too where it is available. Only the CPU has
        been tested.
    n_blocks : int, default=None
        With no environment labels, use this many consecutive blocks of rows.
    random_state : int, RandomState or Generator, default=None
        Seeds the initial weights, the batches and dropout.
    verbose : int, default=0
        Show a progress bar.
    **kwargs : dict
        Arguments for the parts: ``module__dropout``, ``optimizer__momentum``,
        ``callbacks__<name>__patience``. With ``module__`` arguments, an instance
        is built anew from its class.

    Attributes
    ----------
"""

_CLASSES = """\
    classes_ : ndarray of shape (n_classes,)
        The class labels.
"""

_ATTRIBUTES = """\
    module_ : torch.nn.Module
        The trained network, on the CPU. It takes standardised inputs.
    history_ : skorch.history.History
        A dict for each epoch, with ``train_risks`` (by environment),
        ``train_risk`` (pooled), ``train_penalty``, ``penalty_weight`` (0 in the
        warm-up) and ``train_loss``, and the same with ``valid_`` for held-out rows.
        ``dur`` is the epoch's length in seconds.
    environments_ : pandas.Index
        The labels of the training environments.
    penalty_weight_ : float
        The penalty weight used. It is 0 if "auto" found no reason for a penalty.
    weight_decay_ : float
        The weight decay used.
    pvalue_ : float
        From the test that all environments need the same slope on the output of
        pooled training. NaN if no test was made.
    output_scale_ : float
        The factor on the output of ``module_`` in predictions, which held-out rows
        chose. It is below 1 if the network was too sure of itself.
    output_offset_ : ndarray of shape (1,) or (n_outputs,)
        What is then added, to restore the level of the training data.
    batch_size_ : int
        The batch size used.
    lr_ : float
        The learning rate used.
    n_epochs_ : int
        The number of epochs run.
    input_shape_ : tuple of int
        The shape of one row of ``X``.
    n_features_in_ : int
        The number of columns or channels.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if ``X`` had any.
"""

# IRM's and V-REx's docstrings, up to the formula that each minimises.
_PENALIZED = """\
    Parameters
    ----------
    {module}
    penalty_weight : float or "auto", default="auto"
        Weight of the penalty; 0 is pooled training. "auto" is 10,000 if environments
        need different slopes and the penalty halves their variance, and otherwise 0.
    {shared}

    See Also
    --------
    refit_invariant : Choose the penalty weight from the training environments.

    Notes
    -----
    Let :math:`R(f)` be the {loss} of the network :math:`f` over all rows, and
    :math:`R_e` that in environment :math:`e` of :math:`E`. Training minimises
"""

_CLASSIFIER_EXAMPLE = """\
    Examples
    --------
    A shortcut agrees with ``y`` in training, and is reversed in the new environment.
    Pooled training then does worse than a coin.

    >>> from skcausalrobust import {name}
    >>> from skcausalrobust.datasets import make_two_bit
    >>> X, y, groups = make_two_bit(2000, [0.9, 0.7], n_noise=0, random_state=0)
    >>> X_new, y_new, _ = make_two_bit(2000, [0.1], n_noise=0, random_state=1)
    >>> model = {name}(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X_new, y_new) > 0.6
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X_new, y_new) < 0.5
    True
"""

_REGRESSOR_EXAMPLE = """\
    Examples
    --------
    An effect of ``y`` is far noisier in the new environment. Pooled training relies on
    it, and does no better there than a constant.

    >>> from skcausalrobust import {name}
    >>> from skcausalrobust.datasets import make_shifted_child
    >>> X, y, groups = make_shifted_child(child_noise=[0.2, 2], random_state=0)
    >>> X_new, y_new, _ = make_shifted_child(child_noise=[5], random_state=1)
    >>> model = {name}(hidden_layer_sizes=(), random_state=0)
    >>> model.fit(X, y, groups=groups).score(X_new, y_new) > 0.4
    True
    >>> pooled = model.set_params(penalty_weight=0)
    >>> pooled.fit(X, y, groups=groups).score(X_new, y_new) < 0.1
    True
"""

classifier_docs = fill_docstring(
    penalized=_PENALIZED,
    example=_CLASSIFIER_EXAMPLE,
    module=_MODULE.format(outputs="a logit per class, or one for two"),
    shared=_SIZES + _CLASS_WEIGHT + _TRAINING + _CLASSES + _ATTRIBUTES,
    loss="log loss",
)
regressor_docs = fill_docstring(
    penalized=_PENALIZED,
    example=_REGRESSOR_EXAMPLE,
    module=_MODULE.format(outputs="a value for each target"),
    shared=_SIZES + _TRAINING + _ATTRIBUTES,
    loss="squared error",
)
