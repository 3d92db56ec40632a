//! Reading and writing `.npy` files.

use tenfold_tensor::files::{FileError, read_npy, write_npy};
use tenfold_tensor::{Complex32, DType, Tensor};

use crate::{assert_refused, file_with};

fn with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &length[..if version == 1 { 2 } else { 4 }],
        header.as_bytes(),
        data,
    ]
    .concat()
}

pub fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    with_header(
        1,
        &format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}  \n"),
        data,
    )
}

fn read(bytes: &[u8]) -> Result<Tensor, FileError> {
    read_npy(file_with(bytes))
}

fn strings(texts: &[&str]) -> Tensor {
    Tensor::vector(texts.iter().map(ToString::to_string).collect())
}

#[test]
fn fortran_order_is_transposed_in_every_version() {
    let header = "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 1, 3, 2)}\n";
    let data: Vec<u8> = (0..12u16).flat_map(u16::to_be_bytes).collect();
    let expected =
        Tensor::new(&[2, 1, 3, 2], vec![0u16, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]).unwrap();
    for version in 1..=3 {
        assert_eq!(
            read(&with_header(version, header, &data)).unwrap(),
            expected
        );
    }
}

#[test]
fn headers_may_be_spelled_in_other_ways() {
    let header = r#"{"shape":(1L,2L,),"fortran_order" : False,"descr":"u1"}"#;
    assert_eq!(
        read(&with_header(1, header, &[3, 4])).unwrap(),
        Tensor::new(&[1, 2], vec![3u8, 4]).unwrap()
    );
}

#[test]
fn big_endian_complex_numbers_keep_their_parts_in_order() {
    let data = [1f32.to_be_bytes(), 2f32.to_be_bytes()].concat();
    assert_eq!(
        read(&npy(">c8", "()", &data)).unwrap(),
        Tensor::scalar(Complex32::new(1.0, 2.0))
    );
}

#[test]
fn strings_lose_only_trailing_padding() {
    assert_eq!(
        read(&npy("|S3", "(3,)", b"a\0b\0\0\0c\0\0")).unwrap(),
        strings(&["a\0b", "", "c"])
    );
    assert_eq!(
        read(&npy(">U2", "(1,)", &[0, 0, 0, 0xe9, 0, 0, 0, 0])).unwrap(),
        strings(&["é"])
    );
}

#[test]
fn written_files_read_back() {
    let file = file_with(&[]);
    let mut tensors = vec![strings(&["", "naïve", "🦀"]), strings(&[""]), strings(&[])];
    for &dtype in DType::ALL
        .iter()
        .filter(|&&dtype| dtype.size().is_some() && dtype != DType::BF16 && !dtype.is_minifloat())
    {
        for shape in [&[][..], &[3], &[2, 0], &[2, 3]] {
            let length = dtype.bytes_for(shape.iter().product()).unwrap();
            tensors.push(
                Tensor::from_bytes(dtype, shape, (0..length as u8).collect::<Vec<_>>()).unwrap(),
            );
        }
    }
    for tensor in tensors {
        write_npy(&file, &tensor).unwrap();
        assert_eq!(read_npy(&file).unwrap(), tensor);
    }
}

#[test]
fn what_numpy_cannot_hold_leaves_the_file_alone() {
    let file = file_with(b"kept");
    let bf16 = Tensor::from_bytes(DType::BF16, &[], vec![0, 0]).unwrap();
    assert_refused(
        write_npy(&file, &bf16),
        "NumPy has no element type for bf16",
    );
    assert_refused(
        write_npy(
            &file,
            &Tensor::from_bytes(DType::I4, &[2], vec![0]).unwrap(),
        ),
        "for i4",
    );
    assert_refused(
        write_npy(
            &file,
            &Tensor::from_bytes(DType::F8E5M2, &[], vec![0]).unwrap(),
        ),
        "for f8e5m2",
    );
    assert_refused(
        write_npy(&file, &strings(&["a", "b\0"])),
        "string 1 ends in a NUL",
    );
    assert_refused(
        write_npy(&file, &Tensor::new(&[1; 65], vec![0u8]).unwrap()),
        "the rank is 65",
    );
    assert_eq!(std::fs::read(&file).unwrap(), b"kept");
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    for (bytes, cause) in [
        (b"hello".to_vec(), "not a .npy file"),
        (with_header(4, "{}", &[]), "version 4.0"),
        (
            b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(),
            "claims 4294967295 bytes",
        ),
        (with_header(1, "{}", &[]), "lacks `descr`"),
        (with_header(1, "{", &[]), "not a Python dictionary"),
        (
            with_header(1, &"(".repeat(9000), &[]),
            "not a Python dictionary",
        ),
        (
            with_header(
                1,
                "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': ()}",
                &[],
            ),
            "structured",
        ),
        (npy("|O", "(1,)", &[]), "pickled Python objects"),
        (npy("<M8", "()", &[0; 8]), "`<M8` is not supported"),
        (npy("\x1b", "()", &[]), "`\\u{1b}` is not supported"),
        (npy("<f4", "(-1,)", &[]), "not a tuple of sizes"),
        (npy("|u1", "(1 2)", &[0; 12]), "not a tuple of sizes"),
        (npy("|u1", "(1,,2)", &[0; 2]), "not a tuple of sizes"),
        (
            npy("<f4", "(1000000000,)", &[0; 4]),
            "takes 4000000000 bytes, but only 4 follow",
        ),
        (
            npy("<f4", "(4000000000, 4000000000, 4000000000)", &[]),
            "too large",
        ),
        (npy("<U0", "(1000000000,)", &[]), "width 0"),
        (npy("<U1", "()", &[0xff; 4]), "string 0 is not valid"),
        (npy("|S1", "()", &[0xff]), "string 0 is not valid"),
    ] {
        assert_refused(read(&bytes), cause);
    }
    assert_refused(read_npy("absent.npy"), "cannot read absent.npy");
}

#[test]
fn every_truncation_is_refused() {
    let whole = npy("<i2", "(2,)", &[1, 0, 2, 0]);
    assert_eq!(read(&whole).unwrap(), Tensor::vector(vec![1i16, 2]));
    assert!((0..whole.len()).all(|length| read(&whole[..length]).is_err()));
}
