//! `tenfold inspect`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use tenfold::node::{Colouring, Picture};
use tenfold::tensor::files::StagedFile;
use tenfold::{Inspection, Source};

use crate::flags::{self, EngineFlags, PassFlags, ProgramFlags};
use crate::measure::Stopwatch;
use crate::profile::{annotate, refusal_table};
use crate::terminal::{note, printable, write_json};
use crate::{Result, inputs};

/// The warm runs whose median `--profile` shows.
const PROFILED_RUNS: usize = 5;

#[derive(Args)]
#[command(group(ArgGroup::new("view").args(["text", "json", "dot", "svg", "plan"])))]
#[command(group(ArgGroup::new("picture").args(["dot", "svg"])))]
pub struct Inspect {
    /// The model file
    model: PathBuf,
    /// For --profile, --plan or a graph-mode program, bound as for `run` [default: seeded random ones]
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
    /// Run the optimized model once, and print the plans that it went through
    #[arg(long, conflicts_with_all = ["profile", "function", "around"])]
    plan: bool,
    /// Draw only the surroundings of this operation or variable
    #[arg(long, value_name = "NAME", requires = "picture")]
    around: Option<String>,
    /// How many edges those surroundings reach
    #[arg(long, value_name = "N", default_value_t = Inspection::DEFAULT_RADIUS, requires = "around")]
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
    /// Run this lossy model too, show how far each value lies from its namesake there, and colour a picture by that
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["profile", "plan", "optimized", "function"])]
    against: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    pub passes: PassFlags,
}

impl Inspect {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let source = self.program.only_source(&self.model, &self.inputs)?;
        if self.plan {
            self.show_plans(&source, out)
        } else if let Some(other) = &self.against {
            self.show_errors(&source, other, out)
        } else if self.profile {
            self.show_profile(&source, out)
        } else {
            self.show_graph(source, out)
        }
    }

    fn show_graph(&self, source: Source, out: &mut dyn Write) -> Result {
        if !self.inputs.is_empty() && !source.is_program() {
            return Err("inputs are only for --profile, --plan or a graph-mode program".into());
        }
        self.engine.warn_of_unused("without --profile or --plan");
        if !self.optimized {
            let reason = "without --optimized, --profile or --plan";
            self.engine.warn_of_unused_limits(reason);
            self.passes.warn_of_unused(reason);
        }
        let contents = flags::read(&source.structure_only())?;
        let inspection = if self.optimized {
            Inspection::optimized(contents, &self.engine.limits_only())?
        } else {
            Inspection::of(contents)?
        };
        self.show(&self.chosen_functions(inspection)?, out)
    }

    fn show_profile(&self, source: &Source, out: &mut dyn Write) -> Result {
        let options = self.engine.options()?;
        let contents = flags::read(source)?;
        let file = contents.file;
        let model = inputs::load_for(&self.inputs, contents, &options)?;
        let mut inspection = self.chosen_functions(Inspection::of_model(&model, file))?;
        let (view, main) = match (inspection.functions.first_mut(), model.module().main()) {
            (Some(view), Some(main)) if view.name == main.name => (view, main),
            _ => return Err("only the first entry point can be profiled".into()),
        };
        let inputs = inputs::for_run(&self.inputs, &model)?;
        let mut stopwatch = Stopwatch::new(&model, &inputs);
        stopwatch.time()?;
        let runs = stopwatch.profiles(PROFILED_RUNS)?;
        annotate(&mut view.graph, &main.graph, &runs);
        self.show(&inspection, out)?;
        self.engine.warn_of_outcome(&model);
        // On standard error, so that it can go with any view.
        if let Some(run) = runs.first().filter(|run| !run.refusals.is_empty()) {
            note(refusal_table(&run.refusals).to_string().trim_end());
        }
        Ok(())
    }

    fn show_errors(&self, source: &Source, other: &Path, out: &mut dyn Write) -> Result {
        let mut contents = flags::read(source)?;
        let other = flags::read(&Source::path(other))?.module;
        self.against
            .iter()
            .for_each(|path| contents.module.metadata.sources.add(path));
        let module = contents.module.clone();
        let verification =
            inputs::for_verification(&self.inputs, &module, self.engine.options_for_comparing()?)?;
        let deviations = verification.measure(module, other, true)?;
        self.show(&Inspection::of(contents)?.with_errors(&deviations), out)
    }

    fn show_plans(&self, source: &Source, out: &mut dyn Write) -> Result {
        let options = self.engine.options()?;
        let model = inputs::load_for(&self.inputs, flags::read(source)?, &options)?;
        let inputs = inputs::for_run(&self.inputs, &model)?;
        let profile = Stopwatch::new(&model, &inputs).profile()?;
        self.engine.warn_of_outcome(&model);
        for (index, plan) in profile.plans.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            for line in plan.lines() {
                writeln!(out, "{}", printable(line))?;
            }
        }
        Ok(())
    }

    fn chosen_functions(&self, inspection: Inspection) -> Result<Inspection> {
        match &self.function {
            Some(name) => Ok(inspection.only_function(name)?),
            None => Ok(inspection),
        }
    }

    fn show(&self, inspection: &Inspection, out: &mut dyn Write) -> Result {
        let text = match &self.svg {
            Some(path) if path == Path::new("-") => self.picture(inspection)?.to_svg()?,
            Some(path) => return self.draw_to_file(inspection, path),
            None if self.json => return write_json(out, &inspection.to_json()),
            None if self.dot => self.picture(inspection)?.to_dot(),
            None if self.text => inspection.listing(),
            None => inspection.summary(),
        };
        Ok(out.write_all(text.as_bytes())?)
    }

    fn draw_to_file(&self, inspection: &Inspection, path: &Path) -> Result {
        inputs::refuse_to_destroy(path, &inspection.metadata.sources, &self.inputs)?;
        let document = self.picture(inspection)?.to_svg()?;
        Ok(save(path, &document).map_err(tenfold::Error::writing(path))?)
    }

    fn picture(&self, inspection: &Inspection) -> Result<Picture> {
        let colouring = if self.profile {
            Colouring::Time
        } else if self.against.is_some() {
            Colouring::Error
        } else {
            Colouring::Kind
        };
        let picture = inspection.picture()?.with_colouring(colouring);
        match &self.around {
            Some(name) => Ok(picture.around(name, self.radius)?),
            None => Ok(picture),
        }
    }
}

fn save(path: &Path, document: &str) -> std::io::Result<()> {
    // A pipe or a device, such as `/dev/stdout`, has no content to lose and cannot be replaced.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(path, document);
    }
    StagedFile::holding(path, |file| file.write_all(document.as_bytes()))?.commit()
}
