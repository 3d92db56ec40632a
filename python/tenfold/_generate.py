"""Text generation, from a model's folder as the Hugging Face hub has it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._errors import InputError
from ._settings import GpuDelegate, Settings
from ._source import PathLike

Message = Mapping[str, str]


class Sampling(TypedDict, total=False):
    """How tokens are chosen. What is left out is as the model's folder says."""

    max_tokens: int
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    seed: int
    ignore_eos: bool


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A `Sampling`, as the native part reads it."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    seed: int | None = None
    ignore_eos: bool = False


class Token(NamedTuple):
    """A new token, and what it adds to the text."""

    id: int
    text: str


class Tokens(Iterator[Token]):
    """The tokens of one answer. At its end, `ending` is "end_token", "max_tokens" or "context"."""

    def __init__(self, stream: _native.Stream) -> None:
        self._stream = stream
        self.ending: str | None = None

    def __next__(self) -> Token:
        token, text = self._stream.next()
        if token is None:
            self.ending = text or None
            raise StopIteration
        return Token(token, text)

    def text(self) -> str:
        """Collects the rest of the text."""
        return "".join(token.text for token in self)


class Chat:
    """A conversation, which keeps the model's cache from turn to turn."""

    def __init__(self, chat: _native.Chat) -> None:
        self._chat = chat

    def say(self, text: str, **sampling: Unpack[Sampling]) -> Tokens:
        """Adds the user's message, and starts the answer. What is read of that becomes the next message."""
        return Tokens(self._chat.say(text, Choice(**sampling)))

    @property
    def messages(self) -> list[Message]:
        return [{"role": role, "content": content} for role, content in self._chat.messages()]


class Generator:
    """A language model with its tokenizer. Answers that are going on at the same time run as one batch."""

    def __init__(
        self,
        folder: PathLike,
        *,
        variant: str | None = None,
        threads: int = 0,
        allow_precision_loss: bool = False,
        delegate: GpuDelegate | None = None,
    ) -> None:
        settings = Settings(threads=threads, gpu=delegate)
        self._generator = _native.Generator(os.fspath(folder), variant, settings, allow_precision_loss)

    def generate(
        self, prompt: str | Sequence[int] | Sequence[Message], *, raw: bool = False, **sampling: Unpack[Sampling]
    ) -> Tokens:
        """Answers a text, a list of messages or a list of tokens. A `raw` text is continued without the template."""
        request = prompt if isinstance(prompt, str) else [_item(item) for item in prompt]
        return Tokens(self._generator.generate(request, raw, Choice(**sampling)))

    def transcribe(
        self,
        sound: PathLike | ArrayLike,
        *,
        rate: int = 16000,
        language: str | None = None,
        **sampling: Unpack[Sampling],
    ) -> Tokens:
        """Writes down the speech of a WAV file, or of one channel of floats from -1 to 1 with so many a second."""
        if isinstance(sound, str | os.PathLike):
            return Tokens(self._generator.transcribe(os.fspath(sound), language, Choice(**sampling)))
        samples = np.asarray(sound)
        if samples.ndim != 1 or samples.dtype.kind != "f":
            raise InputError(f"the sound is {samples.dtype}{list(samples.shape)}, not one channel of floats")
        return Tokens(self._generator.transcribe((samples.tolist(), rate), language, Choice(**sampling)))

    def chat(self, messages: Sequence[Message] = ()) -> Chat:
        """Starts a conversation after these messages, such as one of the role "system"."""
        return Chat(self._generator.chat([_pair(message) for message in messages]))


def _pair(message: Message) -> tuple[str, str]:
    return message["role"], message["content"]


def _item(item: int | Message) -> int | tuple[str, str]:
    return _pair(item) if isinstance(item, Mapping) else item
