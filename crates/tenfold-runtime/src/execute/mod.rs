//! Runs a block, stage by stage.

mod append;
mod control;
mod frame;
mod sequences;
mod steps;

use std::sync::Arc;

use tenfold_ir::{BlockId, Graph, RunContext, ValueId};
use tenfold_ops::{EvalError, State};
use tenfold_tensor::{Datum, Tensor};

pub use frame::{Found, Frame};
use frame::{Held, Storage};

use crate::Profile;
use crate::delegate::Workspace;
use crate::inputs::Arguments;
use crate::plan::{End, Position, Source, make_stage};
use crate::program::Shared;

/// How deep bodies and calls may nest at run time. It stops a function that calls itself without end.
const MAX_DEPTH: usize = 64;

/// What a caller keeps from run to run, so that a warm run need not allocate it.
pub struct Memory {
    workspaces: Vec<Workspace>,
    spare_frames: Vec<Storage>,
    key: Vec<usize>,
    results: Vec<Tensor>,
}

impl Memory {
    pub fn new(delegates: usize) -> Self {
        Memory {
            workspaces: (0..delegates).map(|_| None).collect(),
            spare_frames: Vec::new(),
            key: Vec::new(),
            results: Vec::new(),
        }
    }
}

pub struct Run<'a> {
    pub program: &'a Shared,
    pub cx: &'a RunContext,
    pub state: &'a mut State,
    pub memory: &'a mut Memory,
    pub profile: Option<&'a mut Profile>,
    pub depth: usize,
}

/// The block that a chain of stages runs.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub function: usize,
    pub graph: &'a Graph,
    pub top: BlockId,
}

impl Run<'_> {
    /// Runs a function in a frame of its own.
    pub fn function(
        &mut self,
        function: usize,
        arguments: &Arguments<'_>,
    ) -> Result<Vec<Datum>, EvalError> {
        let graph = &self.program.module.functions[function].graph;
        let mut frame = Frame::new(
            arguments,
            self.memory.spare_frames.pop().unwrap_or_default(),
        );
        for (index, (&input, argument)) in graph.inputs().iter().zip(arguments).enumerate() {
            let held = match (argument, graph.default_of(input)) {
                (Some(_), _) => Held::Argument(index),
                (None, Some(default)) => Held::Weight(Arc::new(default.clone().into())),
                (None, None) => return Err(EvalError::new(format!("argument {index} is missing"))),
            };
            frame.define(input, held);
        }
        let outputs = self.block(
            Scope {
                function,
                graph,
                top: graph.root(),
            },
            &mut frame,
        );
        self.memory.spare_frames.push(frame.into_storage());
        outputs
    }

    /// Runs a block whose inputs are in the frame.
    fn block(&mut self, scope: Scope<'_>, frame: &mut Frame<'_>) -> Result<Vec<Datum>, EvalError> {
        if self.depth >= MAX_DEPTH {
            return Err(EvalError::new(format!(
                "calls and bodies nest more than {MAX_DEPTH} deep"
            )));
        }
        self.depth += 1;
        let outcome = self.stages(scope, frame);
        self.depth -= 1;
        outcome?;
        let outputs = scope.graph.block(scope.top).outputs();
        let facts = &self.program.facts[scope.function];
        let result = |(index, &output): (usize, &ValueId)| {
            if let Some(items) = frame.items(&Source::Outer(output))
                && facts.belongs_to(output, scope.top)
                && !outputs[index + 1..].contains(&output)
            {
                return Ok(Datum::Sequence(std::mem::take(items)));
            }
            frame.value(scope.graph, output, self.cx)
        };
        outputs.iter().enumerate().map(result).collect()
    }

    fn stages(&mut self, scope: Scope<'_>, frame: &mut Frame<'_>) -> Result<(), EvalError> {
        let Run { program, cx, .. } = *self;
        let mut position = Position::start_of(scope.graph, scope.top);
        loop {
            let make = || make_stage(program, scope, position, frame, cx);
            let binding = program.plans.get_or_make(
                (scope.function, position),
                frame,
                &mut self.memory.key,
                cx,
                make,
            )?;
            self.stage(scope.graph, &binding, frame)?;
            position = match &binding.stage.end {
                End::Return => return Ok(()),
                End::Sizes(node) => Position::before(scope.graph, *node),
                End::Control(control) => {
                    let outcome = self.control(scope, control, frame);
                    outcome.map_err(|error| error.at(scope.graph.describe(control.node)))?
                }
            };
        }
    }
}
