"""Progress bars, and parallel loops that show them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .warning_filters import filters_kept, is_silenced, silenced

Result = TypeVar("Result")


def progress(
    iterable: Iterable[Any] | None = None,
    *,
    description: str,
    verbose: int,
    total: int | None = None,
) -> tqdm:
    """Return a bar on standard error, silent unless ``verbose``."""
    return tqdm(iterable, desc=description, total=total, disable=not verbose)


def parallel_map(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None,
    description: str,
    verbose: int,
) -> list[Result]:
    """Return ``function(*job)`` for each job, in order, on joblib's active backend."""
    # The multiprocessing backend returns results only once it has them all.
    streams = get_active_backend()[0].supports_return_generator
    with filters_kept():
        results = Parallel(n_jobs, return_as="generator" if streams else "list")(
            delayed(_run)(is_silenced.get(), function, *job) for job in jobs
        )
        return list(
            progress(results, description=description, verbose=verbose, total=len(jobs))
        )


def _run(is_quiet: bool, function: Callable[..., Result], *arguments: Any) -> Result:
    with silenced(is_quiet):
        return function(*arguments)
