"""Naive Bayes as the textbooks give it, over exact vocabularies."""

from typing import Any

from streamnb.models.base import Model
from streamnb.settings import ModelSettings


def create(settings: ModelSettings) -> Model[Any]:
    """The empty model that `settings.model` names."""
    from streamnb.models.textbook.model import TextbookModel  # loads numba, which the estimators do without

    return TextbookModel(settings)
