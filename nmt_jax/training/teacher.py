"""Loads the model of `--teacher`, and checks that it translates the languages of the corpus."""

from collections.abc import Sequence

from nmt_jax.config.schema import Config
from nmt_jax.errors import UserError
from nmt_jax.evaluation.scores import TranslationScores
from nmt_jax.inference.translator import Translator
from nmt_jax.storage.saved_model import SavedModel, load_model
from nmt_jax.text.scripts import is_unspaced
from nmt_jax.training.corpora import Part
from nmt_jax.training.directions import select_direction

_PROBE_PAIR_COUNT = 32
_MIN_TEACHER_CHRF = 20  # another language of the same script scores less; halved for scripts without spaces


def load_teacher(name: str, language_pairs: Sequence[tuple[str | None, str | None]]) -> SavedModel:
    """Returns the model set to the last of `language_pairs`. Raises `UserError` unless it translates them all."""
    model = load_model(name)
    for source_lang, target_lang in language_pairs:
        try:
            teacher = model.select_languages(source_lang, target_lang)
            teacher.tokenizer.get_source_prefix()  # raises if a language token is missing
        except UserError as error:
            direction = f"{source_lang or 'an unknown language'} to {target_lang or 'an unknown language'}"
            cause = str(error).splitlines()[0].partition(" Leave ")[0]
            raise UserError(
                f"--teacher {name} cannot translate the corpus, which is {direction}. {cause}\n"
                "Name another teacher, or check --source-lang and --target-lang."
            ) from error
    return teacher


def create_teacher_translators(teacher: SavedModel, parts: Sequence[Part], config: Config) -> list[Translator]:
    """Returns a translator for each part. A few translations expose a wrong pair where languages are not declared."""
    translator = Translator(teacher)
    translators = [select_direction(translator, part.direction) for part in parts]
    sources, references = map(list, zip(*next(parts[0].selection.train())[:_PROBE_PAIR_COUNT], strict=True))
    chrf = TranslationScores(translators[0].translate(sources), references, "none").chrf
    if chrf < _MIN_TEACHER_CHRF / (1 + any(map(is_unspaced, references))) and not config.data.force:
        raise UserError(
            f"--teacher {config.training.teacher} scores only {chrf:.0f} chrF, so it seems to be for other languages.\n"
            "Name another teacher; to train anyway, add --set data.force=true."
        )
    return translators
