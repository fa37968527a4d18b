"""Usage: python -m console KLAMM (pages [BOOTSTRAP] | sign-in | crowd | screenshots FOLDER)"""

import sys
from collections.abc import Callable

from . import crowd, pages, screenshots, sign_in
from .stage import Stage

SUITES: dict[str, Callable[..., None]] = {
    "pages": pages.run,
    "sign-in": sign_in.run,
    "crowd": crowd.run,
    "screenshots": screenshots.run,
}

with Stage(sys.argv[1]) as stage:
    SUITES[sys.argv[2]](stage, *sys.argv[3:])
