//! From the structs of a file to bytes.

use std::io::{self, Write};

use tenfold_ir::{Attribute, Quantization};

use super::builder::{Builder, DATA_ALIGNMENT, Fields, Value};
use super::*;
use crate::WriteError;
use crate::error::inexpressible;

type Result<T> = std::result::Result<T, WriteError>;

/// The size of the largest flatbuffer. The buffers of a larger model lie after it.
pub const MAX_FLATBUFFER_BYTES: usize = i32::MAX as usize;

/// A file that is laid out, but whose buffers are not yet copied.
pub struct Layout<'m> {
    head: Vec<u8>,
    /// Each buffer that is not empty, and where its bytes start. Its length comes just before them.
    buffers: Vec<(&'m FileBytes, usize)>,
    archive: Vec<u8>,
}

impl<'m> Layout<'m> {
    pub fn of(model: &'m Model, max_bytes: usize) -> Result<Layout<'m>> {
        let inside = Layout::placing(model, true)?;
        let mut layout = if inside.end() <= max_bytes {
            inside
        } else {
            Layout::placing(model, false)?
        };
        if layout.head.len() > MAX_FLATBUFFER_BYTES {
            inexpressible!("the model is past 2 GB even without its weights");
        }
        if !model.archive.is_empty() {
            let Some(archive) = archive::placed_at(&model.archive, layout.end()) else {
                inexpressible!("the zip at the model's end cannot follow that many bytes");
            };
            layout.archive = archive;
        }
        Ok(layout)
    }

    fn placing(model: &'m Model, is_inside: bool) -> Result<Layout<'m>> {
        let builder = Builder::with_root(model.dialect.identifier(), root(model, is_inside)?);
        let mut layout = Layout {
            head: builder.bytes,
            buffers: Vec::new(),
            archive: Vec::new(),
        };
        for (buffer, place) in builder.later {
            let start = (layout.end() + 4).next_multiple_of(DATA_ALIGNMENT);
            let (offset, size) = if is_inside {
                (start - 4 - place, 4)
            } else {
                (start, 8)
            };
            layout.head[place..place + size]
                .copy_from_slice(&(offset as u64).to_le_bytes()[..size]);
            layout.buffers.push((&model.buffers[buffer], start));
        }
        Ok(layout)
    }

    fn end(&self) -> usize {
        self.buffers
            .last()
            .map_or(self.head.len(), |(bytes, start)| start + bytes.len())
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.head)?;
        let mut end = self.head.len();
        for &(bytes, start) in &self.buffers {
            out.write_all(&[0; DATA_ALIGNMENT][..start - 4 - end])?;
            out.write_all(&(bytes.len() as u32).to_le_bytes())?;
            out.write_all(bytes)?;
            end = start + bytes.len();
        }
        out.write_all(&self.archive)?;
        out.flush()
    }
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn flag(flag: bool) -> Value {
    Value::scalar([flag.into()])
}

fn indices(indices: &[usize]) -> Value {
    Value::vector(indices.iter().map(|&index| (index as u32).to_le_bytes()))
}

fn named((name, index): &(String, usize)) -> Fields {
    vec![(0, text(name)), (1, Value::index(*index))]
}

fn root(model: &Model, buffers_are_inside: bool) -> Result<Fields> {
    let mut codes = Vec::new();
    let subgraphs = model
        .subgraphs
        .iter()
        .map(|own| subgraph(own, model.dialect, &mut codes))
        .collect::<Result<_>>()?;
    let buffer = |(data, bytes): (usize, &FileBytes)| match bytes.len() as u64 {
        0 => Vec::new(),
        _ if buffers_are_inside => vec![(0, Value::Later { data, size: 4 })],
        size => vec![
            (1, Value::Later { data, size: 8 }),
            (2, Value::scalar(size.to_le_bytes())),
        ],
    };
    let signature = |(signature, subgraph): &(Signature, usize)| {
        let [inputs, outputs] =
            [&signature.inputs, &signature.outputs].map(|list| list.iter().map(named).collect());
        let (inputs, outputs) = (Value::Tables(inputs), Value::Tables(outputs));
        vec![
            (0, inputs),
            (1, outputs),
            (2, text(&signature.key)),
            (4, Value::index(*subgraph)),
        ]
    };
    Ok(vec![
        (
            0,
            Value::index(if model.dialect == Dialect::Tflite {
                3
            } else {
                0
            }),
        ),
        (1, Value::Tables(codes.into_iter().map(code).collect())),
        (2, Value::Tables(subgraphs)),
        (3, text(&model.description)),
        (
            4,
            Value::Tables(model.buffers.iter().enumerate().map(buffer).collect()),
        ),
        (6, Value::Tables(model.metadata.iter().map(named).collect())),
        (
            7,
            Value::Tables(model.signatures.iter().map(signature).collect()),
        ),
    ])
}

fn code((code, version): (&Code, i32)) -> Fields {
    let (number, name) = match code {
        Code::Builtin(builtin) => (builtin.code, None),
        Code::Custom(name) => (CUSTOM_CODE, Some((1, text(name)))),
    };
    let short = Value::scalar((number.min(127) as i8).to_le_bytes());
    let fields = [
        (0, short),
        (2, Value::scalar(version.to_le_bytes())),
        (3, Value::scalar(number.to_le_bytes())),
    ];
    fields.into_iter().chain(name).collect()
}

fn subgraph<'m>(
    subgraph: &'m Subgraph,
    dialect: Dialect,
    codes: &mut Vec<(&'m Code, i32)>,
) -> Result<Fields> {
    let tensors = subgraph
        .tensors
        .iter()
        .map(|own| tensor(own, dialect))
        .collect::<Result<_>>()?;
    let operators = subgraph.operators.iter().map(|own| {
        let wanted = (&own.code, own.version);
        let index = codes
            .iter()
            .position(|code| *code == wanted)
            .unwrap_or(codes.len());
        codes.extend((index == codes.len()).then_some(wanted));
        operator(own, index)
    });
    Ok(vec![
        (0, Value::Tables(tensors)),
        (1, indices(&subgraph.inputs)),
        (2, indices(&subgraph.outputs)),
        (3, Value::Tables(operators.collect::<Result<_>>()?)),
        (4, text(&subgraph.name)),
    ])
}

fn tensor(tensor: &Tensor, dialect: Dialect) -> Result<Fields> {
    let Some(element) = tensor.element.code(dialect) else {
        inexpressible!(
            "{dialect} has no element type for the tensor {:?}",
            tensor.name
        );
    };
    let mut fields = vec![
        (0, Value::integers(&tensor.shape)),
        (1, Value::scalar(element.to_le_bytes())),
        (2, Value::index(tensor.buffer)),
        (3, text(&tensor.name)),
        (5, flag(tensor.is_variable)),
        (8, flag(tensor.has_rank)),
    ];
    fields.extend(quantization(tensor).map(|table| (4, table)));
    fields.extend(tensor.sparsity.as_ref().map(|own| (6, sparsity(own))));
    fields.extend(
        (!tensor.shape_signature.is_empty()).then(|| (7, Value::integers(&tensor.shape_signature))),
    );
    Ok(fields)
}

fn quantization(tensor: &Tensor) -> Option<Value> {
    let floats = |list: &[f32]| Value::vector(list.iter().map(|float| float.to_le_bytes()));
    let mut fields = Vec::new();
    let mut axis = None;
    if let Some(ranges) = &tensor.ranges {
        fields.extend([(0, floats(&ranges.min)), (1, floats(&ranges.max))]);
        axis = Some(ranges.axis);
    }
    if let Some(Quantization {
        scales,
        zero_points,
        axis: own,
    }) = &tensor.quantization
    {
        fields.extend([
            (2, floats(scales)),
            (
                3,
                Value::vector(zero_points.iter().map(|zero| zero.to_le_bytes())),
            ),
        ]);
        axis = axis.filter(|_| scales.len() == 1).or(Some(*own));
    }
    fields.push((6, Value::index(axis?)));
    Some(Value::Table(fields))
}

fn sparsity(sparsity: &Sparsity) -> Value {
    let narrowest = |slot: usize, list: &[i32]| {
        let (tag, vector) = match list
            .iter()
            .map(|&integer| integer as u32)
            .max()
            .unwrap_or(0)
        {
            0..=0xff => (
                3,
                Value::vector(list.iter().map(|&integer| [integer as u8])),
            ),
            0x100..=0xffff => (
                2,
                Value::vector(list.iter().map(|&integer| (integer as u16).to_le_bytes())),
            ),
            _ => (1, Value::integers(list)),
        };
        [
            (slot, Value::scalar([tag])),
            (slot + 1, Value::Table(vec![(0, vector)])),
        ]
    };
    let level = |level: &Level| match level {
        Level::Dense(size) => vec![(1, Value::scalar(size.to_le_bytes()))],
        Level::Compressed { segments, indices } => [(0, flag(true))]
            .into_iter()
            .chain(narrowest(2, segments))
            .chain(narrowest(4, indices))
            .collect(),
    };
    Value::Table(vec![
        (0, Value::integers(&sparsity.traversal_order)),
        (1, Value::integers(&sparsity.block_map)),
        (
            2,
            Value::Tables(sparsity.levels.iter().map(level).collect()),
        ),
    ])
}

fn operator(operator: &Operator, code: usize) -> Result<Fields> {
    let inputs: Vec<_> = operator
        .inputs
        .iter()
        .map(|input| input.map_or(-1, |index| index as i32))
        .collect();
    let mut fields = vec![
        (0, Value::index(code)),
        (1, Value::integers(&inputs)),
        (2, indices(&operator.outputs)),
    ];
    if let Code::Builtin(Builtin {
        options: Some(layout),
        name,
        ..
    }) = operator.code
    {
        let mut options = Vec::new();
        for (field, given) in layout
            .fields
            .iter()
            .filter_map(|field| Some((field, operator.options.get(field.name)?)))
        {
            let Some(value) = option(field.kind, given) else {
                inexpressible!("the option {} of {name} cannot be {given:?}", field.name);
            };
            options.push((field.slot, value));
        }
        let slot = if layout.in_second_union { 11 } else { 3 };
        fields.extend([
            (slot, Value::scalar([layout.tag])),
            (slot + 1, Value::Table(options)),
        ]);
    }
    if !operator.custom_options.is_empty() {
        fields.push((5, Value::Vector(operator.custom_options.clone(), 1)));
    }
    fields.extend(
        (!operator.intermediates.is_empty()).then(|| (8, indices(&operator.intermediates))),
    );
    Ok(fields)
}

fn option(kind: FieldKind, given: &Attribute) -> Option<Value> {
    let list = |items: &[Attribute], kind, size| {
        let bytes = |item| {
            if let Value::Scalar(bytes) = option(kind, item)? {
                Some(bytes)
            } else {
                None
            }
        };
        Some(Value::Vector(
            items
                .iter()
                .map(bytes)
                .collect::<Option<Vec<_>>>()?
                .concat(),
            size,
        ))
    };
    Some(match (kind, given) {
        (FieldKind::Bool, &Attribute::Bool(own)) => flag(own),
        (FieldKind::I8, &Attribute::Int(own)) => {
            Value::scalar(i8::try_from(own).ok()?.to_le_bytes())
        }
        (FieldKind::I32, &Attribute::Int(own)) => {
            Value::scalar(i32::try_from(own).ok()?.to_le_bytes())
        }
        (FieldKind::I64, &Attribute::Int(own)) => Value::scalar(own.to_le_bytes()),
        (FieldKind::F32, &Attribute::Float(own)) => Value::scalar(own.to_le_bytes()),
        (FieldKind::Text, Attribute::Text(own)) => text(own),
        (FieldKind::Bytes, Attribute::Bytes(own)) => Value::Vector(own.clone(), 1),
        (FieldKind::Bools, Attribute::List(items)) => list(items, FieldKind::Bool, 1)?,
        (FieldKind::I32s, Attribute::List(items)) => list(items, FieldKind::I32, 4)?,
        (FieldKind::I64s, Attribute::List(items)) => list(items, FieldKind::I64, 8)?,
        (FieldKind::F32s, Attribute::List(items)) => list(items, FieldKind::F32, 4)?,
        _ => return None,
    })
}
