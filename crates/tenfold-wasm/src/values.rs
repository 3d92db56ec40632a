//! Tensors and ports as JSON.

use serde::Deserialize;
use serde_json::{Value, json};
use tenfold::onnx::{element_code, element_type};
use tenfold::{DType, Datum, DatumRef, DeclaredSize, Port, Tensor};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A tensor whose elements are in a buffer, unless they are strings.
#[derive(Deserialize)]
pub struct Input {
    pub name: String,
    /// ONNX's number for the type of its elements.
    code: i32,
    dims: Vec<usize>,
    strings: Option<Vec<String>>,
}

impl Input {
    pub fn lend<'a>(&self, bytes: &'a [u8]) -> Result<DatumRef<'a>> {
        let tensor = match &self.strings {
            Some(strings) => Tensor::new(&self.dims, strings.clone()).map(Into::into),
            None => DatumRef::from_bytes(element_type(self.code)?, &self.dims, bytes),
        };
        Ok(tensor.map_err(|cause| format!("input {:?}: {cause}", self.name))?)
    }
}

pub fn describe_port(port: &Port) -> Value {
    let size = |size| match size {
        DeclaredSize::Fixed(size) => json!(size),
        DeclaredSize::Named(name) => json!(name),
        DeclaredSize::Open => json!(""),
    };
    json!({
        "name": port.name,
        "code": port.ty.dtype().map(element_code),
        "shape": Value::from_iter(port.sizes().into_iter().flatten().map(size)),
    })
}

pub fn describe_datum(datum: &Datum) -> Result<Value> {
    Ok(match datum {
        Datum::Tensor(tensor) => describe_tensor(tensor)?,
        Datum::Sequence(items) => items.iter().map(describe_datum).collect::<Result<_>>()?,
        Datum::Map(map) => json!({
            "keys": describe_tensor(&map[0])?,
            "values": describe_tensor(&map[1])?,
        }),
        Datum::Optional(Some(inner)) => describe_datum(inner)?,
        _ => Value::Null,
    })
}

fn describe_tensor(tensor: &Tensor) -> Result<Value> {
    let is_text = tensor.dtype() == DType::String;
    Ok(json!({
        "code": element_code(tensor.dtype()),
        "dims": tensor.shape(),
        "strings": is_text.then(|| tensor.as_slice::<String>()).transpose()?,
        "address": tensor.bytes().as_ptr().expose_provenance(),
        "byteLength": tensor.bytes().len(),
    }))
}
