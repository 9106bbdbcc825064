"""CBM-AUC in PyTorch, written from the paper's equations: the yardstick for the engine.

The stability loss exists in several forms that must agree: `literal` is eq. 8 through autograd,
and `rows` and `gram` are the closed forms. Parameters have the names of the engine's model files.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Form = Literal["literal", "rows", "gram"]

NORM_MOMENTUM = 0.1


@dataclass
class Config:
    """A model's sizes and loss weights. The defaults are the CUB preset's."""

    features: int = 2048
    classes: int = 200
    supervised: int = 112
    unsupervised: int = 144
    winners: int = 72
    hidden: tuple[int, ...] = (1024, 512)
    critic: int = 512
    adapter: int = 0
    multilabel: bool = False
    concept_loss: str = "mse"
    cbm: bool = False
    alpha: float = 0.5
    beta: float = 0.001
    lam: float = 1.0
    smoothing: float = 0.0


def mish_slope(z: Tensor) -> Tensor:
    t = torch.tanh(F.softplus(z))
    return t + z * torch.sigmoid(z) * (1 - t * t)


class Parametrizer(nn.Module):
    """The network that gives θ, each concept's weight in each logit."""

    def __init__(self, inputs: int, hidden: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.fc = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise((inputs, *hidden)))
        self.bn = nn.ModuleList(nn.BatchNorm1d(width) for width in hidden)
        self.out = nn.Linear(hidden[-1], outputs)

    def trunk(
        self, h: Tensor, stats_from: Tensor | None = None, update: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        """The last hidden layer, and each layer's local slope.

        Batch statistics come from `stats_from`, so a derivative in `h` holds them fixed while a
        derivative in the parameters does not.
        """
        slopes = []
        for fc, module in zip(self.fc, self.bn, strict=True):
            bn = cast(nn.BatchNorm1d, module)
            z = fc(h).to(bn.weight.dtype)
            source = z if stats_from is None else fc(stats_from)
            mean, var = self.statistics(bn, source, update)
            scale = bn.weight * torch.rsqrt(var + bn.eps)
            y = (z - mean) * scale + bn.bias
            h = F.mish(y)
            slopes.append(mish_slope(y) * scale)
            if stats_from is not None:
                stats_from = F.mish((source - mean) * scale + bn.bias)
        return h, slopes

    def statistics(
        self, bn: nn.BatchNorm1d, z: Tensor, update: bool
    ) -> tuple[Tensor, Tensor]:
        assert bn.running_mean is not None and bn.running_var is not None
        if not self.training:
            return bn.running_mean, bn.running_var
        mean, var = z.mean(0), z.var(0, unbiased=False)
        if update:
            with torch.no_grad():
                bn.running_mean.lerp_(mean, NORM_MOMENTUM)
                bn.running_var.lerp_(z.var(0, unbiased=True), NORM_MOMENTUM)
        return mean, var

    def stability_closed(self, v: Tensor, slopes: list[Tensor], form: Form) -> Tensor:
        """Each row's stability loss, from the rows `v` pulled back to the first layer."""
        weights = [cast(nn.Linear, fc).weight for fc in self.fc]
        u = v
        for weight, slope in zip(weights[:0:-1], slopes[:0:-1], strict=True):
            u = (u * slope.unsqueeze(1).to(u.dtype)) @ weight
        u = u * slopes[0].unsqueeze(1).to(u.dtype)
        first, wide = weights[0], slopes[0].dtype
        if form == "rows":
            return frobenius((u @ first).to(wide))
        return (
            ((u @ (first @ first.T)) * u)
            .sum((1, 2), dtype=wide)
            .clamp_min(1e-24)
            .sqrt()
        )


def frobenius(matrices: Tensor) -> Tensor:
    return cast(Tensor, torch.linalg.vector_norm(matrices, dim=(1, 2)))


class Model(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        self.cfg = cfg
        self.width = cfg.supervised + cfg.unsupervised
        inputs = cfg.adapter or cfg.features
        if cfg.adapter:
            self.adapter = nn.Linear(cfg.features, inputs)
        self.concepts = nn.Linear(inputs, self.width)
        if cfg.cbm:
            self.head = nn.Linear(self.width, cfg.classes)
            return
        self.theta = Parametrizer(inputs, cfg.hidden, self.width * cfg.classes)
        widths = (self.width + inputs, cfg.critic, cfg.critic, 1)
        self.discriminator = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))

    def adapt(self, features: Tensor) -> Tensor:
        return (
            F.relu(self.adapter(features)).to(features.dtype)
            if self.cfg.adapter
            else features
        )

    def encode(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """The concepts, and the supervised concepts' pre-activations."""
        cfg, z = self.cfg, self.concepts(h)
        named, free = z[:, : cfg.supervised], z[:, cfg.supervised :]
        keep = torch.zeros_like(free)
        if cfg.unsupervised:
            ranked = free.argsort(dim=1, descending=True, stable=True)
            keep.scatter_(1, ranked[:, : cfg.winners], 1.0)
        active = (
            torch.sigmoid(named) if cfg.concept_loss == "bce" else F.leaky_relu(named)
        )
        return torch.cat([active, free * keep], 1), named

    def relevance(self, last: Tensor) -> Tensor:
        """θ, as batch × concepts × classes."""
        theta: Tensor = self.theta.out(last)
        return theta.view(len(last), self.width, self.cfg.classes)

    def decide(self, c: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
        """The logits without forming θ, and their gradients by the last hidden layer."""
        out, classes = self.theta.out, self.cfg.classes
        v = (c @ out.weight.view(self.width, -1)).view(len(c), classes, -1)
        return (v @ last.unsqueeze(2)).squeeze(2) + c @ out.bias.view(
            self.width, classes
        ), v

    def forward(self, h: Tensor, c: Tensor | None = None) -> Tensor:
        c = self.encode(h)[0] if c is None else c
        if self.cfg.cbm:
            return cast(Tensor, self.head(c))
        return self.decide(c, self.theta.trunk(h)[0])[0]

    def stability_literal(self, h: Tensor) -> Tensor:
        """Eq. 8 with one backward pass for each logit and each concept."""
        nudge = torch.zeros_like(h, requires_grad=True)
        x = h + nudge
        c = self.encode(x)[0]
        theta = self.relevance(self.theta.trunk(x, stats_from=h)[0])
        f = torch.einsum("bd,bdk->bk", c, theta)

        def jacobian(y: Tensor) -> Tensor:
            sums = (y[:, i].sum() for i in range(y.shape[1]))
            rows = [
                torch.autograd.grad(total, nudge, create_graph=True)[0]
                for total in sums
            ]
            return torch.stack(rows, 1)

        return frobenius(jacobian(f) - theta.transpose(1, 2) @ jacobian(c))

    def concept_loss(self, c: Tensor, named: Tensor, truth: Tensor) -> Tensor:
        target = truth.nan_to_num()
        if self.cfg.concept_loss == "bce":
            logits = named.to(target.dtype)
            each = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        else:
            each = (c[:, : self.cfg.supervised] - target).square()
        return (each * ~truth.isnan()).sum(1).mean()

    def discriminator_loss(self, c: Tensor, h: Tensor) -> Tensor:
        first, second, third = self.discriminator
        pairs = torch.cat([torch.cat([c, h], 1), torch.cat([c, h.roll(-1, 0)], 1)])
        scores: Tensor = third(F.mish(second(F.mish(first(pairs)))))
        real, fake = scores.to(h.dtype).chunk(2)
        return ((real - 1).square() + fake.square()).mean()

    def task_loss(self, logits: Tensor, y: Tensor) -> Tensor:
        if self.cfg.multilabel:
            return F.binary_cross_entropy_with_logits(logits, y)
        return F.cross_entropy(logits, y, label_smoothing=self.cfg.smoothing)

    def swap_in(self, c: Tensor, truth: Tensor, share: float) -> Tensor:
        """`c` with a random share of the known labels in place of their predictions."""
        named = self.cfg.supervised
        pick = ~truth.isnan() & (torch.rand_like(truth) < share)
        swapped = torch.where(pick, truth.nan_to_num().to(c.dtype), c[:, :named])
        return torch.cat([swapped, c[:, named:]], 1)

    def losses(
        self,
        features: Tensor,
        y: Tensor,
        truth: Tensor,
        form: Form = "gram",
        probes: int = 0,
        swap: float = 0.0,
    ) -> dict[str, Tensor]:
        """The terms of eq. 10 and their weighted `total`. NaN in `truth` is an unknown label."""
        cfg, h = self.cfg, self.adapt(features)
        c, named = self.encode(h)
        concept = self.concept_loss(c, named, truth)
        discriminator = stability = h.new_zeros(())
        used = self.swap_in(c, truth, swap) if swap else c
        if cfg.cbm:
            logits = self.head(used)
        else:
            last, slopes = self.theta.trunk(h, update=True)
            logits, v = self.decide(used, last)
            if probes:
                bits = torch.randint(2, (len(h), probes, cfg.classes), device=v.device)
                v = (2 * bits - 1).to(v.dtype) @ v / probes**0.5
            if cfg.beta and form == "literal":
                stability = self.stability_literal(h).mean()
            elif cfg.beta:
                stability = self.theta.stability_closed(v, slopes, form).mean()
            if cfg.alpha:
                discriminator = self.discriminator_loss(c, h)
        task = self.task_loss(logits.to(h.dtype), y)
        total = (
            task + cfg.alpha * discriminator + cfg.beta * stability + cfg.lam * concept
        )
        return {
            "task": task,
            "discriminator": discriminator,
            "stability": stability,
            "concept": concept,
            "total": total,
        }
