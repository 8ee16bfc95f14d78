"""A problem in KernelBench's format. The other files here answer it, and are named for how."""

import torch


class Model(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(features))
        self.gain = torch.nn.Parameter(torch.ones(1))

    def forward(self, x):
        return (x * self.weight).sum(-1) * self.gain


batch_size = 4
features = 256


def get_inputs():
    return [torch.rand(batch_size, features)]


def get_init_inputs():
    return [features]
