//! Files that hold several named tensors.

use std::io::{Cursor, Write};

use tenfold_tensor::files::{read_npz, read_safetensors};
use tenfold_tensor::{Tensor, bf16};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::npy::npy;
use crate::{assert_refused, file_with};

fn npz(method: CompressionMethod, members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive
            .start_file(
                *name,
                SimpleFileOptions::default().compression_method(method),
            )
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn safetensors(header: &str, data: &[u8]) -> tempfile::NamedTempFile {
    file_with(
        &[
            &(header.len() as u64).to_le_bytes(),
            header.as_bytes(),
            data,
        ]
        .concat(),
    )
}

#[test]
fn npz_arrays_keep_their_names_and_order() {
    let members = [
        ("z.npy", npy("|u1", "(2,)", &[1, 2])),
        ("é.npy", npy("|b1", "()", &[1])),
    ];
    let expected = [
        ("z".to_owned(), Tensor::vector(vec![1u8, 2])),
        ("é".to_owned(), Tensor::scalar(true)),
    ];
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        assert_eq!(
            read_npz(file_with(&npz(method, &members))).unwrap(),
            expected
        );
    }
}

#[test]
fn bad_npz_files_are_refused() {
    let pickled = npz(
        CompressionMethod::Stored,
        &[("a\n.npy", npy("|O", "()", &[]))],
    );
    assert_refused(
        read_npz(file_with(&pickled)),
        "array `a\\n`: it holds pickled",
    );
    assert_refused(read_npz(file_with(b"hello")), "Zip archive");

    let mut damaged = npz(
        CompressionMethod::Stored,
        &[("a.npy", npy("|u1", "(4,)", b"mark"))],
    );
    let data = damaged
        .windows(4)
        .position(|window| window == b"mark")
        .unwrap();
    damaged[data] ^= 1;
    assert_refused(read_npz(file_with(&damaged)), "checksum");
}

#[test]
fn safetensors_point_into_the_file_in_data_order() {
    let header = r#"{"__metadata__": {"format": "pt"},
        "a": {"dtype": "BF16", "shape": [], "data_offsets": [1, 3]},
        "b": {"dtype": "I8", "shape": [1], "data_offsets": [0, 1]},
        "c": {"dtype": "F32", "shape": [0], "data_offsets": [3, 3]}}"#;
    let file = safetensors(header, &[0xff, 0x80, 0x3f]);
    let (names, tensors): (Vec<_>, Vec<_>) = read_safetensors(&file).unwrap().into_iter().unzip();
    assert_eq!(names, ["b", "a", "c"]);
    assert_eq!(
        tensors,
        [
            Tensor::vector(vec![-1i8]),
            Tensor::scalar(bf16::ONE),
            Tensor::vector(Vec::<f32>::new())
        ]
    );
    assert_eq!(
        tensors[0].bytes().as_ptr_range().end,
        tensors[1].bytes().as_ptr()
    );
}

#[test]
fn bad_safetensors_files_are_refused() {
    let one_byte_of =
        |dtype| format!(r#"{{"w": {{"dtype": "{dtype}", "shape": [1], "data_offsets": [0, 1]}}}}"#);
    assert_refused(
        read_safetensors(safetensors(&one_byte_of("F8_E5M2"), &[0])),
        "`w`: element type F8_E5M2",
    );
    assert_refused(
        read_safetensors(safetensors(&one_byte_of("U8"), &[])),
        "incomplete",
    );
    assert_refused(read_safetensors(file_with(&[0xff; 8])), "too large");
    assert_refused(read_safetensors(file_with(&[])), "too small");
}
