//! MindSpore programs, which are compiled for the types of their inputs rather than read.

use std::path::Path;

use tenfold_graphmode::{Program, Value};
use tenfold_ir::Module;

use crate::{Error, Model, Options};

impl Options {
    /// Compiles a graph-mode program for these arguments, and makes it ready to run.
    ///
    /// ```
    /// use tenfold::graphmode::{Program, Value};
    /// use tenfold::{DType, Options, Tensor};
    ///
    /// let program = Program::from_source("
    /// from mindspore import nn
    ///
    /// class Net(nn.Cell):
    ///     def construct(self, x):
    ///         return x * 2 if x.sum() > 0 else -x
    /// ");
    /// let model = Options::new().open_program(&program, &[Value::tensor(DType::F32, &[2])])?;
    /// let outputs = model.run([&Tensor::vector(vec![1.0f32, -3.0])])?;
    /// assert_eq!(outputs.tensor(0)?, &Tensor::vector(vec![-1.0f32, 3.0]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_program(&self, program: &Program, arguments: &[Value]) -> Result<Model, Error> {
        self.load(program.compile(arguments)?.module)
    }
}

/// Whether a file is taken for a graph-mode program. Python has no mark of its own, so here the name decides.
pub fn is_program(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("py"))
}

/// A path alone is enough for a network that needs neither inputs nor weights.
pub(crate) fn read(path: &Path) -> Result<Module, Error> {
    Ok(Program::from_file(path).compile(&[])?.module)
}
