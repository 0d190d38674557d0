"""One module for each document format. Each has a function from an `InputFile` and `Languages` to a `Document`."""
