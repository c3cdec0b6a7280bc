"""The samples and their builder are not part of the installed package."""

import sys
from pathlib import Path

IMAGES = Path(__file__).parents[2] / "images"
sys.path[:0] = [str(IMAGES), str(IMAGES / "rag")]
