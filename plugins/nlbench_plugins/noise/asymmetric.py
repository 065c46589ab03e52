from typing import Literal

import numpy as np
from pydantic import Field

import nlbench

# A dataset is identified by its class names, so every dataset of ten digits gets MNIST's map.
CLASS_MAPS = [
    {"truck": "automobile", "bird": "airplane", "deer": "horse", "cat": "dog", "dog": "cat"},
    {"T-shirt/top": "Shirt", "Pullover": "Coat", "Sandal": "Sneaker", "Sneaker": "Sandal"},
    {"7": "1", "2": "7", "3": "8", "5": "6", "6": "5"},
]
CIFAR100_SUPERCLASSES = [
    "beaver dolphin otter seal whale",
    "aquarium_fish flatfish ray shark trout",
    "orchid poppy rose sunflower tulip",
    "bottle bowl can cup plate",
    "apple mushroom orange pear sweet_pepper",
    "clock keyboard lamp telephone television",
    "bed chair couch table wardrobe",
    "bee beetle butterfly caterpillar cockroach",
    "bear leopard lion tiger wolf",
    "bridge castle house road skyscraper",
    "cloud forest mountain plain sea",
    "camel cattle chimpanzee elephant kangaroo",
    "fox porcupine possum raccoon skunk",
    "crab lobster snail spider worm",
    "baby boy girl man woman",
    "crocodile dinosaur lizard snake turtle",
    "hamster mouse rabbit shrew squirrel",
    "maple_tree oak_tree palm_tree pine_tree willow_tree",
    "bicycle bus motorcycle pickup_truck train",
    "lawn_mower rocket streetcar tank tractor",
]


class Asymmetric(nlbench.TransitionNoise):
    """Flips some classes to a similar class, by the standard maps (Patrini et al., 2017)."""

    name, version = "asymmetric", 1
    aliases = ("asym",)
    rate: float = Field(
        ge=0, le=1, description="fraction of each mapped class that is flipped, from 0 to 1"
    )
    groups: Literal["superclass", "consecutive"] = Field(
        "superclass", description="CIFAR-100's superclasses, or groups of five consecutive classes"
    )

    def transition(self, data: nlbench.CleanData) -> np.ndarray:
        class_map, identity = self.find_class_map(data.classes), np.eye(len(data.classes))
        destinations = [data.classes.index(class_map.get(name, name)) for name in data.classes]
        return (1 - self.rate) * identity + self.rate * identity[destinations]

    def find_class_map(self, classes: tuple[str, ...]) -> dict[str, str]:
        groups = [group.split() for group in CIFAR100_SUPERCLASSES]
        if set(classes) == {name for group in groups for name in group}:
            if self.groups == "consecutive":
                groups = [list(classes[start : start + 5]) for start in range(0, 100, 5)]
            return {name: group[(i + 1) % 5] for group in groups for i, name in enumerate(group)}
        for class_map in CLASS_MAPS:
            if len(classes) == 10 and {*class_map, *class_map.values()} <= set(classes):
                return class_map
        raise nlbench.Unsupported(
            "asymmetric noise has no standard map for these classes; use pair, similarity or matrix"
        )
