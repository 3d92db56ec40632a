//! Makes a step's kernel for one set of sizes.

use smallvec::SmallVec;
use tenfold_ir::{PoolOp, RunContext};
use tenfold_kernels::{
    Attention, Axis, BatchedProduct, BoxSampling, Cpu, Elements, Elementwise, GridSampling,
    Normalization, Pooling, PoolingKind, Ranking, Reduction, Softmax, TypedMap,
};
use tenfold_lower::operators::windows::Taps;
use tenfold_lower::{Action, Link, Result, Step};
use tenfold_runtime::{Numbers, Work};

use super::step::{BoundStep, Label, Lines, Made};
use super::view::{BoundView, Operands, as_plane};
use super::{copies, sums};
use crate::functions::{encoding, kernel_affine, kernel_chain};
use crate::indexed::Indexed;
use crate::kernel::Kernel;
use crate::method::{Method, Normalize};
use crate::shared_rows::SharedRows;
use crate::weights::Packer;

pub fn bind_step(
    step: &Step<Method>,
    numbers: &Numbers,
    packer: &Packer,
    cx: &RunContext,
) -> Result<BoundStep> {
    let operands = &Operands::new(step, numbers);
    let output = &operands.output;
    let first = || &operands.reads[0];
    let (name, made) = match &step.task.action {
        Action::Copy => ("copy", Kernel::Copy(copies::copy(first(), output)).into()),
        Action::Map => ("elementwise", elementwise(&step.chain, operands)),
        Action::ReadTurn(direction) => ("copy", copies::read_turn(first(), output, *direction)),
        Action::WriteTurn(direction) => ("copy", copies::write_turn(first(), output, *direction)),
        Action::Kernel(method) => (
            method.name(),
            make(method, &step.chain, operands, packer, cx)?,
        ),
    };
    let touched = || operands.reads.iter().chain([output]).map(BoundView::bytes);
    let work = Work {
        flops: (made.flops_for_each_output as u64).saturating_mul(output.len() as u64),
        bytes: made
            .bytes
            .unwrap_or_else(|| touched().fold(made.weight_bytes, usize::saturating_add))
            as u64,
    };
    let label = Label {
        kernel: made.name.unwrap_or(name),
        shape: output.shape.clone(),
        depth: made.depth,
        detail: String::new(),
        work,
    };
    Ok(BoundStep {
        kernel: made.kernel,
        inputs: operands.reads.iter().map(BoundView::span).collect(),
        output: output.span(),
        label,
        lines: made.lines.map(Box::new),
    })
}

fn make(
    method: &Method,
    chain: &[Link],
    operands: &Operands,
    packer: &Packer,
    cx: &RunContext,
) -> Result<Made> {
    let Operands {
        reads,
        output,
        sizes,
        ..
    } = operands;
    let elements = || Elements {
        shape: copies::split(operands),
        count: sizes[3],
    };
    let image_shape = || [0, 1, 2, 3].map(|axis| reads[0].shape[axis]);
    let indexed = |kernel| Made::from(Kernel::Indexed(kernel));
    Ok(match method {
        Method::Typed(_, function) => {
            let strides: SmallVec<[&[usize]; 3]> =
                reads.iter().map(|input| input.strides.as_slice()).collect();
            Kernel::Typed(TypedMap::new(&output.shape, &strides), *function).into()
        }
        Method::Lookup(table) => {
            let kernel = Elementwise::lookup(table.clone(), &output.shape, &reads[0].strides);
            with_lines(kernel, operands)
        }
        Method::Sums(own) => sums::make(own, chain, operands, packer)?,
        Method::BatchedProduct => batched_product(&reads[0], &reads[1], Kernel::BatchedProduct),
        &Method::TypedProduct(function) => batched_product(&reads[0], &reads[1], |product| {
            Kernel::TypedProduct(product, function)
        }),
        Method::Lines(_, function) => {
            Kernel::Lines(copies::split(operands), function.clone()).into()
        }
        &Method::Attention { scale, zero_nans } => attention(reads, scale, zero_nans),
        Method::Pool(kind, windows) => pool(&packer.cpu, *kind, windows, operands),
        &Method::Reduce(kind) => {
            let shape = copies::split(operands);
            Made {
                flops_for_each_output: shape.size,
                ..Kernel::Reduction(Reduction { kind, shape }).into()
            }
        }
        &Method::Softmax { log } => Kernel::Softmax(Softmax {
            shape: [sizes[0], sizes[1]],
            log,
        })
        .into(),
        Method::Normalize(own) => normalize(own, operands),
        Method::Interleave(axis) => copies::interleave(&packer.cpu, reads, *axis, output),
        Method::Reverse => copies::reverse(operands, cx)?,
        Method::Pad(mode) => copies::pad(operands, *mode, cx)?,
        Method::Resize(op) => copies::resize(operands, op, cx)?,
        Method::Gather => Made {
            bytes: Some(output.bytes().saturating_mul(2)),
            ..indexed(Indexed::Gather(copies::split_in_bytes(operands), sizes[3]))
        },
        Method::GatherElements => {
            indexed(Indexed::GatherElements(elements(), output.element.size()))
        }
        Method::ScatterElements(combine) => indexed(Indexed::ScatterElements(elements(), *combine)),
        Method::FlattenIndices => indexed(Indexed::Flatten(output.len(), sizes.clone())),
        &Method::ScatterSlices(combiner) => {
            let slices = reads[0].len();
            indexed(Indexed::ScatterSlices(
                combiner,
                slices,
                reads[1].len() / slices * output.element.size(),
            ))
        }
        &Method::TopK { largest } => Kernel::Ranking(Ranking {
            shape: [sizes[0], sizes[1]],
            count: sizes[2],
            largest,
        })
        .into(),
        &Method::GridSample {
            is_nearest,
            align_corners,
            outside,
        } => {
            let points = output.shape[1] * output.shape[2];
            Kernel::GridSampling(GridSampling {
                shape: image_shape(),
                points,
                is_nearest,
                align_corners,
                outside,
            })
            .into()
        }
        &Method::RoiAlign(sampling) => indexed(Indexed::Boxes(
            BoxSampling {
                shape: image_shape(),
                ..sampling
            },
            reads[2].len(),
        )),
        Method::RoutedProduct(matrices) => Made {
            depth: reads[0].shape[1],
            flops_for_each_output: 2 * reads[0].shape[1],
            ..indexed(Indexed::Routed(matrices.clone(), output.shape[0]))
        },
        Method::WithinLengths => {
            indexed(Indexed::WithinLengths([output.shape[0], output.shape[1]]))
        }
        Method::Forest(op, constants) => Kernel::SharedRows(Box::new(SharedRows {
            op: (**op).clone(),
            constants: constants.clone(),
            rows: output.shape[0],
            columns: [reads[0].shape[1], output.shape[1]],
        }))
        .into(),
    })
}

fn elementwise(chain: &[Link], operands: &Operands) -> Made {
    let Operands { reads, output, .. } = operands;
    let arrays: SmallVec<[_; 4]> = reads
        .iter()
        .map(|input| (encoding(input.element), input.strides.as_slice()))
        .collect();
    let kernel = Elementwise::new(
        &kernel_chain(chain),
        &output.shape,
        &arrays,
        encoding(output.element),
    );
    Made {
        flops_for_each_output: chain.len(),
        ..with_lines(kernel, operands)
    }
}

fn with_lines(kernel: Elementwise, operands: &Operands) -> Made {
    let Operands { reads, output, .. } = operands;
    let outermost = output.shape.iter().position(|&size| size > 1);
    let lines = outermost.and_then(|axis| Lines::along(axis, reads, output, kernel.cycles()));
    Made {
        lines,
        ..Kernel::Elementwise(kernel).into()
    }
}

fn batched_product(
    left: &BoundView,
    right: &BoundView,
    kernel: impl FnOnce(BatchedProduct) -> Kernel,
) -> Made {
    let rows = left.rank() - 2;
    let columns = left.rank() - 1;
    let batch_axis = |axis: usize| {
        (
            left.shape[axis].max(right.shape[axis]),
            [left.strides[axis], right.strides[axis]],
        )
    };
    let depth = left.shape[columns];
    let product = BatchedProduct {
        batch: (0..rows).map(batch_axis).collect(),
        sizes: [left.shape[rows], depth, right.shape[columns]],
        left_stride: left.strides[rows],
        right_strides: [right.strides[rows], right.strides[columns]],
    };
    Made {
        depth,
        flops_for_each_output: 2 * depth,
        ..kernel(product).into()
    }
}

fn attention(reads: &[BoundView], scale: f32, zero_nans: bool) -> Made {
    let [query, key, value] = [0, 1, 2].map(|index| &reads[index]);
    let strides_of = |view: &BoundView| [0, 1, 2, 3].map(|axis| view.strides[axis]);
    let kernel = Attention {
        batch: query.shape[0],
        heads: query.shape[1],
        groups: key.shape[1],
        queries: query.shape[2],
        keys: key.shape[2],
        depth: query.shape[3],
        value_depth: value.shape[3],
        scale,
        zero_nans,
        strides: [query, key, value].map(strides_of),
        mask_strides: reads.get(3).map(strides_of),
    };
    let flops_of_a_query = (2 * kernel.keys).saturating_mul(kernel.depth + kernel.value_depth);
    Made {
        flops_for_each_output: flops_of_a_query / kernel.value_depth,
        ..Kernel::Attention(kernel).into()
    }
}

fn pool(cpu: &Cpu, kind: PoolOp, windows: &[Taps], operands: &Operands) -> Made {
    /// Beside two for each tap.
    const CYCLES_OF_A_VECTOR: usize = 4;
    let image = &operands.reads[0];
    let output = &operands.output;
    let kind = match (kind, &operands.sizes[windows.len()..]) {
        (PoolOp::Max, _) => PoolingKind::Max,
        (PoolOp::Average, _) => PoolingKind::Average,
        (_, &[down, across]) => PoolingKind::AverageWithPadding([down, across]),
        (_, after) => PoolingKind::AverageWithPadding([0, after[0]]),
    };
    let axes = as_plane(&operands.axes(windows)).expect("there are at most two windows");
    let taps = axes[1].kernel * axes[2].kernel;
    let lines = Axis::lines(&axes).and_then(|index| {
        let cycles = (output.len() / cpu.lanes()).saturating_mul(2 * taps + CYCLES_OF_A_VECTOR);
        Lines::new(
            axes[index],
            [(image, axes[index].step)].into_iter(),
            output,
            cycles,
        )
    });
    let kernel = Pooling {
        kind,
        axes,
        channels: image.shape[image.rank() - 1],
        input: kernel_affine(image.element),
        keeps_bytes: output.element.affine.is_some(),
    };
    Made {
        flops_for_each_output: taps,
        lines,
        ..Kernel::Pooling(kernel).into()
    }
}

fn normalize(own: &Normalize, operands: &Operands) -> Made {
    const ELEMENTS_IN_A_CYCLE: usize = 4;
    const CYCLES_OF_A_ROW: usize = 40;
    let Operands {
        reads,
        output,
        sizes,
        ..
    } = operands;
    let shape = [sizes[0], sizes[1]];
    let outermost = (0..own.axis)
        .filter(|&axis| output.shape[axis] > 1)
        .max_by_key(|&axis| output.strides[axis]);
    let cycles = shape[0] * (shape[1] / ELEMENTS_IN_A_CYCLE + CYCLES_OF_A_ROW);
    let kernel = Normalization {
        shape,
        epsilon: own.epsilon,
        centre: own.is_centred,
    };
    Made {
        lines: outermost.and_then(|axis| Lines::along(axis, reads, output, cycles)),
        ..Kernel::Normalization {
            kernel,
            has_scale: own.has_scale,
            has_bias: own.has_bias,
        }
        .into()
    }
}
