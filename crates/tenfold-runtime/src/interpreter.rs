//! One caller's way to run a program.

use tenfold_ir::RunContext;
use tenfold_ops::State;
use tenfold_tensor::{Datum, DatumRef};

use crate::execute::{Memory, Run};
use crate::inputs::{self, Arguments};
use crate::{Profile, Program, RunError};

/// Runs a [`Program`]. It holds one caller's arenas and state, so each thread needs its own.
pub struct Interpreter {
    program: Program,
    entry: usize,
    state: State,
    memory: Memory,
    profile: Option<Profile>,
}

impl Interpreter {
    /// An interpreter for the default entry point. Its variables have their initial values. A random operator without
    /// a seed draws other numbers in each interpreter, until it is [`reset`](Self::reset) with one.
    pub fn new(program: &Program) -> Interpreter {
        let state = State::unseeded(program.module());
        let memory = Memory::new(program.delegates().len());
        Interpreter {
            program: program.clone(),
            entry: program.0.main,
            state,
            memory,
            profile: None,
        }
    }

    /// What it runs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Makes later runs start at another entry point. All entry points share the variables.
    pub fn select_entry(&mut self, name: &str) -> Result<(), RunError> {
        let functions = &self.program.module().functions;
        self.entry = functions
            .iter()
            .position(|function| function.is_entry && function.name == name)
            .ok_or_else(|| {
                let known = functions
                    .iter()
                    .filter(|function| function.is_entry)
                    .map(|function| function.name.clone());
                RunError::UnknownEntry {
                    name: name.into(),
                    known: known.collect(),
                }
            })?;
        Ok(())
    }

    /// Gives the variables their initial values, and starts the random numbers again from `seed`.
    pub fn reset(&mut self, seed: u64) {
        self.state = State::new(self.program.module(), seed);
    }

    /// Gives the variables their initial values. The random numbers go on.
    pub fn reset_variables(&mut self) {
        self.state.reset_variables(self.program.module());
    }

    /// The same for those whose names pass a test.
    #[doc(hidden)]
    pub fn reset_variables_where(&mut self, is_due: &dyn Fn(&str) -> bool) {
        self.state
            .reset_variables_where(self.program.module(), is_due);
    }

    /// Makes it as [`new`](Self::new) made it, but keeps its arenas.
    #[doc(hidden)]
    pub fn start_afresh(&mut self) {
        self.state = State::unseeded(self.program.module());
    }

    /// Goes on from the state of an interpreter whose module has the same variables. Any other changes nothing.
    #[doc(hidden)]
    pub fn continue_from(&mut self, other: &Interpreter) {
        let variables = |program: &Program| {
            program
                .module()
                .variables
                .iter()
                .map(|v| (v.name.clone(), v.ty.clone()))
                .collect::<Vec<_>>()
        };
        if variables(&self.program) == variables(&other.program) {
            self.state = other.state.clone();
        }
    }

    /// Runs with a value for each input that has no default, in order, or with one for every input.
    pub fn run(
        &mut self,
        inputs: &[DatumRef<'_>],
        cx: &RunContext,
    ) -> Result<Vec<Datum>, RunError> {
        let arguments =
            inputs::by_position(&self.program.module().functions[self.entry].graph, inputs)?;
        self.run_arguments(&arguments, cx)
    }

    /// Runs with inputs given by name, in any order.
    pub fn run_named(
        &mut self,
        inputs: &[(&str, DatumRef<'_>)],
        cx: &RunContext,
    ) -> Result<Vec<Datum>, RunError> {
        let arguments =
            inputs::by_name(&self.program.module().functions[self.entry].graph, inputs)?;
        self.run_arguments(&arguments, cx)
    }

    /// Makes later runs record their steps, until [`take_profile`](Self::take_profile).
    pub fn start_profile(&mut self) {
        self.profile = Some(Profile::default());
    }

    /// Ends the recording, and gives it.
    pub fn take_profile(&mut self) -> Profile {
        self.profile.take().unwrap_or_default()
    }

    fn run_arguments(
        &mut self,
        arguments: &Arguments<'_>,
        cx: &RunContext,
    ) -> Result<Vec<Datum>, RunError> {
        let Interpreter {
            program: Program(program),
            entry,
            state,
            memory,
            profile,
        } = self;
        let graph = &program.module.functions[*entry].graph;
        inputs::check(graph, arguments)?;
        let before = program
            .may_fall_back
            .then(|| (state.clone(), program.failure_count()));
        let mut run = Run {
            program,
            cx,
            state,
            memory,
            profile: profile.as_mut(),
            depth: 0,
        };
        match (run.function(*entry, arguments), before) {
            (Err(error), Some((before, failures)))
                if error.interruption().is_none() && program.give_up_failed(failures) =>
            {
                *run.state = before;
                Ok(run.function(*entry, arguments)?)
            }
            (outputs, _) => Ok(outputs?),
        }
    }
}
