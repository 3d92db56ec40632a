"""Writes a Circle model with Samsung's exporter, and PyTorch's answers. Run it with tico 0.3."""

import tico
import torch
from answers import FOLDER, reals, save


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 4, 3, padding=1)
        self.norm = torch.nn.InstanceNorm2d(4, affine=True)
        self.dense = torch.nn.Linear(4, 5)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.dense(self.norm(self.conv(image)).relu().mean((2, 3)))


if __name__ == "__main__":
    torch.manual_seed(0)
    network = Block().eval()
    image = reals(1, 3, 6, 6)
    tico.convert(network, (torch.from_numpy(image),)).save(str(FOLDER / "block.circle"))
    save("block.circle", [[image]], [[network(torch.from_numpy(image)).detach().numpy()]])
