"""Downloads into a cache, for the data sets whose address and checksum are known."""

import os
from pathlib import Path

from ._files import PathLike


def download(url: str, sha256: str, data_home: PathLike | None, verbose: int) -> Path:
    """Return the cached copy of ``url``, fetching it if it is absent or damaged."""
    import pooch

    folder = data_home or os.environ.get("SKCAUSALROBUST_DATA")
    try:
        return Path(
            pooch.retrieve(
                url,
                known_hash=f"sha256:{sha256}",
                fname=url.rpartition("/")[2],
                path=Path(folder or pooch.os_cache("skcausalrobust")).expanduser(),
                progressbar=bool(verbose),
            )
        )
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {url}: {error}\nGet the file another way, and pass "
            "its path."
        ) from error
