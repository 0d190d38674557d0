"""The settings of a run or a model, and the files that they are read from."""
