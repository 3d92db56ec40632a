//! Adding one of the graph's operators: `native.op(name, operands, [count], attribute=value…)`.

use ruff_python_ast::name::Name;
use tenfold_ir::expr::Sizes;
use tenfold_ir::{DType, Tensor, ValueId};

use crate::fault::{Result, fail};
use crate::python::{Items, Machine, Val};
use crate::tensors::Kind;

/// What a node costs beside a step of Python.
const NODE_STEPS: usize = 16;

impl Machine {
    /// Gives a tuple of `count` results, or else the only one. They are NumPy arrays if all of the operands that are
    /// tensors are.
    pub(super) fn apply(
        &mut self,
        name: &str,
        operands: &Val,
        count: Option<&Val>,
        keywords: Vec<(Name, Val)>,
    ) -> Result {
        let attributes = keywords
            .into_iter()
            .flat_map(|(key, value)| [Val::str(&key), value]);
        let op = self.operator(name, &Val::Dict(Items::new(attributes.collect())))?;
        let operands = self.iterate(operands)?;
        let is_single = count.is_none();
        let count = count.and_then(Val::as_int).unwrap_or(1) as usize;
        self.allocate(
            count
                .saturating_add(operands.len())
                .saturating_mul(4)
                .saturating_add(NODE_STEPS),
        )?;
        let is_random = op.is_random();
        let inputs: Vec<_> = operands
            .iter()
            .map(|operand| self.operand(operand))
            .collect::<Result<_>>()?;
        let indexes = name.starts_with("gather") || name.starts_with("scatter");
        let outputs = self.node(op, &inputs, &[], count)?;
        if let (true, Some(&Some(indices))) = (indexes, inputs.get(1))
            && !self.statics.contains(&self.graph, indices)
        {
            self.name_after_statement(outputs[0])?;
        }
        if is_random && !self.is_compiling {
            self.early_draws.extend(
                outputs
                    .iter()
                    .map(|&drawn| (drawn, self.program_span()))
                    .collect::<Vec<_>>(),
            );
        }
        let has = |wanted: &[Kind]| {
            operands
                .iter()
                .any(|operand| matches!(operand, Val::Tensor(id) if wanted.contains(&self.tensors[id.0].kind)))
        };
        let kind = if has(&[Kind::Array]) && !has(&[Kind::Tensor, Kind::Parameter]) {
            Kind::Array
        } else {
            Kind::Tensor
        };
        let mut results: Vec<Val> = outputs
            .into_iter()
            .map(|output| self.new_tensor(output, kind))
            .collect();
        Ok(if is_single {
            results.swap_remove(0)
        } else {
            Val::tuple(results)
        })
    }

    /// A run that fails at a node gives its name, which then says where to look.
    fn name_after_statement(&mut self, value: ValueId) -> Result<()> {
        if let Some((node, span)) = self.graph.producer(value).zip(self.program_span()) {
            let place = self.short_place(span)?;
            self.graph.set_node_name(node, &place);
        }
        Ok(())
    }

    /// An integer, or a list of them, becomes a tensor of `i64`.
    fn operand(&mut self, operand: &Val) -> Result<Option<ValueId>> {
        self.need(operand)?;
        Ok(Some(match operand {
            Val::None => return Ok(None),
            Val::Tensor(id) => self.tensors[id.0].value,
            Val::Int(_) => self.scalar(operand, DType::I64)?,
            Val::Tuple(_) | Val::List(_) => self
                .iterate(operand)
                .and_then(|items| self.integer_list(&items))?,
            _ => fail!(
                TypeError,
                "expected a tensor, but got a {}",
                self.type_name(operand)
            ),
        }))
    }

    fn integer_list(&mut self, items: &[Val]) -> Result<ValueId> {
        if !items
            .iter()
            .any(|item| matches!(item, Val::Tensor(id) if !self.is_static(*id)))
        {
            let integers: Vec<i64> = items
                .iter()
                .map(|item| self.integer(item))
                .collect::<Result<_>>()?;
            return Ok(self.graph.add_constant(Tensor::vector(integers)));
        }
        let mut parts = Vec::new();
        for item in items {
            match *item {
                Val::Tensor(id) if self.dtype(id).is_integer() => {}
                _ => drop(self.integer(item)?),
            }
            parts.push(self.scalar(item, DType::I64)?);
        }
        self.formula(&parts, |parts| parts.to_list(parts[0]))
    }
}
