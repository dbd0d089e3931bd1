"""What every network offers to the trainer, the exporter and the Detector."""

from torch import Tensor, nn


class Network(nn.Module):
    """Takes (B, H, W, 3) BGR bytes, with H and W multiples of 32.

    In eval mode it returns boxes (B, cells, 4) as xyxy pixels, and logits (B, cells, classes).
    In train mode it returns what its loss takes.
    """

    classes: int

    def class_tensors(self) -> dict[str, int]:
        """The tensors with a row for each class, and how many other rows lead each run of them."""
        raise NotImplementedError

    def take_over(self, source: "Network", source_classes: list[int | None]) -> set[str]:
        """Copy every tensor that fits from a trained network, and return their names.

        `source_classes` gives each of our classes' place in `source`, if it has one.
        """
        ours, by_class, taken = self.state_dict(), self.class_tensors(), set()
        their_by_class = source.class_tensors()
        for name, theirs in source.state_dict().items():
            if name not in ours or ours[name].shape[1:] != theirs.shape[1:]:
                continue
            if (leading := by_class.get(name)) is not None and leading == their_by_class.get(name):
                new = ours[name].unflatten(0, (-1, leading + self.classes))
                old = theirs.unflatten(0, (-1, leading + source.classes))
                new[:, :leading] = old[:, :leading]
                for index, place in enumerate(source_classes):
                    if place is not None:
                        new[:, leading + index] = old[:, leading + place]
            elif leading is None and ours[name].shape == theirs.shape:
                ours[name].copy_(theirs)
                taken.add(name)
        return taken

    def pixels(self, images_bgr: Tensor) -> Tensor:
        """(B, 3, H, W) from 0 to 255, in the network's own precision."""
        return images_bgr.permute(0, 3, 1, 2).to(next(self.parameters()).dtype)
