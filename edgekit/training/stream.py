"""The endless, seeded stream of training examples."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from edgekit.arrays import Bytes, Picture, Size
from edgekit.datasets import Sample
from edgekit.tasks.prepare import Fit, to_channels, to_eight_bits
from edgekit.tasks.spec import ModelSpec
from edgekit.training.absence import empty_scene
from edgekit.training.augment import expose, move

_EMPTY_SHARE = 0.12
_CACHE_BYTES = 2 * 2**30


class Examples(Dataset[tuple[Bytes, Bytes]]):
    """Example n depends on the seed and n alone, so a resumed run sees what an unbroken one would."""

    def __init__(self, samples: Sequence[Sample], spec: ModelSpec, seed: int) -> None:
        self.samples, self.spec, self.seed = samples, spec, seed
        # Reading every frame now finds a damaged one before training starts.
        self.cache: list[tuple[Bytes, Bytes]] = []
        used = 0
        for sample in samples:
            picture, mask = self._read(sample)
            used += picture.nbytes + mask.nbytes
            if used <= _CACHE_BYTES:
                self.cache.append((picture, mask))
        self.crop = _crop_size([mask for _, mask in self.cache], spec)

    def __getitem__(self, key: tuple[int, bool]) -> tuple[Bytes, Bytes]:
        """The key is the example's number, and whether it may be a crop."""
        number, cropped = key
        epoch, place = divmod(number, len(self.samples))
        index = _order(self.seed, epoch, len(self.samples))[place]
        picture, mask = self.cache[index] if index < len(self.cache) else self._read(self.samples[index])
        rng = np.random.default_rng([self.seed, 1, number])
        if rng.random() < _EMPTY_SHARE:
            size = Fit.of((mask.shape[1], mask.shape[0]), self.spec.size).scaled
            picture, mask = empty_scene(self.cache, size, rng), np.zeros(size[::-1], np.uint8)
        pixels, label = move(picture, mask, self.spec, rng, self.crop if cropped else None)
        return expose(pixels, rng), label

    def _read(self, sample: Sample) -> tuple[Bytes, Bytes]:
        """(H, W, C) uint8 pixels and their mask, at no more than twice the input's size."""
        picture, mask = sample.load()
        pixels: Picture = to_eight_bits(picture)
        labels: Picture = mask
        size = Fit.of((mask.shape[1], mask.shape[0]), (2 * self.spec.width, 2 * self.spec.height)).scaled
        if size[0] < mask.shape[1]:
            pixels = cv2.resize(pixels, size)
            labels = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return to_channels(pixels, self.spec.channels), labels


def _crop_size(masks: Sequence[Bytes], spec: ModelSpec) -> Size:
    """Room for the usual foreground and its surroundings. Where that is small, crops train much faster."""
    boxes = [np.multiply(cv2.boundingRect(mask)[2:], max(spec.size) / max(mask.shape)) for mask in masks]
    usual = np.median([sides for sides in boxes if sides.any()] or [spec.size], axis=0)
    width, height = (
        np.minimum(np.maximum(np.ceil(2.2 * usual / 32) * 32, 128), spec.size).astype(int).tolist()
    )
    return width, height


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)
