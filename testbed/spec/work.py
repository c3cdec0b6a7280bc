"""The kinds of work that a board does at different speeds."""

from typing import Literal

Work = Literal["general", "inference", "language-model"]
