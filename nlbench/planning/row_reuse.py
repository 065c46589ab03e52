"""`--keep`: finds the planned rows that a results directory already holds."""

from nlbench.planning.plan import Plan
from nlbench.results.result_set import IDENTITY_SCOPES, ResultSet
from nlbench.results.variants import ROW_KEY, add_trial_counts
from nlbench.store import Store


def find_reusable_rows(plan: Plan, results: ResultSet, store: Store) -> tuple[set[int], set[str]]:
    """The indices of the reusable rows, and the columns in which other recorded rows differ.

    A reusable row has the same fingerprint, data, labels and setup. The core's code, the libraries
    and the device may differ, since a published row has to count on another machine. A row whose
    tasks are all in the store is left to the store.
    """
    recorded = results.replace_equivalent_hashes(results.partition_rows()[0])
    # A row may have been skipped only after its training, which need not be repeated either.
    settled = add_trial_counts(recorded[recorded.status != "failed"]).set_index(ROW_KEY)
    recorded_hashes = settled[list(IDENTITY_SCOPES)].to_dict("index")
    indices, differing_columns = set(), set[str]()
    for index, row in enumerate(plan):
        planned = vars(row.columns) | {"trial_count": len(row.trials)}
        hashes = recorded_hashes.get(tuple(planned[key] for key in ROW_KEY))
        if hashes and hashes["labels_hash"] and not all(store.has_entry(t.key) for t in row.tasks):
            # A planned hash is empty only in a dry run whose labeller has yet to train.
            differing = {name for name in hashes if planned[name] not in (hashes[name], "")}
            differing_columns |= differing
            if not differing:
                indices.add(index)
    return indices, differing_columns
