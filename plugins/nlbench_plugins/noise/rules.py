import nlbench
from nlbench_plugins.datasets.headlines import NOISY_FILE, TRAIN_FILE, Hausa, Yoruba
from nlbench_plugins.noise._published import select_published_labels

# A generator sees no dataset name, and the publishers capitalise only the Hausa classes.
DATASETS_BY_FIRST_CLASS = {"Africa": Hausa, "africa": Yoruba}


class Rules(nlbench.Noise):
    """Labels from keyword rules, for Hausa and Yorùbá headlines (Hedderich et al., 2020)."""

    name, version = "rules", 1

    def corrupt(self, data: nlbench.CleanData, context: nlbench.Context) -> nlbench.Corruption:
        if data.classes[0] not in DATASETS_BY_FIRST_CLASS:
            raise nlbench.Unsupported("the labels of rules are for hausa and yoruba alone")
        dataset = DATASETS_BY_FIRST_CLASS[data.classes[0]]()
        clean, noisy = (
            dataset.read_pairs(context.folder, name) for name in (TRAIN_FILE, NOISY_FILE)
        )
        return select_published_labels(data, clean, noisy, dataset.name)
