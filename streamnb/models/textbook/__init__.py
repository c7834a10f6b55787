"""Naive Bayes as the textbooks give it, over exact vocabularies."""

from typing import Any

from streamnb.models.base import Model
from streamnb.models.textbook.model import TextbookModel
from streamnb.settings import ModelSettings


def create(settings: ModelSettings) -> Model[Any]:
    """The empty model that `settings.model` names."""
    return TextbookModel(settings)
