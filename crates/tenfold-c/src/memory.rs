//! The elements of a tensor, which C may read and write between calls.

use std::ptr;

use tenfold::tensor::element_count;
use tenfold::{DType, RunContext, Tensor};

use crate::status::{Result, Status, code, invalid};

pub struct Memory {
    start: *mut u8,
    len: usize,
    /// What frees the bytes when it is dropped, unless they are the caller's.
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: as in the interfaces that this library follows, a caller must not write to a tensor that another thread uses.
unsafe impl Send for Memory {}
// SAFETY: the same.
unsafe impl Sync for Memory {}

#[derive(Clone)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is reached through a pointer")] [u8; 64]);

pub fn byte_count(dtype: DType, shape: &[usize]) -> Result<usize> {
    let bytes = dtype.bytes_for(element_count(shape)?);
    bytes.ok_or_else(|| invalid(format!("{dtype}{shape:?} has no size in bytes")))
}

impl Memory {
    pub fn zeroed(len: usize) -> Result<Memory> {
        let count = len.div_ceil(size_of::<CacheLine>());
        let lines = RunContext::default().filled_vec(count, CacheLine([0; 64]));
        let mut lines = lines.map_err(|cause| Status::new(code::FAIL, cause))?;
        Ok(Memory {
            start: lines.as_mut_ptr().cast(),
            len,
            _owner: Box::new(lines),
        })
    }

    /// Takes over a run's result, which is copied only if the model has it too.
    pub fn of(tensor: Tensor) -> Memory {
        let tensor = tensor.into_unshared();
        Memory {
            start: tensor.bytes().as_ptr().cast_mut(),
            len: tensor.bytes().len(),
            _owner: Box::new(tensor),
        }
    }

    /// # Safety
    /// `len` bytes must be there to read and write for as long as it lives.
    pub unsafe fn borrowed(
        start: *mut u8,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Memory {
        Memory {
            start,
            len,
            _owner: Box::new(owner),
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn bytes(&self) -> &[u8] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: each way to make it ensures these bytes.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    pub fn write(&self, bytes: &[u8]) -> Result {
        if bytes.len() != self.len {
            let cause = format!("{} bytes were given for {}", bytes.len(), self.len);
            return Err(invalid(cause));
        }
        if self.len > 0 {
            // SAFETY: as in `bytes`. No entry keeps what that gave while it writes.
            unsafe { ptr::copy(bytes.as_ptr(), self.start, self.len) };
        }
        Ok(())
    }
}
