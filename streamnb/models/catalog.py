"""Which model a file's settings name."""

from typing import Any

from streamnb.data.settings import ModelSettings
from streamnb.models.interface import Model


def create_model(settings: ModelSettings) -> Model[Any]:
    """An empty model. Only its own module is imported: each loads its kernels."""
    if settings.model != "default":
        from streamnb.models.textbook.textbook_model import TextbookModel

        return TextbookModel(settings)
    if settings.multiclass:
        from streamnb.models.multiclass.multiclass_model import MulticlassModel

        return MulticlassModel(settings)
    from streamnb.models.spam.spam_model import SpamModel

    return SpamModel(settings)
