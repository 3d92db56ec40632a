//! From a file to a module.

pub(crate) mod blocks;
mod call;
mod control;
mod exposing;
mod folding;
mod known;
mod listing;
mod operators;
mod random;
mod sparse;
mod state;
mod subgraphs;
mod tensorflow;
mod tensors;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use tenfold_ir::expr::ExprBuilder;
use tenfold_ir::{Function, Module, Type};
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::Sources;

pub(crate) use self::control::{CASE, REDUCER};
pub use self::known::known_operators;
pub use self::listing::{ListedSubgraph, ListedTensor, list_tensors};
pub(crate) use self::random::COUNTER_PREFIX;
pub(crate) use self::state::VARIABLE;
pub use self::state::is_variable_tensor;
use self::subgraphs::{Reader, Slot};
use crate::error::refuse;
use crate::file::{self, Signature, Subgraph};
use crate::kept::{DefaultShape, Kept};
use crate::{ReadError, calibration};
pub use exposing::with_all_outputs;

type Result<T, E = ReadError> = std::result::Result<T, E>;
type InputShape<'a> = (&'a str, &'a str, &'a [usize]);

/// Reads a TFLite or Circle model.
///
/// Each signature becomes an entry point under its key. The first subgraph is the default one, and is called `main` if
/// no signature names it. An operator that tenfold does not know becomes an opaque node.
pub fn read(path: impl AsRef<Path>) -> Result<Module> {
    let path = path.as_ref();
    let mut module = read_bytes(FileBytes::map(path).map_err(|cause| ReadError::Io {
        path: path.into(),
        cause,
    })?)?;
    module.metadata.sources = Sources::of(path);
    Ok(module)
}

/// The same for a model in memory.
pub fn read_bytes(bytes: impl Into<FileBytes>) -> Result<Module> {
    read_resized(bytes, &[])
}

/// Reads a model as if some inputs had other shapes than it declares, which these formats allow. Each shape comes
/// after the names of its entry point and of its input.
pub fn read_resized(bytes: impl Into<FileBytes>, shapes: &[InputShape<'_>]) -> Result<Module> {
    let mut model = file::parse(&bytes.into())?;
    if model.subgraphs.is_empty() {
        refuse!("the model has no subgraph");
    }
    tensorflow::replace_by_builtins(&mut model);
    let mut entries = Vec::new();
    let mut kept = Kept {
        dialect: model.dialect,
        ..Kept::default()
    };
    for (mut signature, subgraph) in std::mem::take(&mut model.signatures) {
        find_positions(&mut signature, &mut model.subgraphs[subgraph])?;
        entries.push((signature.key.clone(), subgraph));
        kept.signatures.push(signature);
    }
    let mut keys = HashSet::new();
    if let Some((key, _)) = entries.iter().find(|(key, _)| !keys.insert(key.clone())) {
        refuse!("two signatures are called {key:?}");
    }
    let first = match entries.iter().position(|&(_, subgraph)| subgraph == 0) {
        Some(position) => entries.remove(position),
        None => (unique_name("main", &mut keys), 0),
    };

    entries.insert(0, first);
    kept.calibration = calibration::collect(&mut model, &entries);

    for (name, subgraph) in &entries {
        let subgraph = &model.subgraphs[*subgraph];
        kept.subgraph_names
            .push((name.clone(), subgraph.name.clone()));
        kept.default_shapes.extend(default_shapes(name, subgraph)?);
    }
    let mut module = entry_points(&model, &entries, shapes)?;
    for (entry, input, _) in shapes {
        let mut graphs = module
            .functions
            .iter()
            .filter(|function| function.name == *entry)
            .map(|found| &found.graph);
        if !graphs.any(|graph| {
            graph
                .inputs()
                .iter()
                .any(|&value| graph.value(value).name() == Some(input))
        }) {
            refuse!("there is no entry point {entry:?} with an input {input:?}");
        }
    }

    let mut buffers = HashSet::new();
    for (name, buffer) in model.metadata {
        if !buffers.insert(buffer) && model.buffers[buffer].len() > 1 << 10 {
            refuse!("metadata entry {name:?} repeats another's buffer");
        }
        kept.metadata.push((name, model.buffers[buffer].to_vec()));
    }
    kept.description = model.description;
    kept.archive = model.archive;
    kept.store(&mut module.metadata);
    Ok(module)
}

/// Turns a signature's tensors into positions in its subgraph's interface, which gains any output that it lacks.
fn find_positions(signature: &mut Signature, subgraph: &mut Subgraph) -> Result<()> {
    for (name, index) in &mut signature.inputs {
        let Some(position) = subgraph.inputs.iter().position(|tensor| tensor == index) else {
            refuse!(
                "input {name:?} of signature {:?} is no input of its subgraph",
                signature.key
            )
        };
        *index = position;
    }
    for (_, index) in &mut signature.outputs {
        *index = subgraph
            .outputs
            .iter()
            .position(|tensor| tensor == index)
            .unwrap_or_else(|| {
                subgraph.outputs.push(*index);
                subgraph.outputs.len() - 1
            });
    }
    Ok(())
}

/// A file need not name its tensors, nor name them apart.
fn unique_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut candidate = name.to_string();
    let mut suffix = taken.len();
    while !taken.insert(candidate.clone()) {
        candidate = format!("{name}_{suffix}");
        suffix += 1;
    }
    candidate
}

fn interface_names(subgraph: &Subgraph, tensors: &[usize], role: &str) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |(position, &tensor): (usize, &usize)| match subgraph.tensors[tensor].name.as_str() {
        "" => unique_name(&format!("{role}_{position}"), &mut taken),
        name => unique_name(name, &mut taken),
    };
    tensors.iter().enumerate().map(name).collect()
}

/// Gives each tensor a name that is not taken. Inputs and outputs choose first.
pub(crate) fn name_apart(subgraph: &mut Subgraph, taken: &mut HashSet<String>) {
    let inputs =
        subgraph
            .inputs
            .iter()
            .copied()
            .zip(interface_names(subgraph, &subgraph.inputs, "input"));
    let outputs = subgraph.outputs.iter().copied().zip(interface_names(
        subgraph,
        &subgraph.outputs,
        "output",
    ));
    let all = subgraph
        .tensors
        .iter()
        .map(|tensor| tensor.name.clone())
        .enumerate();
    let wanted: Vec<_> = inputs.chain(outputs).chain(all).collect();
    let mut named = HashSet::new();
    for (index, name) in wanted.into_iter().filter(|(index, _)| named.insert(*index)) {
        subgraph.tensors[index].name =
            unique_name(if name.is_empty() { "tensor" } else { &name }, taken);
    }
}

fn default_shapes(entry: &str, subgraph: &Subgraph) -> Result<Vec<DefaultShape>> {
    let mut shapes = Vec::new();
    for (&index, input) in
        subgraph
            .inputs
            .iter()
            .zip(interface_names(subgraph, &subgraph.inputs, "input"))
    {
        let tensor = &subgraph.tensors[index];
        if tensor.shape_signature.contains(&-1) {
            shapes.push(DefaultShape {
                entry: entry.into(),
                input,
                shape: tensors::shape(tensor)?,
            });
        }
    }
    Ok(shapes)
}

/// A variable that is given another size takes any on that axis. What was read before that was known is read again.
fn entry_points(
    model: &file::Model,
    entries: &[(String, usize)],
    shapes: &[InputShape<'_>],
) -> Result<Module> {
    /// Each reading follows a size one variable further.
    const MAX_READINGS: usize = 16;
    let mut widened = BTreeMap::new();
    for _ in 0..MAX_READINGS {
        let mut reader = Reader::new(model);
        reader.widened = widened;
        let read = |(name, subgraph): &(String, usize)| {
            entry_point(&mut reader, name.clone(), *subgraph, shapes)
        };
        let functions: Result<Vec<_>> = entries.iter().map(read).collect();
        if !reader.has_stale_reads {
            let mut module = Module::default();
            module.functions = functions?;
            module.variables = reader.variables.into_values().collect();
            return Ok(module);
        }
        widened = reader.widened;
    }
    refuse!("more than {MAX_READINGS} variables take their sizes from one another")
}

fn entry_point(
    reader: &mut Reader<'_>,
    name: String,
    index: usize,
    shapes: &[InputShape<'_>],
) -> Result<Function> {
    let subgraph = &reader.model.subgraphs[index];
    let builder = ExprBuilder::new().with_folder(folding::fold_indices);
    reader.transposer.start_graph();
    let mut arguments = Vec::new();
    for (&tensor, input_name) in
        subgraph
            .inputs
            .iter()
            .zip(interface_names(subgraph, &subgraph.inputs, "input"))
    {
        let mut ty = tensors::declared_type(&subgraph.tensors[tensor], true)?;
        let resized = shapes
            .iter()
            .find(|(entry, input, _)| *entry == name && *input == input_name);
        if let (Type::Tensor(ty), Some((.., shape))) = (&mut ty, resized) {
            ty.shape = Some(shape.iter().map(|&size| size.into()).collect());
        }
        let input = builder.input(builder.with_symbols(ty));
        builder.graph().set_name(input.id(), &input_name);
        arguments.push(Slot::Value(input));
    }
    let results = reader.subgraph(&builder, index, arguments)?;
    builder.set_outputs(
        &results
            .iter()
            .map(Slot::value)
            .collect::<Result<Vec<_>>>()?,
    );

    let mut function = Function::entry(name, builder.into_graph());
    function.output_names = interface_names(subgraph, &subgraph.outputs, "output");
    Ok(function)
}
