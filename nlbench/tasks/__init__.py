"""The kinds of task, and the data that they pass. Each task becomes one entry of the store."""

lazy from .contexts import Architecture, ContextFactory, NamedDatasets, PluginContext
lazy from .corruption import Corrupt
lazy from .encoding import Encode
lazy from .evaluation import Evaluate, Reference
lazy from .failure import Failure
lazy from .fitting import Fit
lazy from .graph import InputTask, Task, TaskContext, list_upstream_tasks
lazy from .problem import Inputs, Problem
lazy from .text_encoding import EncodeTexts, Texts
lazy from .training import Estimate, Extract, Train
