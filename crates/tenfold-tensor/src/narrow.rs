//! Tensors whose elements have 8 bits or fewer, and so may share bytes.

use crate::minifloat::Format;
use crate::{DType, Tensor, TensorError};

impl Tensor {
    /// Packs the lowest bits of each byte of `codes` as one element, for a type of 8 bits or fewer.
    pub fn from_codes(dtype: DType, shape: &[usize], codes: &[u8]) -> Result<Self, TensorError> {
        let bits @ 1..=8 = dtype.bits() else {
            return Err(TensorError::InvalidBytes(dtype));
        };
        crate::tensor::check_element_count(shape, codes.len())?;
        let mut bytes = Vec::with_capacity(codes.len().div_ceil(8) * bits);
        for eight in codes.chunks(8) {
            let word = eight.iter().rev().fold(0u64, |word, &code| {
                word << bits | u64::from(code & 0xff >> (8 - bits))
            });
            bytes.extend_from_slice(&word.to_le_bytes()[..(eight.len() * bits).div_ceil(8)]);
        }
        Tensor::from_bytes(dtype, shape, bytes)
    }

    /// Rounds numbers to a [minifloat](DType::is_minifloat) type: to the nearest, a tie to the even code, and what is
    /// too large to the greatest finite number. `f8e8m0` rounds up. Without a NaN, that becomes -0.
    pub fn minifloats(
        dtype: DType,
        shape: &[usize],
        numbers: impl Iterator<Item = f64>,
    ) -> Result<Self, TensorError> {
        let format = Format::of(dtype).ok_or(TensorError::InvalidBytes(dtype))?;
        let table = format.table();
        let codes: Vec<_> = numbers.map(|x| format.encode(x, &table)).collect();
        Tensor::from_codes(dtype, shape, &codes)
    }

    /// The bits of one element, for a type of 8 bits or fewer.
    ///
    /// # Panics
    ///
    /// If the elements are wider, or the index lies past the tensor's bytes.
    #[inline]
    pub fn code(&self, index: usize) -> u8 {
        let bits = self.dtype().bits();
        let bytes = self.bytes();
        assert!(bits <= 8, "an element of type {} has no code", self.dtype());
        let byte = index * bits / 8;
        let shift = index * bits % 8;
        let pair = u16::from_le_bytes([
            bytes[byte],
            if shift + bits > 8 { bytes[byte + 1] } else { 0 },
        ]);
        (pair >> shift) as u8 & 0xff >> (8 - bits)
    }

    /// The elements of a type of integers that are narrower than a byte.
    pub(crate) fn narrow_integers(&self) -> Vec<i64> {
        let unused = if self.dtype().is_signed_integer() {
            64 - self.dtype().bits()
        } else {
            0
        };
        (0..self.len())
            .map(|index| i64::from(self.code(index)) << unused >> unused)
            .collect()
    }

    pub(crate) fn widened_minifloats(&self) -> Option<Vec<f64>> {
        let table = Format::of(self.dtype())?.table();
        let number = |index| table[usize::from(self.code(index))];
        Some((0..self.len()).map(number).collect())
    }
}
