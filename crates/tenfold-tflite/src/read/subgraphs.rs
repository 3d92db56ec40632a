//! Walking a subgraph's operators, and what its tensors stand for meanwhile.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use tenfold_ir::{DType, Op, Type, Variable};

use super::call::Call;
use super::folding::WeightTransposer;
use super::state::Table;
use super::{Result, blocks, operators, sparse, tensors};
use crate::ReadError;
use crate::error::refuse;
use crate::file::{Element, Model, Operator, Subgraph};
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::ExprBuilder;

const MAX_DEPTH: usize = 16;

/// What a tensor stands for. Handles are resolved while reading, and leave nothing in the graph.
#[derive(Clone)]
pub enum Slot<'c> {
    Value(Expr<'c>),
    /// With its name in the module.
    Variable(String),
    Table(Table),
}

impl<'c> Slot<'c> {
    pub fn value(&self) -> Result<Expr<'c>> {
        let Slot::Value(value) = self else {
            refuse!("a resource stands where data is expected")
        };
        Ok(*value)
    }
}

pub struct Reader<'m> {
    pub model: &'m Model,
    pub variables: BTreeMap<String, Variable>,
    /// The types of the resource variables that were found to change their sizes, in this reading or an earlier one.
    pub widened: BTreeMap<String, Type>,
    /// Whether this reading has found such a one, and so may have relied on sizes that do not hold.
    pub has_stale_reads: bool,
    pub random_streams: usize,
    /// Whether assignments give variables their initial values, and add no node.
    pub is_initializing: bool,
    pub depth: usize,
    pub state_elements: usize,
    /// A subgraph is read again wherever it is used. This bounds the work, which could otherwise be exponential.
    allowance: usize,
    /// The same for the entries of sparse and string constants, which are decoded wherever they are used.
    decoding_allowance: usize,
    pub transposer: Rc<WeightTransposer>,
}

/// One reading of a subgraph.
pub struct Scope<'c> {
    pub builder: &'c ExprBuilder,
    pub index: usize,
    pub subgraph: &'c Subgraph,
    transposer: Rc<WeightTransposer>,
    slots: HashMap<usize, Slot<'c>>,
}

impl<'c> Scope<'c> {
    pub fn call(&self, operator: &'c Operator, operands: Vec<Option<Expr<'c>>>) -> Call<'c> {
        Call {
            builder: self.builder,
            transposer: self.transposer.clone(),
            operator,
            tensors: &self.subgraph.tensors,
            operands,
        }
    }
}

fn work(subgraph: &Subgraph) -> usize {
    let operands = subgraph
        .operators
        .iter()
        .map(|operator| 1 + operator.inputs.len() + operator.outputs.len());
    1 + subgraph.inputs.len() + subgraph.outputs.len() + operands.sum::<usize>()
}

impl<'m> Reader<'m> {
    pub fn new(model: &'m Model) -> Self {
        let allowance = 16 * model.subgraphs.iter().map(work).sum::<usize>() + (1 << 16);
        let stored = model
            .buffers
            .iter()
            .map(|buffer| buffer.len())
            .sum::<usize>()
            + (1 << 20);
        Reader {
            decoding_allowance: stored.saturating_mul(16),
            transposer: WeightTransposer::new(stored).into(),
            model,
            variables: BTreeMap::new(),
            widened: BTreeMap::new(),
            has_stale_reads: false,
            random_streams: 0,
            is_initializing: false,
            depth: 0,
            state_elements: 0,
            allowance,
        }
    }

    /// Adds a subgraph's nodes to the current block, and gives its outputs.
    pub fn subgraph<'c>(
        &mut self,
        builder: &'c ExprBuilder,
        index: usize,
        arguments: Vec<Slot<'c>>,
    ) -> Result<Vec<Slot<'c>>>
    where
        'm: 'c,
    {
        let subgraph = &self.model.subgraphs[index];
        let Some(allowance) = self
            .allowance
            .checked_sub(work(subgraph))
            .filter(|_| self.depth < MAX_DEPTH)
        else {
            refuse!("subgraphs use each other too often, or more than {MAX_DEPTH} deep")
        };
        if arguments.len() != subgraph.inputs.len() {
            refuse!(
                "subgraph {index} takes {} inputs, but is given {}",
                subgraph.inputs.len(),
                arguments.len()
            );
        }
        self.allowance = allowance;
        self.depth += 1;
        let slots = subgraph.inputs.iter().copied().zip(arguments).collect();
        let mut scope = Scope {
            builder,
            index,
            subgraph,
            transposer: self.transposer.clone(),
            slots,
        };
        for (position, operator) in subgraph.operators.iter().enumerate() {
            let outcome = self.operator(&mut scope, operator);
            builder
                .check()
                .map_err(ReadError::from)
                .and(outcome)
                .map_err(|error| {
                    error.within(format!(
                        "operator {position} ({}) of subgraph {index}",
                        operator.code.name().escape_debug()
                    ))
                })?;
        }
        self.depth -= 1;
        let outputs = subgraph
            .outputs
            .iter()
            .map(|&tensor| self.slot(&mut scope, tensor))
            .collect();
        builder.check()?;
        outputs
    }

    fn operator<'c>(&mut self, scope: &mut Scope<'c>, operator: &'c Operator) -> Result<()>
    where
        'm: 'c,
    {
        let first_new = scope.builder.graph().values().len();
        if let ("DENSIFY", &[Some(input)], &[output]) =
            (operator.code.name(), &*operator.inputs, &*operator.outputs)
        {
            let dense = self.constant(scope, input, false)?;
            return self.define(scope, output, Slot::Value(dense), first_new);
        }
        let slots = operator
            .inputs
            .iter()
            .map(|input| input.map(|tensor| self.slot(scope, tensor)).transpose());
        let mut slots = slots.collect::<Result<Vec<_>>>()?;
        if let Some(own) = blocks::of(operator, &scope.subgraph.tensors)? {
            slots.resize(blocks::scales_operand(operator), None);
            for tensor in [own.scales].into_iter().chain(own.zero_points) {
                slots.push(Some(self.slot(scope, tensor)?));
            }
        }
        let first_new = scope.builder.graph().values().len();
        let mut targets = operator.outputs.clone();
        let results = if let Some(results) = self.control(scope, operator, &slots)? {
            results
        } else if let Some(results) = self.resource(scope, operator, &slots)? {
            results
        } else {
            let operands = slots
                .iter()
                .map(|slot| slot.as_ref().map(Slot::value).transpose());
            let call = scope.call(operator, operands.collect::<Result<_>>()?);
            let results = match operators::definition(&operator.code) {
                Some(definition) => {
                    targets = call.targets(definition)?;
                    call.read(definition)?
                }
                None => match self.random(&call, scope.index)? {
                    Some(results) => results,
                    None => call.opaque()?,
                },
            };
            results.into_iter().map(Slot::Value).collect()
        };
        if results.len() != targets.len() {
            refuse!(
                "it has {} outputs, expected {}",
                targets.len(),
                results.len()
            );
        }
        targets
            .into_iter()
            .zip(results)
            .try_for_each(|(tensor, result)| self.define(scope, tensor, result, first_new))
    }

    /// Makes a result the content of a tensor. Values from `first_new` on are the operator's own.
    fn define<'c>(
        &mut self,
        scope: &mut Scope<'c>,
        index: usize,
        mut slot: Slot<'c>,
        first_new: usize,
    ) -> Result<()> {
        let tensor = &scope.subgraph.tensors[index];
        if let Slot::Value(value) = &mut slot {
            let declared = tensors::declared_type(tensor, false)?;
            if value.ty().dtype() != declared.dtype() {
                refuse!(
                    "it gives {}, but tensor {:?} is {declared}",
                    value.ty(),
                    tensor.name
                );
            }
            if value.id().index() < first_new {
                *value = value.apply(Op::Identity, &[]);
            }
            // Stated sizes go stale when inputs are resized, and runtimes ignore them. The rank holds.
            if value.ty().rank().is_none() {
                let ranked: Type = scope.builder.with_symbols(tensors::without_sizes(declared));
                scope.builder.graph().set_type(value.id(), ranked);
            }
            value.set_quantization(tensors::quantization(tensor));
            if tensor.is_variable {
                let variable = self.state(scope, index)?;
                return self.assign(scope.builder, variable, *value);
            }
            scope.builder.graph().set_name(value.id(), &tensor.name);
        }
        scope.slots.insert(index, slot);
        Ok(())
    }

    fn slot<'c>(&mut self, scope: &mut Scope<'c>, index: usize) -> Result<Slot<'c>> {
        if scope.subgraph.tensors[index].is_variable {
            let variable = self.state(scope, index)?;
            let state = self.load(scope.builder, variable);
            scope
                .builder
                .graph()
                .set_name(state.id(), &scope.subgraph.tensors[index].name);
            return Ok(Slot::Value(state));
        }
        if let Some(slot) = scope.slots.get(&index) {
            return Ok(slot.clone());
        }
        let constant = Slot::Value(self.constant(scope, index, true)?);
        scope.slots.insert(index, constant.clone());
        Ok(constant)
    }

    fn constant<'c>(
        &mut self,
        scope: &Scope<'c>,
        index: usize,
        is_operand: bool,
    ) -> Result<Expr<'c>> {
        let tensor = &scope.subgraph.tensors[index];
        let bytes = &self.model.buffers[tensor.buffer];
        let shape = tensors::shape(tensor)?;
        if tensor.sparsity.is_some() || tensor.element == Element::Data(DType::String) {
            let work = bytes.len() + tensor.sparsity.as_ref().map_or(0, sparse::entries);
            let Some(left) = self.decoding_allowance.checked_sub(work) else {
                refuse!("sparse or string constants are used too often")
            };
            self.decoding_allowance = left;
        }
        let value = match &tensor.sparsity {
            Some(sparsity) => sparse::densify(scope.builder, tensor, sparsity, bytes, is_operand)?,
            None if bytes.is_empty() && !shape.contains(&0) => {
                refuse!(
                    "tensor {index} ({:?}) has no data, and nothing before computes it",
                    tensor.name
                )
            }
            None => {
                let data = tensors::decode(tensors::dtype(tensor)?, &shape, bytes);
                scope.builder.constant(
                    data.map_err(|error| error.within(format!("tensor {:?}", tensor.name)))?,
                )
            }
        };
        value.set_quantization(tensors::quantization(tensor));
        scope.builder.graph().set_name(value.id(), &tensor.name);
        Ok(value)
    }
}
