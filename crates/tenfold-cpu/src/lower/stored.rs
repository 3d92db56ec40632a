//! Finds a product's weights as the file stores them, behind any transpose, cast or dequantization.

use std::any::Any;
use std::sync::Arc;

use tenfold_ir::{Op, RunContext, geometry};
use tenfold_kernels::{
    Affine, ByteFilters, Cpu, IntegerWeights, MatrixLayout, PackedMatrix, QuantizedMatrix,
};
use tenfold_lower::{BufferId, Element, Result, View, row_major};
use tenfold_runtime::{Constant, Size};
use tenfold_tensor::{DType, Shape, Tensor, WeakTensor};

use crate::weights::{ByteReader, Packer, Packing};

/// What makes stored integers the weights.
#[derive(Clone, Copy)]
pub struct Scaling<'a> {
    /// Absent for the integer operators, whose sums are not scaled.
    pub scales: Option<&'a Tensor>,
    pub zero_points: Option<&'a Tensor>,
    /// What the integers stand for, if not for themselves.
    pub levels: Option<&'a Tensor>,
    /// The stored tensor's axis along which they differ.
    pub axis: usize,
    pub block: usize,
    /// Whether the model lets a product round its other operand.
    pub allows_rounding: bool,
}

#[derive(Clone)]
pub struct Weights<'a> {
    pub stored: &'a Tensor,
    /// Where the weights lie in `stored`. Its buffer means nothing, and its sizes are fixed.
    pub view: View,
    pub scaling: Option<Scaling<'a>>,
}

/// Weights as the right operand of a product.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub layout: MatrixLayout,
    /// The elements between the taps of a filter.
    pub tap_stride: usize,
}

fn numbers(sizes: &[Size]) -> Shape {
    sizes.iter().map(|size| size.pinned()).collect()
}

impl<'a> Weights<'a> {
    pub fn plain(stored: &'a Tensor) -> Self {
        let view = View::dense(
            BufferId(0),
            Element::FLOAT,
            &Size::all(stored.shape()),
            &row_major(stored.rank()),
        );
        Weights {
            stored,
            view,
            scaling: None,
        }
    }

    pub fn behind(constant: &'a Constant, cx: &RunContext) -> Result<Self> {
        let Some((op, [Some(first), rest @ ..])) = constant.derivation() else {
            return Ok(Weights::plain(constant.tensor(cx)?));
        };
        let parameter = |index: usize| {
            let operand = rest.get(index).and_then(Option::as_ref);
            operand.map(|operand| operand.tensor(cx)).transpose()
        };
        Ok(match op {
            Op::Transpose { perm } => {
                let weights = Weights::behind(first, cx)?;
                let perm = perm
                    .clone()
                    .unwrap_or_else(|| (0..weights.view.rank()).rev().collect());
                weights.seen_as(|view| view.permuted(&perm))
            }
            Op::Cast { to: DType::F32 } if first.tensor(cx)?.dtype() == DType::F16 => {
                Weights::plain(first.tensor(cx)?)
            }
            &Op::Dequantize {
                axis,
                block_size: block,
                allows_rounding,
                ..
            } => {
                let stored = first.tensor(cx)?;
                let axis = geometry::axis_index(axis, stored.rank()).unwrap_or(0);
                let scaling = Scaling {
                    scales: parameter(0)?,
                    zero_points: parameter(1)?,
                    levels: None,
                    axis,
                    block,
                    allows_rounding,
                };
                Weights {
                    scaling: Some(scaling),
                    ..Weights::plain(stored)
                }
            }
            &Op::DequantizeLevels { block_size: block } => {
                let stored = first.tensor(cx)?;
                let scaling = Scaling {
                    scales: parameter(0)?,
                    zero_points: None,
                    levels: parameter(1)?,
                    axis: stored.rank() - 1,
                    block,
                    allows_rounding: false,
                };
                Weights {
                    scaling: Some(scaling),
                    ..Weights::plain(stored)
                }
            }
            _ => Weights::plain(constant.tensor(cx)?),
        })
    }

    pub fn seen_as(&self, rearrange: impl FnOnce(View) -> View) -> Self {
        Weights {
            view: rearrange(self.view.clone()),
            ..*self
        }
    }

    pub fn shape(&self) -> Shape {
        numbers(&self.view.shape)
    }

    /// The last two axes.
    pub fn matrix(&self) -> Matrix {
        let first = self.view.rank() - 2;
        let shape = numbers(&self.view.shape[first..]);
        let strides = numbers(&self.view.strides[first..]);
        let layout = MatrixLayout {
            depth: shape[0],
            columns: shape[1],
            strides: [strides[0], strides[1]],
            taps: 1,
            groups: 1,
        };
        Matrix {
            layout,
            tap_stride: 0,
        }
    }

    /// Filters `[outputs, channels, kernel…]`, if their taps lie evenly.
    pub fn filters(&self, groups: usize) -> Option<Matrix> {
        let shape = self.shape();
        let taps = shape[2..].iter().product();
        let strides = numbers(
            &self
                .view
                .reshaped(&Size::all(&[shape[0], shape[1], taps]))?
                .strides,
        );
        let layout = MatrixLayout {
            depth: shape[1] * taps,
            columns: shape[0] / groups,
            strides: [strides[1], strides[0]],
            taps,
            groups,
        };
        Some(Matrix {
            layout,
            tap_stride: strides[2],
        })
    }

    /// The weights as a row-major tensor of floats.
    pub fn dense(&self, constant: &'a Constant, cx: &RunContext) -> Result<&'a Tensor> {
        let is_row_major = *self.stored.shape() == *self.shape()
            && self.view.is_dense_in(&row_major(self.view.rank()));
        if self.scaling.is_none() && is_row_major {
            Ok(self.stored)
        } else {
            constant.tensor(cx)
        }
    }

    /// What sets a packing of the stored integers apart from one with other scales.
    fn parameters(&self) -> [Option<WeakTensor>; 2] {
        let parameters = self
            .scaling
            .map_or([None; 2], |scaling| [scaling.scales, scaling.zero_points]);
        parameters.map(|tensor| tensor.map(Tensor::downgrade))
    }

    /// Packs a matrix of floats.
    pub fn floats(&self, packer: &Packer) -> Result<Arc<PackedMatrix>> {
        packer.matrix(self.stored, self.view.offset.pinned(), self.matrix().layout)
    }

    /// Packs bytes whose scale and zero point depend at most on the column. `None` for any other weights.
    pub fn integers(
        &self,
        packer: &Packer,
        matrix: Matrix,
        run_len: usize,
    ) -> Result<Option<Arc<IntegerWeights>>> {
        let pack =
            |cpu: &Cpu, matrix: QuantizedMatrix<'_>| IntegerWeights::new(cpu, matrix, run_len);
        self.by_column(packer, matrix, ByteReader::Product { run_len }, pack)
    }

    /// The same for depthwise filters. `None` also if they or the processor do not suit that kernel.
    pub fn byte_filters(
        &self,
        packer: &Packer,
        matrix: Matrix,
        input: Affine,
    ) -> Result<Option<Arc<ByteFilters>>> {
        let pack = |cpu: &Cpu, matrix: QuantizedMatrix<'_>| {
            Some(ByteFilters::new(cpu, matrix, input).map(Arc::new))
        };
        let packed = self.by_column(packer, matrix, ByteReader::Depthwise { input }, pack)?;
        Ok(packed.and_then(Arc::unwrap_or_clone))
    }

    fn by_column<T: Any + Send + Sync>(
        &self,
        packer: &Packer,
        matrix: Matrix,
        reader: ByteReader,
        pack: impl FnOnce(&Cpu, QuantizedMatrix<'_>) -> Option<T>,
    ) -> Result<Option<Arc<T>>> {
        let Matrix { layout, tap_stride } = matrix;
        let (Some(scaling), DType::U8 | DType::I8) = (self.scaling, self.stored.dtype()) else {
            return Ok(None);
        };
        let columns = layout.groups * layout.columns;
        let scaled_axis = Weights::plain(self.stored).view.axes().nth(scaling.axis);
        let is_by_column = scaled_axis == Some([columns, layout.strides[1]].map(Size::new));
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
        let pack = |cpu: &Cpu| {
            let scales = scaling.scales.map_or(Ok(vec![1.0]), Tensor::to_f64s).ok()?;
            let zero_points = scaling.zero_points.map_or(&[0][..], Tensor::bytes);
            let matrix = QuantizedMatrix {
                bytes: self.stored.bytes(),
                is_signed: self.stored.dtype() == DType::I8,
                layout,
                tap_stride,
                scales: &Vec::from_iter(
                    scales
                        .iter()
                        .map(|&scale| scale as f32)
                        .cycle()
                        .take(columns),
                ),
                zero_points: &Vec::from_iter(zero_points.iter().copied().cycle().take(columns)),
            };
            pack(cpu, matrix)
        };
        let packing = Packing::Quantized {
            layout,
            tap_stride,
            reader,
            parameters: self.parameters(),
        };
        packer.packed(self.stored, packing, pack).map(Some)
    }
}
