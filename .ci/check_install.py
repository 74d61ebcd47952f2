"""Install the package into a new environment, and run the README's examples there.

The environment lies outside the checkout and has no DoWhy. The examples run with the
package's folder closed to writing, which numba's cache has to survive.

Usage: python .ci/check_install.py [--git]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PROBE = """
import importlib.util, pathlib, skcausalrobust
assert importlib.util.find_spec("dowhy") is None
print(pathlib.Path(skcausalrobust.__file__).parent)
"""


def run(*command: object, **options: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def close_to_writing(package: Path) -> None:
    for folder in [package, *package.rglob("*/")]:
        # Permissions do not stop root, but a file where the cache would go does.
        (folder / "__pycache__").touch()
        folder.chmod(0o555)


def main(folder: Path, from_git: bool) -> None:
    if from_git:
        # The pip that comes with Python 3.11 refuses a URL without a host.
        url = CHECKOUT.as_uri().replace("file://", "git+file://localhost", 1)
    else:
        run(sys.executable, "-m", "build", "--outdir", folder, CHECKOUT)
        url = next(folder.glob("*.whl")).as_uri()
    source = f"skcausalrobust[demo] @ {url}"
    venv.create(folder / "venv", with_pip=True)
    python = folder / "venv/bin/python"
    pins = ["--constraint", CHECKOUT / "constraints.txt"]
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *pins, source)

    package = Path(run(python, "-B", "-c", PROBE, cwd=folder).strip())
    assert package.is_relative_to(folder)
    assert (package / "py.typed").exists()
    close_to_writing(package)

    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert examples
    # A cache folder that cannot be made, as for a user with no home.
    settings = {"XDG_CACHE_HOME": f"{os.devnull}/cache", "MPLBACKEND": "Agg"}
    print(run(python, "-c", "\n".join(examples), cwd=folder, env=os.environ | settings))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="install the last commit")
    from_git = parser.parse_args().git
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve(), from_git)
