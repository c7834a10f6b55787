"""Naive Bayes as the textbooks give it, over exact vocabularies."""
