"""Methods with extra heads, in a file so that an exported model can name them."""

from torch import nn
from torch.nn.functional import cross_entropy, normalize

import nlbench


class ProbeHead(nlbench.TrainingMethod):
    name = "probe-head"
    is_attached: bool = False

    def start(self):
        head = nn.Linear(self.run.network.head.in_features, self.run.data.classes)
        (self.run.network if self.is_attached else self).extra = head

    def loss(self, output, batch):
        head = (self.run.network if self.is_attached else self).extra
        probe_loss = cross_entropy(head(output.features.detach()), batch.labels)
        self.run.log(probe_loss=probe_loss)
        return super().loss(output, batch) + probe_loss


class CosineLayer(nn.Module):
    def __init__(self, linear):
        super().__init__()
        self.extra = linear

    def forward(self, features):
        return 10 * normalize(features) @ normalize(self.extra.weight).T


class CosineHead(nlbench.TrainingMethod):
    name = "cosine-head"

    def extend_network(self, network):
        network.head = CosineLayer(network.head)
