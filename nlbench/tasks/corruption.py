"""The task of a noise generator that trains a network. Other noise is drawn before planning."""

from dataclasses import dataclass, replace

from nlbench.api import Noise, Samples, seed_globals
from nlbench.store import FingerprintedPlugin, Record
from nlbench.tasks.contexts import ContextFactory
from nlbench.tasks.graph import Task, TaskContext
from nlbench.tasks.problem import Inputs
from nlbench.tasks.records import create_labels_record, read_clean_data


@dataclass(frozen=True, eq=False)
class Corrupt(Task):
    dataset: Task
    inputs: Inputs
    noise: FingerprintedPlugin[Noise]
    factory: ContextFactory

    def compute(self, context: TaskContext) -> Record:
        data, seed = read_clean_data(context.read_record(self.dataset)), self.factory.seed
        data = replace(data, train=Samples(self.inputs.load_array(context), data.train.labels))
        seed_globals(seed, "noise")
        corruption = self.noise.plugin.clone().corrupt(data, self.factory.create_context(context))
        if corruption.inputs is not None:
            raise ValueError("a generator with trains = True may change the labels, not the inputs")
        validation_fraction = self.factory.architecture.recipe.plugin.validation
        return create_labels_record(corruption, data, seed, validation_fraction)
