"""Models on disk. docs/formats.md describes each file."""
