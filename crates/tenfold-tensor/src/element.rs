//! The Rust types that a tensor can hold.

use crate::storage::{Elements, Storage};
use crate::{Complex32, Complex64, DType, bf16, f16};

/// A Rust type that a tensor can hold. It cannot be implemented outside this crate.
pub trait Element:
    Stored + Clone + Default + PartialEq + std::fmt::Debug + Send + Sync + 'static
{
    /// The element type that this Rust type stands for.
    const DTYPE: DType;
}

pub trait Stored: Sized {
    fn store(elements: Vec<Self>) -> Storage;
    fn lend(elements: &[Self]) -> Elements<'_>;
    fn read(elements: Elements<'_>) -> Option<&[Self]>;
}

macro_rules! plain_elements {
    ($($rust:ty => $dtype:ident),*) => {$(
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }

        impl Stored for $rust {
            fn store(elements: Vec<Self>) -> Storage {
                Storage::from_vec(elements)
            }

            fn lend(elements: &[Self]) -> Elements<'_> {
                Elements::Bytes(bytemuck::cast_slice(elements))
            }

            fn read(elements: Elements<'_>) -> Option<&[Self]> {
                match elements {
                    Elements::Bytes([]) => Some(&[]),
                    Elements::Bytes(bytes) => bytemuck::checked::try_cast_slice(bytes).ok(),
                    Elements::Strings(_) => None,
                }
            }
        }
    )*};
}

plain_elements!(
    bool => Bool, u8 => U8, i8 => I8, u16 => U16, i16 => I16, u32 => U32, i32 => I32, u64 => U64, i64 => I64,
    f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, Complex32 => C64, Complex64 => C128
);

impl Element for String {
    const DTYPE: DType = DType::String;
}

impl Stored for String {
    fn store(elements: Vec<Self>) -> Storage {
        Storage::Strings(elements)
    }

    fn lend(elements: &[Self]) -> Elements<'_> {
        Elements::Strings(elements)
    }

    fn read(elements: Elements<'_>) -> Option<&[Self]> {
        match elements {
            Elements::Strings(strings) => Some(strings),
            Elements::Bytes(_) => None,
        }
    }
}
