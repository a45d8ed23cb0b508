"""PaDiM (Defard et al. 2020) on ResNet-18 at 480 pixels: a peer for the benchmarks only."""

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

SIDE, CHANNELS = 480, 100


class ResNet:
    """The first three stages of timm's resnet18.a1_in1k, with batch normalisation folded in."""

    def __init__(self):
        stored = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        self.layers = {}
        for name in (key.removesuffix(".weight") for key in stored if stored[key].ndim == 4):
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            scale = stored[f"{norm}.weight"] / (stored[f"{norm}.running_var"] + 1e-5).sqrt()
            weight = stored[f"{name}.weight"] * scale[:, None, None, None]
            bias = stored[f"{norm}.bias"] - scale * stored[f"{norm}.running_mean"]
            self.layers[name] = weight.contiguous(memory_format=torch.channels_last), bias

    def convolve(self, name, values, stride=1):
        weight, bias = self.layers[name]
        return functional.conv2d(values, weight, bias, stride, weight.shape[-1] // 2)

    def __call__(self, values):
        values = functional.max_pool2d(self.convolve("conv1", values, 2), 3, 2, 1).relu_()
        for stage in (1, 2, 3):
            for block in (0, 1):
                name, stride = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
                inner = self.convolve(f"{name}.conv1", values, stride).relu_()
                if stride == 2:
                    values = self.convolve(f"{name}.downsample.0", values, 2)
                values = self.convolve(f"{name}.conv2", inner).add_(values).relu_()
            yield values


class Padim:
    @torch.no_grad()
    def __init__(self, images, masks):
        self.network = ResNet()
        chosen = np.sort(np.random.default_rng(0).choice(448, CHANNELS, replace=False))
        bounds = ((0, 64), (64, 192), (192, 448))
        self.chosen = [chosen[(chosen >= low) & (chosen < high)] - low for low, high in bounds]
        features = torch.stack([self.features(image) for image in images], 1)
        side = SIDE // 4
        hidden = [
            cv2.resize(m.astype("f"), (side, side), interpolation=cv2.INTER_AREA) for m in masks
        ]
        shown = torch.tensor(np.stack(hidden, -1) == 0).reshape(-1, len(images), 1)
        counts = shown.sum(1, keepdim=True)
        self.mean = (features * shown).sum(1, keepdim=True) / counts
        features = features.sub_(self.mean).mul_(shown)
        covariance = features.mT @ features / (counts - 1) + 0.01 * torch.eye(CHANNELS)
        self.precision = torch.linalg.inv(covariance).contiguous()

    def features(self, image):
        grey = torch.tensor(cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
        batch = ((grey / 255 - 0.449) / 0.226).expand(1, 3, -1, -1)
        layers = self.network(batch.contiguous(memory_format=torch.channels_last))
        picked = [
            functional.interpolate(x[:, k], SIDE // 4)
            for x, k in zip(layers, self.chosen, strict=True)
        ]
        return torch.cat(picked, 1)[0].flatten(1).T.contiguous()

    @torch.no_grad()
    def score_map(self, image):
        centred = self.features(image)[:, None] - self.mean
        distances = ((centred @ self.precision) * centred).sum((1, 2)).sqrt().reshape(SIDE // 4, -1)
        return cv2.resize(cv2.GaussianBlur(distances.numpy(), (0, 0), 1), image.shape[::-1])
