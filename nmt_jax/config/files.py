"""Finds and reads config files, and applies a command's flags to them."""

import runpy
from pathlib import Path

from nmt_jax.config.fields import Trait
from nmt_jax.config.schema import Config, Settings, get_setting_names
from nmt_jax.errors import UserError

BUDGET_SETTINGS = get_setting_names(Trait.BUDGET)


def get_configs_directory() -> Path:
    """Returns the `configs` directory: inside the package once installed, beside it in a clone."""
    package = Path(__file__).parents[1]
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def read_config(name: str) -> Settings:
    """Returns the settings in a config file, or in the packaged config of that name.

    A config file is Python that sets any of `data`, `tokenizer`, `model`, `optimizer` and `training` to a dict.
    """
    path = Path(name)
    if not path.is_file() and path.parent in (Path(), Path("configs")):
        path = get_configs_directory() / f"{path.stem}.py"
    if not path.is_file():
        known = ", ".join(sorted(file.stem for file in get_configs_directory().glob("*.py")))
        raise UserError(f"There is no config {name}. Give a file, or one of: {known}.")
    try:
        variables = runpy.run_path(str(path))
    except Exception as error:
        raise UserError(f"{path} does not run: {type(error).__name__}: {error}") from error
    sections = {key: value for key, value in variables.items() if isinstance(value, dict) and not key.startswith("_")}
    if not sections:
        raise UserError(f"{path} sets nothing. Write settings as in configs/tiny.py: model = dict(width=128).")
    settings = {f"{section}.{key}": value for section, values in sections.items() for key, value in values.items()}
    Config().replace(settings)
    return settings


def apply_overrides(settings: Settings, overrides: Settings) -> Settings:
    """Returns `settings` with `overrides`. A new corpus or budget replaces all settings of the old one."""
    replaced: tuple[str, ...] = ()
    if "data.train" in overrides:
        replaced += get_setting_names(Trait.CORPUS)
    if any(name in overrides for name in BUDGET_SETTINGS):
        replaced += BUDGET_SETTINGS
    return {name: value for name, value in settings.items() if name not in replaced} | overrides
