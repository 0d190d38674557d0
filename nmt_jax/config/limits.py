"""Limits that no setting changes."""

MAX_SEQUENCE_LENGTH = 2048  # tokens in one sentence: attention's memory grows with the square
