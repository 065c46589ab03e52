from pathlib import Path

import numpy as np
from pydantic import Field

import nlbench

TEST_FRACTION = 0.2


class AnimalsWithAttributes(nlbench.Dataset):
    """Animals with Attributes 2: 37,322 photos of 50 species, split 80/20 (Xian et al., 2019).

    DECODE used the first version, whose 30,475 photos are no longer distributed.
    """

    name = "awa"
    aliases = ("awa2",)
    backbone = "alexnet"
    recipe = {"augment": "crop-flip"}
    size: int = Field(128, ge=8, le=512, description="image side in pixels, after a central crop")

    def load(self, data_directory: Path) -> nlbench.Data:
        root = data_directory / "Animals_with_Attributes2"
        advice = f"unzip AwA2-data.zip, from https://cvml.ista.ac.at/AwA2, in {data_directory}"
        try:
            classes = np.loadtxt(root / "classes.txt", str, usecols=1).tolist()
            attributes = np.loadtxt(root / "predicate-matrix-binary.txt")
        except FileNotFoundError:
            raise nlbench.MissingData(f"awa is missing: {advice}") from None
        photos = [sorted((root / "JPEGImages" / name).glob("*.jpg")) for name in classes]
        if not all(photos):
            raise nlbench.MissingData(f"awa lacks photos of {classes[photos.index([])]}: {advice}")
        paths = [path for each in photos for path in each]
        labels = np.repeat(np.arange(len(classes)), [len(each) for each in photos])
        test = nlbench.stratified(
            labels, round(TEST_FRACTION * len(labels)), nlbench.stream("test")
        )
        splits = np.setdiff1d(np.arange(len(labels)), test), test
        files = ([paths[index] for index in indices] for indices in splits)
        images = nlbench.decode_images((self.size, self.size, 3), *files)
        train, held_out = map(
            nlbench.Samples, images, (labels[indices] for indices in splits), strict=True
        )
        return nlbench.Data(train, tuple(classes), attributes=attributes, test=held_out)
