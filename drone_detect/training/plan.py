"""What a run is asked to do, checked against the run that it resumes."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from drone_detect.datasets import Dataset
from drone_detect.detection.backends import SHIPPED
from drone_detect.errors import InputError
from drone_detect.training.checkpoint import RunState
from drone_detect.training.recipes import Recipe, load_recipe, recipe_for

_DEFAULT_MINUTES = 60.0


@dataclass(frozen=True)
class Plan:
    """A resumed run keeps its recipe and seed, and its budget and teacher unless given others."""

    recipe: str | None = None
    network: str | None = None
    minutes: float | None = None
    epochs: float | None = None
    weights: str | None = None
    seed: int | None = None
    resume: bool = False
    teacher: str | None = None

    def __post_init__(self) -> None:
        budgets = [budget for budget in (self.minutes, self.epochs) if budget is not None]
        if len(budgets) > 1:
            raise InputError("give a budget in minutes or in epochs, not both")
        if budgets and not 0 < budgets[0] < math.inf:
            raise InputError("the budget must be above 0")

    def choose_recipe(
        self, dataset: Dataset, network_of_weights: str | None, saved: RunState | None
    ) -> Recipe:
        if self.recipe:
            recipe = load_recipe(self.recipe)
        elif saved:
            recipe = Recipe(**saved.recipe)
        else:
            recipe = recipe_for(dataset, network_of_weights or "scout")
        recipe = replace(recipe, network=self.network or recipe.network)
        if saved and recipe != Recipe(**saved.recipe):
            raise InputError("a resumed run cannot change its recipe or network")
        return recipe

    def run_state(self, recipe: Recipe, classes: list[str], saved: RunState | None) -> RunState:
        budget = (None, recipe.epochs) if recipe.epochs else (_DEFAULT_MINUTES, None)
        state = saved or RunState(asdict(recipe), classes, self.seed or 0, *budget)
        if state.classes != classes or self.seed not in (None, state.seed):
            raise InputError(
                f"the run to resume has the seed {state.seed} and the classes {state.classes}"
            )
        if self.minutes or self.epochs:
            state.minutes, state.epochs = self.minutes, self.epochs
        if self.teacher in SHIPPED:
            state.teacher = self.teacher
        elif self.teacher:  # in full, as the run may be resumed from another folder
            state.teacher = str(Path(self.teacher).expanduser().resolve())
        return state
