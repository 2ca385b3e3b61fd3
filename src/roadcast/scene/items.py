"""The type of a list that a file can make long."""

from typing import Annotated, TypeVar

from pydantic import Field

Item = TypeVar("Item")
Items = Annotated[list[Item], Field(fail_fast=True)]
"""Checked only up to its first fault: a report on each of millions would fill memory."""
