"""The kernels' source. Each kernel treats every row alone, so a sentence's result never depends on its batch."""
