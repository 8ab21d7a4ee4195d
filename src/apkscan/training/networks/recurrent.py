"""Paper 2's LSTM and CNN-LSTM."""

from torch import nn

from apkscan.training.networks.layers import CellsAsSequence, Chunks, Fold, Recurrent, Scale, dense
from apkscan.training.scaling import Scaling

_KERNEL = 4


class Lstm(nn.Sequential):
    """An LSTM over chunks of the row. Dense layers read its output at every step."""

    def __init__(
        self,
        features: int,
        classes: int,
        scaling: Scaling,
        *,
        steps: int = 2,
        units: int = 128,
        head: int = 64,
        dropout: float = 0.3,
    ) -> None:
        super().__init__(
            Scale(scaling),
            Chunks(features, steps, units),
            nn.ReLU(),
            nn.Dropout(dropout),
            Recurrent(units, units),
            nn.Flatten(),
            dense([steps * units, head], classes, dropout),
        )


class CnnLstm(nn.Sequential):
    """Two convolutions along the row and a max pool, then an LSTM along what is left."""

    def __init__(
        self,
        features: int,
        classes: int,
        scaling: Scaling,
        *,
        filters: int = 32,
        stride: int = 4,
        pool: int = 2,
        units: int = 32,
        head: int = 64,
        dropout: float = 0.2,
    ) -> None:
        fold = Fold(features, inner=[stride * pool])
        super().__init__(
            Scale(scaling),
            fold,
            nn.Flatten(),
            nn.Unflatten(1, (1, -1)),
            _convolution(1, filters, stride),
            _convolution(filters, filters, 1),
            nn.MaxPool1d(pool),
            CellsAsSequence(),
            Recurrent(filters, units),
            nn.Flatten(),
            dense([fold.size * units, head], classes, dropout),
        )


def _convolution(channels: int, filters: int, stride: int) -> nn.Module:
    """Pads so that the length comes out divided by exactly `stride`."""
    return nn.Sequential(
        nn.ZeroPad1d((0, _KERNEL - stride)),
        nn.Conv1d(channels, filters, _KERNEL, stride),
        nn.ReLU(),
    )
