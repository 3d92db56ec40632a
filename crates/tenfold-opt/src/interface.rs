//! Changes what a model takes and gives: pins its dynamic dimensions, and cuts it at inner values.

use std::collections::{BTreeMap, BTreeSet};

use tenfold_ir::expr::decompose::{to_channels_first, to_channels_last};
use tenfold_ir::{
    Dim, Graph, Layout, Module, Op, Pass, PassConfig, PassContext, PassError, Symbol, Type, ValueId,
};

use crate::cutting::{cut, cut_start};

/// The setting that [`ApplyInterface`] reads. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    dims: Vec<(String, usize)>,
    allows_unknown_dims: bool,
    shapes: Vec<(String, Vec<usize>)>,
    inputs: Vec<String>,
    outputs: Vec<String>,
    has_channels_last: bool,
}

impl PassConfig for Interface {}

impl Interface {
    /// Fixes every dynamic dimension with this name.
    pub fn with_dim(mut self, name: impl Into<String>, size: usize) -> Self {
        self.dims.push((name.into(), size));
        self
    }

    /// Lets [`with_dim`](Self::with_dim) name dimensions that no input has, as ONNX Runtime does.
    pub fn allowing_unknown_dims(mut self) -> Self {
        self.allows_unknown_dims = true;
        self
    }

    /// Fixes an input's shape, and with it the dimensions of other inputs that have the same names, if the model
    /// can run at those sizes.
    pub fn with_shape(mut self, input: impl Into<String>, shape: &[usize]) -> Self {
        self.shapes.push((input.into(), shape.to_vec()));
        self
    }

    /// The inputs whose shapes it fixes, with those shapes.
    pub fn shapes(&self) -> impl Iterator<Item = (&str, &[usize])> {
        let shapes = self.shapes.iter();
        shapes.map(|(input, shape)| (input.as_str(), shape.as_slice()))
    }

    /// Makes the values with these names the outputs, and drops what they do not need. The inputs stay.
    pub fn with_outputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.outputs = names.into_iter().map(Into::into).collect();
        self
    }

    /// Makes the values with these names the first inputs, and drops what leads only to them. Of the other inputs, those
    /// stay that are still read.
    pub fn with_inputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.inputs = names.into_iter().map(Into::into).collect();
        self
    }

    /// Whether the inputs and outputs that have four axes get their second one last, as images on a device have it.
    /// Shapes are fixed before that.
    pub fn with_channels_last(mut self, has_channels_last: bool) -> Self {
        self.has_channels_last = has_channels_last;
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
    if !interface.inputs.is_empty() {
        cut_start(main, &interface.inputs)?;
    }
    if !(interface.dims.is_empty() && interface.shapes.is_empty()) {
        let mut pinned = main.graph.clone();
        match pin(&mut pinned, interface, Reach::Namesakes) {
            Ok(()) => main.graph = pinned,
            Err(_) => pin(&mut main.graph, interface, Reach::OwnAxes)?,
        }
    }
    if interface.has_channels_last {
        put_channels_last(&mut main.graph)?;
    }
    Ok(())
}

fn put_channels_last(graph: &mut Graph) -> Result<(), String> {
    const IMAGE_RANK: usize = 4;
    let is_first = |id| matches!(graph.node(id).op(), Op::Conv { window, .. } | Op::ConvInteger { window, .. } if window.layout == Layout::ChannelsFirst);
    if !graph.nodes_within(graph.root()).any(is_first) {
        return Err(
            "the model has no convolution with its channels first, so it has none to put last"
                .into(),
        );
    }
    let last = to_channels_last(IMAGE_RANK);
    for input in graph.inputs().to_vec() {
        let ty = graph
            .ty(input)
            .as_tensor()
            .filter(|_| graph.default_of(input).is_none())
            .cloned();
        let Some(mut ty) = ty.filter(|ty| ty.shape.as_ref().map(Vec::len) == Some(IMAGE_RANK))
        else {
            continue;
        };
        ty.shape = ty
            .shape
            .map(|shape| last.iter().map(|&axis| shape[axis].clone()).collect());
        let converted = graph.convert_input(input, ty.into(), |x| {
            x.transpose(&to_channels_first(IMAGE_RANK))
        });
        converted.map_err(|error| error.to_string())?;
    }
    let mut outputs = graph.outputs().to_vec();
    for output in &mut outputs {
        if graph.ty(*output).rank() == Some(IMAGE_RANK) {
            let moved = graph.at_end(graph.root()).op(
                Op::Transpose {
                    perm: Some(last.clone()),
                },
                &[*output],
            );
            graph.set_name(*output, "");
            *output = moved.map_err(|error| error.to_string())?;
        }
    }
    graph.set_outputs(graph.root(), &outputs);
    Ok(())
}

/// What an input's shape fixes.
#[derive(PartialEq)]
enum Reach {
    OwnAxes,
    /// Also the axes of other inputs that have the same names. They are most often meant to be equal.
    Namesakes,
}

type Sizes = BTreeMap<Symbol, usize>;

fn pin(graph: &mut Graph, interface: &Interface, reach: Reach) -> Result<(), String> {
    let shapes = graph
        .inputs()
        .iter()
        .filter_map(|&input| graph.ty(input).shape());
    let symbols: BTreeSet<Symbol> = shapes.flatten().flat_map(Dim::symbols).collect();
    let mut sizes = Sizes::new();
    for (name, size) in &interface.dims {
        let meant = match symbols_named(name, &symbols) {
            Err(_) if interface.allows_unknown_dims => continue,
            found => found?,
        };
        for symbol in meant {
            bind(&mut sizes, symbol, *size)?;
        }
    }
    for (name, shape) in &interface.shapes {
        let dims = graph.ty(input_named(graph, name)?).shape();
        for (dim, &size) in dims.unwrap_or_default().iter().zip(shape) {
            if let Some(symbol) = dim.as_symbol() {
                bind(&mut sizes, symbol, size)?;
            }
        }
    }
    if reach == Reach::Namesakes {
        pin_namesakes(&mut sizes, &symbols);
    }

    let size_of = |symbol: &Symbol| match sizes.get(symbol) {
        Some(&size) => size.into(),
        None => symbol.clone().into(),
    };
    for value in graph.values() {
        let ty = graph
            .ty(value)
            .map_dims(&mut |dim| dim.substitute(&size_of));
        graph.set_type(value, ty);
    }
    for (name, shape) in &interface.shapes {
        set_input_shape(graph, name, shape)?;
    }
    for node in graph.nodes_within(graph.root()).collect::<Vec<_>>() {
        // A body that does not fit these sizes may never run.
        if let Err(error) = graph.refresh_types(node)
            && graph.node(node).block() == graph.root()
        {
            let node = graph.describe(node);
            return Err(format!("at these sizes, the {node} cannot run: {error}"));
        }
    }
    Ok(())
}

fn bind(sizes: &mut Sizes, symbol: &Symbol, size: usize) -> Result<(), String> {
    let name = symbol.declared();
    if i32::try_from(size).is_err() {
        return Err(format!("{size} is too large for dimension {name}"));
    }
    match sizes.insert(symbol.clone(), size) {
        Some(other) if other != size => Err(format!(
            "dimension {name} cannot be both {other} and {size}"
        )),
        _ => Ok(()),
    }
}

/// The symbols that were declared with this name, which may be written as in the text form.
fn symbols_named<'a>(name: &str, symbols: &'a BTreeSet<Symbol>) -> Result<Vec<&'a Symbol>, String> {
    let has_name = |symbol: &&Symbol| {
        let declared = symbol.declared();
        declared == Symbol::Named(name.into()) || declared.to_string() == name
    };
    let meant: Vec<_> = symbols.iter().filter(has_name).collect();
    if meant.is_empty() {
        let declared = BTreeSet::from_iter(symbols.iter().map(Symbol::declared));
        let names = Vec::from_iter(declared.iter().map(Symbol::to_string)).join(", ");
        return Err(format!(
            "no input has a dimension {name:?}; the dynamic ones are [{names}]"
        ));
    }
    Ok(meant)
}

fn input_named(graph: &Graph, name: &str) -> Result<ValueId, String> {
    let has_name = |&input: &ValueId| graph.value(input).name() == Some(name);
    let input = graph.inputs().iter().copied().find(has_name);
    input.ok_or_else(|| format!("the model has no input {name:?}"))
}

fn set_input_shape(graph: &mut Graph, name: &str, shape: &[usize]) -> Result<(), String> {
    let input = input_named(graph, name)?;
    let declared = graph.ty(input);
    let Some(mut tensor) = declared.as_tensor().cloned() else {
        return Err(format!("input {name:?} is no tensor"));
    };
    tensor.shape = Some(shape.iter().map(|&size| size.into()).collect());
    let pinned = Type::from(tensor);
    if declared.conflicts_with(&pinned) {
        return Err(format!(
            "input {name:?} is {declared}, and cannot have shape {shape:?}"
        ));
    }
    graph.set_type(input, pinned);
    Ok(())
}

/// Gives each symbol without a size that of the others with its name, if they agree.
fn pin_namesakes(sizes: &mut Sizes, symbols: &BTreeSet<Symbol>) {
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
