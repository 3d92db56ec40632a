//! One node of the graph while it is being written.

use tenfold_ir::expr::decompose::{to_channels_first, to_channels_last};
use tenfold_ir::expr::scalar;
use tenfold_ir::limits::MAX_IMPLIED_ELEMENTS;
use tenfold_ir::{DType, Dim, Layout, Node, Tensor, Type};

use super::Result;
use super::attributes::{Attributes, none, with};
use super::graphs::Writer;
use crate::error::inexpressible;

pub struct Site<'w, 'g> {
    pub writer: &'w mut Writer<'g>,
    pub node: &'g Node,
    pub opset: i64,
}

impl<'g> Site<'_, 'g> {
    pub fn has(&self, index: usize) -> bool {
        self.node.input(index).is_some()
    }

    /// The name of an operand, which is empty if it is absent.
    pub fn input(&mut self, index: usize) -> String {
        self.node
            .input(index)
            .map(|value| self.writer.name(value))
            .unwrap_or_default()
    }

    pub fn inputs(&mut self) -> Vec<String> {
        (0..self.node.inputs().len())
            .map(|index| self.input(index))
            .collect()
    }

    pub fn ty(&self, index: usize) -> &'g Type {
        self.node
            .input(index)
            .map_or(&Type::Unknown, |value| self.writer.graph.ty(value))
    }

    pub fn dtype(&self) -> Result<DType> {
        let Some(dtype) = self.ty(0).dtype() else {
            inexpressible!("its operand's element type must be known")
        };
        Ok(dtype)
    }

    pub fn shape(&self) -> Result<&'g [Dim]> {
        let Some(shape) = self.ty(0).shape() else {
            inexpressible!("its operand's rank must be known")
        };
        Ok(shape)
    }

    pub fn constant(&self, index: usize) -> Option<&'g Tensor> {
        self.writer.graph.constant(self.node.input(index)?)
    }

    /// The numbers of an operand that the operator set takes as an attribute, if the operand is there.
    pub fn known<T>(
        &self,
        index: usize,
        read: impl FnOnce(&Tensor) -> Option<T>,
    ) -> Result<Option<T>> {
        match self.constant(index).and_then(read) {
            None if self.has(index) => {
                inexpressible!(
                    "input {index} must be a constant in operator set {}",
                    self.opset
                )
            }
            known => Ok(known),
        }
    }

    pub fn known_integers(&self, index: usize) -> Result<Option<Vec<i64>>> {
        self.ty(index).integers().map_or_else(
            || self.known(index, |list| list.to_i64s().ok()),
            |list| Ok(Some(list)),
        )
    }

    pub fn known_floats(&self, index: usize) -> Result<Option<Vec<f32>>> {
        self.known(index, |list| {
            Some(
                list.to_f64s()
                    .ok()?
                    .into_iter()
                    .map(|float| float as f32)
                    .collect(),
            )
        })
    }

    /// An axis of the first operand, or of a result with `extra` more. Only from operator set 11 may it be negative.
    pub fn axis(&self, axis: i64, extra: usize) -> i64 {
        let rank = self.ty(0).rank().filter(|_| axis < 0 && self.opset < 11);
        rank.map_or(axis, |rank| axis + (rank + extra) as i64)
    }

    /// A scalar with the first operand's element type.
    pub fn number(&mut self, value: f64) -> Result<String> {
        self.filled(value, &[])
    }

    pub fn filled(&mut self, value: f64, shape: &[usize]) -> Result<String> {
        let dtype = self.dtype()?;
        let count = shape.iter().product();
        if count > MAX_IMPLIED_ELEMENTS {
            inexpressible!(
                "it needs a constant of {count} elements, and the limit is {MAX_IMPLIED_ELEMENTS}"
            );
        }
        let bytes = scalar(value, dtype).map(|scalar| scalar.bytes().repeat(count));
        let Some(Ok(tensor)) = bytes.map(|bytes| Tensor::from_bytes(dtype, shape, bytes)) else {
            inexpressible!("it cannot take elements of type {dtype}");
        };
        Ok(self.writer.constant(&tensor))
    }

    /// An operand of one element, in the shape that ONNX asks for if it is a constant.
    pub fn single(&mut self, index: usize, shape: &[usize]) -> String {
        match self
            .constant(index)
            .filter(|tensor| tensor.shape() != shape)
            .map(|tensor| tensor.reshape(shape))
        {
            Some(Ok(tensor)) => self.writer.constant(&tensor),
            _ => self.input(index),
        }
    }

    pub fn emit(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: Attributes,
    ) -> Result<String> {
        self.writer.emit(operator, inputs, attributes)
    }

    pub fn plain(&mut self, operator: &str, inputs: &[&str]) -> Result<String> {
        self.emit(operator, inputs, none())
    }

    pub fn transpose(&mut self, x: &str, perm: &[usize]) -> Result<String> {
        self.emit("Transpose", &[x], with("perm", perm))
    }

    /// Writes it as one node with the same operands.
    pub fn same(&mut self, operator: &str, attributes: Attributes) -> Result<String> {
        self.first(usize::MAX, operator, attributes)
    }

    /// The same with only the first `count` operands.
    pub fn first(
        &mut self,
        count: usize,
        operator: &str,
        attributes: Attributes,
    ) -> Result<String> {
        let inputs: Vec<_> = (0..count.min(self.node.inputs().len()))
            .map(|index| self.input(index))
            .collect();
        self.emit(
            operator,
            &inputs.iter().map(String::as_str).collect::<Vec<_>>(),
            attributes,
        )
    }

    /// Applies `write` to the first operand with its channels first, which is ONNX's only layout.
    pub fn channels_first(
        &mut self,
        layout: Layout,
        write: impl FnOnce(&mut Self, &str) -> Result<String>,
    ) -> Result<String> {
        let x = self.input(0);
        if layout == Layout::ChannelsFirst {
            return write(self, &x);
        }
        if self.node.outputs().len() > 1 {
            inexpressible!("its indices cannot count channels last");
        }
        let rank = self.shape()?.len();
        let x = self.transpose(&x, &to_channels_first(rank))?;
        let y = write(self, &x)?;
        self.transpose(&y, &to_channels_last(rank))
    }

    /// Writes an operator on images as one node, with the same operands.
    pub fn image(
        &mut self,
        layout: Layout,
        operator: &str,
        attributes: Attributes,
    ) -> Result<String> {
        self.channels_first(layout, |site, x| {
            let inputs = site.inputs();
            let inputs: Vec<_> = [x]
                .into_iter()
                .chain(inputs.iter().skip(1).map(String::as_str))
                .collect();
            site.emit(operator, &inputs, attributes)
        })
    }
}
