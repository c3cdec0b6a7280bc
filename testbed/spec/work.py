"""The kinds of work that a board does at different speeds."""

from enum import StrEnum
from typing import Literal

Work = Literal["general", "inference", "language-model"]


class Code(StrEnum):
    """What a thread is doing at one moment."""

    GENERAL = "general"
    WAITING = "waiting"  # For another thread of its pool. It takes CPU time, and is no work.
    # A model's products and sums, by the bits of the vectors that the host uses for them.
    FLOAT_128 = "float128"
    FLOAT_256 = "float256"
    FLOAT_512 = "float512"
    INT_128 = "int128"
    INT_256 = "int256"
    INT_512 = "int512"
    # On integers too, with an instruction for the dot product of bytes.
    DOT_128 = "dot128"
    DOT_256 = "dot256"
    DOT_512 = "dot512"
    LAYOUT = "layout"  # The rest of a model's runtime: it mostly rearranges numbers for those.
    COPYING = "copying"  # Blocks of memory, for the runtime.
    UNSEEN = "unseen"  # Inference whose instructions could not be sampled.
