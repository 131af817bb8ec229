"""Path and query parameters that several routes share."""

from typing import Annotated

from fastapi import Path, Query

from twodoors.domain.fields import Identifier

Key = Annotated[str, Path(description="The experiment's key.", examples=["checkout"])]
RunNumber = Annotated[int | None, Query(ge=1, description="An earlier run, counted from 1.")]
UnitId = Annotated[Identifier, Path(examples=["u-17"])]
