"""Paper 1's attention recurrent autoencoder (ARAE)."""

from torch import Tensor, nn

from apkscan.training.networks.layers import (
    Chunks,
    Reconstructing,
    Recurrent,
    dense,
    rebuilding_error,
    scale_layer,
)
from apkscan.training.scaling import Scaling


class Arae(Reconstructing):
    """An LSTM encoder over chunks of the row, pooled by attention into a code.

    A classifier reads the code, and an LSTM decoder rebuilds the row from it; they train jointly.
    `scaling` must map rows into [0, 1]. `reconstruction` weighs the decoder's loss.
    """

    def __init__(
        self,
        features: int,
        classes: int,
        scaling: Scaling | None = None,
        *,
        steps: int = 4,
        units: int = 96,
        decoder_units: int = 32,
        head: int = 64,
        dropout: float = 0.2,
        reconstruction: float = 0.2,
    ) -> None:
        super().__init__()
        self.steps, self.reconstruction = steps, reconstruction
        self.scale = scale_layer(scaling)
        chunks = Chunks(features, steps, units)
        self.encoder = nn.Sequential(
            chunks, nn.ReLU(), nn.Dropout(dropout), Recurrent(units, units)
        )
        self.attention = nn.Sequential(
            nn.Linear(units, 32), nn.Tanh(), nn.Linear(32, 1, bias=False)
        )
        self.classifier = dense([units, head], classes, dropout)
        self.decoder = nn.Sequential(
            Recurrent(units, decoder_units),
            nn.Flatten(),
            nn.Linear(steps * decoder_units, features),
        )

    def forward(self, rows: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self._code(rows))
        return logits

    def logits_and_error(self, rows: Tensor, clean: Tensor) -> tuple[Tensor, Tensor]:
        code = self._code(rows)
        rebuilt = self.decoder(code.unsqueeze(1).expand(-1, self.steps, -1))
        error = rebuilding_error(rebuilt, self.scale(clean))
        return self.classifier(code), self.reconstruction * error

    def _code(self, rows: Tensor) -> Tensor:
        states = self.encoder(self.scale(rows))
        code: Tensor = (self.attention(states).softmax(dim=1) * states).sum(dim=1)
        return code
