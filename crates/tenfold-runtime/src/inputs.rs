//! Matches a caller's inputs to a graph's, and checks them.

use smallvec::SmallVec;
use tenfold_ir::{Dim, Graph, Symbol, TensorType, Type, ValueId};
use tenfold_tensor::{DType, Datum, DatumRef};

use crate::RunError;

/// For each input of a graph, the caller's value, or `None` for its default.
pub type Arguments<'a> = SmallVec<[Option<&'a DatumRef<'a>>; 64]>;

fn name_of(graph: &Graph, input: ValueId) -> &str {
    graph.value(input).name().unwrap_or_default()
}

fn required_names(graph: &Graph) -> Vec<String> {
    let required = graph
        .inputs()
        .iter()
        .filter(|&&input| graph.default_of(input).is_none());
    required
        .map(|&input| name_of(graph, input).into())
        .collect()
}

/// The values go to the inputs that have no default, unless there is one for every input.
pub fn by_position<'a>(
    graph: &Graph,
    given: &'a [DatumRef<'a>],
) -> Result<Arguments<'a>, RunError> {
    let is_bound =
        |&input: &ValueId| given.len() == graph.inputs().len() || graph.default_of(input).is_none();
    if graph
        .inputs()
        .iter()
        .filter(|input| is_bound(input))
        .count()
        != given.len()
    {
        return Err(RunError::InputCount {
            expected: required_names(graph),
            found: given.len(),
        });
    }
    let mut given = given.iter();
    Ok(graph
        .inputs()
        .iter()
        .map(|input| if is_bound(input) { given.next() } else { None })
        .collect())
}

pub fn by_name<'a>(
    graph: &Graph,
    given: &'a [(&str, DatumRef<'a>)],
) -> Result<Arguments<'a>, RunError> {
    let mut arguments = Arguments::from_elem(None, graph.inputs().len());
    for (name, datum) in given {
        let Some(index) = graph
            .inputs()
            .iter()
            .position(|&input| name_of(graph, input) == *name)
        else {
            return Err(RunError::UnknownInput {
                name: (*name).into(),
                known: required_names(graph),
            });
        };
        if arguments[index].replace(datum).is_some() {
            return Err(RunError::RepeatedInput {
                name: (*name).into(),
            });
        }
    }
    Ok(arguments)
}

/// Passes rely on the declared types, and on one symbol being one size, so nothing else may get in.
pub fn check(graph: &Graph, arguments: &Arguments<'_>) -> Result<(), RunError> {
    let mut checker = Checker {
        symbols: SmallVec::new(),
    };
    for (&input, argument) in graph.inputs().iter().zip(arguments) {
        let (name, expected) = (name_of(graph, input), graph.ty(input));
        let verdict = match (argument, graph.default_of(input)) {
            (Some(DatumRef::Shared(datum)), _) => checker
                .datum(name, expected, datum)
                .map_err(|cause| (Type::of_datum(datum), cause)),
            (Some(DatumRef::Borrowed(view)), _) => {
                checker.whole_tensor(name, expected, view.dtype(), view.shape())
            }
            (None, Some(default)) => {
                checker.whole_tensor(name, expected, default.dtype(), default.shape())
            }
            _ => {
                return Err(RunError::MissingInput {
                    name: name.into(),
                    expected: expected.declared().to_string(),
                });
            }
        };
        if let Err((found, cause)) = verdict {
            let cause = advice(expected, &found)
                .into_iter()
                .fold(cause, |cause, advice| format!("{cause}; {advice}"));
            let (expected, found) = (expected.declared().to_string(), found.to_string());
            return Err(RunError::WrongInput {
                name: name.into(),
                expected,
                found,
                cause,
            });
        }
    }
    Ok(())
}

/// The way out of the usual mistakes.
fn advice(expected: &Type, found: &Type) -> Option<String> {
    let (dtype, shape) = (found.dtype()?, found.shape()?);
    let fits = |dims: Vec<Dim>| !expected.conflicts_with(&Type::tensor(dtype, dims));
    let fits_in = |order: &[usize]| {
        shape.len() == order.len() && fits(order.iter().map(|&at| shape[at].clone()).collect())
    };
    let has_declared_sizes = !fits(shape.to_vec());
    Some(match expected.dtype()? {
        DType::F32 if dtype == DType::F64 => {
            "convert it, as NumPy's `astype(\"float32\")` does".into()
        }
        _ if has_declared_sizes && fits([&[1.into()], shape].concat()) => {
            "add a batch axis in front, as `x[None]` does".into()
        }
        _ if has_declared_sizes => {
            let (order, place) = [([0, 3, 1, 2], "first"), ([0, 2, 3, 1], "last")]
                .into_iter()
                .find(|(order, _)| fits_in(order))?;
            format!("the model may take channels {place}: transpose it by {order:?}")
        }
        _ => return None,
    })
}

struct Checker<'a> {
    /// Each symbol's size, with the input that set it.
    symbols: SmallVec<[(&'a Symbol, usize, &'a str); 16]>,
}

impl<'a> Checker<'a> {
    fn datum(&mut self, input: &'a str, expected: &'a Type, datum: &Datum) -> Result<(), String> {
        match (expected, datum) {
            (Type::Unknown, _) | (Type::Optional(_), Datum::Optional(None)) => Ok(()),
            (_, Datum::Tensor(tensor)) => {
                self.tensor(input, expected, tensor.dtype(), tensor.shape())
            }
            (Type::Optional(inner), Datum::Optional(Some(datum))) => {
                self.datum(input, inner, datum)
            }
            (Type::Map(key, value), Datum::Map(entries)) => {
                let [keys, values] = &**entries;
                if keys.rank() != 1 || keys.shape() != values.shape() {
                    return Err("its keys and values are not two lists of one length".into());
                }
                let is_declared = keys.dtype() == *key
                    && value.dtype().is_none_or(|dtype| dtype == values.dtype());
                is_declared
                    .then_some(())
                    .ok_or_else(|| "its keys or values have another type".into())
            }
            (Type::Sequence(inner), Datum::Sequence(items)) => {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    // The items of a sequence may differ in size, so each binds its symbols anew.
                    let mut checker = Checker {
                        symbols: SmallVec::new(),
                    };
                    checker
                        .datum(input, inner, item)
                        .map_err(|cause| format!("in item {index}, {cause}"))
                })
            }
            _ => Err("it is another kind of value".into()),
        }
    }

    fn whole_tensor(
        &mut self,
        input: &'a str,
        expected: &'a Type,
        dtype: DType,
        shape: &[usize],
    ) -> Result<(), (Type, String)> {
        self.tensor(input, expected, dtype, shape)
            .map_err(|cause| (Type::tensor(dtype, shape.iter().copied()), cause))
    }

    fn tensor(
        &mut self,
        input: &'a str,
        expected: &'a Type,
        dtype: DType,
        shape: &[usize],
    ) -> Result<(), String> {
        match expected {
            Type::Unknown => Ok(()),
            Type::Tensor(TensorType { dtype: wanted, .. }) if *wanted != dtype => {
                Err(format!("its elements are {dtype}, not {wanted}"))
            }
            Type::Tensor(TensorType { shape: None, .. }) => Ok(()),
            Type::Tensor(TensorType {
                shape: Some(dims), ..
            }) if dims.len() != shape.len() => {
                Err(format!("its rank is {}, not {}", shape.len(), dims.len()))
            }
            Type::Tensor(TensorType {
                shape: Some(dims), ..
            }) => (0..dims.len())
                .try_for_each(|axis| self.dimension(input, axis, &dims[axis], shape[axis])),
            _ => Err("it is another kind of value".into()),
        }
    }

    fn dimension(
        &mut self,
        input: &'a str,
        axis: usize,
        dim: &'a Dim,
        size: usize,
    ) -> Result<(), String> {
        let bound = |symbol: &Symbol| {
            self.symbols
                .iter()
                .find(|(known, ..)| *known == symbol)
                .copied()
        };
        match dim.as_symbol().map(|symbol| (symbol, bound(symbol))) {
            Some((symbol, None)) => self.symbols.push((symbol, size, input)),
            Some((symbol, Some((_, known, source)))) if known != size => {
                return Err(format!(
                    "axis {axis} has size {size}, but input {source:?} makes {symbol} {known}"
                ));
            }
            Some(_) => {}
            None => {
                let wanted = dim.substitute(&|symbol| {
                    bound(symbol).map_or(Dim::UNKNOWN, |(_, size, _)| size.into())
                });
                if wanted.provably_differs(&size.into()) {
                    return Err(format!("axis {axis} has size {size}, not {wanted}"));
                }
            }
        }
        Ok(())
    }
}
