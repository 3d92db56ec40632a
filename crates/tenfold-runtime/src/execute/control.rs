//! Runs the nodes between stages: branches, loops, calls and effects.

use smallvec::SmallVec;
use tenfold_ir::clock::Instant;
use tenfold_ir::{BlockId, Op, RunContext, ValueId};
use tenfold_ops::{CustomKernels, EvalError, Host, State};
use tenfold_tensor::{Datum, DatumRef, Tensor};

use super::frame::Held;
use super::{Frame, Run, Scope};
use crate::plan::{Control, Position, chosen_branch};

impl Run<'_> {
    /// Runs a node, and says where the next stage starts.
    pub(super) fn control(
        &mut self,
        scope: Scope<'_>,
        control: &Control,
        frame: &mut Frame<'_>,
    ) -> Result<Position, EvalError> {
        let cx = self.cx;
        let graph = scope.graph;
        let node = graph.node(control.node);
        cx.check()?;
        let operand =
            |input: &Option<ValueId>| input.map(|input| frame.value(graph, input, cx)).transpose();
        let operands: SmallVec<[_; 4]> = node
            .inputs()
            .iter()
            .map(operand)
            .collect::<Result<_, _>>()?;
        if let (Op::If, [Some(condition)]) = (node.op(), operands.as_slice()) {
            let branch = chosen_branch(
                graph,
                control.node,
                condition.as_tensor().map_or(&[], Tensor::bytes),
            )?;
            // Other branches on the same condition, as in each layer of a decoder, then need not end a stage.
            if let (Some(value), Some(known)) = (node.input(0), condition.as_tensor()) {
                frame.make_known(value, known);
            }
            frame.forget(&control.finished);
            return Ok(Position::start_of(graph, branch));
        }

        control
            .captures
            .iter()
            .try_for_each(|&value| frame.own(value, cx))?;
        // The steps of bodies and callees are recorded by themselves.
        let is_leaf = node.bodies().is_empty() && !matches!(node.op(), Op::Call { .. });
        let started = (self.profile.is_some() && is_leaf).then(Instant::now);
        let results = tenfold_ops::run_node(
            graph,
            control.node,
            &operands,
            &mut NodeHost {
                run: self,
                scope,
                frame,
            },
        )?;
        self.record_node(graph, control.node, started, &operands, &results);
        frame.forget(&control.finished);
        for (&output, result) in node.outputs().iter().zip(results) {
            if !control.finished.contains(&output) {
                frame.define(output, Held::owned(result, cx)?);
            }
        }
        Ok(Position::after(graph, control.node))
    }
}

/// Lets the reference kernels' loops and calls run their bodies on the delegates.
struct NodeHost<'a, 'run, 'frame> {
    run: &'a mut Run<'run>,
    scope: Scope<'a>,
    frame: &'a mut Frame<'frame>,
}

impl Host for NodeHost<'_, '_, '_> {
    fn context(&self) -> &RunContext {
        self.run.cx
    }

    fn state(&mut self) -> &mut State {
        self.run.state
    }

    fn custom_kernels(&self) -> &CustomKernels {
        &self.run.program.custom_kernels
    }

    fn run_body(&mut self, body: BlockId, arguments: Vec<Datum>) -> Result<Vec<Datum>, EvalError> {
        let inputs = self.scope.graph.block(body).inputs();
        check_count(inputs, &arguments)?;
        let mark = self.frame.mark();
        for (&input, argument) in inputs.iter().zip(arguments) {
            // Whoever made the argument has counted its memory.
            self.frame
                .define(input, Held::Owned(argument, self.run.cx.reserve(0)?));
        }
        let outputs = self.run.block(
            Scope {
                top: body,
                ..self.scope
            },
            self.frame,
        );
        self.frame.forget_since(mark);
        outputs
    }

    fn call(&mut self, function: &str, arguments: Vec<Datum>) -> Result<Vec<Datum>, EvalError> {
        let functions = &self.run.program.module.functions;
        let index = functions
            .iter()
            .position(|candidate| candidate.name == function);
        let index =
            index.ok_or_else(|| EvalError::new(format!("there is no function {function:?}")))?;
        check_count(functions[index].graph.inputs(), &arguments)?;
        let arguments = Vec::from_iter(arguments.into_iter().map(DatumRef::from));
        self.run
            .function(index, &arguments.iter().map(Some).collect())
    }
}

fn check_count(inputs: &[ValueId], arguments: &[Datum]) -> Result<(), EvalError> {
    if inputs.len() != arguments.len() {
        return Err(EvalError::new(format!(
            "{} arguments were given for {} inputs",
            arguments.len(),
            inputs.len()
        )));
    }
    Ok(())
}
