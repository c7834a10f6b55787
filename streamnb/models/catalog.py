"""Which model a file's settings name."""

from typing import Any

from streamnb.models.base import Model
from streamnb.settings import ModelSettings


def create_model(settings: ModelSettings) -> Model[Any]:
    """An empty model. Only its own module is imported: each loads its kernels."""
    if settings.model != "default":
        from streamnb.models.textbook.model import TextbookModel

        return TextbookModel(settings)
    if settings.multiclass:
        from streamnb.models.multiclass.model import MulticlassModel

        return MulticlassModel(settings)
    from streamnb.models.spam.model import SpamModel

    return SpamModel(settings)
