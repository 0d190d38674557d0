"""The request and response bodies. Field names, and the error messages that it also has, are LibreTranslate's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field, InstanceOf, StringConstraints, ValidationError, WithJsonSchema, field_serializer

MAX_ALTERNATIVES = 3  # the default beam size, less the translation itself
MAX_ALIGNMENT_CHARACTERS = 5000

LanguageName = Annotated[str, StringConstraints(max_length=40)]
GlossaryTerm = Annotated[str, StringConstraints(max_length=200)]


@dataclass(frozen=True)
class UploadedFile:
    name: str
    content: bytes


class _Request(BaseModel):
    api_key: str = Field("", description="Required if the server has an API key.")


class DetectRequest(_Request):
    q: str | list[str] = Field(description="A text, or a list of texts.", examples=["J'ai soif."])

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class TranslationParameters(_Request):
    source: LanguageName = Field(description="A code from /languages, or auto.", examples=["fr"])
    target: LanguageName = Field(examples=["en"])
    glossary: dict[GlossaryTerm, GlossaryTerm] = Field(
        default_factory=dict,
        max_length=20_000,
        description="Source terms, and the target terms that must appear.",
        examples=[{}],
    )


class TranslateRequest(TranslationParameters, DetectRequest):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, description=f"The number of alternative translations, up to {MAX_ALTERNATIVES}.")


class TranslateFileRequest(TranslationParameters):
    file: Annotated[InstanceOf[UploadedFile], WithJsonSchema({"type": "string", "format": "binary"})]


class AlignRequest(DetectRequest):
    q: str = Field(max_length=MAX_ALIGNMENT_CHARACTERS, examples=["J'ai soif."])
    translation: str = Field(max_length=4 * MAX_ALIGNMENT_CHARACTERS, examples=["I'm thirsty."])
    source: LanguageName = Field(examples=["fr"])
    target: LanguageName = Field(examples=["en"])


class Detection(BaseModel):
    confidence: float = Field(description="From 0 to 100.")
    language: str

    @field_serializer("confidence")
    def _round_confidence(self, confidence: float) -> float:
        return round(confidence, 0)


class TranslateResponse(BaseModel):
    """If `q` is a list, each field is a list with one item per text."""

    translatedText: str | list[str]
    detectedLanguage: Detection | list[Detection] | None = None
    alternatives: list[str] | list[list[str]] | None = None
    failedChecks: list[str] | list[list[str]] | None = Field(
        None, description="The safeguard checks that the translation fails. Absent if every text passes."
    )


class TranslateFileResponse(BaseModel):
    translatedFileUrl: str = Field(description="Valid for one download.")


class AlignedSentence(BaseModel):
    source: list[str]
    target: list[str]
    links: list[int] = Field(description="For each target word, the index of the source word that it attends to most.")


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


class ErrorResponse(BaseModel):
    error: str


def format_validation_error(error: ValidationError) -> str:
    details = error.errors()[0]
    name = details["loc"][0]
    if details["type"] == "missing":
        return f"Invalid request: missing {name} parameter"
    if name == "file":
        return "Invalid request: file parameter must be a file in a multipart form"
    if name == "format":
        return f"{details['input']!s:.40} format is not supported"
    if name == "alternatives":
        return "Invalid request: alternatives parameter is not a number"
    if name == "q" and len(details["loc"]) > 1:
        return "Invalid request: q parameter must be a string or a list of strings"
    return f"Invalid request: {name} parameter: {details['msg']}"
