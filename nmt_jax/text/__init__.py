"""Languages, scripts, normalizers and sentence splitting."""
