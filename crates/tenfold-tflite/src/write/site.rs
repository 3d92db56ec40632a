//! One node of the graph while it is being written.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{DType, Dim, Graph, Node, Tensor, Type, ValueId};

use super::draft::{Draft, Id, Options};
use super::{Result, inexpressible};
use crate::Dialect;

pub struct Site<'a> {
    pub draft: &'a mut Draft,
    pub dialect: Dialect,
    pub graph: &'a Graph,
    pub node: &'a Node,
    /// The tensor for each of the node's operands.
    pub operands: Vec<Option<Id>>,
    /// For each operand, whether this node is the only reader of its tensor.
    pub is_private: Vec<bool>,
}

impl<'a> Site<'a> {
    pub fn optional(&self, index: usize) -> Option<Id> {
        self.operands.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Result<Id> {
        let Some(id) = self.optional(index) else {
            inexpressible!("it needs input {index}")
        };
        Ok(id)
    }

    /// An operand as `i32`, which is the type of axes and sizes.
    pub fn narrow(&mut self, index: usize) -> Result<Id> {
        self.draft.cast(self.input(index)?, DType::I32)
    }

    /// An operand of one element, without axes.
    pub fn scalar(&mut self, index: usize) -> Result<Id> {
        let id = self.input(index)?;
        let Some(dtype) = self
            .ty(index)
            .dtype()
            .filter(|_| self.ty(index).rank() != Some(0))
        else {
            return Ok(id);
        };
        Ok(self.draft.emit(
            "SQUEEZE",
            &[id],
            Options::new(),
            Type::tensor(dtype, [0; 0]),
        ))
    }

    /// An operand of indices or sizes for an operator that takes either type.
    pub fn indices(&mut self, index: usize) -> Result<Id> {
        let id = self.input(index)?;
        let is_widened = |(_, x)| self.draft.ty(x).dtype() == Some(DType::I32);
        if self.draft.source(id, &["CAST"]).is_some_and(is_widened) {
            self.narrow(index)
        } else {
            Ok(id)
        }
    }

    pub fn ty(&self, index: usize) -> &'a Type {
        self.node
            .input(index)
            .map_or(&Type::Unknown, |value| self.graph.ty(value))
    }

    pub fn result(&self) -> &'a Type {
        self.node
            .outputs()
            .first()
            .map_or(&Type::Unknown, |&value| self.graph.ty(value))
    }

    pub fn shape(&self, index: usize) -> Result<&'a [Dim]> {
        let Some(shape) = self.ty(index).shape() else {
            inexpressible!("the rank of input {index} must be known")
        };
        Ok(shape)
    }

    /// An axis of the first operand, counted from the start.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        let Some(axis) = axis_index(axis, self.shape(0)?.len()) else {
            inexpressible!("its axis is out of range")
        };
        Ok(axis)
    }

    pub fn constant(&self, index: usize) -> Option<&'a Tensor> {
        self.graph.constant(self.node.input(index)?)
    }

    /// The numbers of an operand that the format needs to know, if the operand is there.
    pub fn known(&self, index: usize) -> Result<Option<Vec<i64>>> {
        match self
            .ty(index)
            .integers()
            .or_else(|| self.constant(index)?.to_i64s().ok())
        {
            None if self.optional(index).is_some() => {
                inexpressible!("input {index} must be a constant")
            }
            known => Ok(known),
        }
    }

    /// The axes of the first operand that an operand lists, or else the first `count`.
    pub fn axes(&self, index: usize, count: usize) -> Result<Vec<usize>> {
        let listed = self
            .known(index)?
            .unwrap_or_else(|| (0..count as i64).collect());
        listed.into_iter().map(|axis| self.axis(axis)).collect()
    }

    /// Adds the operator that gives the node's one result.
    pub fn emit(&mut self, name: &str, inputs: &[Id], options: Options) -> Result<Id> {
        Ok(self
            .draft
            .emit(name, inputs, options, self.result().clone()))
    }

    /// The same, with the node's own operands.
    pub fn same(&mut self, name: &str, options: Options) -> Result<Id> {
        let inputs: Vec<_> = self.operands.iter().flatten().copied().collect();
        self.emit(name, &inputs, options)
    }

    pub fn result_types(&self) -> Vec<Type> {
        self.node
            .outputs()
            .iter()
            .map(|&value: &ValueId| self.graph.ty(value).clone())
            .collect()
    }
}
