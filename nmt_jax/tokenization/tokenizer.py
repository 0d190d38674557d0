"""Text to token ids and back, with SentencePiece."""

import contextlib
import io
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import sentencepiece

from nmt_jax.config.sections import PRETRAINED_KINDS, TokenizerConfig
from nmt_jax.errors import UserError
from nmt_jax.text.normalizers import NORMALIZERS
from nmt_jax.tokenization.pretrained_vocabulary import Numbering, PretrainedVocabulary
from nmt_jax.tokenization.vocabulary import SPECIAL_TOKEN_COUNT, Vocabulary

log = logging.getLogger(__name__)

SENTENCEPIECE_FILES = ("source.spm", "target.spm")
NUMBERING_FILE = "numbering.json"


@dataclass(frozen=True)
class Tokenizer:
    """A model's two vocabularies, which may be the same, and the languages that a multilingual model is set to."""

    source: Vocabulary
    target: Vocabulary
    start_source: bool = False
    language_token: str | None = None
    source_language_token: str | None = None
    directions: tuple[str, ...] = ()  # as `tokenizer.directions`; if empty, any source goes with any target
    is_back_translation: bool = False  # tags each source with an extra BOS

    @classmethod
    def from_models(cls, source: bytes, target: bytes, config: TokenizerConfig) -> "Tokenizer":
        whole_words = config.kind == "word"
        return cls(
            Vocabulary(source, config.source_normalizer, whole_words),
            Vocabulary(target, config.target_normalizer, whole_words),
            config.start_source,
            config.language_token,
            directions=config.directions,
        )

    @classmethod
    def train(cls, pairs: Sequence[tuple[str, str]], config: TokenizerConfig) -> "Tokenizer":
        if config.kind in PRETRAINED_KINDS or config.language_token or config.source_language_token:
            raise UserError(
                f"tokenizer.kind={'/'.join(PRETRAINED_KINDS)} and language tokens need a pretrained model as --init."
            )
        sources = [NORMALIZERS[config.source_normalizer](source) for source, _ in pairs]
        targets = [NORMALIZERS[config.target_normalizer](target) for _, target in pairs]
        for side, texts in ("source", sources), ("target", targets):
            if sum(map(bool, texts)) <= len(texts) / 2:
                raise UserError(f"tokenizer.{side}_normalizer leaves nothing of most {side}s. Set it to none.")
        if config.joint:
            model = _train_sentencepiece_model(sources + targets, config)
            return cls.from_models(model, model, config)
        return cls.from_models(
            _train_sentencepiece_model(sources, config), _train_sentencepiece_model(targets, config), config
        )

    @classmethod
    def load(cls, directory: Path, config: TokenizerConfig) -> "Tokenizer":
        source, target = ((directory / name).read_bytes() for name in SENTENCEPIECE_FILES)
        with contextlib.suppress(RuntimeError, ValueError, TypeError):
            if source and target and config.kind in PRETRAINED_KINDS:
                first, second = map(Numbering.from_json, json.loads((directory / NUMBERING_FILE).read_bytes()))
                return cls(
                    PretrainedVocabulary(source, first, config.kind),
                    PretrainedVocabulary(target, second, config.kind),
                    language_token=config.language_token,
                    source_language_token=config.source_language_token,
                    directions=config.directions,
                )
            if source and target:
                return cls.from_models(source, target, config)
        raise UserError(f"The tokenizer in {directory} is corrupt. Restore its files from a copy.")

    def save(self, directory: Path) -> None:
        self.save_sentencepiece_models(directory)
        sides = self.source, self.target
        if numberings := [side.numbering.to_json() for side in sides if isinstance(side, PretrainedVocabulary)]:
            (directory / NUMBERING_FILE).write_text(json.dumps(numberings))

    def save_sentencepiece_models(self, directory: Path) -> None:
        for name, vocabulary in zip(SENTENCEPIECE_FILES, (self.source, self.target), strict=True):
            (directory / name).write_bytes(vocabulary.model)

    @property
    def source_languages(self) -> tuple[str, ...]:
        """The source languages that can be selected; empty if there is no choice."""
        if self.directions:
            return tuple(dict.fromkeys(split_direction(direction)[0] for direction in self.directions))
        return tuple(self.source.language_ids if self._pretrained_kind == "m2m100" else self.source.task_prefixes)

    @property
    def target_languages(self) -> tuple[str, ...]:
        """The valid values of `language_token`; empty if the model is not told the target language."""
        task_targets = (target for targets in self.source.task_prefixes.values() for target in targets)
        return tuple(self.source.language_ids or dict.fromkeys(task_targets))

    @property
    def is_multilingual(self) -> bool:
        return bool(self.source.language_ids or self.source.task_prefixes)

    def get_source_prefix(self) -> list[int]:
        """Returns the ids before every source: none, BOS, a language token, or T5's task prefix."""
        if not self.is_multilingual:
            return [self.source.bos_id] * self.start_source
        source_name, target_name = self._require_languages()
        if self._pretrained_kind == "m2m100":
            return [self.source.language_ids[source_name]]
        if self._pretrained_kind != "t5":
            return [self.source.language_ids[target_name]]
        text = f"<2{target_name}>" if self.source.language_ids else self.source.task_prefixes[source_name][target_name]
        return self.source.encode_fragment(text.strip(), after_space=True)

    def get_target_prefix(self) -> list[int]:
        """Returns the ids that every target starts with after BOS: the language token for M2M-100, else none."""
        if self._pretrained_kind != "m2m100":
            return []
        return [self.target.language_ids[self._require_languages()[1]]]

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        tag = [self.source.bos_id] * self.is_back_translation
        return _prepend(self.get_source_prefix() + tag, self.source.encode(texts))

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return _prepend(self.get_target_prefix(), self.target.encode(texts))

    @property
    def _pretrained_kind(self) -> str | None:
        return self.source.kind if isinstance(self.source, PretrainedVocabulary) else None

    def _require_languages(self) -> tuple[str, str]:
        """Returns the source's and the target's language token, or raises `UserError` with the choices."""
        source_name, target_name = self.source_language_token or "", self.language_token or ""
        tasks = self.source.task_prefixes
        for flag, name, choices in (
            ("--source-lang", source_name, () if self.directions else self.source_languages),
            ("--target-lang", target_name, tasks.get(source_name) or self.target_languages),
        ):
            if choices and name not in choices:
                raise UserError(f"This model is multilingual.\nGive {flag} one of: {', '.join(choices)}.")
        return source_name, target_name


def split_direction(direction: str) -> tuple[str, str]:
    """Returns ("de", "en") for "de:en"."""
    source, _, target = direction.partition(":")
    return source, target


def _prepend(prefix: list[int], sequences: list[list[int]]) -> list[list[int]]:
    return [prefix + ids for ids in sequences] if prefix else sequences


def _train_sentencepiece_model(texts: list[str], config: TokenizerConfig) -> bytes:
    whole_words = config.kind == "word"
    byte_fallback = config.byte_fallback and not whole_words
    language_tokens = sorted({f">>{split_direction(direction)[1]}<<" for direction in config.directions})
    min_size = SPECIAL_TOKEN_COUNT + len(language_tokens)
    if not whole_words:  # every character needs a token of its own, as the 256 bytes do
        min_size += 256 * byte_fallback + len(set("".join(texts)) | {" "})
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type=config.kind,
        vocab_size=max(config.size, min_size),
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=byte_fallback,
        normalization_rule_name="identity",
        remove_extra_whitespaces=whole_words,
        max_sentence_length=1 << 16,
        num_threads=2,  # fixed, because the unigram model depends on it
        pad_id=0,
        unk_id=1,
        bos_id=2,
        eos_id=3,
        minloglevel=2,
        control_symbols=language_tokens,
    )
    size = len(Vocabulary(model.getvalue()))
    if size < config.size:
        log.info(f"The vocabulary shrinks from {config.size:,} to {size:,} tokens: the corpus has no more.")
    elif size > config.size:
        log.info(f"The vocabulary grows from {config.size:,} to {size:,} tokens, to hold every character.")
    return model.getvalue()
