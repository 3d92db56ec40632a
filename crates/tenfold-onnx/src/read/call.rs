//! One node of the file while it is being read, and the ways to add what it stands for.

use std::fmt::Display;

use tenfold_ir::expr::{Expr, Place};
use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{BlockId, DType, Graph, NodeId, Op, Tensor, Type, ValueId, geometry};

use super::attributes::{Attributes, FromAttribute};
use super::graphs::Reader;
use super::{Result, early, opaque, table};
use crate::error::refuse;
use crate::{ReadError, names, proto};

/// Why a node was not translated.
pub enum Stop {
    /// The operator is not known, so it stays opaque. Nothing was added yet, here or in the next two cases.
    Unknown,
    /// It is a variant without a translation, which these words describe after the operator's name.
    Variant(String),
    /// Its translation needs an element type, a rank or a size that is not known.
    Untyped,
    Refused(ReadError),
}

impl From<ReadError> for Stop {
    fn from(error: ReadError) -> Stop {
        Stop::Refused(error)
    }
}

/// Keeps a variant that has no translation opaque. `variant` follows the operator's name in a refusal.
pub fn only_if(is_supported: bool, variant: impl Display) -> Outcome<()> {
    if is_supported {
        Ok(())
    } else {
        Err(Stop::Variant(variant.to_string()))
    }
}

/// The values of a node's outputs.
pub type Outcome<T = Vec<ValueId>> = Result<T, Stop>;

pub struct Call<'r, 'm> {
    pub reader: &'r mut Reader<'m>,
    pub block: BlockId,
    pub node: &'m proto::Node,
    /// The version of the node's domain.
    pub opset: i64,
    pub inputs: Vec<Option<ValueId>>,
    pub attributes: Attributes<'m>,
}

/// Adds a node even if its operands do not suit it. That is for the validator to judge: it may lie in a branch that
/// never runs, and a bad model should have all of its faults listed.
pub fn add_node(
    graph: &mut Graph,
    block: BlockId,
    op: Op,
    inputs: &[Option<ValueId>],
    bodies: &[BlockId],
    outputs: usize,
) -> NodeId {
    let inputs = &inputs[..inputs
        .iter()
        .rposition(Option::is_some)
        .map_or(0, |last| last + 1)];
    let mut builder = graph.at_end(block);
    let checked = builder.node(op.clone(), inputs, bodies, outputs);
    checked.unwrap_or_else(|_| {
        builder.node_with_types(op, inputs, bodies, vec![Type::Unknown; outputs])
    })
}

impl<'m> Call<'_, 'm> {
    pub fn read(mut self) -> Result<Vec<ValueId>> {
        if names::domain(&self.node.domain).is_empty()
            && self.opset < *names::OPSETS.start()
            && let Some(outputs) = early::upgrade(&mut self)?
        {
            return self.attributes.finish().map(|()| outputs);
        }
        let inputs = self.inputs.clone();
        let translate = table::find(names::domain(&self.node.domain), self.operator());
        let outcome = translate.map_or(Err(Stop::Unknown), |translate| translate(&mut self));
        let variant = match outcome {
            Ok(outputs) => return self.attributes.finish().map(|()| outputs),
            Err(Stop::Refused(error)) => return Err(error),
            Err(Stop::Unknown) => None,
            Err(Stop::Variant(variant)) => Some(variant),
            Err(Stop::Untyped) => Some(Op::UNTYPED_VARIANT.into()),
        };
        opaque::keep(Call { inputs, ..self }, variant)
    }

    pub fn operator(&self) -> &'m str {
        &self.node.operator
    }

    pub fn input(&self, index: usize) -> Option<ValueId> {
        self.inputs.get(index).copied().flatten()
    }

    pub fn ty(&self, index: usize) -> &Type {
        self.input(index)
            .map_or(&Type::Unknown, |value| self.reader.graph.ty(value))
    }

    /// An operand's element type, for a node that cannot be translated without it.
    pub fn dtype(&self, index: usize) -> Outcome<DType> {
        if self.input(index).is_none() {
            refuse!("input {index} is missing");
        }
        self.ty(index).dtype().ok_or(Stop::Untyped)
    }

    /// The same for its rank.
    pub fn rank(&self, index: usize) -> Outcome<usize> {
        self.dtype(index)?;
        self.ty(index)
            .rank()
            .filter(|&rank| rank <= MAX_RANK)
            .ok_or(Stop::Untyped)
    }

    /// The same for the size of an axis.
    pub fn size(&self, index: usize, axis: usize) -> Outcome<usize> {
        self.dtype(index)?;
        self.ty(index)
            .shape()
            .and_then(|shape| shape.get(axis)?.as_usize())
            .ok_or(Stop::Untyped)
    }

    /// An attribute that names an axis of the first operand, counted from the start.
    pub fn axis(&mut self, name: &str, default: i64) -> Outcome<usize> {
        let axis = self.attributes.or(name, default)?;
        let rank = self.rank(0)?;
        let Some(axis) = geometry::axis_index(axis, rank) else {
            refuse!("{name:?} is {axis}, but the rank is {rank}")
        };
        Ok(axis)
    }

    /// A list of `len` sizes, which are all `default` if it is not given.
    pub fn sizes(&mut self, name: &str, len: usize, default: usize) -> Result<Vec<i64>> {
        let sizes = self.attributes.or(name, vec![default; len])?;
        if sizes.len() != len
            || sizes
                .iter()
                .any(|size| !(default..=i32::MAX as usize).contains(size))
        {
            refuse!("attribute {name:?} must be {len} sizes of at least {default}");
        }
        Ok(sizes.into_iter().map(|size| size as i64).collect())
    }

    /// A positive number that must be given.
    pub fn count(&mut self, name: &str) -> Result<i64> {
        match self.attributes.required(name)? {
            count @ 1..=0x7fff_ffff => Ok(count),
            other => refuse!("attribute {name:?} cannot be {other}"),
        }
    }

    /// Reads an attribute of which only the default is supported.
    pub fn only_default<T: FromAttribute<'m> + PartialEq + Display>(
        &mut self,
        name: &str,
        default: T,
    ) -> Outcome<()> {
        match self.attributes.optional::<T>(name)? {
            Some(stated) => only_if(stated == default, format_args!("with {name}={stated}")),
            None => Ok(()),
        }
    }

    /// Checks that an operand which is not supported is absent.
    pub fn only_without(&self, index: usize, name: &str) -> Outcome<()> {
        only_if(self.input(index).is_none(), format_args!("with {name}"))
    }

    /// Whether the node names this output.
    pub fn gives(&self, output: usize) -> bool {
        self.node
            .outputs
            .get(output)
            .is_some_and(|name| !name.is_empty())
    }

    /// A float attribute.
    pub fn number(&mut self, name: &str, default: f32) -> Result<f64> {
        self.attributes.or(name, default).map(f64::from)
    }

    pub fn tensor(&mut self, name: &str) -> Result<Option<Tensor>> {
        self.attributes
            .optional(name)?
            .map(|tensor| self.reader.tensors.dense(tensor))
            .transpose()
    }

    pub fn constant(&self, index: usize) -> Option<&Tensor> {
        self.reader.graph.constant(self.input(index)?)
    }

    /// The number of outputs, less those left out at the end.
    pub fn output_count(&self) -> usize {
        self.node
            .outputs
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1)
    }

    /// Checks that the first `required` inputs are there, and that there are no more than `most`.
    pub fn expect_inputs(&self, required: usize, most: usize) -> Result<()> {
        if let Some(index) = (0..required).find(|&index| self.input(index).is_none()) {
            refuse!("input {index} is missing");
        }
        if self.inputs.iter().skip(most).any(Option::is_some) {
            refuse!(
                "it has {} inputs, but takes at most {most} in operator set {}",
                self.inputs.len(),
                self.opset
            );
        }
        Ok(())
    }

    /// Checks that these operands are all given, or that none is.
    pub fn expect_together(&self, indices: &[usize]) -> Result<()> {
        let find = |is_given| {
            indices
                .iter()
                .find(|&&index| self.input(index).is_some() == is_given)
        };
        match (find(true), find(false)) {
            (Some(given), Some(absent)) => {
                refuse!("input {absent} is missing, which input {given} needs")
            }
            _ => Ok(()),
        }
    }

    /// Makes what an old operator set gave as an attribute the operand that it is now.
    pub fn set_operand(&mut self, index: usize, tensor: Option<Tensor>) -> Result<()> {
        self.expect_inputs(0, index)?;
        self.inputs.resize(index, None);
        self.inputs
            .push(tensor.map(|tensor| self.reader.graph.add_constant(tensor)));
        Ok(())
    }

    /// The same for a list of integers, before operator set `since`.
    pub fn move_list(&mut self, name: &str, index: usize, since: i64) -> Result<()> {
        if self.opset >= since {
            return Ok(());
        }
        let list = self.attributes.optional::<Vec<i64>>(name)?;
        self.set_operand(index, list.map(Tensor::vector))
    }

    pub fn next_random_stream(&mut self) -> usize {
        self.reader.random_streams += 1;
        self.reader.random_streams - 1
    }

    pub fn add_with_bodies(&mut self, op: Op, bodies: &[BlockId], outputs: usize) -> NodeId {
        let node = add_node(
            &mut self.reader.graph,
            self.block,
            op,
            &self.inputs,
            bodies,
            outputs,
        );
        self.reader.graph.set_node_name(node, &self.node.name);
        node
    }

    pub fn outputs_of(&self, node: NodeId) -> Outcome {
        Ok(self.reader.graph.node(node).outputs().to_vec())
    }

    /// Adds the one node that it stands for.
    pub fn add(&mut self, op: Op) -> Outcome {
        let names = op.def().outputs;
        let outputs = match names
            .iter()
            .filter(|name| !name.ends_with(['?', '*']))
            .count()
        {
            0 => self.node.outputs.len(),
            required => required.max(self.output_count()),
        };
        let node = self.add_with_bodies(op, &[], outputs);
        self.outputs_of(node)
    }

    /// Adds it as a composite, whose body `define` builds from the first `N` operands and any optional ones.
    pub fn composite<const N: usize>(
        &mut self,
        optional: usize,
        define: impl for<'b> FnOnce([Expr<'b>; N], &[Option<Expr<'b>>]) -> Vec<Expr<'b>>,
    ) -> Outcome {
        // An extension grows without a new version, so what it has beyond the known form is no fault.
        if self.node.domain == names::MICROSOFT {
            if let Some(name) = self.attributes.first_unread() {
                return Err(Stop::Variant(format!("with the attribute {name}")));
            }
            for index in N + optional..self.inputs.len() {
                self.only_without(index, &format!("input {index}"))?;
            }
        }
        self.expect_inputs(N, N + optional)?;
        let is_untyped = |&input: &ValueId| *self.reader.graph.ty(input) == Type::Unknown;
        if self.inputs.iter().flatten().any(is_untyped) {
            return Err(Stop::Untyped);
        }
        let attributes = opaque::attributes(self, None)?;
        let count = self.output_count().max(1);
        let graph = &mut self.reader.graph;
        let block = graph.add_block();
        // A node of the body that does not suit its operands is left for the validator, as any other.
        graph.build(Place::EndOf(block), |builder| {
            let parameter = |operand: ValueId| builder.input(builder.value(operand).ty());
            let mut operands: Vec<_> = self
                .inputs
                .iter()
                .map(|input| input.map(parameter))
                .collect();
            operands.resize(N + optional, None);
            let required: Vec<_> = operands[..N].iter().flatten().copied().collect();
            let mut results = define(std::array::from_fn(|index| required[index]), &operands[N..]);
            results.truncate(count);
            builder.set_outputs(&results);
        });
        let results = graph.block(block).outputs().to_vec();

        let domain = names::domain(&self.node.domain).into();
        let op = Op::Composite {
            domain,
            name: self.node.operator.clone(),
            attributes,
        };
        let node = self.add_with_bodies(op, &[block], results.len());
        if self.node.bodies().next().is_some() && !self.reader.has_closed_bodies(self.node) {
            self.reader.graph.inline_composite(node);
            return Ok(results);
        }
        self.outputs_of(node)
    }

    /// A composite of up to `count` operands, of which the required ones do not all come first. `define` gets those,
    /// and then all by their indices.
    pub fn composite_requiring<const N: usize>(
        &mut self,
        required: [usize; N],
        count: usize,
        define: impl for<'b> FnOnce([Expr<'b>; N], &[Option<Expr<'b>>]) -> Vec<Expr<'b>>,
    ) -> Outcome {
        if let Some(index) = required.iter().find(|&&index| self.input(index).is_none()) {
            refuse!("input {index} is missing");
        }
        self.composite(count, |[], all| {
            define(required.map(|index| all[index].expect("it is given")), all)
        })
    }

    /// A composite with one operand and one result.
    pub fn function(&mut self, define: impl for<'b> FnOnce(Expr<'b>) -> Expr<'b>) -> Outcome {
        self.composite(0, |[x], _| vec![define(x)])
    }
}
