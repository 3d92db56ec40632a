"""No call loses a file, or leaves a part of one."""

import os
import shutil
import sys

import onnx
import pytest
from conftest import content, dense

import tenfold

PROGRAM = "from mindspore import nn\nfrom helper import K\nclass Net(nn.Cell):\n  def construct(self, x): return x * K"


@pytest.fixture
def model(digits, tmp_path):
    return shutil.copyfile(digits, tmp_path / "model.onnx")


def refuses(folder, cause, action):
    def contents():
        return {path: path.read_bytes() for path in folder.iterdir()}

    before = contents()
    with pytest.raises(tenfold.Error, match=cause):
        action()
    assert contents() == before


def write_with_session(source, target):
    options = tenfold.SessionOptions()
    options.optimized_model_filepath = target
    tenfold.InferenceSession(source, options)


def write_with_simplify(source, target):
    tenfold.simplify(source, output_path=target)


@pytest.mark.parametrize("write", [tenfold.optimize, write_with_session, write_with_simplify])
def test_a_side_file_is_not_written_over_even_through_a_link(tmp_path, write):
    onnx.save(dense(64)[0], tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    os.link(tmp_path / "weights", tmp_path / "link.onnx")
    refuses(tmp_path, "one of the files that were read", lambda: write(tmp_path / "m.onnx", tmp_path / "link.onnx"))


def test_a_file_that_a_program_imports_is_not_written_over(tmp_path):
    (tmp_path / "net.py").write_text(PROGRAM)
    (tmp_path / "helper.py").write_text("K = 2")

    def write():
        tenfold.optimize(tmp_path / "net.py", tmp_path / "helper.py", format="onnx", input_types={"x": "f32[2]"})

    refuses(tmp_path, "one of the files that were read", write)


def test_only_a_verified_result_replaces_its_source_unasked(model, tmp_path):
    refuses(tmp_path, "is not verified", lambda: tenfold.optimize(model, model, max_memory=1))
    assert not tenfold.optimize(model, tmp_path / "other.onnx", max_memory=1).verified
    assert not tenfold.optimize(model, model, verify=False).verified
    assert tenfold.optimize(model, model).verified


def test_a_model_that_cannot_be_written_leaves_the_old_file(model, tmp_path):
    unknown = content("f (float[2] x) => (float[2] y) { y = Mystery (x) }")
    refuses(tmp_path, "Mystery", lambda: tenfold.optimize(unknown, model, format="tflite"))


def test_work_in_memory_writes_no_file(digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    result = tenfold.optimize(digits.read_bytes())
    assert tenfold.check(result.model) and tenfold.inspect(result.model, "svg")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="it needs Unix's permissions")
def test_a_file_that_is_replaced_keeps_its_links_and_permissions(model, tmp_path):
    link = tmp_path / "link.onnx"
    link.symlink_to("model.onnx")
    model.chmod(0o640)
    before = model.stat()
    tenfold.optimize(link, link)
    after = model.stat()
    assert link.is_symlink() and after.st_ino != before.st_ino and after.st_mode == before.st_mode
    assert tenfold.optimize(model, tmp_path / "new.tflite").model.stat().st_mode & 0o007 == 0
