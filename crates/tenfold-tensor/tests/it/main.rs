//! Tests of the public API.

mod archives;
#[cfg(feature = "ndarray")]
mod arrays;
mod narrow;
mod npy;
mod tensor;

fn file_with(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(
    result: Result<T, tenfold_tensor::files::FileError>,
    cause: &str,
) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert!(message.contains(cause), "{message}");
    assert!(
        message.contains(error.path().to_str().unwrap()),
        "{message}"
    );
}
