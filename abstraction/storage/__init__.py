"""Versioned files that hold data only, and are written whole or not at all."""

from abstraction.storage.atomic import FilePath, replacing
from abstraction.storage.container import Content, is_saved, read, write
from abstraction.storage.models import abstraction_content, abstraction_from, load_model, model_content, model_from

__all__ = [
    "Content",
    "FilePath",
    "abstraction_content",
    "abstraction_from",
    "is_saved",
    "load_model",
    "model_content",
    "model_from",
    "read",
    "replacing",
    "write",
]
