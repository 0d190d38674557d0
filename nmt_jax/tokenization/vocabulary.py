"""The tokens of one side of a model, and their ids."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

import sentencepiece

from nmt_jax.text.normalizers import NORMALIZERS

SPACE_SYMBOL = "▁"  # how SentencePiece writes a space
UNKNOWN_SYMBOL = "\ufffd"  # how `decode` writes <unk>, so that the loss of a character is visible
SPECIAL_TOKEN_COUNT = 4  # padding, unknown, BOS and EOS
_MIN_THREADED_BATCH = 64
_SENTENCES_PER_THREAD = 500


class Vocabulary:
    """A SentencePiece model whose ids are the Transformer's."""

    def __init__(self, model: bytes, normalizer: str = "none", whole_words: bool = False) -> None:
        self.model, self.normalizer = model, normalizer
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.normalize = NORMALIZERS[normalizer]
        self.whole_words = whole_words
        self.pad_id: int = self.processor.pad_id()
        self.unknown_id: int = self.processor.unk_id()
        self.bos_id: int = self.processor.bos_id()
        self.eos_id: int = self.processor.eos_id()
        line_break_ids = {self.processor.piece_to_id(token) for token in ("<0x0A>", "<0x0D>")}
        # A multilingual model's tokens, by name: "fr" for >>fr<<. They are control symbols, which no text encodes to.
        control_ids = itertools.takewhile(self.processor.is_control, range(SPECIAL_TOKEN_COUNT, len(self.processor)))
        self.language_ids = {self.processor.id_to_piece(token_id).strip("<>"): token_id for token_id in control_ids}
        self.unwritable_ids = tuple(
            sorted({self.pad_id, self.unknown_id, self.bos_id, *line_break_ids, *self.language_ids.values()})
        )
        self.task_prefixes: dict[str, dict[str, str]] = {}  # T5's, by source language and then target language

    def __len__(self) -> int:
        return len(self.processor)

    def get_token_strings(self) -> list[str]:
        """Returns the token of each id."""
        return self.processor.id_to_piece(list(range(len(self))))

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns the ids of each text, followed by EOS."""
        texts = [self.normalize(text) for text in texts]
        if self.whole_words:  # SentencePiece itself would merge a run of unknown words into one
            return [[*map(self.processor.piece_to_id, _split_words(text)), self.eos_id] for text in texts]
        encoded = self._encode_batch(texts, add_eos=True)
        for index, text in enumerate(texts):
            if SPACE_SYMBOL in text:
                encoded[index] = self._encode_with_space_symbols(text)
        return encoded

    def encode_fragment(self, text: str, after_space: bool) -> list[int]:
        """Returns the ids that `text` has inside a sentence, without EOS."""
        if after_space or self.whole_words:
            return self.encode([text])[0][:-1]
        # No token contains a line feed, so it absorbs the leading space and merges with nothing.
        return self.processor.encode("\n" + self.normalize(text))[len(self.processor.encode("\n")) :]

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        """Returns the text of each sequence of ids, without padding, BOS and EOS."""
        if len(sequences) >= _MIN_THREADED_BATCH and not any(self.unknown_id in ids for ids in sequences):
            id_lists = [ids if isinstance(ids, list) else list(map(int, ids)) for ids in sequences]
            return self.processor.decode(id_lists, num_threads=1)
        texts = []
        for ids in sequences:
            tokens = self.processor.id_to_piece([int(token_id) for token_id in ids])
            texts.append(self.processor.decode([UNKNOWN_SYMBOL if token == "<unk>" else token for token in tokens]))
        return texts

    def find_missing_characters(self, texts: Sequence[str]) -> set[str]:
        """Returns the characters of `texts` that have no token; or the words, with `whole_words`."""
        text = self.normalize(" ".join(texts))
        units = set(_split_words(text) if self.whole_words else self.processor.normalize(text))
        return {unit for unit in units if not self.is_sentencepiece_token(unit) and unit not in "\0\n\r"}

    def add_tokens(self, tokens: Iterable[str]) -> "Vocabulary":
        """Returns a vocabulary with `tokens` appended, so that every existing id keeps its meaning."""
        return Vocabulary(self._extend_model(tokens), self.normalizer, self.whole_words)

    def _encode_batch(self, texts: list[str], **options: Any) -> list[list[Any]]:
        if len(texts) < _MIN_THREADED_BATCH:  # SentencePiece starts a thread for any list
            return [self.processor.encode(text, **options) for text in texts]
        thread_count = min(os.cpu_count() or 1, 1 + len(texts) // _SENTENCES_PER_THREAD)
        return self.processor.encode(texts, num_threads=thread_count, **options)

    def is_sentencepiece_token(self, token: str) -> bool:
        return self.processor.piece_to_id(token) != self.processor.unk_id()

    def _extend_model(self, tokens: Iterable[str]) -> bytes:
        if not (new_tokens := sorted(token for token in tokens if not self.is_sentencepiece_token(token))):
            return self.model
        model = parse_sentencepiece_model(self.model)
        min_score = min(piece.score for piece in model.pieces)
        for token in new_tokens:
            model.pieces.add(piece=token, score=min_score)
        return model.SerializeToString()

    def _encode_with_space_symbols(self, text: str) -> list[int]:
        """Encodes a literal U+2581 as bytes, or it would decode as a space. A line feed is its placeholder."""
        line_feed_id, originals = self.processor.piece_to_id("<0x0A>"), iter(re.findall(f"[\n{SPACE_SYMBOL}]", text))
        ids = []
        for token_id in self.processor.encode(text.replace(SPACE_SYMBOL, "\n"), add_eos=True):
            if token_id == line_feed_id != self.unknown_id:
                ids += [self.processor.piece_to_id(f"<0x{byte:02X}>") for byte in next(originals).encode()]
            else:
                ids.append(token_id)
        return ids


def parse_sentencepiece_model(model: bytes) -> Any:
    """Returns `model` as a mutable protobuf message."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    return ModelProto.FromString(model)


def _split_words(text: str) -> list[str]:
    return [SPACE_SYMBOL + word for word in text.split()]
