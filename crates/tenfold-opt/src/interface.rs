//! Changes what a model takes and gives: pins its dynamic dimensions, and cuts it at inner values.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tenfold_ir::{
    Dim, Function, Graph, Module, Op, Pass, PassConfig, PassContext, PassError, Symbol, Type,
    ValueId,
};

/// The setting that [`ApplyInterface`] reads. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    dims: Vec<(String, usize)>,
    shapes: Vec<(String, Vec<usize>)>,
    outputs: Vec<String>,
}

impl PassConfig for Interface {}

impl Interface {
    /// Fixes every dynamic dimension with this name.
    pub fn with_dim(mut self, name: impl Into<String>, size: usize) -> Self {
        self.dims.push((name.into(), size));
        self
    }

    /// Fixes an input's shape, and with it the dimensions of other inputs that have the same names, if the model
    /// can run at those sizes.
    pub fn with_shape(mut self, input: impl Into<String>, shape: &[usize]) -> Self {
        self.shapes.push((input.into(), shape.to_vec()));
        self
    }

    /// Makes the values with these names the outputs, and drops what they do not need. The inputs stay.
    pub fn with_outputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.outputs = names.into_iter().map(Into::into).collect();
        self
    }
}

/// Applies the context's [`Interface`] to the default entry point. It changes the model's meaning, so it runs before
/// the pipeline, at every level, and verification starts from its result.
#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyInterface;

impl Pass for ApplyInterface {
    fn name(&self) -> &str {
        "apply-interface"
    }

    fn description(&self) -> &str {
        "Pins dynamic dimensions and chooses the outputs, as the caller asks."
    }

    fn run(&self, module: &mut Module, context: &PassContext) -> Result<bool, PassError> {
        let Some(interface) = context
            .config::<Interface>()
            .filter(|&interface| *interface != Interface::default())
        else {
            return Ok(false);
        };
        apply(module, interface)
            .map(|()| true)
            .map_err(|cause| PassError::failed(self.name(), cause))
    }
}

fn apply(module: &mut Module, interface: &Interface) -> Result<(), String> {
    let main = module
        .functions
        .iter_mut()
        .find(|function| function.is_entry)
        .ok_or("the model has no entry point")?;
    if !interface.outputs.is_empty() {
        cut(main, &interface.outputs)?;
    }
    if !(interface.dims.is_empty() && interface.shapes.is_empty()) {
        let mut pinned = main.graph.clone();
        match pin(&mut pinned, interface, Reach::Namesakes) {
            Ok(()) => main.graph = pinned,
            Err(_) => pin(&mut main.graph, interface, Reach::OwnAxes)?,
        }
    }
    Ok(())
}

/// What an input's shape fixes.
#[derive(PartialEq)]
enum Reach {
    OwnAxes,
    /// Also the axes of other inputs that have the same names. They are most often meant to be equal.
    Namesakes,
}

fn pin(graph: &mut Graph, interface: &Interface, reach: Reach) -> Result<(), String> {
    let mut sizes = BTreeMap::new();
    let mut bind = |symbol: &Symbol, size: usize| match (
        sizes.insert(symbol.clone(), size),
        symbol.declared(),
    ) {
        (_, name) if i32::try_from(size).is_err() => {
            Err(format!("{size} is too large for dimension {name}"))
        }
        (Some(other), name) if other != size => Err(format!(
            "dimension {name} cannot be both {other} and {size}"
        )),
        _ => Ok(()),
    };
    let dims = graph
        .inputs()
        .iter()
        .filter_map(|&input| graph.ty(input).shape())
        .flatten();
    let mut known: Vec<Symbol> = dims.flat_map(Dim::symbols).collect();
    known.sort();
    known.dedup();
    for (name, size) in &interface.dims {
        let has_name = |symbol: &Symbol| {
            *symbol == Symbol::Named(name.as_str().into()) || symbol.to_string() == *name
        };
        let meant: Vec<_> = known
            .iter()
            .filter(|symbol| has_name(&symbol.declared()))
            .collect();
        if meant.is_empty() {
            let names = BTreeSet::from_iter(known.iter().map(Symbol::declared));
            let names: Vec<_> = names.iter().map(Symbol::to_string).collect();
            return Err(format!(
                "no input has a dimension {name:?}; the dynamic ones are [{}]",
                names.join(", ")
            ));
        }
        meant
            .into_iter()
            .try_for_each(|symbol| bind(symbol, *size))?;
    }
    let mut shaped = Vec::new();
    for (name, shape) in &interface.shapes {
        let input = graph
            .inputs()
            .iter()
            .find(|&&input| graph.value(input).name() == Some(name));
        let &input = input.ok_or_else(|| format!("the model has no input {name:?}"))?;
        for (dim, &size) in graph.ty(input).shape().into_iter().flatten().zip(shape) {
            dim.as_symbol()
                .map_or(Ok(()), |symbol| bind(symbol, size))?;
        }
        shaped.push((name, input, shape));
    }
    if reach == Reach::Namesakes {
        pin_namesakes(&mut sizes, &known);
    }
    let size_of = |symbol: &Symbol| {
        sizes
            .get(symbol)
            .map_or_else(|| symbol.clone().into(), |&size| size.into())
    };
    for value in graph.values() {
        let ty = graph
            .ty(value)
            .map_dims(&mut |dim| dim.substitute(&size_of));
        graph.set_type(value, ty);
    }
    for (name, input, shape) in shaped {
        let mut tensor = graph
            .ty(input)
            .as_tensor()
            .ok_or_else(|| format!("input {name:?} is no tensor"))?
            .clone();
        tensor.shape = Some(shape.iter().map(|&size| size.into()).collect());
        let pinned = Type::from(tensor);
        if graph.ty(input).conflicts_with(&pinned) {
            return Err(format!(
                "input {name:?} is {}, and cannot have shape {shape:?}",
                graph.ty(input)
            ));
        }
        graph.set_type(input, pinned);
    }
    for node in graph.nodes_within(graph.root()).collect::<Vec<_>>() {
        // A body that does not fit these sizes may never run.
        if let (Err(error), true) = (
            graph.refresh_types(node),
            graph.node(node).block() == graph.root(),
        ) {
            return Err(format!(
                "at these sizes, the {} cannot run: {error}",
                graph.describe(node)
            ));
        }
    }
    Ok(())
}

/// Gives each symbol without a size that of the others with its name, if they agree.
fn pin_namesakes(sizes: &mut BTreeMap<Symbol, usize>, symbols: &[Symbol]) {
    let mut by_name: BTreeMap<Symbol, BTreeSet<usize>> = BTreeMap::new();
    for (symbol, &size) in sizes.iter() {
        by_name.entry(symbol.declared()).or_default().insert(size);
    }
    for symbol in symbols {
        let agreed = by_name
            .get(&symbol.declared())
            .filter(|sizes| sizes.len() == 1)
            .and_then(BTreeSet::first);
        sizes.extend(agreed.map(|&size| (symbol.clone(), size)));
    }
}

/// The top level's values by name. An output's name wins over a value's own.
pub(crate) fn named_values(function: &Function) -> HashMap<&str, ValueId> {
    let graph = &function.graph;
    let constants = graph
        .values()
        .filter(|&value| graph.constant(value).is_some());
    let computed = graph
        .nodes(graph.root())
        .flat_map(|node| graph.node(node).outputs().iter().copied());
    let values = constants
        .chain(graph.inputs().iter().copied())
        .chain(computed);
    let outputs = function
        .output_names
        .iter()
        .map(String::as_str)
        .zip(graph.outputs().iter().copied());
    values
        .filter_map(|value| Some((graph.value(value).name()?, value)))
        .chain(outputs)
        .collect()
}

pub(crate) fn cut(function: &mut Function, names: &[String]) -> Result<(), String> {
    let values = named_values(function);
    let find = |name: &String| {
        values
            .get(name.as_str())
            .copied()
            .ok_or_else(|| format!("no value is named {name:?}"))
    };
    let outputs = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let graph = &mut function.graph;
    graph.set_outputs(graph.root(), &outputs);
    function.output_names = names.to_vec();
    for node in graph
        .nodes(graph.root())
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
    {
        let is_read = graph
            .node(node)
            .outputs()
            .iter()
            .any(|&output| graph.value(output).uses().len() > 0);
        // Getting rid of an opaque operator is a common reason to cut.
        if !is_read
            && (!graph.has_effect(node) || matches!(graph.node(node).op(), Op::Opaque { .. }))
        {
            graph.remove_node(node);
        }
    }
    for value in graph.values() {
        graph.remove_if_unused_constant(value);
    }
    Ok(())
}
