//! A program, and what compiling it gives.

use std::path::{Path, PathBuf};

use tenfold_ir::{Function, Module};

use crate::source::File;
use crate::{Error, Value, Weights, limits, session};

/// A network's Python source, with the choices that compiling it needs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program {
    path: PathBuf,
    /// The source, if it is not to be read from `path`.
    text: Option<String>,
    pub(crate) class: String,
    pub(crate) weights: Option<Weights>,
    pub(crate) allows_random_parameters: bool,
    max_steps: u64,
}

/// A network that was compiled for some arguments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The graph. Its inputs are the tensors among the arguments, and its outputs the numbers and tensors of `result`,
    /// both depth first.
    pub module: Module,
    /// What `construct` returns.
    pub result: Value,
    /// The weights that are no parameter's, such as an optimizer's state.
    pub surplus_weights: Vec<String>,
}

impl Program {
    /// The program in a file. It may import the Python files in that file's folder.
    pub fn from_file(path: impl AsRef<Path>) -> Program {
        let path = path.as_ref().into();
        let class = "Net".into();
        Program {
            path,
            text: None,
            class,
            weights: None,
            allows_random_parameters: false,
            max_steps: limits::STEPS,
        }
    }

    /// A program in memory, which messages call `model.py`. It can import no file.
    pub fn from_source(text: impl Into<String>) -> Program {
        Program {
            text: Some(text.into()),
            ..Program::from_file("model.py")
        }
    }

    /// Names the network's class, or a function that makes the network. It is called without arguments, and is `Net`
    /// by default.
    pub fn class(self, name: &str) -> Program {
        Program {
            class: name.into(),
            ..self
        }
    }

    /// Sets the parameters' values. Every parameter must then have one.
    pub fn weights(self, weights: Weights) -> Program {
        Program {
            weights: Some(weights),
            ..self
        }
    }

    /// Lets a network compile although it needs parameters that would be random. Its graph has the right types and
    /// shapes, but its results mean nothing.
    pub fn allow_random_parameters(self, allows_random_parameters: bool) -> Program {
        Program {
            allows_random_parameters,
            ..self
        }
    }

    /// Sets the number of evaluation steps after which compiling is given up. It is 30 million by default.
    pub fn max_steps(self, max_steps: u64) -> Program {
        Program { max_steps, ..self }
    }

    /// Makes the network, and compiles its `construct` for these arguments.
    pub fn compile(&self, arguments: &[Value]) -> Result<Compiled, Error> {
        self.compile_with(|_| {
            Ok::<_, Error>(
                arguments
                    .iter()
                    .cloned()
                    .map(|argument| (None, argument))
                    .collect(),
            )
        })
    }

    /// The same for arguments that depend on `construct`'s parameters. `choose` is given their names, each with
    /// whether it has a default. An argument that it names is passed by keyword.
    pub fn compile_with<E: From<Error> + Send>(
        &self,
        choose: impl FnOnce(&[(String, bool)]) -> Result<Vec<(Option<String>, Value)>, E> + Send,
    ) -> Result<Compiled, E> {
        let path = self.text.is_none().then(|| self.path.clone());
        session::run(path, self.max_steps, |machine| {
            let file = match &self.text {
                Some(text) => File {
                    name: self.path.display().to_string(),
                    text: text.clone(),
                },
                None => machine.read_source(&self.path)?,
            };
            let module = self.path.file_stem().unwrap_or_default().to_string_lossy();
            let network = machine.make_network(&module, file, self)?;
            let arguments = match choose(&network.parameters) {
                Ok(arguments) => arguments,
                Err(error) => return Ok(Err(error)),
            };
            let result = machine.compile_network(&network, &arguments, self)?;
            let mut main = Function::entry("main", std::mem::take(&mut machine.graph));
            main.output_names = (0..main.output_names.len())
                .map(|index| format!("output_{index}"))
                .collect();
            let mut module = Module::default();
            module.functions.push(main);
            module.metadata.sources = machine.sources.clone();
            self.weights
                .iter()
                .flat_map(|weights| &weights.path)
                .for_each(|path| module.metadata.sources.add(path));
            Ok(Ok(Compiled {
                module,
                result,
                surplus_weights: network.surplus_weights,
            }))
        })?
    }
}
