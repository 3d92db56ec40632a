//! The kernels that a step can call.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use tenfold_ir::RunContext;
use tenfold_kernels::{
    Attention, AxisSplit, BatchedProduct, Blend, Cpu, Depthwise, Elementwise, GridSampling,
    IntegerProduct, NarrowProduct, Normalization, Pooling, Product, Ranking, Reduction, Softmax,
    StridedCopy, TypedMap, Winograd, take,
};
use tenfold_runtime::EvalError;

use crate::indexed::Indexed;
use crate::shared_rows::SharedRows;
use crate::step::{Bands, Step};

/// Casts the operands' bytes, and runs a [`TypedMap`] on them.
pub type TypedFunction = fn(&TypedMap, &Cpu, &[&[u8]], &mut [u8]);

pub enum Kernel {
    Copy(StridedCopy),
    Elementwise(Elementwise),
    Typed(TypedMap, TypedFunction),
    /// Reads the input, then the epilogue's.
    Product(Product),
    /// Reads the input, then the epilogue's.
    Depthwise(Depthwise),
    /// Reads the input, then the epilogue's.
    Winograd(Winograd),
    /// Reads the input, then the epilogue's.
    Narrow(NarrowProduct),
    /// Reads the input, then the epilogue's. The number says which of them all is the input's zero point, if any is.
    Integer(IntegerProduct, Option<usize>),
    /// Reads the input, then its zero point if it has one.
    IntegerSums(IntegerProduct),
    BatchedProduct(BatchedProduct),
    Attention(Attention),
    Pooling(Pooling),
    Reduction(Reduction),
    Softmax(Softmax),
    /// Reads the input, then the scale and the bias if it has them.
    Normalization(Normalization, [bool; 2]),
    /// Takes slices at indices that the plan knows.
    Take(AxisSplit, Vec<usize>),
    Indexed(Indexed),
    Blend(Blend),
    /// Reads the images, then the grid.
    GridSampling(GridSampling),
    Ranking(Ranking),
    SharedRows(SharedRows),
    Bands(Bands),
}

impl Kernel {
    /// Whether it reads its first input as bytes, so that an unaligned weight needs no copy.
    pub fn reads_bytes(&self) -> bool {
        matches!(
            self,
            Kernel::Copy(_) | Kernel::Take(..) | Kernel::Indexed(Indexed::Gather(..))
        )
    }

    /// Whether its operands' sizes do not tell how long it takes.
    pub fn has_work_set_by_data(&self) -> bool {
        matches!(self, Kernel::Indexed(Indexed::Boxes(..)))
    }

    /// The bytes of its tables.
    pub fn table_bytes(&self) -> usize {
        match self {
            Kernel::Take(_, indices) => size_of_val(indices.as_slice()),
            Kernel::Blend(blend) => blend.table_bytes(),
            Kernel::Bands(bands) => bands.bands.iter().flatten().map(Step::bytes).sum(),
            _ => 0,
        }
    }

    /// For a kernel that sums `depth` products and has parts: about how many cycles a vector of sums takes.
    pub fn cycles_per_vector(&self, depth: usize) -> Option<usize> {
        match self {
            Kernel::Product(_) => Some(depth / 2 + 3),
            Kernel::Narrow(_) => Some(depth * 3 / 4 + 30),
            Kernel::Depthwise(_) => Some(depth / 2 + 5),
            Kernel::Integer(..) => Some(depth / 8 + 4),
            _ => None,
        }
    }

    /// The same for some of the output's `all` lines.
    pub fn part(&self, lines: Range<usize>, all: usize) -> Kernel {
        match self {
            Kernel::Elementwise(elementwise) => {
                Kernel::Elementwise(elementwise.part(lines.len(), all))
            }
            Kernel::Product(product) => Kernel::Product(product.part(lines)),
            Kernel::Narrow(product) => Kernel::Narrow(product.part(lines)),
            Kernel::Depthwise(depthwise) => Kernel::Depthwise(depthwise.part(lines)),
            Kernel::Integer(product, zero_point) => {
                Kernel::Integer(product.part(lines), *zero_point)
            }
            Kernel::Pooling(pooling) => Kernel::Pooling(pooling.part(lines)),
            &Kernel::Normalization(
                whole @ Normalization {
                    shape: [rows, columns],
                    ..
                },
                affine,
            ) => Kernel::Normalization(
                Normalization {
                    shape: [rows / all * lines.len(), columns],
                    ..whole
                },
                affine,
            ),
            _ => unreachable!("no other kernel is given lines"),
        }
    }

    pub fn run(
        &self,
        cpu: &Cpu,
        inputs: &[&[u8]],
        output: &mut [u8],
        cx: &RunContext,
    ) -> Result<(), EvalError> {
        let floats = |index: usize| {
            inputs
                .get(index)
                .map_or(&[][..], |input| cast_slice::<u8, f32>(input))
        };
        match self {
            Kernel::Copy(copy) => copy.run(cpu, inputs[0], output),
            Kernel::Typed(map, function) => function(map, cpu, inputs, output),
            Kernel::Take(shape, indices) => take(
                cpu,
                *shape,
                indices.len(),
                |at| indices[at],
                inputs[0],
                output,
            ),
            Kernel::Indexed(kernel) => kernel.run(cpu, inputs, output)?,
            Kernel::Elementwise(elementwise) => elementwise.run(cpu, inputs, output),
            Kernel::Product(product) => {
                product.run(cpu, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::Winograd(winograd) => {
                winograd.run(cpu, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::Depthwise(depthwise) => depthwise.run(cpu, inputs[0], &inputs[1..], output),
            Kernel::Narrow(product) => {
                product.run(cpu, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::Integer(product, zero_point) => product.run(
                cpu,
                inputs[0],
                zero_point.map(|at| inputs[at][0]),
                &inputs[1..],
                output,
            ),
            Kernel::Bands(bands) => bands.run(cpu, inputs, output, cx),
            Kernel::IntegerSums(product) => product.run(
                cpu,
                inputs[0],
                inputs.get(1).map(|zero| zero[0]),
                &[],
                output,
            ),
            Kernel::BatchedProduct(product) => {
                product.run(cpu, floats(0), floats(1), cast_slice_mut(output))
            }
            Kernel::Attention(attention) => {
                attention.run(cpu, [0, 1, 2, 3].map(floats), cast_slice_mut(output))
            }
            Kernel::Pooling(pooling) => pooling.run(cpu, inputs[0], cast_slice_mut(output)),
            Kernel::Reduction(reduction) => reduction.run(cpu, floats(0), cast_slice_mut(output)),
            Kernel::Softmax(softmax) => softmax.run(cpu, floats(0), cast_slice_mut(output)),
            &Kernel::Normalization(normalization, [has_scale, has_bias]) => {
                let affine = [
                    has_scale.then(|| floats(1)),
                    has_bias.then(|| floats(inputs.len() - 1)),
                ];
                normalization.run(cpu, floats(0), affine, cast_slice_mut(output));
            }
            Kernel::Blend(blend) => blend.run(cpu, floats(0), cast_slice_mut(output)),
            Kernel::GridSampling(sampling) => {
                sampling.run(cpu, floats(0), floats(1), cast_slice_mut(output))
            }
            Kernel::Ranking(ranking) => ranking.run(cpu, floats(0), cast_slice_mut(output)),
            Kernel::SharedRows(rows) => rows.run(cpu, inputs[0], output, cx)?,
        }
        Ok(())
    }
}
