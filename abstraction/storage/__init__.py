"""Versioned files that hold data only, and are written whole or not at all."""

from abstraction.storage.atomic import replacing
from abstraction.storage.container import is_saved, read, write
from abstraction.storage.models import load_model

__all__ = ["is_saved", "load_model", "read", "replacing", "write"]
