//! How a scatter combines an update with the element at its place, for each type.

use bytemuck::{cast_slice, cast_slice_mut};
use tenfold_ir::ScatterOp;
use tenfold_kernels::{Cpu, Elements};
use tenfold_tensor::DType;

use crate::number::Number;
use crate::typed_functions::with_number;

type ScatterElements = fn(Elements, &Cpu, &[&[u8]], &mut [u8]) -> bool;

#[derive(Clone, Copy)]
pub struct Combiner {
    /// Reads the input, the indices and the updates. Says whether all indices were in range.
    pub elements: ScatterElements,
    /// Combines a slice of the output with one of the updates.
    pub slice: fn(&mut [u8], &[u8]),
}

macro_rules! combiner {
    ($ty:ty, $combine:expr) => {
        Combiner {
            elements: |elements, cpu, inputs, output| {
                let operands = [inputs[0], inputs[2]].map(cast_slice::<u8, $ty>);
                let indices = cast_slice(inputs[1]);
                elements.scatter(cpu, operands, indices, $combine, cast_slice_mut(output))
            },
            slice: |olds, updates| {
                let updates = cast_slice::<u8, $ty>(updates);
                for (old, &update) in cast_slice_mut::<u8, $ty>(olds).iter_mut().zip(updates) {
                    *old = $combine(*old, update);
                }
            },
        }
    };
}

impl Combiner {
    pub fn of(op: ScatterOp, dtype: DType) -> Option<Combiner> {
        Some(match (op, dtype.size()?) {
            (ScatterOp::Replace, 1) => combiner!(u8, |_, new| new),
            (ScatterOp::Replace, 2) => combiner!(u16, |_, new| new),
            (ScatterOp::Replace, 4) => combiner!(u32, |_, new| new),
            (ScatterOp::Replace, 8) => combiner!(u64, |_, new| new),
            _ => {
                with_number!(@among dtype, T, Combiner::on::<T>(op)?, U8 u8, I32 i32, I64 i64, F32 f32, F64 f64)
            }
        })
    }

    fn on<T: Number>(op: ScatterOp) -> Option<Combiner> {
        match op {
            ScatterOp::Replace => None,
            ScatterOp::Add => Some(combiner!(T, T::add)),
            ScatterOp::Mul => Some(combiner!(T, T::mul)),
            ScatterOp::Min => Some(combiner!(T, T::lesser)),
            ScatterOp::Max => Some(combiner!(T, T::greater)),
        }
    }
}
