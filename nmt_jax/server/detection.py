"""Language identification, for /detect and for the source language `auto`."""

import functools

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from nmt_jax.server.registry import ANY_LANGUAGE
from nmt_jax.server.schemas import Detection
from nmt_jax.text.languages import choose_language, get_language_tag, is_same_language

_SAMPLE_CHARACTERS = 2000
# Short texts are often misidentified, so a served source language wins unless another is this many times likelier.
_MIN_ODDS = 10
# From this confidence on, text in a language that no model reads is refused rather than given to the closest model.
_MIN_CONFIDENCE_TO_REFUSE = 90


class LanguageDetector:
    """Confidence is relative to every language that the classifier knows, so it is low if the text is in another."""

    def __init__(self) -> None:
        self._classifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        self._tag_by_label = {label: tag for label in self._classifier.labels if (tag := get_language_tag(label))}
        self._tags = tuple(self._tag_by_label.values())

    def rank_languages(self, text: str, served_tags: tuple[str, ...]) -> list[Detection]:
        """The served languages, the likeliest first."""
        served_by_tag, undetectable_tags = _match_tags(self._tags, served_tags)
        confidences: dict[str, float] = {}
        for tag, confidence in self._classify(text).items():
            if tag in served_by_tag or ANY_LANGUAGE in served_tags:
                confidences.setdefault(served_by_tag.get(tag, tag), confidence)
        confidences |= dict.fromkeys(undetectable_tags, 0)
        return [Detection(language=tag, confidence=confidence) for tag, confidence in confidences.items()]

    def detect_source(self, text: str, source_tags: tuple[str, ...], target: str) -> Detection:
        """The language to translate `text` from: one of `source_tags`, unless the text is clearly in another."""
        source_by_tag, undetectable_tags = _match_tags(self._tags, source_tags)
        confidences = self._classify(text)
        first, second, *_ = confidences
        is_target = is_same_language(first, target)
        # A tie, as for a text without letters, goes to the first model.
        if best := max(source_by_tag, key=confidences.__getitem__, default=None):
            is_uncertain = confidences[first] < _MIN_CONFIDENCE_TO_REFUSE and not is_target and not undetectable_tags
            if is_uncertain or _MIN_ODDS * confidences[best] >= confidences[first]:
                return Detection(language=source_by_tag[best], confidence=confidences[best])

        # A many-source model, or one for a language that the classifier does not know, gets any other text.
        if not undetectable_tags or (is_target and confidences[first] > _MIN_ODDS * confidences[second]):
            tag = first
        elif ANY_LANGUAGE in undetectable_tags:
            tag = second if is_target else first
        else:
            tag = undetectable_tags[0]
        return Detection(language=tag, confidence=confidences.get(tag, 0))

    def _classify(self, text: str) -> dict[str, float]:
        """The confidence of each tag, from 0 to 100, the highest first."""
        ranking = self._classifier.rank(text[:_SAMPLE_CHARACTERS])
        return {self._tag_by_label[label]: 100 * value for label, value in ranking if label in self._tag_by_label}


@functools.cache
def _match_tags(classifier_tags: tuple[str, ...], served_tags: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """The served tag of each classifier tag, in the order of `served_tags`, and the undetectable served tags."""
    matches = [(tag, match) for tag in classifier_tags if (match := choose_language(tag, served_tags))]
    undetectable_tags = [
        served for served in served_tags if not any(is_same_language(served, tag) for tag, _ in matches)
    ]
    return dict(sorted(matches, key=lambda pair: served_tags.index(pair[1]))), undetectable_tags
