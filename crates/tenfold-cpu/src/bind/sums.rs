//! Makes the kernel of a product or a convolution for one set of sizes.

use std::sync::Arc;

use tenfold_kernels::{
    Axis, ByteDepthwise, Cpu, Depthwise, Epilogue, IntegerProduct, LineWinograd, MatrixLayout,
    NarrowProduct, NarrowWeights, Product, RoundedProduct, Winograd, WinogradTile, WinogradWeights,
};
use tenfold_lower::{Link, Result};
use tenfold_tensor::{DType, Tensor};

use super::step::{Lines, Made};
use super::view::{BoundView, Operands, as_plane};
use crate::functions::{encoding, kernel_affine, kernel_chain};
use crate::kernel::Kernel;
use crate::method::{SumWeights, Sums};
use crate::weights::{Packer, Packing, float_bytes};

pub fn make(sums: &Sums, chain: &[Link], operands: &Operands, packer: &Packer) -> Result<Made> {
    let input = &operands.inputs()[0];
    let output = &operands.output;
    let axes = operands.axes(&sums.windows);
    let array = |extra: &BoundView| {
        (
            encoding(extra.element),
            [extra.strides[0], extra.strides[1]],
        )
    };
    let epilogue = Epilogue::new(
        &kernel_chain(chain),
        &Vec::from_iter(operands.extras().iter().map(array)),
    );
    let chain_cycles = epilogue.cycles_per_vector();

    let kernel = match &sums.weights {
        SumWeights::Packed(packed) => {
            Kernel::Product(Product::new(&axes, packed.clone(), epilogue))
        }
        SumWeights::Rounded(packed) => {
            let rows = output.len() / sums.columns;
            Kernel::Rounded(RoundedProduct::new(rows, packed.clone(), epilogue))
        }
        SumWeights::Filters {
            filters,
            groups,
            is_exact,
        } => convolution(packer, &axes, filters, *groups, *is_exact, epilogue)?,
        SumWeights::Depthwise(floats, bytes) => {
            let on_bytes = match (bytes, as_plane(&axes), kernel_affine(output.element)) {
                (Some(bytes), Some(plane), Some(output)) => {
                    ByteDepthwise::new(plane, bytes, &epilogue, output)
                }
                _ => None,
            };
            match on_bytes {
                Some(kernel) => Kernel::ByteDepthwise(kernel),
                None => Kernel::Depthwise(
                    Depthwise::new(&axes, floats.clone(), epilogue)
                        .with_encodings(kernel_affine(input.element), encoding(output.element)),
                ),
            }
        }
        SumWeights::Integers {
            packed,
            input,
            biases,
        } => {
            let scaled =
                (output.element.dtype != DType::I32).then(|| (epilogue, encoding(output.element)));
            let product =
                IntegerProduct::new(&axes, *input, packed.clone(), biases.clone(), scaled);
            Kernel::Integer {
                product,
                reads_zero_point: operands.inputs().len() > 1,
            }
        }
    };
    let weight_bytes = sums.depth * sums.columns * input.element.size();
    let rows = output.len() / sums.columns;
    let lines = kernel
        .cycles_per_vector(sums.depth)
        .zip(Axis::lines(&axes))
        .and_then(|(cycles, index)| {
            let window = axes[index];
            let others = operands.inputs()[1..]
                .iter()
                .map(|zero_point| (zero_point, 0));
            let extras = operands
                .extras()
                .iter()
                .map(|extra| (extra, extra.strides[0] * (rows / window.output)));
            let cycles = (rows * sums.columns.div_ceil(packer.cpu.lanes()))
                .saturating_mul(cycles + chain_cycles);
            let lines = Lines::new(
                window,
                [(input, window.step)]
                    .into_iter()
                    .chain(others)
                    .chain(extras),
                output,
                cycles,
            )?;
            Some(Lines {
                weights: weight_bytes,
                ..lines
            })
        });
    let name = match kernel {
        Kernel::Narrow(_) => Some("narrow_conv"),
        Kernel::ByteDepthwise(_) => Some("integer_depthwise"),
        Kernel::Winograd(_) => Some("winograd"),
        Kernel::LineWinograd(_) => Some("line_winograd"),
        Kernel::Integer { ref product, .. } if product.is_transformed() => Some("integer_winograd"),
        _ => None,
    };
    Ok(Made {
        kernel,
        name,
        depth: sums.depth,
        flops_for_each_output: 2 * sums.depth,
        bytes: None,
        weight_bytes,
        lines,
    })
}

/// The ways to convolve floats.
enum Algorithm {
    /// Sums along its vectors, for few filters.
    Narrow,
    Winograd(WinogradTile),
    Direct,
}

impl Algorithm {
    fn best_for(cpu: &Cpu, axes: &[Axis], channels: usize, filters: usize) -> Algorithm {
        if NarrowProduct::suits(cpu, axes, channels, filters) {
            return Algorithm::Narrow;
        }
        Winograd::best_tile(cpu, axes, channels, filters)
            .or_else(|| LineWinograd::best_tile(cpu, axes, channels, filters))
            .map_or(Algorithm::Direct, Algorithm::Winograd)
    }
}

fn convolution(
    packer: &Packer,
    axes: &[Axis],
    weights: &Tensor,
    groups: usize,
    is_exact: bool,
    epilogue: Epilogue,
) -> Result<Kernel> {
    let filters = weights.shape()[0];
    let channels = weights.shape()[1];
    let depth = weights.len() / filters;
    let taps = depth / channels;
    let algorithm =
        match (groups == 1).then(|| Algorithm::best_for(&packer.cpu, axes, channels, filters)) {
            Some(Algorithm::Winograd(_)) if is_exact => Algorithm::Direct,
            best => best.unwrap_or(Algorithm::Direct),
        };
    Ok(match algorithm {
        Algorithm::Narrow => {
            let pack =
                |_: &Cpu| NarrowWeights::new(&float_bytes(weights), [filters, channels, taps]);
            Kernel::Narrow(NarrowProduct::new(
                axes,
                packer.packed(weights, Packing::Narrow, pack)?,
                epilogue,
            ))
        }
        Algorithm::Winograd(tile) => {
            let shape = [filters, channels, taps];
            let pack = |cpu: &Cpu| WinogradWeights::new(cpu, &float_bytes(weights), shape, tile);
            let packed = packer.packed(weights, Packing::Winograd(tile), pack)?;
            let stored = weights.clone();
            let source = Arc::new(move || float_bytes(&stored).into_owned());
            match tile {
                WinogradTile::Line(_) => {
                    Kernel::LineWinograd(LineWinograd::new(axes, packed, source, epilogue))
                }
                _ => Kernel::Winograd(Winograd::new(axes, packed, source, epilogue)),
            }
        }
        Algorithm::Direct => {
            let layout = MatrixLayout {
                depth,
                columns: filters / groups,
                strides: [1, depth],
                taps,
                groups,
            };
            Kernel::Product(Product::new(
                axes,
                packer.matrix(weights, 0, layout)?,
                epilogue,
            ))
        }
    })
}
