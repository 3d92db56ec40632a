//! The pointers that C passes.
//!
//! Rust cannot make a value of these types, so each comes from a caller, who vouches for it as the interface demands: it
//! is null, or it points at what its type says until the call returns. Null is an error where it has no meaning.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::PathBuf;
use std::{ptr, slice};

use crate::status::{Result, Status, invalid};

fn null() -> Status {
    invalid("a pointer is null")
}

/// One value to read, or an array of them.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn optional(&self) -> Option<&T> {
        // SAFETY: the caller vouches for it.
        unsafe { self.0.as_ref() }
    }

    pub fn get(&self) -> Result<&T> {
        self.optional().ok_or_else(null)
    }

    pub fn array(&self, len: usize) -> Result<&[T]> {
        if len == 0 {
            return Ok(&[]);
        }
        self.get()?;
        // SAFETY: the caller vouches for the length too.
        Ok(unsafe { slice::from_raw_parts(self.0, len) })
    }
}

/// An object to change, which no other thread uses meanwhile.
#[repr(transparent)]
pub struct Mut<T>(*mut T);

impl<T> Mut<T> {
    pub fn get(&mut self) -> Result<&mut T> {
        // SAFETY: the caller vouches for it.
        unsafe { self.0.as_mut() }.ok_or_else(null)
    }
}

/// An object that the caller gives up.
pub type Owned<T> = Option<Box<T>>;

pub fn release<T>(object: Owned<T>) {
    drop(object);
}

/// An argument that is never looked at.
#[repr(transparent)]
pub struct Unused(*const c_void);

/// A place for a result, or for an array of them.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) -> Result {
        self.fill(&[value])
    }

    pub fn fill(&self, values: &[T]) -> Result {
        if values.is_empty() {
            return Ok(());
        }
        if self.is_null() {
            return Err(null());
        }
        // SAFETY: the caller vouches for as much room as the entry states.
        unsafe { ptr::copy(values.as_ptr(), self.0, values.len()) };
        Ok(())
    }

    /// What the caller has put there, for an argument that goes both ways.
    pub fn given(&self, len: usize) -> Result<Vec<T>> {
        In(self.0.cast_const()).array(len).map(<[T]>::to_vec)
    }
}

impl<T> Out<*mut T> {
    /// Hands over a new object, for the caller to release.
    pub fn give(&self, object: T) -> Result {
        if self.is_null() {
            return Err(null());
        }
        self.set(Box::into_raw(Box::new(object)))
    }
}

/// A string that ends with a zero.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Result<&[u8]> {
        if self.0.is_null() {
            return Err(null());
        }
        // SAFETY: the caller vouches for it.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn get(&self) -> Result<&str> {
        utf8(self.bytes()?)
    }

    pub fn path(&self) -> Result<PathBuf> {
        #[cfg(unix)]
        return Ok(
            <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.bytes()?).into(),
        );
        #[cfg(not(unix))]
        return Ok(self.get()?.into());
    }
}

/// A path as ONNX Runtime takes it, which on Windows is in wide characters.
#[cfg(not(windows))]
pub type SystemText = Text;

#[cfg(windows)]
#[repr(transparent)]
pub struct SystemText(In<u16>);

#[cfg(windows)]
impl SystemText {
    pub fn path(&self) -> Result<PathBuf> {
        let mut len = 0;
        while self.0.array(len + 1)?[len] != 0 {
            len += 1;
        }
        let wide = self.0.array(len)?;
        Ok(<std::ffi::OsString as std::os::windows::ffi::OsStringExt>::from_wide(wide).into())
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|cause| invalid(format!("a string is not UTF-8: {cause}")))
}

/// As much of a text as C can see.
pub fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// The sizes of a shape that is given in signed numbers.
pub fn sizes<T: Copy + std::fmt::Debug + TryInto<usize>>(shape: &[T]) -> Result<Vec<usize>> {
    let sizes: Option<_> = shape.iter().map(|&size| size.try_into().ok()).collect();
    sizes.ok_or_else(|| invalid(format!("the shape {shape:?} has a negative size")))
}

/// One of a list, by a position that the caller gave.
pub fn item<T>(items: &[T], index: impl TryInto<usize>) -> Result<&T> {
    let found = index.try_into().ok().and_then(|index| items.get(index));
    found.ok_or_else(|| {
        invalid(format!(
            "the index is not among the {} there are",
            items.len()
        ))
    })
}
