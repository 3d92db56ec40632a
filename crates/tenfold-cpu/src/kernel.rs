//! The kernels that a step can call, made for one set of sizes.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use tenfold_ir::RunContext;
use tenfold_kernels::{
    Attention, AxisSplit, BatchedProduct, Blend, ByteDepthwise, Cpu, Depthwise, Elementwise,
    GridSampling, IntegerProduct, LineWinograd, NarrowProduct, Normalization, Pooling, Product,
    Ranking, Reduction, RoundedProduct, Selection, Softmax, StridedCopy, TypedFunction, TypedMap,
    Winograd,
};
use tenfold_lower::{Direction, Place, Result};
use tenfold_runtime::EvalError;

use crate::indexed::Indexed;
use crate::method::{LineFunction, ProductFunction};
use crate::region::{Region, Remainder};
use crate::shared_rows::SharedRows;

/// Those with an epilogue read their own inputs first, and then its.
pub enum Kernel {
    Copy(StridedCopy),
    /// A copy of each input, with the byte of the output at which it starts.
    Copies(Vec<(StridedCopy, usize)>),
    ReadTurn(Turn),
    WriteTurn(Turn),
    Elementwise(Elementwise),
    Typed(TypedMap, TypedFunction),
    TypedProduct(BatchedProduct, ProductFunction),
    Lines(AxisSplit, LineFunction),
    Product(Product),
    Rounded(RoundedProduct),
    Depthwise(Depthwise),
    ByteDepthwise(ByteDepthwise),
    Winograd(Winograd),
    LineWinograd(LineWinograd),
    Narrow(NarrowProduct),
    Integer {
        product: IntegerProduct,
        reads_zero_point: bool,
    },
    BatchedProduct(BatchedProduct),
    Attention(Attention),
    Pooling(Pooling),
    Reduction(Reduction),
    Softmax(Softmax),
    Normalization {
        kernel: Normalization,
        has_scale: bool,
        has_bias: bool,
    },
    /// Takes slices at indices that the plan knows.
    Take(Selection),
    Indexed(Indexed),
    Blend(Blend),
    /// Reads the images, then the grid.
    GridSampling(GridSampling),
    Ranking(Ranking),
    SharedRows(Box<SharedRows>),
    Bands(Bands),
}

/// A copy from or to one slice of a sequence.
pub struct Turn {
    pub copy: StridedCopy,
    /// The bytes between slices.
    pub step: usize,
    pub turns: usize,
    pub direction: Direction,
}

impl Turn {
    fn start(&self, turn: usize) -> usize {
        self.step
            * if self.direction == Direction::Backward {
                self.turns - 1 - turn
            } else {
                turn
            }
    }
}

/// What a kernel is called with, beside its operands.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cpu: &'a Cpu,
    pub cx: &'a RunContext,
    /// That of the loop around it.
    pub turn: usize,
}

impl Kernel {
    /// Whether it reads an input as bytes, so that an unaligned weight needs no copy.
    pub fn reads_bytes(&self, input: usize) -> bool {
        match self {
            Kernel::Copy(_) | Kernel::Copies(_) | Kernel::ReadTurn(_) | Kernel::Take(..) => true,
            Kernel::Indexed(Indexed::Gather(..)) => input == 0,
            _ => false,
        }
    }

    /// Whether its operands' sizes do not tell how long it takes.
    pub fn has_work_set_by_data(&self) -> bool {
        matches!(self, Kernel::Indexed(Indexed::Boxes(..)))
    }

    /// The bytes of its tables.
    pub fn table_bytes(&self) -> usize {
        let of_step = |step: &BandStep| 2 * size_of::<BandStep>() + step.kernel.table_bytes();
        match self {
            Kernel::Copies(copies) => size_of_val(copies.as_slice()),
            Kernel::Take(selection) => selection.table_bytes(),
            Kernel::Blend(blend) => blend.table_bytes(),
            Kernel::Bands(bands) => bands.bands.iter().flatten().map(of_step).sum(),
            _ => 0,
        }
    }

    /// For a kernel that sums `depth` products and has parts: about how many cycles a vector of sums takes, as measured.
    pub fn cycles_per_vector(&self, depth: usize) -> Option<usize> {
        match self {
            Kernel::Product(_) => Some(depth / 2 + 3),
            Kernel::Narrow(_) => Some(depth * 3 / 4 + 30),
            Kernel::Depthwise(_) => Some(depth / 2 + 5),
            Kernel::ByteDepthwise(_) => Some(depth / 3 + 2),
            Kernel::Integer { product, .. } if !product.is_transformed() => Some(depth / 8 + 4),
            _ => None,
        }
    }

    /// The same for some of the output's `all` lines.
    pub fn part(&self, lines: Range<usize>, all: usize) -> Kernel {
        match *self {
            Kernel::Elementwise(ref elementwise) => {
                Kernel::Elementwise(elementwise.part(lines.len(), all))
            }
            Kernel::Product(ref product) => Kernel::Product(product.part(lines)),
            Kernel::Narrow(ref product) => Kernel::Narrow(product.part(lines)),
            Kernel::Depthwise(ref depthwise) => Kernel::Depthwise(depthwise.part(lines)),
            Kernel::ByteDepthwise(ref depthwise) => Kernel::ByteDepthwise(depthwise.part(lines)),
            Kernel::Pooling(ref pooling) => Kernel::Pooling(pooling.part(lines)),
            Kernel::Integer {
                ref product,
                reads_zero_point,
            } => Kernel::Integer {
                product: product.part(lines),
                reads_zero_point,
            },
            Kernel::Normalization {
                kernel,
                has_scale,
                has_bias,
            } => {
                let [rows, columns] = kernel.shape;
                let kernel = Normalization {
                    shape: [rows / all * lines.len(), columns],
                    ..kernel
                };
                Kernel::Normalization {
                    kernel,
                    has_scale,
                    has_bias,
                }
            }
            _ => unreachable!("no other kernel is given lines"),
        }
    }

    pub fn run(&self, context: Context<'_>, inputs: &[&[u8]], output: &mut [u8]) -> Result<()> {
        let Context { cpu, cx, turn } = context;
        let floats = |index: usize| {
            inputs
                .get(index)
                .map_or(&[][..], |input| cast_slice::<u8, f32>(input))
        };
        match self {
            Kernel::Copy(copy) => copy.run(cpu, inputs[0], output),
            Kernel::Copies(copies) => {
                for ((copy, start), input) in copies.iter().zip(inputs) {
                    copy.run(cpu, input, &mut output[*start..]);
                }
            }
            Kernel::ReadTurn(own) => own.copy.run(cpu, &inputs[0][own.start(turn)..], output),
            Kernel::WriteTurn(own) => own.copy.run(cpu, inputs[0], &mut output[own.start(turn)..]),
            Kernel::Typed(map, function) => {
                if !map.run(cpu, *function, inputs, output) {
                    return Err(EvalError::new("integer division by zero"));
                }
            }
            Kernel::TypedProduct(product, function) => function(product, cpu, inputs, output),
            Kernel::Lines(shape, function) => function(cpu, *shape, inputs[0], output),
            Kernel::Take(selection) => selection.run(cpu, inputs[0], output),
            Kernel::Indexed(kernel) => kernel.run(cpu, inputs, output)?,
            Kernel::Elementwise(elementwise) => elementwise.run(cpu, inputs, output),
            Kernel::Product(product) => {
                product.run_in_loop(cpu, turn, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::Rounded(product) => {
                product.run(cpu, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::Winograd(winograd) => {
                winograd.run(cpu, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::LineWinograd(winograd) => {
                winograd.run(cpu, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::ByteDepthwise(depthwise) => depthwise.run(cpu, inputs[0], &inputs[1..], output),
            Kernel::Depthwise(depthwise) => depthwise.run(cpu, inputs[0], &inputs[1..], output),
            Kernel::Narrow(product) => {
                product.run(cpu, floats(0), &inputs[1..], cast_slice_mut(output))
            }
            Kernel::Integer {
                product,
                reads_zero_point,
            } => {
                let zero_point = reads_zero_point.then(|| inputs[1][0]);
                product.run(
                    cpu,
                    inputs[0],
                    zero_point,
                    &inputs[1 + usize::from(*reads_zero_point)..],
                    output,
                );
            }
            Kernel::Bands(bands) => bands.run(context, inputs, output),
            Kernel::BatchedProduct(product) => {
                product.run(cpu, floats(0), floats(1), cast_slice_mut(output))
            }
            Kernel::Attention(attention) => {
                attention.run(cpu, [0, 1, 2, 3].map(floats), cast_slice_mut(output))
            }
            Kernel::Pooling(pooling) => pooling.run(cpu, inputs[0], output),
            Kernel::Reduction(reduction) => reduction.run(
                cpu,
                floats(0),
                (inputs.len() > 1).then(|| floats(1)),
                cast_slice_mut(output),
            ),
            Kernel::Softmax(softmax) => softmax.run(cpu, floats(0), cast_slice_mut(output)),
            Kernel::Normalization {
                kernel,
                has_scale,
                has_bias,
            } => {
                let affine = [
                    has_scale.then(|| floats(1)),
                    has_bias.then(|| floats(inputs.len() - 1)),
                ];
                kernel.run(cpu, floats(0), affine, cast_slice_mut(output));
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

/// Several layers, computed a band of lines at a time. What lies between them then stays in one core's cache.
pub struct Bands {
    pub bands: Vec<Vec<BandStep>>,
    /// Where each band's output starts, and where the last one's ends.
    pub bounds: Vec<usize>,
    pub arena_bytes: usize,
    pub alone: Cpu,
}

/// Its arena is the thread's scratch space, and its output the band's part of the whole.
pub struct BandStep {
    pub kernel: Kernel,
    pub inputs: SmallVec<[Region; 2]>,
    pub output: Region,
}

impl Bands {
    fn run(&self, context: Context<'_>, inputs: &[&[u8]], output: &mut [u8]) {
        context.cpu.for_each_part(
            (output, &self.bounds),
            self.arena_bytes,
            &|band, part, arena| {
                for step in &self.bands[band] {
                    let outside = (step.output.place != Place::Scratch)
                        .then(|| &mut part[step.output.bytes.clone()]);
                    let (arena, target) = Remainder::new(arena, step.output.bytes.clone(), outside);
                    let operand = |Region { place, bytes }: &Region| match *place {
                        Place::Input(index) => &inputs[index][bytes.clone()],
                        _ => arena.get(bytes.clone()),
                    };
                    let operands: SmallVec<[_; 9]> = step.inputs.iter().map(operand).collect();
                    let outcome = step.kernel.run(
                        Context {
                            cpu: &self.alone,
                            ..context
                        },
                        &operands,
                        target,
                    );
                    outcome.expect("a kernel with lines cannot fail");
                }
            },
        );
    }
}
