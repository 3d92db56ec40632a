//! MindSpore programs, which are compiled for the types of their inputs rather than read.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use tenfold_graphmode::{Program, Value, Weights};
use tenfold_ir::Type;
use tenfold_node::printable;
use tenfold_tensor::DType;

use crate::source::Location;
use crate::text::counted;
use crate::{Contents, Error, FileInfo, Format, Model, Options, Source};

/// A checkpoint may hold an optimizer's whole state, so a warning names only this many weights.
const SURPLUS_WEIGHTS_SHOWN: usize = 8;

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

/// What a [`Source`] needs only if it is a program.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProgramOptions {
    class: Option<String>,
    weights: Option<PathBuf>,
    named_inputs: Vec<(String, Type)>,
    positional_inputs: Vec<Type>,
    allows_random_parameters: bool,
}

/// The settings of a graph-mode program. To give a class, weights or an input's type to any other model is an error.
impl Source {
    /// Whether it is a graph-mode program. Python has no mark of its own, so the extension `.py` decides.
    pub fn is_program(&self) -> bool {
        self.program_path().is_some()
    }

    /// Names the network's class, or a function that makes the network. It is `Net` by default.
    pub fn class(mut self, name: &str) -> Source {
        self.program.class = Some(name.into());
        self
    }

    /// Names the `.ckpt` or `.safetensors` file with the parameters' values.
    pub fn weights(mut self, path: impl AsRef<Path>) -> Source {
        self.program.weights = Some(path.as_ref().into());
        self
    }

    /// Gives the type of the input with this name, or else of the next one that has none.
    pub fn input_type(mut self, name: Option<&str>, ty: Type) -> Source {
        match name {
            Some(name) => self.program.named_inputs.push((name.into(), ty)),
            None => self.program.positional_inputs.push(ty),
        }
        self
    }

    /// Lets a program compile without its weights, for a caller who looks at the graph and never runs it.
    pub fn structure_only(mut self) -> Source {
        self.program.allows_random_parameters = true;
        self
    }

    fn program_path(&self) -> Option<&Path> {
        let Location::Path(path) = &self.location else {
            return None;
        };
        path.extension()?.eq_ignore_ascii_case("py").then_some(path)
    }

    pub(crate) fn compile_if_program(&self) -> Result<Option<Contents>, Error> {
        match self.program_path() {
            Some(path) => self.program.compile(path).map(Some),
            None if self.program.are_given() => Err(Error::InvalidOption(
                "weights, a class and input types are for a graph-mode program, a .py file".into(),
            )),
            None => Ok(None),
        }
    }
}

impl ProgramOptions {
    fn are_given(&self) -> bool {
        self.class.is_some()
            || self.weights.is_some()
            || !self.named_inputs.is_empty()
            || !self.positional_inputs.is_empty()
    }

    fn compile(&self, path: &Path) -> Result<Contents, Error> {
        let mut program =
            Program::from_file(path).allow_random_parameters(self.allows_random_parameters);
        if let Some(class) = &self.class {
            program = program.class(class);
        }
        if let Some(weights) = &self.weights {
            program = program.weights(Weights::read(weights)?);
        }
        let compiled = program.compile_with(|parameters| self.arguments(parameters))?;
        let bytes = path.metadata().map_or(0, |file| file.len());
        Ok(Contents {
            file: FileInfo::new(Format::GraphMode, bytes, &compiled.module),
            module: compiled.module,
            warnings: Vec::from_iter(surplus_warning(&compiled.surplus_weights)),
            resizable: None,
        })
    }

    /// Puts the inputs in the order of `construct`'s parameters, which is then the order of the graph's inputs. Each
    /// comes with its keyword, if it needs one.
    fn arguments(
        &self,
        parameters: &[(String, bool)],
    ) -> Result<Vec<(Option<String>, Value)>, Error> {
        let mut named = self.named_inputs.clone();
        let mut positional = VecDeque::from(self.positional_inputs.clone());
        let mut arguments = Vec::new();
        let mut needs_keywords = false;
        for (name, has_default) in parameters {
            let ty = match named.iter().position(|(own, _)| own == name) {
                Some(index) => Some(named.remove(index).1),
                None => positional.pop_front(),
            };
            match ty {
                Some(ty) => {
                    let keyword = needs_keywords.then(|| name.clone());
                    arguments.push((keyword, Value::Tensor(ty)));
                }
                None if *has_default => needs_keywords = true,
                None => return Err(Error::UntypedInput(printable(name).into())),
            }
        }
        // What is left goes to `*args` and `**kwargs`, or is refused as Python would refuse it.
        for ty in positional {
            arguments.push((None, Value::Tensor(ty)));
        }
        for (name, ty) in named {
            arguments.push((Some(name), Value::Tensor(ty)));
        }
        Ok(arguments)
    }
}

fn surplus_warning(names: &[String]) -> Option<String> {
    if names.is_empty() {
        return None;
    }
    let first = names.iter().take(SURPLUS_WEIGHTS_SHOWN);
    let mut shown: Vec<_> = first.map(|name| printable(name)).collect();
    if names.len() > shown.len() {
        shown.push("…".into());
    }
    let count = counted(names.len(), "surplus weight");
    Some(format!(
        "the network has no parameter for {count}: {}",
        shown.join(", ")
    ))
}

/// Reads a type for [`Source::input_type`] from text such as `f32[1,3,224,224]`.
pub fn parse_input_type(text: &str) -> Result<Type, Error> {
    let expected = |what: &str| Error::InvalidOption(format!("expected {what}, not {text:?}"));
    let (dtype, sizes) = text
        .strip_suffix(']')
        .and_then(|text| text.split_once('['))
        .ok_or_else(|| expected("a type such as f32[1,3,224,224]"))?;
    let dtype = DType::from_name(dtype)
        .ok_or_else(|| expected("an element type such as f32, f16, i64, i32, u8 or bool"))?;
    let sizes: Vec<u32> = sizes
        .split_terminator(',')
        .map(|size| size.trim().parse())
        .collect::<Result<_, _>>()
        .map_err(|_| expected("a whole number for each size"))?;
    Ok(Type::tensor(dtype, sizes.into_iter().map(i64::from)))
}
