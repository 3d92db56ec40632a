//! No command loses a file, or leaves a part of one.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::{Folder, assert_holds};

const PROGRAM: &str = "from mindspore import nn\nfrom helper import K\nclass Net(nn.Cell):\n  def construct(self, x): return x * K";

impl Folder {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The content of each file in a folder of its own.
    fn contents(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
            .collect()
    }

    #[track_caller]
    fn refuses(&self, line: &str, folder: &str, cause: &str) {
        let before = self.contents(folder);
        assert_holds(&self.exits(1, line).err, &[cause]);
        assert!(before == self.contents(folder), "{line} changed a file");
    }
}

#[test]
fn an_output_may_not_be_an_input() {
    let folder = Folder::new();
    folder.write("net.py", PROGRAM);
    folder.write("helper.py", "K = 2");
    fs::copy(folder.path("seven.npy"), folder.path("output_0.npy")).unwrap();
    fs::hard_link(folder.path("seven.npy"), folder.path("seven.onnx")).unwrap();
    for line in [
        "inspect model.onnx --svg ./model.onnx",
        "inspect model.onnx seven.npy --profile --svg seven.npy",
        "inspect net.py big.npy --svg helper.py",
        "run model.onnx output_0.npy -o .",
        "optimize model.onnx seven.npy -o seven.onnx",
    ] {
        folder.refuses(line, ".", "one of the files that were read");
    }
}

#[test]
fn run_writes_all_outputs_or_none_and_mixes_no_runs() {
    let folder = Folder::new();
    folder.write("two.txt", "x: f32[2]; a = neg x; b = abs x; return a, b");
    folder.write(
        "narrow.txt",
        "x: f32[2]; b = cast x {to: bf16}; return x, b",
    );
    folder.exits(0, "run two.txt big.npy -o out");
    folder.refuses("run narrow.txt big.npy -o out", "out", "output_1.npy");
    folder.refuses(
        "run model.onnx seven.npy -o out",
        "out",
        "would be left among this run's outputs",
    );
    assert_holds(
        &folder
            .exits(0, "run narrow.txt big.npy -o out --format pb")
            .err,
        &["is not of this run"],
    );
}

#[test]
fn only_a_verified_result_replaces_its_source_unasked() {
    let folder = Folder::new();
    folder.refuses(
        "optimize model.onnx -o model.onnx --max-memory 1",
        ".",
        "is not verified",
    );
    assert_holds(
        &folder
            .exits(0, "optimize model.onnx -o other.onnx --max-memory 1")
            .out,
        &["not verified"],
    );
    folder.exits(0, "optimize model.onnx -o model.onnx --no-verify");
    assert_eq!(
        folder.json("optimize model.onnx -o model.onnx --json")["verified"],
        true
    );
}

#[cfg(unix)]
#[test]
fn a_file_that_is_replaced_keeps_its_links_owner_and_permissions() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
    let folder = Folder::new();
    let model = folder.path("model.onnx");
    symlink("model.onnx", folder.path("link.onnx")).unwrap();
    fs::set_permissions(&model, fs::Permissions::from_mode(0o640)).unwrap();
    // Only the superuser may give a file away.
    _ = chown(&model, Some(1234), Some(4321));
    let before = model.metadata().unwrap();
    folder.exits(0, "optimize link.onnx -o link.onnx");
    let after = model.metadata().unwrap();
    assert!(folder.path("link.onnx").is_symlink());
    assert_ne!(after.ino(), before.ino());
    assert_eq!(
        (after.uid(), after.gid(), after.mode()),
        (before.uid(), before.gid(), before.mode())
    );

    folder.exits(0, "optimize model.onnx -o new.tflite");
    assert_eq!(
        folder.path("new.tflite").metadata().unwrap().mode() & 0o007,
        0
    );
}
