import torch
from torch import Tensor
from torch.nn.functional import pad

import nlbench


class CropFlip(nlbench.Augmentation):
    """Shifts each image by up to an eighth of its side, filling with black, and mirrors half."""

    name, version = "crop-flip", 1
    has_crop = has_flip = True

    def augment(self, inputs: Tensor, generator: torch.Generator) -> Tensor:
        if inputs.ndim != 4:
            raise nlbench.Unsupported(f"the augmentation {self.name} needs images")
        count, height, width, channels = inputs.shape
        margin = max(1, min(height, width) // 8) if self.has_crop else 0
        draws = torch.rand(3, count, 1, generator=generator, device=inputs.device)
        top, left = (draws[:2] * (2 * margin + 1)).long()
        rows = top + torch.arange(height, device=inputs.device)
        columns = left + torch.arange(width, device=inputs.device)
        if self.has_flip:
            columns = torch.where(draws[2] < 0.5, columns.flip(1), columns)
        # Shift and mirror together are one gather of whole pixels.
        padded = pad(inputs, (0, 0, margin, margin, margin, margin))
        pixels = rows[:, :, None] * (width + 2 * margin) + columns[:, None, :]
        pixels = pixels.view(count, -1, 1).expand(-1, -1, channels)
        return padded.reshape(count, -1, channels).gather(1, pixels).view(inputs.shape)


class Crop(CropFlip):
    """Shifts each image by up to an eighth of its side, filling with black."""

    name, version = "crop", 1
    has_flip = False


class Flip(CropFlip):
    """Mirrors each image from left to right with probability 1/2."""

    name, version = "flip", 1
    has_crop = False
