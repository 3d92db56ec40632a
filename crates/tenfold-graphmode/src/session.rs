//! One use of the evaluator.

use std::path::PathBuf;
use std::thread;

use crate::fault::Result;
use crate::python::Machine;
use crate::{Error, limits};

/// Does `work` on a thread whose stack is known to hold the deepest evaluation that the limits allow.
pub fn run<T: Send>(
    program: Option<PathBuf>,
    max_steps: u64,
    work: impl FnOnce(&mut Machine) -> Result<T> + Send,
) -> std::result::Result<T, Error> {
    let evaluate = || {
        let mut machine = Machine::new(program, max_steps);
        machine
            .start()
            .and_then(|()| work(&mut machine))
            .map_err(|fault| fault.into_error(&machine.files))
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .stack_size(limits::STACK_BYTES)
            .spawn_scoped(scope, evaluate);
        let thread = thread.map_err(|cause| {
            Error::new(
                "OSError",
                format!("cannot start the compiler's thread: {cause}"),
            )
        })?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
