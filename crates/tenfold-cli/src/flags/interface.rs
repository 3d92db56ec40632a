//! The sizes that are fixed, and the outputs that are chosen.

use clap::Args;
use tenfold::ir::PassContext;
use tenfold::opt::Interface;

use crate::Result;

#[derive(Args)]
#[command(next_help_heading = "Inputs and outputs")]
pub struct InterfaceFlags {
    /// Fix a dynamic dimension
    #[arg(long, value_name = "NAME=N", value_parser = dim)]
    dim: Vec<(String, usize)>,
    /// Fix an input's shape, or resize that of a TFLite, Circle or Paddle model
    #[arg(long, value_name = "INPUT=1,3,224,224", value_parser = shape)]
    shape: Vec<(String, Vec<usize>)>,
    /// Make these values the outputs, and drop what they do not need
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    outputs: Vec<String>,
    /// Make these values the inputs, and drop what leads only to them
    #[arg(
        long = "inputs",
        id = "new_inputs",
        value_name = "NAME,…",
        value_delimiter = ','
    )]
    inputs: Vec<String>,
    /// Let the inputs and outputs that are images have their channels last
    #[arg(long)]
    channels_last: bool,
}

impl InterfaceFlags {
    pub fn context(&self) -> PassContext {
        let mut interface = Interface::default()
            .with_outputs(&self.outputs)
            .with_inputs(&self.inputs)
            .with_channels_last(self.channels_last);
        for (name, size) in &self.dim {
            interface = interface.with_dim(name, *size);
        }
        for (input, shape) in &self.shape {
            interface = interface.with_shape(input, shape);
        }
        PassContext::new().with_config(interface)
    }
}

fn dim(text: &str) -> Result<(String, usize)> {
    let (name, size) = text.rsplit_once('=').ok_or("expected NAME=N")?;
    Ok((name.into(), size.parse()?))
}

fn shape(text: &str) -> Result<(String, Vec<usize>)> {
    let (name, sizes) = text.rsplit_once('=').ok_or("expected INPUT=N,N,…")?;
    let mut shape = Vec::new();
    for size in sizes.split_terminator(',') {
        shape.push(size.trim().parse()?);
    }
    Ok((name.into(), shape))
}
