"""`python3 -m photo_labels.inputs FOLDER` cuts a few views from photos that scikit-image ships."""

import json
import sys
from importlib.resources import files
from pathlib import Path

from PIL import Image

# Each subject's photo, and the ImageNet classes that fit it.
PHOTOS = {
    "cat": ("chelsea.png", ["tabby", "tiger cat", "Egyptian cat"]),
    "coffee": ("coffee.png", ["espresso", "cup", "coffee mug"]),
    "motorcycle": ("motorcycle_left.png", ["moped", "motor scooter"]),
}
VIEWS = (0, 0.25, 0.5, 0.75, 1)  # Where a square lies along the photo's width.


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for subject, (name, labels) in PHOTOS.items():
        photo = Image.open(str(files("skimage") / "data" / name)).convert("RGB")
        for number, along in enumerate(VIEWS):
            left = round((photo.width - photo.height) * along)
            view = photo.crop((left, 0, left + photo.height, photo.height))
            view.save(folder / f"{subject}-{number}.jpg", quality=90)
            rows.append({"input": f"{subject}-{number}.jpg", "expected": labels, "subject": subject})
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
