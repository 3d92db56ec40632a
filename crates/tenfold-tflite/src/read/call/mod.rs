//! One operator of a file, as a formula sees it: its operands and results.

mod nodes;
mod options;

use std::rc::Rc;

use tenfold_ir::{DType, Quantization};

use super::folding::WeightTransposer;
use super::{Result, blocks, tensors};
use crate::error::refuse;
use crate::file::{self, Operator};
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::ExprBuilder;

#[derive(Clone)]
pub struct Call<'c> {
    pub builder: &'c ExprBuilder,
    pub transposer: Rc<WeightTransposer>,
    pub operator: &'c Operator,
    /// Those of the operator's subgraph.
    pub tensors: &'c [file::Tensor],
    pub operands: Vec<Option<Expr<'c>>>,
}

impl<'c> Call<'c> {
    /// An operand as it is stored, even if it is quantized.
    pub fn stored(&self, index: usize) -> Result<Expr<'c>> {
        let Some(&Some(operand)) = self.operands.get(index) else {
            refuse!("it lacks input {index}")
        };
        Ok(operand)
    }

    /// The numbers that an operand stands for.
    pub fn input(&self, index: usize) -> Result<Expr<'c>> {
        match self.blocks().filter(|_| index == blocks::WEIGHTS) {
            Some(own) => blocks::dequantized(self, own, None),
            None => Ok(self.real(index, self.stored(index)?)),
        }
    }

    /// How the weights are quantized, if that is in blocks.
    pub fn blocks(&self) -> Option<&'c file::Blocks> {
        self.tensors[(*self.operator.inputs.get(blocks::WEIGHTS)?)?]
            .blocks
            .as_ref()
    }

    pub fn optional(&self, index: usize) -> Option<Expr<'c>> {
        self.input(index).ok()
    }

    pub fn inputs(&self) -> Result<Vec<Expr<'c>>> {
        (0..self.operands.len().max(1))
            .map(|index| self.input(index))
            .collect()
    }

    /// An operand that holds sizes, axes or positions, as `i64`.
    pub fn index(&self, index: usize) -> Result<Expr<'c>> {
        Ok(self.stored(index)?.as_index())
    }

    pub fn is_constant(&self, index: usize) -> bool {
        self.stored(index)
            .is_ok_and(|operand| operand.tensor().is_some())
    }

    /// An operand whose elements the graph needs to know.
    pub fn known(&self, index: usize) -> Result<Vec<i64>> {
        let Some(known) = self.stored(index)?.ty().integers() else {
            refuse!("input {index} must be a few constant integers")
        };
        Ok(known)
    }

    pub fn axis(&self, index: usize) -> Result<i64> {
        let [axis] = self.known(index)?[..] else {
            refuse!("input {index} must be one axis")
        };
        Ok(axis)
    }

    pub fn quantization(&self, index: usize) -> Option<Quantization> {
        tensors::quantization(&self.tensors[(*self.operator.inputs.get(index)?)?])
    }

    /// The numbers that a value stands for, if it is stored as this operand is.
    pub fn real(&self, index: usize, value: Expr<'c>) -> Expr<'c> {
        let Some(mut quantization) = self.quantization(index) else {
            return value;
        };
        if !self.has_symmetric_weights(index) {
            return value.dequantize(&quantization);
        }
        quantization.zero_points.fill(0);
        if value.dtype() == DType::U8 {
            value.cast(DType::I8)
        } else {
            value
        }
        .dequantize(&quantization)
    }

    /// Whether LiteRT reads an operand as signed and ignores its zero point. Old converters typed such weights `uint8`.
    fn has_symmetric_weights(&self, index: usize) -> bool {
        const HYBRID: &str = "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED EMBEDDING_LOOKUP SVDF RNN LSTM \
            UNIDIRECTIONAL_SEQUENCE_RNN UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM";
        let name = self.operator.code.name();
        let data = if name == "TRANSPOSE_CONV" { 2 } else { 0 };
        if index == data || !HYBRID.split(' ').any(|hybrid| hybrid == name) {
            return false;
        }
        match self.output_dtype(0) {
            Ok(DType::F32) => self.quantization(data).is_none(),
            Ok(DType::I8 | DType::I16) => {
                index == 1 && matches!(name, "DEPTHWISE_CONV_2D" | "TRANSPOSE_CONV")
            }
            _ => false,
        }
    }

    /// Stores numbers as a tensor of the file is stored.
    pub fn store(&self, tensor: usize, value: Expr<'c>) -> Result<Expr<'c>> {
        Ok(match tensors::quantization(&self.tensors[tensor]) {
            Some(scales) if value.dtype().is_float() => {
                value.quantize(&scales, tensors::dtype(&self.tensors[tensor])?)
            }
            _ => value,
        })
    }

    /// For an operator that LiteRT runs on the stored numbers, as if its operands had the result's scale and zero point.
    /// `formula` gets the first `N` of them.
    pub fn on_stored_numbers<const N: usize>(
        &self,
        formula: impl FnOnce([Expr<'c>; N]) -> Result<Expr<'c>>,
    ) -> Result<Expr<'c>> {
        let mut operands = [self.stored(0)?; N];
        for (index, operand) in operands.iter_mut().enumerate() {
            *operand = self.stored(index)?;
        }
        let dtype = operands[0].dtype();
        if !matches!(dtype, DType::I8 | DType::U8 | DType::I16) {
            return formula(operands);
        }
        // The result's own scale lets a fused activation clip at the right steps.
        let unit = Quantization {
            scales: vec![1.0],
            zero_points: vec![0],
            axis: 0,
        };
        let scale = self.output_quantization()?.unwrap_or(unit);
        Ok(formula(operands.map(|operand| operand.dequantize(&scale)))?.quantize(&scale, dtype))
    }

    pub fn output_quantization(&self) -> Result<Option<Quantization>> {
        Ok(tensors::quantization(&self.tensors[self.output(0)?]))
    }

    pub fn takes_floats(&self) -> bool {
        self.stored(0).is_ok_and(|x| x.dtype().is_float())
    }

    /// The tensor of an output.
    pub fn output(&self, index: usize) -> Result<usize> {
        let Some(&tensor) = self.operator.outputs.get(index) else {
            refuse!("it lacks output {index}")
        };
        Ok(tensor)
    }

    pub fn output_dtype(&self, index: usize) -> Result<DType> {
        tensors::dtype(&self.tensors[self.output(index)?])
    }
}
