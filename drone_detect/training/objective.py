"""What the two kinds of head share in their losses."""

from torch import Tensor, nn
from torch.nn.functional import one_hot

from drone_detect.training.box_losses import BoxLoss
from drone_detect.training.recipes import Recipe


class Objective(nn.Module):
    """Takes a network's training output and the batch. Returns a loss for each of `parts`."""

    parts: tuple[str, ...]

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, self.box_loss = recipe, BoxLoss(recipe.box_loss)

    def class_targets(self, class_ids: Tensor, classes: int) -> Tensor:
        """1 - smoothing for the true class, and the rest shared among the others."""
        true, smoothing = one_hot(class_ids, classes).float(), self.recipe.label_smoothing
        return true * (1 - smoothing) + (1 - true) * (smoothing / max(1, classes - 1))
