"""Downloads a model from the Hugging Face hub, into the cache that `transformers` uses too."""

import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from nmt_jax.errors import UserError
from nmt_jax.storage.pretrained import files
from nmt_jax.storage.pretrained.loader import EXAMPLE_MODEL, identify_family, list_missing_files

log = logging.getLogger(__name__)

_MODEL_CARD = "README.md"


def is_hub_name(name: str) -> bool:
    """Returns whether `name` is `owner/model`. If `owner` is a local directory, it is a mistyped path instead."""
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", name, re.ASCII)
    return bool(match and match[1] != "runs" and not Path(match[1]).exists())


def fetch_model(name: str) -> Path:
    """Returns the model's directory in the cache. A complete model there is used without any request."""
    import huggingface_hub

    with _explain_hub_errors(name):
        cached = huggingface_hub.try_to_load_from_cache(name, files.CONFIG)
        config_path = cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, files.CONFIG)
    directory = Path(config_path).parent
    family = identify_family(directory, name)  # before gigabytes of another architecture are downloaded
    if not list_missing_files(directory, family):
        return directory

    revision = directory.name  # so that all files are from one commit
    with _explain_hub_errors(name):
        available = huggingface_hub.list_repo_files(name, revision=revision)

    def download_available(*file_names: str) -> None:
        with _explain_hub_errors(name):
            for file_name in filter(available.__contains__, file_names):
                huggingface_hub.hf_hub_download(name, file_name, revision=revision)

    download_available(_MODEL_CARD)
    log.info(_describe_license(name, directory / _MODEL_CARD))
    # The weights come last, so that an interrupted download does not look complete.
    download_available(files.TOKENIZER_CONFIG, files.GENERATION_CONFIG, files.ADDED_TOKENS, *family.tokenizer_files)
    if not files.list_weight_files(directory):
        download_available(next(filter(available.__contains__, files.WEIGHT_FILES), ""))
    download_available(*files.list_weight_files(directory))  # the shards of an index
    return directory


def _describe_license(name: str, model_card: Path) -> str:
    """The license is in the YAML front matter of the model card, as a value or as a list."""
    front_matter = model_card.read_text("utf-8-sig", "replace").partition("\n---")[0] if model_card.exists() else ""
    if not (match := re.search(r"^license:[\s\-\[\"']*([\w.+-]+)", front_matter, re.MULTILINE | re.ASCII)):
        return f"Downloading {name}. Its model card states no license."
    restriction = ", which forbids commercial use" if "-nc" in match[1].lower() else ""
    return f"Downloading {name}. Its license is {match[1]}{restriction}."


@contextlib.contextmanager
def _explain_hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.RemoteEntryNotFoundError as error:
        raise UserError(f"{name} has no {files.CONFIG}. Name a translation model, such as {EXAMPLE_MODEL}.") from error
    except errors.GatedRepoError as error:
        raise UserError(
            f"{name} is a gated model.\nAccept its terms on its page on the Hugging Face hub, then run `hf auth login`."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UserError(
            f"{name} does not exist, as a local directory or as a public model on the Hugging Face hub.\n"
            "Check the name; for a private model, run `hf auth login`."
        ) from error
    except Exception as error:  # the client's HTTP library has exception types of its own
        cause = (str(error.__cause__ or error).strip() or type(error).__name__).splitlines()[0][:100]
        raise UserError(
            f"{name} is not a local directory, and cannot be fetched from the Hugging Face hub "
            f"({cause}).\nCheck the name and the network, or copy the model's files into a directory and name that."
        ) from error
