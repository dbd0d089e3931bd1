"""Options that commands of several kinds share."""

from typing import Annotated

import typer

Thorough = Annotated[
    bool | None,
    typer.Option(
        "--thorough/--quick",
        help="Merge three looks at each picture, or take one. By default, three for auto on a GPU.",
        show_default=False,
    ),
]
