"""The hashes that decide which rows may be ranked together."""

from collections.abc import Iterable
from typing import Any

from nlbench import api
from nlbench.inputs.cache import InputCache, memoize_result
from nlbench.inputs.cells import Cell
from nlbench.store import compute_digest


def hash_plugins(inputs: InputCache, plugins: Iterable[api.Plugin], *others: str) -> str:
    identities = [identify_plugin(inputs, plugin) for plugin in plugins]
    return compute_digest(api.PROTOCOL_VERSION, identities, *others)[:16]


def hash_setup(inputs: InputCache, cell: Cell, evaluation: api.Evaluation) -> str:
    """It covers the texts that the backbone encodes, since `data_hash` covers only their counts."""
    encoder, data = cell.backbone.encoder(), cell.data
    names = ("inputs", "test_inputs") if encoder and encoder.modality == "text" else ()
    keys = [chunk.task.key for name in names for chunk in inputs.add_text_chunks(data, data, name)]
    return hash_plugins(inputs, (cell.backbone, cell.recipe, cell.noise, evaluation), *keys)


@memoize_result
def identify_plugin(inputs: InputCache, plugin: api.Plugin) -> list[Any]:
    """The plugin's fingerprint, with those of the augmentations, data and weights that it uses."""
    augmentations = inputs.registry.build_references(plugin, "augmentation").values()
    datasets = inputs.load_named_datasets(plugin).values()
    identity = [
        inputs.get_fingerprinted(plugin).fingerprint,
        *(inputs.get_fingerprinted(each).fingerprint for group in augmentations for each in group),
        *(each.data_hash for group in datasets for each in group),
    ]
    if isinstance(plugin, api.Backbone | api.StandaloneMethod) and (encoder := plugin.encoder()):
        identity += [inputs.get_fingerprinted(encoder).fingerprint, inputs.hash_weights(encoder)]
    if isinstance(plugin, api.Backbone) and (digest := inputs.hash_weights(plugin)):
        identity.append(digest)
    return identity
