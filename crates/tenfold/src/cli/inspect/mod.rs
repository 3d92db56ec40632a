//! `tenfold inspect`.

mod census;
mod json;
mod listing;
mod measure;
mod overview;

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::FileInfo;
use crate::ir::{Function, Module, PassContext, Violation, validate};
use crate::node::{Colouring, NodeGraph, Picture};
use crate::opt::{ApplyInterface, Interface};
use crate::tensor::files::StagedFile;
use clap::{ArgGroup, Args};

use crate::cli::flags::{EngineFlags, PassFlags, note_fallbacks};
use crate::cli::profile::refusal_table;
use crate::cli::source::{ProgramFlags, refuse_to_destroy};
use crate::cli::{Result, note};

#[derive(Args)]
#[command(group(ArgGroup::new("view").args(["text", "json", "dot", "svg"])))]
#[command(group(ArgGroup::new("picture").args(["dot", "svg"])))]
pub struct Inspect {
    /// The model file
    model: PathBuf,
    /// For --profile or a graph-mode program, bound as for `run` [default: seeded random ones]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Print every operation on a line
    #[arg(long)]
    text: bool,
    /// Print the summary and the whole graph as one JSON object
    #[arg(long)]
    json: bool,
    /// Print the graph in Graphviz's language
    #[arg(long)]
    dot: bool,
    /// Draw the graph in this file, or with - on standard output
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Draw only the surroundings of this operation or variable
    #[arg(long, value_name = "NAME", requires = "picture")]
    around: Option<String>,
    /// How many edges those surroundings reach
    #[arg(long, value_name = "N", default_value_t = 3, requires = "around")]
    radius: usize,
    /// Show this function [default: all of them, or in a picture the first entry point]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show the graph after the passes, not as it is read
    #[arg(long)]
    optimized: bool,
    /// Run the optimized model, show each operation's time and delegate, and colour a picture by time
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    pub program: ProgramFlags,
    #[command(flatten)]
    pub passes: PassFlags,
}

/// All that the views tell of.
struct Subject<'m> {
    file: FileInfo,
    module: &'m Module,
    graphs: Vec<(&'m Function, NodeGraph)>,
    faults: Vec<Violation>,
}

impl Inspect {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let source = self.program.only_source(&self.model, &self.inputs)?;
        if self.profile {
            let model = source.open(&self.engine.options()?)?;
            let mut subject = self.subject(source.info()?, model.module(), Vec::new())?;
            let Some((function, graph)) = subject
                .graphs
                .first_mut()
                .filter(|(function, _)| is_main(model.module(), function))
            else {
                return Err("only the first entry point can be profiled".into());
            };
            let runs = measure::runs(&model, &self.inputs)?;
            measure::annotate(graph, &function.graph, &runs);
            self.show(&subject, out)?;
            note_fallbacks(&model);
            // On standard error, so that it can go with any view.
            if let Some(run) = runs.first().filter(|run| !run.refusals.is_empty()) {
                note(refusal_table(&run.refusals).to_string().trim_end());
            }
            return Ok(());
        }
        if !self.inputs.is_empty() && !crate::is_program(&self.model) {
            return Err("inputs are only for --profile, or for a graph-mode program".into());
        }
        self.engine.warn_of_unused("without --profile");
        if !self.optimized {
            self.engine
                .warn_of_unused_limits("without --optimized or --profile");
            self.passes
                .warn_of_unused("without --optimized or --profile");
        }
        let mut module = source.read_structure()?;
        // An ill-formed model is shown too, since its faults may be why it is looked at. No pass can work on it.
        let (faults, context) = (validate(&module), PassContext::current());
        let is_specialized = context
            .config::<Interface>()
            .is_some_and(|interface| *interface != Interface::default());
        if !faults.is_empty() && (is_specialized || self.optimized) {
            return Err(crate::Error::IllFormed(faults).into());
        }
        if is_specialized {
            context.run(&ApplyInterface, &mut module)?;
        }
        if self.optimized {
            context
                .with_config(self.engine.limits())
                .run(&crate::opt::pipeline(), &mut module)?;
        }
        self.show(&self.subject(source.info()?, &module, faults)?, out)
    }

    fn subject<'m>(
        &self,
        file: FileInfo,
        module: &'m Module,
        faults: Vec<Violation>,
    ) -> Result<Subject<'m>> {
        let is_wanted = |function: &&Function| {
            self.function
                .as_ref()
                .is_none_or(|name| *name == function.name)
        };
        let mut functions: Vec<_> = module.functions.iter().filter(is_wanted).collect();
        if let (Some(name), []) = (&self.function, &functions[..]) {
            let known: Vec<_> = module
                .functions
                .iter()
                .map(|function| &function.name)
                .collect();
            return Err(format!("the model has no function {name:?}; it has {known:?}").into());
        }
        functions.sort_by_key(|function| !function.is_entry);
        let graphs = functions
            .into_iter()
            .map(|function| (function, NodeGraph::of(function)))
            .collect();
        Ok(Subject {
            file,
            module,
            graphs,
            faults,
        })
    }

    fn show(&self, subject: &Subject<'_>, out: &mut dyn Write) -> Result {
        let text = match &self.svg {
            Some(path) if path == Path::new("-") => self.picture(subject)?.to_svg()?,
            Some(path) => {
                refuse_to_destroy(path, subject.module, &self.inputs)?;
                let document = self.picture(subject)?.to_svg()?;
                return Ok(save(path, &document).map_err(|cause| crate::Error::Write {
                    path: path.clone(),
                    cause,
                })?);
            }
            None if self.dot => self.picture(subject)?.to_dot(),
            None if self.json => json::document(subject),
            None if self.text => terminal_text(listing::lines(subject)),
            None => terminal_text(overview::lines(subject)),
        };
        Ok(out.write_all(text.as_bytes())?)
    }

    fn picture(&self, subject: &Subject<'_>) -> Result<Picture> {
        let (_, graph) = subject
            .graphs
            .first()
            .ok_or("the model has no function to draw")?;
        let picture = Picture::of(graph).with_colouring(if self.profile {
            Colouring::Time
        } else {
            Colouring::Kind
        });
        Ok(match &self.around {
            Some(name) => picture.around(name, self.radius)?,
            None => picture,
        })
    }
}

fn save(path: &Path, document: &str) -> std::io::Result<()> {
    // A pipe or a device, such as `/dev/stdout`, has no content to lose and cannot be replaced.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(path, document);
    }
    StagedFile::holding(path, |file| file.write_all(document.as_bytes()))?.commit()
}

fn is_main(module: &Module, function: &Function) -> bool {
    module.main().is_some_and(|main| main.name == function.name)
}

/// Every line passes here, so no name can command the terminal or forge a line.
fn terminal_text(lines: Vec<String>) -> String {
    lines
        .iter()
        .map(|line| crate::node::printable(line.trim_end()) + "\n")
        .collect()
}
