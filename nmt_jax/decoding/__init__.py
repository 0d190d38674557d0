"""Searches for the best translation, given a step function that scores the next token. Nothing here imports the model.

Beside the letters of `model/__init__.py`: C is the number of hypotheses in one call of the step function, and N the
number of finished hypotheses that are kept for each sentence.
"""
