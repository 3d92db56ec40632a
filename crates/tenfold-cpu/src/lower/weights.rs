//! Finds a product's weights as the file stores them, behind any transpose, cast or dequantization.

use std::borrow::Cow;
use std::sync::Arc;

use tenfold_ir::{Op, RunContext, geometry};
use tenfold_kernels::{IntegerWeights, MatrixLayout, NibbleMatrix, PackedMatrix, QuantizedMatrix};
use tenfold_runtime::Constant;
use tenfold_tensor::{DType, Tensor, WeakTensor};

use super::{Builder, Result};
use crate::view::{BufferId, View, row_major};
use crate::weights::Packing;

/// What makes stored integers the weights.
#[derive(Clone, Copy)]
pub struct Scaling<'a> {
    /// Absent for the integer operators, whose sums are not scaled.
    pub scales: Option<&'a Tensor>,
    pub zero_points: Option<&'a Tensor>,
    /// The stored tensor's axis along which they differ.
    pub axis: usize,
    pub block: usize,
}

#[derive(Clone)]
pub struct Weights<'a> {
    pub stored: &'a Tensor,
    /// Where the weights lie in `stored`. Its buffer means nothing.
    pub view: View,
    pub scaling: Option<Scaling<'a>>,
}

/// A tensor's elements as `f32` bytes.
pub fn float_bytes(tensor: &Tensor) -> Cow<'_, [u8]> {
    if tensor.dtype() == DType::F32 {
        return tensor.bytes().into();
    }
    let widen = |&bytes| {
        tenfold_tensor::f16::from_ne_bytes(bytes)
            .to_f32()
            .to_ne_bytes()
    };
    tensor
        .bytes()
        .as_chunks()
        .0
        .iter()
        .map(widen)
        .collect::<Vec<_>>()
        .into_flattened()
        .into()
}

impl<'a> Weights<'a> {
    pub fn plain(stored: &'a Tensor) -> Self {
        Weights {
            stored,
            view: View::dense(BufferId(0), 1, stored.shape(), &row_major(stored.rank())),
            scaling: None,
        }
    }

    pub fn behind(constant: &'a Constant, cx: &RunContext) -> Result<Self> {
        let Some((op, [Some(first), rest @ ..])) = constant.derivation() else {
            return Ok(Weights::plain(constant.tensor(cx)?));
        };
        let parameter = |index: usize| {
            rest.get(index)
                .and_then(Option::as_ref)
                .map(|operand| operand.tensor(cx))
                .transpose()
        };
        Ok(match op {
            Op::Transpose { perm } => {
                let weights = Weights::behind(first, cx)?;
                let perm = perm
                    .clone()
                    .unwrap_or_else(|| (0..weights.view.rank()).rev().collect());
                Weights {
                    view: weights.view.permuted(&perm),
                    ..weights
                }
            }
            Op::Cast { to: DType::F32 } if first.tensor(cx)?.dtype() == DType::F16 => {
                Weights::plain(first.tensor(cx)?)
            }
            &Op::Dequantize {
                axis,
                block_size: block,
                ..
            } => {
                let stored = first.tensor(cx)?;
                let axis = geometry::axis_index(axis, stored.rank()).unwrap_or(0);
                Weights {
                    scaling: Some(Scaling {
                        scales: parameter(0)?,
                        zero_points: parameter(1)?,
                        axis,
                        block,
                    }),
                    ..Weights::plain(stored)
                }
            }
            _ => Weights::plain(constant.tensor(cx)?),
        })
    }

    /// The weights as a row-major tensor of floats.
    pub fn dense(&self, constant: &'a Constant, cx: &RunContext) -> Result<&'a Tensor> {
        let is_stored_so = self.scaling.is_none()
            && self.stored.shape() == self.view.shape.as_slice()
            && self.view.is_dense_in(&row_major(self.view.rank()));
        if is_stored_so {
            Ok(self.stored)
        } else {
            constant.tensor(cx)
        }
    }

    fn identity(&self) -> [Option<WeakTensor>; 2] {
        [
            self.scaling.and_then(|scaling| scaling.scales),
            self.scaling.and_then(|scaling| scaling.zero_points),
        ]
        .map(|tensor| tensor.map(Tensor::downgrade))
    }

    /// Packs floats, or finds them packed.
    pub fn floats(&self, builder: &Builder<'_>, layout: MatrixLayout) -> Result<Arc<PackedMatrix>> {
        let pack = || {
            PackedMatrix::new(
                builder.cpu,
                &float_bytes(self.stored)[self.view.offset * size_of::<f32>()..],
                layout,
            )
        };
        Ok(builder.weights.get_or_pack(
            self.stored,
            Packing::Matrix(self.view.offset, layout),
            pack,
        )?)
    }

    /// Packs bytes whose scale and zero point depend at most on the column. `None` for any other weights.
    pub fn integers(
        &self,
        builder: &Builder<'_>,
        layout: MatrixLayout,
        tap_stride: usize,
        run_len: usize,
    ) -> Result<Option<Arc<IntegerWeights>>> {
        let (Some(scaling), DType::U8 | DType::I8) = (self.scaling, self.stored.dtype()) else {
            return Ok(None);
        };
        let (columns, stored) = (
            layout.groups * layout.columns,
            Weights::plain(self.stored).view,
        );
        let is_by_column = stored.axes().nth(scaling.axis) == Some((columns, layout.strides[1]));
        let fits = |parameter: &Tensor| {
            parameter.len() == 1 || (is_by_column && parameter.len() == columns)
        };
        if scaling.block > 0
            || !scaling
                .scales
                .into_iter()
                .chain(scaling.zero_points)
                .all(fits)
        {
            return Ok(None);
        }
        let pack = || {
            let scales = scaling.scales.map_or(Ok(vec![1.0]), Tensor::to_f64s).ok()?;
            let scales: Vec<f32> = scales
                .iter()
                .map(|&scale| scale as f32)
                .cycle()
                .take(columns)
                .collect();
            let zero_points: Vec<u8> = scaling
                .zero_points
                .map_or(&[0][..], Tensor::bytes)
                .iter()
                .copied()
                .cycle()
                .take(columns)
                .collect();
            let (bytes, is_signed) = (self.stored.bytes(), self.stored.dtype() == DType::I8);
            IntegerWeights::new(
                builder.cpu,
                QuantizedMatrix {
                    bytes,
                    is_signed,
                    layout,
                    tap_stride,
                    scales: &scales,
                    zero_points: &zero_points,
                },
                run_len,
            )
        };
        Ok(Some(builder.weights.get_or_pack(
            self.stored,
            Packing::Quantized(layout, [tap_stride, run_len], self.identity()),
            pack,
        )?))
    }

    /// Packs 4-bit weights that are stored column by column, in blocks down each. `None` for any other weights.
    pub fn nibbles(
        &self,
        builder: &Builder<'_>,
        layout: MatrixLayout,
    ) -> Result<Option<Arc<PackedMatrix>>> {
        let (MatrixLayout { depth, columns, .. }, dtype) = (layout, self.stored.dtype());
        let (
            Some(Scaling {
                scales: Some(scales),
                zero_points,
                axis: 1,
                block: block @ 8..,
            }),
            DType::U4,
        ) = (self.scaling, dtype)
        else {
            return Ok(None);
        };
        let is_whole = block.is_multiple_of(8)
            && depth.is_multiple_of(block)
            && scales.shape() == [columns, depth / block];
        if !is_whole || self.stored.shape() != [columns, depth] || layout.strides[0] != 1 {
            return Ok(None);
        }
        let pack = || {
            let zero_points = zero_points
                .map_or(Ok(vec![0; scales.len()]), Tensor::to_i64s)
                .ok()?;
            let zero_points: Vec<u8> = zero_points.iter().map(|&zero| zero as u8).collect();
            let scales: Vec<f32> = scales
                .to_f64s()
                .ok()?
                .iter()
                .map(|&scale| scale as f32)
                .collect();
            let matrix = NibbleMatrix {
                bytes: self.stored.bytes(),
                shape: [depth, columns],
                block,
                scales: &scales,
                zero_points: &zero_points,
            };
            PackedMatrix::from_nibbles(builder.cpu, matrix)
        };
        Ok(Some(builder.weights.get_or_pack(
            self.stored,
            Packing::Quantized(layout, [0, 0], self.identity()),
            pack,
        )?))
    }
}
