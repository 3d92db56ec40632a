//! What is in a model: as a summary, a listing, a picture or data.

#[cfg(feature = "json")]
mod json;
mod listing;
mod summary;
mod totals;

use std::collections::HashMap;

use tenfold_ir::{Metadata, Module, PassContext, Type, Violation, validate};
use tenfold_node::{Annotation, Node, NodeGraph, Picture, VarDesc, printable};
use tenfold_opt::{ApplyInterface, Interface};

use crate::{Contents, Deviations, Error, FileInfo, Model, Options};

/// What is in a model. Its views are those of `tenfold inspect`, and in each a name from the model stays text.
///
/// ```
/// # std::env::set_current_dir("../..")?;
/// use tenfold::{Inspection, Source};
///
/// let inspection = Inspection::of(Source::path("examples/digits/model.onnx").read()?)?;
/// assert!(inspection.summary().contains("probabilities: f32[batch, 10]"));
/// assert!(inspection.picture()?.to_dot().starts_with("digraph"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[non_exhaustive]
pub struct Inspection {
    /// The file that the model was in.
    pub file: FileInfo,
    /// What that file says beside its graphs.
    pub metadata: Metadata,
    /// The functions that are shown, the entry points first.
    pub functions: Vec<FunctionView>,
    /// The rules that the model breaks.
    pub faults: Vec<Violation>,
    /// Whether the model has more than one function, also if only one is shown.
    has_several_functions: bool,
}

/// One function of an [`Inspection`].
#[non_exhaustive]
pub struct FunctionView {
    /// Its name.
    pub name: String,
    /// Whether it is an entry point.
    pub is_entry: bool,
    /// Its graph. The views show what is noted in each operation's [`Annotation`].
    pub graph: NodeGraph,
}

impl Inspection {
    /// How many edges the surroundings of a node reach in a picture, unless the user says otherwise.
    pub const DEFAULT_RADIUS: usize = 3;

    /// The model as it was read, at the sizes and outputs that [`PassContext::current`] fixes. If that fixes none, an
    /// ill-formed model is shown too, since its faults may be why it is looked at.
    pub fn of(contents: Contents) -> Result<Inspection, Error> {
        let mut module = contents.module;
        let faults = validate(&module);
        let context = PassContext::current();
        let interface = context.config::<Interface>();
        if interface.is_some_and(|interface| *interface != Interface::default()) {
            if !faults.is_empty() {
                return Err(Error::IllFormed(faults));
            }
            context.run(&ApplyInterface, &mut module)?;
        }
        Ok(Inspection::new(&module, contents.file, faults))
    }

    /// The model after the passes of [`PassContext::current`], which run within the limits of `options`.
    pub fn optimized(contents: Contents, options: &Options) -> Result<Inspection, Error> {
        let mut module = options.prepare(contents.module)?;
        let context = options.limit(PassContext::current());
        context.run(&tenfold_opt::pipeline(), &mut module)?;
        Ok(Inspection::new(&module, contents.file, Vec::new()))
    }

    /// The graph that a model runs, which was read from `file`.
    pub fn of_model(model: &Model, file: FileInfo) -> Inspection {
        Inspection::new(model.module(), file, Vec::new())
    }

    fn new(module: &Module, file: FileInfo, faults: Vec<Violation>) -> Inspection {
        let mut functions = Vec::new();
        for function in &module.functions {
            functions.push(FunctionView {
                name: function.name.clone(),
                is_entry: function.is_entry,
                graph: NodeGraph::of(function),
            });
        }
        functions.sort_by_key(|function| !function.is_entry);
        Inspection {
            file,
            metadata: module.metadata.clone(),
            has_several_functions: functions.len() > 1,
            functions,
            faults,
        }
    }

    /// Leaves out all other functions.
    pub fn only_function(mut self, name: &str) -> Result<Inspection, Error> {
        let known: Vec<_> = self.functions.iter().map(|own| own.name.as_str()).collect();
        if !known.contains(&name) {
            let cause = format!("the model has no function {name:?}; it has {known:?}");
            return Err(Error::InvalidOption(cause));
        }
        self.functions.retain(|function| function.name == name);
        Ok(self)
    }

    /// Notes in each operation of the first function the error of its results, where that was measured.
    pub fn with_errors(mut self, deviations: &Deviations) -> Inspection {
        let errors: HashMap<&str, f64> = deviations
            .outputs
            .iter()
            .chain(&deviations.layers)
            .map(|(name, own)| (name.as_str(), own.error()))
            .collect();
        let Some(FunctionView { graph, .. }) = self.functions.first_mut() else {
            return self;
        };
        for id in Vec::from_iter(graph.operations().map(|(id, _)| id)) {
            let own = graph[id]
                .outputs()
                .filter_map(|result| errors.get(graph[result].name()));
            let error = own.copied().reduce(f64::max);
            if let Ok(annotation) = graph[id].wrapper_mut::<Annotation>() {
                annotation.error = error;
            }
        }
        self
    }

    /// One screen about the whole model.
    pub fn summary(&self) -> String {
        terminal_text(&summary::lines(self))
    }

    /// A line for each input, constant, operation and output.
    pub fn listing(&self) -> String {
        terminal_text(&listing::lines(self))
    }

    /// The summary and the whole graph, as the object that `tenfold inspect --json` prints.
    #[cfg(feature = "json")]
    pub fn to_json(&self) -> serde_json::Value {
        json::document(self)
    }

    /// A picture of the first function.
    pub fn picture(&self) -> Result<Picture, Error> {
        match self.functions.first() {
            Some(function) => Ok(Picture::of(&function.graph)),
            None => Err(Error::InvalidOption(
                "the model has no function to draw".into(),
            )),
        }
    }
}

/// Every line passes here, so no name can command the terminal or forge a line.
fn terminal_text(lines: &[String]) -> String {
    lines
        .iter()
        .map(|line| printable(line.trim_end()) + "\n")
        .collect()
}

fn descriptor(variable: &Node) -> Option<&VarDesc> {
    variable.var().ok().flatten()
}

fn type_of(variable: &Node) -> &Type {
    descriptor(variable).map_or(&Type::Unknown, |variable| &variable.ty)
}

fn annotation(operation: &Node) -> Option<&Annotation> {
    operation.wrapper().ok()
}
