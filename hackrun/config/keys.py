"""What the declarations of config keys share."""

from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]
CountFromZero = Annotated[int, Meta(ge=0)]


def about(description: str) -> Meta:
    """A key's entry in docs/config.md. It goes last in the key's `Annotated`."""
    return Meta(description=description)
