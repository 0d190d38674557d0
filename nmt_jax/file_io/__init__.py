"""Input files, atomic writes, and the parsing that corpus readers and documents share."""
