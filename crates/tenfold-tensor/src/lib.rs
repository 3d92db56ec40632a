//! Element types, and tensors that own their elements, borrow them, or point into a mapped file.
//!
//! ```
//! use tenfold_tensor::{DType, Tensor};
//!
//! let matrix = Tensor::new(&[2, 3], vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! assert_eq!(matrix.dtype(), DType::F32);
//! assert_eq!(matrix.reshape(&[6])?.as_slice::<f32>()?[4], 5.0);
//! # Ok::<(), tenfold_tensor::TensorError>(())
//! ```
//!
//! [`files`] reads and writes tensor files. The default feature `ndarray` converts to and from that crate's arrays.

#[cfg(feature = "ndarray")]
mod arrays;
mod datum;
mod deferred;
mod dtype;
mod element;
mod error;
pub mod files;
mod mapping;
mod minifloat;
mod narrow;
mod printable;
mod storage;
mod tensor;
mod view;

pub use datum::{Datum, DatumRef};
#[doc(hidden)]
pub use deferred::Deferred;
pub use dtype::DType;
pub use element::Element;
pub use error::TensorError;
pub use half::{bf16, f16};
pub use mapping::FileBytes;
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::{Complex32, Complex64};
#[doc(hidden)]
pub use printable::{is_unprintable, printable};
#[doc(hidden)]
pub use tensor::WeakTensor;
pub use tensor::{Shape, Tensor, element_count};
pub use view::TensorView;
