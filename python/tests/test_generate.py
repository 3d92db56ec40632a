import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import content

import tenfold

SUMMING = Path(__file__).parents[2] / "crates/tenfold-generate/tests/summing"


@pytest.fixture
def generator(tmp_path):
    """Its next token is one more than the sum of those before it, modulo 11."""
    shutil.copytree(SUMMING, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.txt").rename(tmp_path / "model.onnx")
    return tenfold.Generator(tmp_path)


def test_each_kind_of_prompt_is_answered(generator):
    assert generator.generate("one", max_tokens=3).text() == "seven three six"
    assert generator.generate([{"role": "user", "content": "one"}], max_tokens=1).text() == "seven"
    assert generator.generate("one", raw=True, max_tokens=1).text() == " two"
    tokens = generator.generate(np.array([1]), max_tokens=2)
    assert list(tokens) == [(2, " two"), (4, " four")]
    assert tokens.ending == "max_tokens"


def test_a_chat_keeps_its_messages(generator):
    chat = generator.chat()
    assert [chat.say(text, max_tokens=2).text() for text in ("one", "two")] == ["seven three", "two four"]
    assert [message["content"] for message in chat.messages] == ["one", "seven three", "two", "two four"]


def test_faults_name_their_causes(generator, tmp_path):
    with pytest.raises(tenfold.InputError, match="holds only 700"):
        generator.generate([1] * 701)
    with pytest.raises(tenfold.InputError, match="speech"):
        generator.transcribe(np.zeros(100))
    with pytest.raises(OSError, match="missing"):
        tenfold.Generator(tmp_path / "missing")


def test_a_cache_that_a_caller_holds_never_changes():
    ports = "(float[1,2,n,16] past, float[1,2,1,16] x) => (float[1,2,m,16] y)"
    session = tenfold.InferenceSession(content(f"grow {ports} {{ y = Concat <axis = 2> (past, x) }}"))
    rows = np.random.default_rng(0).standard_normal((1, 2, 40, 16), np.float32)
    held = [rows[:, :, :1]]
    for length in range(1, 40):
        (other,) = session.run(None, {"past": held[length // 2], "x": -rows[:, :, :1]})
        np.testing.assert_array_equal(other[:, :, -1], -rows[:, :, 0])
        held += session.run(None, {"past": held[-1], "x": rows[:, :, length : length + 1]})
    for length, cache in enumerate(held, 1):
        np.testing.assert_array_equal(cache, rows[:, :, :length])
