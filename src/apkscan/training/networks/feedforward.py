"""Paper 2's autoencoder and paper 3's plain deep network."""

from collections.abc import Sequence

from torch import Tensor, nn

from apkscan.training.networks.layers import Reconstructing, Scale, dense, rebuilding_error
from apkscan.training.scaling import Scaling


class Autoencoder(Reconstructing):
    """One latent layer, read by a decoder and by a softmax layer, which train jointly."""

    def __init__(self, features: int, classes: int, scaling: Scaling, *, latent: int = 64) -> None:
        super().__init__()
        self.scale = Scale(scaling)
        self.encoder = nn.Sequential(self.scale, nn.Linear(features, latent), nn.ReLU())
        self.decoder = nn.Linear(latent, features)
        self.classifier = nn.Linear(latent, classes)

    def forward(self, rows: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.encoder(rows))
        return logits

    def logits_and_error(self, rows: Tensor, clean: Tensor) -> tuple[Tensor, Tensor]:
        code = self.encoder(rows)
        return self.classifier(code), rebuilding_error(self.decoder(code), self.scale(clean))


class Dnn(nn.Sequential):
    """Dense ReLU layers."""

    def __init__(
        self, features: int, classes: int, scaling: Scaling, *, widths: Sequence[int] = (256, 64)
    ) -> None:
        super().__init__(Scale(scaling), dense([features, *widths], classes))
