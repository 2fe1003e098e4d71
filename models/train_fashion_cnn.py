"""Trains the demo network, and writes it with its test and calibration images.

Needs Debian's dataset-fashion-mnist, and torch, onnx and numpy from PyPI.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

DATASET = Path("/usr/share/datasets/fashion-mnist")
TEST_IMAGES = 300
CALIBRATION_IMAGES = 32
BATCH = 128


def read_split(name: str) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Returns images as [N, 1, 28, 28] and their labels."""
    images = gzip.decompress((DATASET / f"{name}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATASET / f"{name}-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 1, 28, 28).copy(),
        np.frombuffer(labels, np.uint8, offset=8).astype(np.int64),
    )


def convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)
    )


class FashionCnn(nn.Module):
    """Three convolutions, one of them with a skip connection, and a classifier."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(1, 16)
        self.widen = convolution(16, 32)
        self.residual = convolution(32, 32)
        self.classifier = nn.Linear(32 * 7 * 7, 10)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features = torch.max_pool2d(self.stem(pixels).relu(), 2)
        features = torch.max_pool2d(self.widen(features).relu(), 2)
        features = (self.residual(features) + features).relu()
        return self.classifier(features.flatten(1))


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor, epochs: int) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, max_lr=5e-3, epochs=epochs, steps_per_epoch=-(-len(images) // BATCH)
    )
    for epoch in range(epochs):
        for batch in torch.randperm(len(images)).split(BATCH):
            loss = nn.functional.cross_entropy(model(images[batch].float()), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "fashion_cnn")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    train_images, train_labels = read_split("train")
    test_images, test_labels = read_split("t10k")
    model = FashionCnn()
    train(model, torch.from_numpy(train_images), torch.from_numpy(train_labels), arguments.epochs)

    model.eval()
    with torch.no_grad():
        guesses = model(torch.from_numpy(test_images).float()).argmax(1).numpy()
    print(f"top-1 on {len(guesses)} test images: {(guesses == test_labels).mean():.2%}")

    arguments.out.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model,
        (torch.zeros(1, 1, 28, 28),),
        arguments.out / "model.onnx",
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_axes={"pixels": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    np.save(arguments.out / "inputs.npy", test_images[:TEST_IMAGES])
    np.save(arguments.out / "labels.npy", test_labels[:TEST_IMAGES])
    np.save(arguments.out / "calib.npy", train_images[:CALIBRATION_IMAGES])


if __name__ == "__main__":
    main()
