//! What a model takes and gives.

use std::fmt;

use tenfold_ir::{Dim, Function, Module, Symbol, Type};
use tenfold_tensor::{Datum, DatumRef, Tensor, TensorView};

/// An input or an output of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// What is known of its type and shape. Dimensions with one name need not be equal.
    pub ty: Type,
    /// The same with a symbol for each size, from which an output's shape can be computed.
    exact_type: Type,
    /// The name that an ONNX file declares for each dimension. It is empty for other formats.
    pub dimension_names: Vec<Option<String>>,
    /// Whether it is an input that a run may leave out.
    pub has_default: bool,
}

/// A shape in which `None` stands for a size that only a run tells.
pub type PartialShape = Vec<Option<usize>>;

/// The size of an axis, as a file declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeclaredSize {
    /// A number.
    Fixed(usize),
    /// A size that may change, and that has this name.
    Named(String),
    /// One that has none.
    Open,
}

impl From<&Dim> for DeclaredSize {
    fn from(dim: &Dim) -> Self {
        match (dim.as_usize(), dim.as_symbol()) {
            (Some(size), _) => DeclaredSize::Fixed(size),
            (_, Some(Symbol::Named(name))) => DeclaredSize::Named(name.to_string()),
            _ => DeclaredSize::Open,
        }
    }
}

impl Port {
    /// The size of each axis, if the rank is known. A name that the file declares comes before the graph's own.
    pub fn sizes(&self) -> Option<Vec<DeclaredSize>> {
        // Where the graph leaves the rank open, the file may still declare one.
        let stated = vec![Dim::UNKNOWN; self.dimension_names.len()];
        let dims = match self.ty.shape() {
            Some(dims) => dims,
            None if stated.is_empty() => return None,
            None => &stated,
        };
        let size = |(axis, dim): (usize, &Dim)| match self.dimension_names.get(axis) {
            Some(Some(name)) if dim.as_usize().is_none() => DeclaredSize::Named(name.clone()),
            _ => dim.into(),
        };
        Some(dims.iter().enumerate().map(size).collect())
    }

    /// The inputs of a module's default entry point.
    pub fn inputs_of(module: &Module) -> Vec<Port> {
        let ports = module.main().map(Port::function_inputs);
        with_dimension_names(module, ports.unwrap_or_default())
    }

    /// The outputs of a module's default entry point.
    pub fn outputs_of(module: &Module) -> Vec<Port> {
        let ports = module.main().map(Port::function_outputs);
        with_dimension_names(module, ports.unwrap_or_default())
    }

    /// A tensor as this input takes it: inside an optional, if it is one.
    pub fn datum_of(&self, tensor: Tensor) -> Datum {
        match self.ty {
            Type::Optional(_) => Datum::Optional(Some(Box::new(tensor.into()))),
            _ => tensor.into(),
        }
    }

    pub(crate) fn is_optional(&self) -> bool {
        matches!(self.ty, Type::Optional(_))
    }

    /// For an optional or a scalar. See [`Model::adapt`](crate::Model::adapt).
    pub(crate) fn adapt(&self, value: &mut DatumRef<'_>) {
        let is_lone = |view: &TensorView<'_>| {
            !view.shape().is_empty() && view.shape().iter().all(|&size| size == 1)
        };
        if self.is_optional() {
            if !matches!(value, DatumRef::Shared(Datum::Optional(_))) {
                *value = Datum::Optional(Some(Box::new(value.to_datum()))).into();
            }
        } else if let Some(view) = value.view().filter(is_lone)
            && let Ok(scalar) = view.to_tensor().reshape(&[])
        {
            *value = scalar.into();
        }
    }

    /// The shape of this output where inputs of the same graph have these shapes, if its rank is known.
    pub fn shape_for<'a>(
        &self,
        inputs: impl IntoIterator<Item = (&'a Port, &'a [usize])>,
    ) -> Option<PartialShape> {
        let mut sizes = Vec::new();
        for (input, shape) in inputs {
            let dims = input.exact_type.shape().unwrap_or_default();
            for (dim, &size) in dims.iter().zip(shape) {
                sizes.extend(dim.as_symbol().map(|symbol| (symbol.clone(), size)));
            }
        }
        let size_of = |symbol: &Symbol| match sizes.iter().find(|(own, _)| own == symbol) {
            Some(&(_, size)) => size.into(),
            None => Dim::UNKNOWN,
        };
        let dims = self.exact_type.shape()?.iter();
        Some(
            dims.map(|dim| dim.substitute(&size_of).as_usize())
                .collect(),
        )
    }

    /// Whether its declared type allows this shape.
    pub(crate) fn admits(&self, shape: &[usize]) -> bool {
        let fits = |(dim, &size): (&Dim, &usize)| dim.as_usize().is_none_or(|own| own == size);
        let declared = self.ty.shape();
        declared.is_none_or(|dims| dims.len() == shape.len() && dims.iter().zip(shape).all(fits))
    }

    fn new(name: &str, ty: &Type) -> Port {
        Port {
            name: name.into(),
            ty: ty.declared(),
            exact_type: ty.clone(),
            dimension_names: Vec::new(),
            has_default: false,
        }
    }

    fn function_inputs(function: &Function) -> Vec<Port> {
        let graph = &function.graph;
        let port = |&input| Port {
            has_default: graph.default_of(input).is_some(),
            ..Port::new(
                graph.value(input).name().unwrap_or_default(),
                graph.ty(input),
            )
        };
        graph.inputs().iter().map(port).collect()
    }

    /// The inputs that have no default.
    pub(crate) fn required_inputs(function: &Function) -> Vec<Port> {
        let mut inputs = Port::function_inputs(function);
        inputs.retain(|input| !input.has_default);
        inputs
    }

    pub(crate) fn function_outputs(function: &Function) -> Vec<Port> {
        let graph = &function.graph;
        let outputs = function.output_names.iter().zip(graph.outputs());
        outputs
            .map(|(name, &output)| Port::new(name, graph.ty(output)))
            .collect()
    }
}

#[cfg(feature = "onnx")]
fn with_dimension_names(module: &Module, mut ports: Vec<Port>) -> Vec<Port> {
    let declared = tenfold_onnx::Header::of(module).dimension_names;
    for port in &mut ports {
        if let Some(names) = declared.get(&port.name)
            && port.ty.rank().is_none_or(|rank| rank == names.len())
        {
            port.dimension_names = names.clone();
        }
    }
    ports
}

#[cfg(not(feature = "onnx"))]
fn with_dimension_names(_: &Module, ports: Vec<Port>) -> Vec<Port> {
    ports
}

/// What picks an input or an output: a `usize` position or a `&str` name.
pub trait PortKey: fmt::Debug {
    /// The name or the position.
    #[doc(hidden)]
    fn key(&self) -> Key<'_>;
}

/// A [`PortKey`] of either kind.
pub enum Key<'a> {
    Position(usize),
    Name(&'a str),
}

impl PortKey for usize {
    fn key(&self) -> Key<'_> {
        Key::Position(*self)
    }
}

impl PortKey for str {
    fn key(&self) -> Key<'_> {
        Key::Name(self)
    }
}

impl PortKey for String {
    fn key(&self) -> Key<'_> {
        Key::Name(self)
    }
}

impl<T: PortKey + ?Sized> PortKey for &T {
    fn key(&self) -> Key<'_> {
        T::key(self)
    }
}
