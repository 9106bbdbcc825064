"""CEM and the post-hoc CBM train, weight for weight, as float64 PyTorch does."""

import pytest
import torch
import torch.nn.functional as F
from conftest import engine
from safetensors.torch import load_file, save_file
from torch import nn

ROWS, FEATURES, CONCEPTS, CLASSES, BATCH = 24, 11, 3, 4, 8
EPOCHS, RATE, DECAY, LAMBDA, SPARSITY = 3, 0.01, 0.002, 0.7, 0.05


class Cem(nn.Module):
    def __init__(self):
        super().__init__()
        sides = {side: nn.Linear(FEATURES, CONCEPTS * 16) for side in ("on", "off")}
        self.embeddings = nn.ModuleDict(sides)
        self.scorer = nn.Linear(32, 1)
        self.head = nn.Linear(CONCEPTS * 16, CLASSES)

    def parts(self, x, corrections=None):
        on, off = (
            F.leaky_relu(layer(x)).view(len(x), CONCEPTS, 16)
            for layer in self.embeddings.values()
        )
        z = self.scorer(torch.cat([on, off], 2))
        p = z.sigmoid() if corrections is None else corrections[..., None]
        return z[..., 0], p * on + (1 - p) * off

    def forward(self, x):
        return self.head(self.parts(x)[1].flatten(1))

    def phases(self):
        def loss(x, y, truth):
            z, known = self.parts(x)[0], ~truth.isnan()
            concept = F.binary_cross_entropy_with_logits(
                z[known], truth[known], reduction="sum"
            )
            return F.cross_entropy(self(x), y) + LAMBDA * concept / len(x)

        return [(self, loss, DECAY)]


class Pcbm(nn.Module):
    def __init__(self, hybrid):
        super().__init__()
        self.concepts = nn.Linear(FEATURES, CONCEPTS)
        self.head = nn.Linear(CONCEPTS, CLASSES)
        self.residual = nn.Linear(FEATURES, CLASSES) if hybrid else None
        for parameter in self.residual.parameters() if hybrid else []:
            nn.init.zeros_(parameter)

    def forward(self, x):
        logits = self.head(self.concepts(x))
        return logits + self.residual(x) if self.residual else logits

    def phases(self):
        def probes(x, _, truth):
            known = ~truth.isnan()
            return (self.concepts(x)[known] - truth[known]).square().sum() / len(x)

        def task(x, y, _):
            return F.cross_entropy(self(x), y)

        def sparse_task(x, y, _):
            w = self.head.weight
            penalty = 0.99 * w.abs().sum() + 0.01 * w.square().sum() / 2
            return task(x, y, _) + SPARSITY * penalty

        phases = [(self.concepts, probes, 100 * DECAY), (self.head, sparse_task, 0)]
        return phases + [(self.residual, task, DECAY / 4)] * bool(self.residual)


@pytest.mark.parametrize(
    ("make", "flags"),
    [
        (Cem, ["--model=cem", f"--lambda={LAMBDA}"]),
        (lambda: Pcbm(False), ["--model=pcbm", f"--sparsity={SPARSITY}"]),
        (lambda: Pcbm(True), ["--model=pcbm", f"--sparsity={SPARSITY}", "--residual"]),
    ],
)
def test_training_and_explanations_agree(tmp_path, make, flags):
    torch.manual_seed(0)
    x, y = torch.randn(ROWS, FEATURES), torch.arange(ROWS) % CLASSES
    truth = torch.randint(2, (ROWS, CONCEPTS)).float()
    truth[torch.rand_like(truth) < 0.2] = torch.nan
    tensors = {"features": x, "labels": y, "concepts": truth, "split": y * 0}
    save_file(tensors, tmp_path / "data.bin")
    model = make()
    save_file(model.state_dict(), tmp_path / "init.safetensors")

    model, x, truth = model.double(), x.double(), truth.double()
    for learner, loss, decay in model.phases():
        optimiser = torch.optim.Adam(learner.parameters(), RATE, weight_decay=decay)
        for rows in torch.arange(ROWS).split(BATCH) * EPOCHS:
            optimiser.zero_grad()
            loss(x[rows], y[rows], truth[rows]).backward()
            optimiser.step()

    inputs = [tmp_path / "run", "--features", tmp_path / "data.bin"]
    flags = [*flags, f"--lr={RATE}", f"--weight-decay={DECAY}", f"--epochs={EPOCHS}"]
    flags += ["--preset=cub", "--no-shuffle", "--precision=f32", "--keep=last"]
    flags += [f"--batch-size={BATCH}", "--init", tmp_path / "init.safetensors"]
    engine("train", "--out", *inputs, *flags)
    weights = load_file(tmp_path / "run/model.safetensors")
    expected = {name: value.float() for name, value in model.state_dict().items()}
    torch.testing.assert_close(weights, expected, atol=1e-4, rtol=0)

    own = engine("explain", *inputs, "--row", 5, "--class", 2)
    assert own["logit"] == pytest.approx(model(x)[5, 2].item(), abs=1e-3)
    if isinstance(model, Cem):
        head = model.head.weight[2].view(CONCEPTS, 16)
        terms = [term["contribution"] for term in own["contributions"]]
        expected = (model.parts(x)[1][5] * head).sum(1).tolist()
        assert terms == pytest.approx(expected, abs=1e-3)
        settings = [f"--set=concept_{d}={d % 2}" for d in range(CONCEPTS)]
        corrected = engine("explain", *inputs, "--row", 5, "--class", 2, *settings)
        mixed = model.parts(x, torch.arange(CONCEPTS) % 2)[1].flatten(1)
        expected = model.head(mixed)[5, 2].item()
        assert corrected["logit"] == pytest.approx(expected, abs=1e-3)
