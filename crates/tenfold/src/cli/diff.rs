//! `tenfold diff`.

use std::io::Write;
use std::path::PathBuf;

use crate::ir::Module;
use crate::opt::verify::Agreement;
use crate::{Port, Verdict, Verification};
use clap::Args;

use crate::cli::flags::{EngineFlags, InterfaceFlags};
use crate::cli::source::ProgramFlags;
use crate::cli::{Result, counted, inputs};

#[derive(Args)]
pub struct Diff {
    /// The model whose answers count as right
    first: PathBuf,
    /// The model to compare with it
    second: PathBuf,
    /// Inputs to compare on, bound as for `run` [default: seeded random ones]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    interface: InterfaceFlags,
}

impl Diff {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        self.program
            .refuse_unless_program(&[&self.first, &self.second])?;
        let read = |path: &PathBuf| {
            let module = self
                .program
                .source(path, &self.inputs)
                .and_then(|source| source.read());
            module.map_err(|error| format!("{path:?}: {error}"))
        };
        let (first, second) = (read(&self.first)?, read(&self.second)?);
        let verification = verification(&self.engine, &self.inputs, &first)?;
        match self
            .interface
            .context()
            .scope(|| verification.compare(first, second))??
        {
            Verdict::Same(agreement) => write_agreement(out, "the same", &agreement),
            Verdict::Different {
                cause,
                parting: Some(parting),
                ..
            } => {
                let (value, node) = (parting.value, parting.node);
                Err(format!(
                    "the models differ: {cause}\nthey first part at {value:?}, from the {node}: {}",
                    parting.cause
                )
                .into())
            }
            Verdict::Different { cause, .. } => Err(format!("the models differ: {cause}").into()),
            Verdict::Unknown(reason) => {
                Err(format!("the models cannot be compared: {reason}").into())
            }
        }
    }
}

pub fn verification(
    engine: &EngineFlags,
    files: &[PathBuf],
    source: &Module,
) -> Result<Verification> {
    let mut verification = Verification::new(engine.options()?);
    if !files.is_empty() {
        verification = verification.inputs(inputs::bind(files, &Port::inputs_of(source))?);
    }
    Ok(verification)
}

pub fn write_agreement(out: &mut dyn Write, verdict: &str, agreement: &Agreement) -> Result {
    let (samples, largest) = (
        counted(agreement.samples.len(), "sample"),
        agreement.largest_difference,
    );
    let largest = if largest == 0.0 {
        "0".into()
    } else {
        format!("{largest:.1e}")
    };
    writeln!(
        out,
        "{verdict} on {samples}; the largest difference is {largest}"
    )?;
    for sample in agreement.samples.iter().filter(|sample| !sample.is_empty()) {
        let sizes: Vec<_> = sample
            .iter()
            .map(|(name, size)| format!("{name}={size}"))
            .collect();
        writeln!(out, "  at {}", sizes.join(", "))?;
    }
    for (output, share) in &agreement.within_noise {
        writeln!(
            out,
            "  output {output:?} is off by {share:.1e} of its size, which the source's own noise allows"
        )?;
    }
    if !agreement.unvaried.is_empty() {
        writeln!(
            out,
            "  no second size was found for {}",
            agreement.unvaried.join(", ")
        )?;
    }
    Ok(())
}
