"""The cache of computed tasks, and the digests that key its entries and identify rows."""

lazy from .entries import Record, Store
lazy from .environment import Environment
lazy from .fingerprints import FingerprintedPlugin, compute_digest, fingerprint_plugin
