"""What the bodies of the cache API's routes have in common.

They check only a field's JSON type. The library checks its value, as it does for a Python caller.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Tenant = Annotated[
    str | None, Field(description="A key for one tenant may leave this out. Any other names it.")
]
TenantOrAll = Annotated[
    str | None, Field(description="Without this, every tenant that the key is for.")
]


class RequestBody(BaseModel):
    """Nothing is guessed: a misspelt `tenant` could widen a purge, and "false" could leak."""

    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class ResponseBody(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Cause(ResponseBody):
    type: str
    """Such as invalid_request_error or permission_error."""
    message: str


class Failure(ResponseBody):
    """The shape that `server/errors.py` writes."""

    type: Literal["error"]
    error: Cause
