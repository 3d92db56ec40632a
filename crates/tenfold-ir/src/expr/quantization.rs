//! Between stored integers and the numbers that they stand for.

use super::{Expr, numbers};
use crate::{DType, Op, Quantization, Tensor, Type};

impl<'b> Expr<'b> {
    /// Gives its type these scales, or none.
    pub fn set_quantization(self, quantization: Option<Quantization>) {
        if let Type::Tensor(mut ty) = self.ty() {
            ty.quantization = quantization.map(Into::into);
            self.builder.graph().set_type(self.id, ty.into());
        }
    }

    /// The `f32` numbers that these integers stand for.
    pub fn dequantize(self, quantization: &Quantization) -> Expr<'b> {
        let op = Op::Dequantize {
            to: DType::F32,
            axis: quantization.axis as i64,
            block_size: 0,
            allows_rounding: false,
        };
        self.apply(op, &self.scales_and_zero_points(quantization, self.dtype()))
    }

    /// The integers that stand for these numbers.
    pub fn quantize(self, quantization: &Quantization, to: DType) -> Expr<'b> {
        let op = Op::Quantize {
            to,
            axis: quantization.axis as i64,
            block_size: 0,
        };
        self.apply(op, &self.scales_and_zero_points(quantization, to))
    }

    fn scales_and_zero_points(self, quantization: &Quantization, dtype: DType) -> [Expr<'b>; 2] {
        let count = [quantization.scales.len()];
        let shape: &[usize] = if count == [1] { &[] } else { &count };
        let scales = Tensor::new(shape, quantization.scales.clone()).ok();
        let zero_points = numbers::integers(&quantization.zero_points, shape, dtype);
        [scales, zero_points].map(|tensor| match tensor {
            Some(tensor) => self.constant(tensor),
            None => {
                self.builder
                    .fail(format!("a zero point does not fit {dtype}"));
                self.integer(0)
            }
        })
    }
}
