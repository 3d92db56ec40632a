//! The forms in which real numbers are stored. Kernels compute on all of them in `f32`.

use std::hash::{Hash, Hasher};

use half::f16;

use crate::simd::{Vector, for_each_vector, inlined};

/// A byte `q` stands for `scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug)]
pub struct Affine {
    /// The step between neighbouring bytes.
    pub scale: f32,
    /// The byte that stands for 0.
    pub zero_point: u8,
    /// Whether the bytes, the zero point too, are `i8`.
    pub is_signed: bool,
}

impl Affine {
    /// Bytes that stand for themselves.
    pub const fn plain(is_signed: bool) -> Affine {
        Affine {
            scale: 1.0,
            zero_point: 0,
            is_signed,
        }
    }

    /// What turns a stored byte into an unsigned one of the same order, by exclusive or.
    #[inline(always)]
    pub(crate) fn flip(&self) -> u8 {
        u8::from(self.is_signed) << 7
    }

    /// The same numbers, stored as bytes of this sign.
    #[must_use]
    pub fn with_sign(self, is_signed: bool) -> Affine {
        Affine {
            zero_point: self.zero_point ^ u8::from(is_signed != self.is_signed) << 7,
            is_signed,
            ..self
        }
    }

    /// The zero point among the unsigned bytes.
    #[inline(always)]
    pub(crate) fn unsigned_zero(&self) -> f32 {
        f32::from(self.zero_point ^ self.flip())
    }

    /// Loads `lanes` bytes, less the zero point.
    ///
    /// # Safety
    /// `lanes` bytes must be readable at `source`.
    #[inline(always)]
    pub(crate) unsafe fn load_steps<V: Vector>(&self, source: *const u8, lanes: usize) -> V {
        // SAFETY: the caller vouches for the source.
        unsafe { V::load_bytes(source, lanes, self.flip()) - V::splat(self.unsigned_zero()) }
    }

    /// What stores numbers, after a clamp to these bounds.
    #[inline(always)]
    pub(crate) fn quantizer(&self, clamp: Option<[f32; 2]>) -> Quantizer {
        let (inverse, zero) = (1.0 / self.scale, self.unsigned_zero());
        let [low, high] = clamp.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
        let bounds = [low, high].map(|bound| (bound / self.scale).max(-zero).min(255.0 - zero));
        Quantizer {
            inverse,
            bounds,
            zero_point: self.zero_point,
        }
    }

    fn identity(&self) -> (u32, u8, bool) {
        (self.scale.to_bits(), self.zero_point, self.is_signed)
    }
}

/// Turns numbers into the bytes of an [`Affine`].
#[derive(Clone, Copy)]
pub(crate) struct Quantizer {
    /// What turns a number into steps.
    pub inverse: f32,
    bounds: [f32; 2],
    zero_point: u8,
}

impl Quantizer {
    /// Clamps numbers that were already divided by the scale. A NaN becomes the lowest.
    #[inline(always)]
    pub fn bounded<V: Vector>(&self, steps: V) -> V {
        V::splat(self.bounds[0])
            .at_least(steps)
            .at_most(V::splat(self.bounds[1]))
    }

    /// Stores `lanes` numbers that were already divided by the scale.
    ///
    /// # Safety
    /// `lanes` bytes must be writable at `target`.
    #[inline(always)]
    pub unsafe fn store<V: Vector>(&self, steps: V, target: *mut u8, lanes: usize) {
        // SAFETY: the caller vouches for the target.
        unsafe {
            self.bounded(steps)
                .store_bytes(target, lanes, self.zero_point)
        }
    }
}

impl PartialEq for Affine {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Affine {}

impl Hash for Affine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// How an array stores its numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// As `f32`.
    #[default]
    Float,
    /// As `f16`.
    Half,
    /// As one byte each.
    Quantized(Affine),
}

impl Encoding {
    /// The bytes of one number.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Encoding::Float => 4,
            Encoding::Half => 2,
            Encoding::Quantized(_) => 1,
        }
    }

    /// How many numbers a slice holds. Panics unless it is aligned for them.
    pub(crate) fn count(&self, bytes: &[u8]) -> usize {
        assert!(bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(self.size()));
        bytes.len() / self.size()
    }

    /// Turns `[rows, columns]` strided numbers into rows of floats.
    ///
    /// # Safety
    /// Both arrays must be valid and aligned for that shape.
    pub(crate) unsafe fn decode<V: Vector>(
        &self,
        (source, strides): (*const u8, [usize; 2]),
        (target, stride): (*mut f32, usize),
        [rows, columns]: [usize; 2],
    ) {
        // SAFETY: every row and column is within the shape.
        V::enable(inlined!(|| unsafe {
            for row in 0..rows {
                let (from, to) = (
                    source.add(row * strides[0] * self.size()),
                    std::slice::from_raw_parts_mut(target.add(row * stride), columns),
                );
                let each = to
                    .iter_mut()
                    .enumerate()
                    .map(|(column, to)| (from.add(column * strides[1] * self.size()), to));
                match (*self, strides[1]) {
                    (Encoding::Quantized(affine), 1) => for_each_vector::<V>(
                        columns,
                        inlined!(|at, lanes| {
                            (affine.load_steps::<V>(from.add(at), lanes) * V::splat(affine.scale))
                                .store_first(target.add(row * stride + at), lanes);
                        }),
                    ),
                    (Encoding::Quantized(affine), _) => {
                        let unsigned = |byte: u8| f32::from(byte ^ affine.flip());
                        each.for_each(|(from, to)| {
                            *to = (unsigned(*from) - unsigned(affine.zero_point)) * affine.scale
                        });
                    }
                    (Encoding::Half, 1) => {
                        crate::halves::widen(std::slice::from_raw_parts(from.cast(), columns), to)
                    }
                    (Encoding::Half, _) => {
                        each.for_each(|(from, to)| *to = (*from.cast::<f16>()).to_f32())
                    }
                    (Encoding::Float, _) => each.for_each(|(from, to)| *to = *from.cast::<f32>()),
                }
            }
        }));
    }

    /// Stores `[rows, columns]` floats. Unless `is_exact`, a division by the scale may be off by one rounding.
    ///
    /// # Safety
    /// Both arrays must be valid and aligned for that shape.
    pub(crate) unsafe fn encode<V: Vector>(
        &self,
        (source, source_stride): (*const f32, usize),
        (target, stride): (*mut u8, usize),
        [rows, columns]: [usize; 2],
        is_exact: bool,
    ) {
        let encoding = *self;
        // SAFETY: every row and column is within the shape.
        V::enable(inlined!(move || unsafe {
            let line = |row: usize| {
                (
                    std::slice::from_raw_parts(source.add(row * source_stride), columns),
                    target.add(row * stride * encoding.size()),
                )
            };
            match encoding {
                Encoding::Quantized(affine) => {
                    let (scale, quantizer) = (V::splat(affine.scale), affine.quantizer(None));
                    for (from, to) in (0..rows).map(line) {
                        for_each_vector::<V>(
                            columns,
                            inlined!(|at, lanes| {
                                let number = V::load_first(from.as_ptr().add(at), lanes);
                                let steps = if is_exact && affine.scale != 1.0 {
                                    number / scale
                                } else {
                                    number * V::splat(quantizer.inverse)
                                };
                                quantizer.store(steps, to.add(at), lanes);
                            }),
                        );
                    }
                }
                Encoding::Half => (0..rows).map(line).for_each(|(from, to)| {
                    crate::halves::narrow(from, std::slice::from_raw_parts_mut(to.cast(), columns))
                }),
                Encoding::Float => (0..rows).map(line).for_each(|(from, to)| {
                    to.cast::<f32>()
                        .copy_from_nonoverlapping(from.as_ptr(), columns)
                }),
            }
        }));
    }
}
