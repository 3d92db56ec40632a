//! The chains of quantized networks, each as one loop.

use std::sync::Arc;

use crate::simd::{Vector, for_each_vector, inlined};
use crate::walk::Walk;
use crate::{Affine, ByteTable, Chain, Encoding, Function};

/// What runs in place of the program.
#[derive(Clone, Debug)]
pub enum Shortcut {
    Pair(QuantizedPair),
    Table(Arc<ByteTable>),
    /// The only input is floats that follow each other, and they are only encoded.
    Encode,
    /// They are [quantized](Chain::is_dynamic_quantization) by a computed scale and zero point.
    Quantize,
}

impl Shortcut {
    pub fn of(chain: &Chain, walk: &Walk, inputs: &[Encoding], output: Encoding) -> Option<Self> {
        let reads_floats = inputs.iter().all(|&input| input == Encoding::Float)
            && !inputs.is_empty()
            && walk.strides(0)[1] == 1;
        let has_single_numbers = (1..inputs.len()).all(|index| walk.reach(index) == 1);
        let to_plain_bytes = output == Encoding::Quantized(Affine::plain(false));
        if reads_floats && output != Encoding::Float && chain.is_copy() {
            Some(Shortcut::Encode)
        } else if reads_floats
            && has_single_numbers
            && to_plain_bytes
            && chain.is_dynamic_quantization()
        {
            Some(Shortcut::Quantize)
        } else {
            QuantizedPair::of(chain, walk, inputs, output).map(Shortcut::Pair)
        }
    }
}

/// The sum or the product of two arrays of bytes. They end most blocks of a quantized network.
#[derive(Clone, Copy, Debug)]
pub struct QuantizedPair {
    is_product: bool,
    terms: [Affine; 2],
    clamp: Option<[f32; 2]>,
    output: Affine,
}

impl QuantizedPair {
    fn of(chain: &Chain, walk: &Walk, inputs: &[Encoding], output: Encoding) -> Option<Self> {
        let (&[Encoding::Quantized(a), Encoding::Quantized(b)], Encoding::Quantized(output)) =
            (inputs, output)
        else {
            return None;
        };
        let (function, clamp) = chain.as_clamped_pair()?;
        let is_contiguous = walk.strides(0)[1] == 1 && walk.strides(1)[1] == 1;
        (is_contiguous && matches!(function, Function::Add | Function::Mul)).then_some(
            QuantizedPair {
                is_product: matches!(function, Function::Mul),
                terms: [a, b],
                clamp,
                output,
            },
        )
    }

    /// Each array comes with the stride of its rows.
    ///
    /// # Safety
    /// Both terms must be readable for `[rows, columns]`, and the target writable.
    pub unsafe fn tile<V: Vector>(
        self,
        terms: [(*const u8, usize); 2],
        (target, stride): (*mut u8, usize),
        [rows, columns]: [usize; 2],
    ) {
        V::enable(inlined!(move || {
            // A copy, which the stores cannot reach, so that it stays in registers.
            let pair = self;
            let quantizer = pair.output.quantizer(pair.clamp);
            let [(a, a_stride), (b, b_stride)] = terms;
            macro_rules! each {
                (|$x:ident, $y:ident| $steps:expr) => {
                    for row in 0..rows {
                        for_each_vector::<V>(
                            columns,
                            // SAFETY: the caller vouches for the rows and columns of each operand.
                            inlined!(|at, lanes| unsafe {
                                let $x = pair.terms[0]
                                    .load_steps::<V>(a.add(row * a_stride + at), lanes);
                                let $y = pair.terms[1]
                                    .load_steps::<V>(b.add(row * b_stride + at), lanes);
                                quantizer.store($steps, target.add(row * stride + at), lanes);
                            }),
                        );
                    }
                };
            }
            let [first, second] = [self.terms[0].scale, self.terms[1].scale];
            let scale = self.output.scale;
            if self.is_product {
                each!(|x, y| (x * V::splat(first)) * (y * V::splat(second)) / V::splat(scale));
            } else {
                let [first, second] = [first / scale, second / scale];
                each!(|x, y| y.mul_add(V::splat(second), x * V::splat(first)));
            }
        }));
    }
}

/// Each array comes with the stride of its rows.
///
/// # Safety
/// The floats must be readable for `[rows, columns]`, and the target writable.
pub unsafe fn quantize<V: Vector>(
    (floats, float_stride): (*const f32, usize),
    [scale, zero_point]: [f32; 2],
    (target, stride): (*mut u8, usize),
    [rows, columns]: [usize; 2],
) {
    let quantizer = Affine::plain(false).quantizer(None);
    V::enable(inlined!(move || {
        for row in 0..rows {
            for_each_vector::<V>(
                columns,
                // SAFETY: the caller vouches for the rows and columns of both.
                inlined!(|at, lanes| unsafe {
                    let steps =
                        V::load_first(floats.add(row * float_stride + at), lanes) / V::splat(scale);
                    quantizer.store(
                        steps.round() + V::splat(zero_point),
                        target.add(row * stride + at),
                        lanes,
                    );
                }),
            );
        }
    }));
}
