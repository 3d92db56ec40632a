//! The operators that run other subgraphs, which become their bodies.

use tenfold_ir::{Attribute, DType, Op, ScatterOp, Tensor, Type, Variable};

use super::call::Call;
use super::operators::stablehlo;
use super::subgraphs::{Reader, Scope, Slot};
use super::{Result, tensors};
use crate::error::refuse;
use crate::file::{Code, Operator, Options};
use tenfold_ir::expr::Expr;

/// The attribute that names the one operator of a subgraph that combines two elements. It is empty if there is none.
pub const REDUCER: &str = "reducer";

/// The operator that picks a branch by an index. The `if` nodes that stand for it have this name.
pub const CASE: &str = "STABLEHLO_CASE";

/// LiteRT takes no more.
const MAX_BRANCHES: usize = 20;

fn values<'c>(slots: &[Slot<'c>]) -> Result<Vec<Expr<'c>>> {
    slots.iter().map(Slot::value).collect()
}

impl<'m> Reader<'m> {
    /// The outputs of an operator, if it is one of these.
    pub fn control<'c>(
        &mut self,
        scope: &Scope<'c>,
        operator: &'c Operator,
        slots: &[Option<Slot<'c>>],
    ) -> Result<Option<Vec<Slot<'c>>>>
    where
        'm: 'c,
    {
        let Code::Builtin(builtin) = operator.code else {
            return Ok(None);
        };
        let call = &scope.call(operator, Vec::new());
        let arguments = || slots.iter().flatten().cloned().collect::<Vec<_>>();
        Ok(Some(match builtin.name {
            "IF" => self.branch(call, &arguments())?,
            CASE => self.case(call, &arguments())?,
            "STABLEHLO_SCATTER" => self.with_reducer(
                scope,
                operator,
                slots,
                "update_computation",
                stablehlo::scatter,
            )?,
            "STABLEHLO_REDUCE_WINDOW" => {
                self.with_reducer(scope, operator, slots, "body", stablehlo::reduce_window)?
            }
            "WHILE" => self.repeat(call, arguments())?,
            "STABLEHLO_COMPOSITE" => self.subgraph(
                call.builder,
                self.callee(call, "decomposition")?,
                arguments(),
            )?,
            "CALL_ONCE" => {
                let comes_first =
                    self.depth == 1 && std::ptr::eq(operator, &scope.subgraph.operators[0]);
                self.call_once(call, comes_first).map(|()| Vec::new())?
            }
            _ => return Ok(None),
        }))
    }

    fn callee(&self, call: &Call<'_>, role: &str) -> Result<usize> {
        self.subgraph_index(call.int(&format!("{role}_subgraph_index")))
    }

    fn subgraph_index(&self, index: i64) -> Result<usize> {
        match usize::try_from(index) {
            Ok(index) if index < self.model.subgraphs.len() => Ok(index),
            _ => refuse!("there is no subgraph {index}"),
        }
    }

    fn branch<'c>(&mut self, call: &Call<'c>, arguments: &[Slot<'c>]) -> Result<Vec<Slot<'c>>>
    where
        'm: 'c,
    {
        let Some((condition, arguments)) = arguments.split_first() else {
            refuse!("it has no condition")
        };
        let builder = call.builder;
        let mut body = |role| {
            let index = self.callee(call, role)?;
            builder.block(|| values(&self.subgraph(builder, index, arguments.to_vec())?))
        };
        let bodies = [body("then")?, body("else")?];
        let node = builder.add(
            Op::If,
            &[Some(condition.value()?)],
            &bodies,
            call.operator.outputs.len(),
        );
        Ok(builder.outputs(node).into_iter().map(Slot::Value).collect())
    }

    /// An index that is out of range takes the last branch.
    fn case<'c>(&mut self, call: &Call<'c>, arguments: &[Slot<'c>]) -> Result<Vec<Slot<'c>>>
    where
        'm: 'c,
    {
        let branches = call.ints("branch_subgraph_indices");
        let (Some((index, arguments)), 1..=MAX_BRANCHES) =
            (arguments.split_first(), branches.len())
        else {
            refuse!("it needs an index, and from 1 to {MAX_BRANCHES} branches")
        };
        let results = self.branch_among(index.value()?, 0, &branches, arguments)?;
        Ok(results.into_iter().map(Slot::Value).collect())
    }

    /// A chain of `if` nodes for the branches from `place` on.
    fn branch_among<'c>(
        &mut self,
        index: Expr<'c>,
        place: usize,
        branches: &[i64],
        arguments: &[Slot<'c>],
    ) -> Result<Vec<Expr<'c>>>
    where
        'm: 'c,
    {
        let builder = index.builder();
        let subgraph = self.subgraph_index(branches[place])?;
        let mut own = || values(&self.subgraph(builder, subgraph, arguments.to_vec())?);
        if place + 1 == branches.len() {
            return own();
        }
        let is_taken = index.equal(place as i64);
        let taken = builder.block(own)?;
        let later = builder.block(|| self.branch_among(index, place + 1, branches, arguments))?;
        let outputs = builder.graph().block(taken).outputs().len();
        let node = builder.add(Op::If, &[Some(is_taken)], &[taken, later], outputs);
        builder.graph().set_node_name(node, CASE);
        Ok(builder.outputs(node))
    }

    /// A composite for an operator whose subgraph only says how to combine two elements. As in LiteRT, that is told by
    /// the subgraph's one operator.
    fn with_reducer<'c>(
        &self,
        scope: &Scope<'c>,
        operator: &'c Operator,
        slots: &[Option<Slot<'c>>],
        role: &str,
        formula: fn(&Call<'c>, ScatterOp) -> Result<Expr<'c>>,
    ) -> Result<Vec<Slot<'c>>> {
        let operands = slots.iter().map(|slot| slot.as_ref()?.value().ok());
        let call = scope.call(operator, operands.collect());
        let reducer = match &self.model.subgraphs[self.callee(&call, role)?].operators[..] {
            [] => "",
            [only] => only.code.builtin_name().unwrap_or("a custom operator"),
            several => refuse!(
                "its subgraph has {} operators, and LiteRT takes one",
                several.len()
            ),
        };
        let combine = stablehlo::combiner(reducer)?;
        let attributes = Options::from([(REDUCER.into(), Attribute::Text(reducer.into()))]);
        let results = call.composite(attributes, |call| Ok(vec![formula(call, combine)?]))?;
        Ok(results.into_iter().map(Slot::Value).collect())
    }

    /// The condition is computed once before the loop, and again at the end of each turn.
    fn repeat<'c>(&mut self, call: &Call<'c>, mut slots: Vec<Slot<'c>>) -> Result<Vec<Slot<'c>>>
    where
        'm: 'c,
    {
        let builder = call.builder;
        let test = self.callee(call, "cond")?;
        let step = self.callee(call, "body")?;
        let subgraph = &self.model.subgraphs[step];
        if [subgraph.inputs.len(), subgraph.outputs.len()] != [slots.len(); 2] {
            refuse!("its body must take and give {} values", slots.len());
        }
        let goes_on = |reader: &mut Self, slots: &[Slot<'c>]| {
            let [condition] = &reader.subgraph(builder, test, slots.to_vec())?[..] else {
                refuse!("its condition must give one value")
            };
            Ok(condition.value()?.scalar())
        };
        // What the body only hands on, such as weights, is read from outside and so stays constant.
        let changes = |&position: &usize| subgraph.inputs[position] != subgraph.outputs[position];
        let is_data = |&position: &usize| matches!(slots[position], Slot::Value(_));
        let carried: Vec<_> = (0..slots.len()).filter(changes).filter(is_data).collect();
        let pick = |slots: &[Slot<'c>]| {
            carried
                .iter()
                .map(|&position| slots[position].value())
                .collect()
        };
        let first: Result<Vec<_>> = pick(&slots);
        let first = first?;
        let starts = goes_on(self, &slots)?;

        let body = builder.block(|| {
            builder.input(Type::tensor(DType::I64, [0; 0]));
            builder.input(Type::tensor(DType::Bool, [0; 0]));
            let mut inner = slots.clone();
            for (&position, first) in carried.iter().zip(&first) {
                inner[position] = Slot::Value(
                    builder.input(builder.with_symbols(tensors::without_sizes(first.ty()))),
                );
            }
            let results = self.subgraph(builder, step, inner)?;
            let next: Vec<_> = pick(&results)?;
            let rank = |value: &Expr<'_>| value.ty().rank();
            if first
                .iter()
                .zip(&next)
                .any(|(first, next)| rank(first).is_some() && rank(first) != rank(next))
            {
                refuse!("its body changes the rank of a value");
            }
            Ok([goes_on(self, &results)?].into_iter().chain(next).collect())
        })?;
        let operands: Vec<_> = [None, Some(starts)]
            .into_iter()
            .chain(first.into_iter().map(Some))
            .collect();
        let node = builder.add(Op::Loop, &operands, &[body], carried.len());
        builder.check()?;
        // Narrowing infers the body's types afresh, which would lose their scales.
        if !builder.graph().may_have_quantization() {
            builder.graph().narrow_carried_types(node);
        }
        for (&position, output) in carried.iter().zip(builder.outputs(node)) {
            slots[position] = Slot::Value(output);
        }
        Ok(slots)
    }

    fn call_once<'c>(&mut self, call: &Call<'c>, comes_first: bool) -> Result<()>
    where
        'm: 'c,
    {
        let builder = call.builder;
        let index = self.callee(call, "init")?;
        let subgraph = &self.model.subgraphs[index];
        let is_dense = subgraph
            .tensors
            .iter()
            .all(|tensor| tensor.sparsity.is_none() && !tensor.is_variable);
        let stores = [
            "VAR_HANDLE",
            "ASSIGN_VARIABLE",
            "HASHTABLE",
            "HASHTABLE_IMPORT",
        ];
        if comes_first
            && is_dense
            && subgraph
                .operators
                .iter()
                .all(|operator| stores.contains(&operator.code.name()))
        {
            self.is_initializing = true;
            self.subgraph(builder, index, Vec::new())?;
            self.is_initializing = false;
            return Ok(());
        }
        let name = format!("once/{index}");
        let flag = Variable::new(
            &name,
            Type::tensor(DType::Bool, [0; 0]),
            Some(Tensor::scalar(true)),
        );
        self.variables.insert(name.clone(), flag);
        let is_due = self.load(builder, name.clone());
        let first_run = builder.block(|| {
            self.subgraph(builder, index, Vec::new())?;
            self.assign(builder, name, builder.constant(Tensor::scalar(false)))
                .map(|()| Vec::new())
        })?;
        let nothing = builder.graph().add_block();
        builder.branch(is_due, [first_run, nothing]);
        Ok(())
    }
}
