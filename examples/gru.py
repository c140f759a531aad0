"""A GRU that is trained on recorded runs, and ranks the pairs from the link's latest readings.

testbed run room --scheme adjacent --out recorded
testbed train recorded --scheme examples/gru.py:Gru --out gru.safetensors
testbed run room --scheme examples/gru.py:Gru --model gru.safetensors
"""

import torch
from torch import nn
from torch.utils.data import DataLoader

import testbed


class Network(nn.Module):
    """Reads rows of BS beam, MS beam, level and age, and gives a score to every pair."""

    def __init__(self, grid):
        super().__init__()
        self.radians = 2 * torch.pi / torch.tensor(grid)  # from one beam of a ring to the next
        self.gru = nn.GRU(13, 64, batch_first=True)
        self.scores = nn.Linear(64, grid.size)

    def forward(self, history):
        angles = torch.cat([history[..., :2] * self.radians * n for n in (1, 3, 6)], dim=-1)
        inputs = torch.cat([angles.sin(), angles.cos(), history[..., 2:3] / 10], dim=-1)
        return self.scores(self.gru(inputs)[0][:, -1])


class Gru(testbed.Scheme):
    """Takes turns between the network's ranking and the failed pair's surroundings."""

    defaults = {"epochs": 60}

    def train(self, examples):
        torch.manual_seed(self.context.rng.integers(2**32))
        network = Network(examples.grid)
        optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
        epochs = self.context.options["epochs"]
        for epoch in range(epochs):
            for batch in DataLoader(examples, batch_size=64, shuffle=True):
                usable = batch["usable"].flatten(1).float()
                wanted = usable / usable.sum(dim=1, keepdim=True)
                loss = nn.functional.cross_entropy(network(batch["history"]), wanted)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
            self.context.progress(epoch + 1, epochs, loss.item())
        return network.state_dict()

    def load(self, model):
        self.network = Network(self.context.grid).requires_grad_(False)
        self.network.load_state_dict({name: torch.tensor(each) for name, each in model.items()})

    def reset(self):
        self.history = testbed.History()

    def observe(self, readings, purpose):
        if purpose == "monitor":
            self.history.add(readings[0])

    def search(self, failed, usable_db, misses):
        history = torch.tensor(self.history.context(failed, usable_db))
        ranking = self.network(history[None])[0].argsort(descending=True).tolist()
        ranked = (divmod(index, self.context.grid.ms_beams) for index in ranking)
        turns = zip(ranked, self.around(failed), strict=True)
        return self.singly(failed, (pair for turn in turns for pair in turn))
