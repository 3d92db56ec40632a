//! From bytes to the structs of a file.

use tenfold_ir::{Attribute, Quantization};

use super::flatbuffer::{Flatbuffer, Table};
use super::*;
use crate::ReadError;
use crate::error::refuse;

type Result<T> = std::result::Result<T, ReadError>;

pub fn parse(bytes: &FileBytes) -> Result<Model> {
    let Some(dialect) = Dialect::of(bytes) else {
        refuse!("this is not a TFLite or Circle model")
    };
    let flatbuffer = Flatbuffer::new(bytes);
    let root = flatbuffer.root()?;
    let version = root.scalar::<u32>(0)?;
    if dialect == Dialect::Tflite && version != 3 {
        refuse!("the file has schema version {version}, and tenfold reads version 3");
    }
    let mut parser = Parser {
        bytes,
        flatbuffer: &flatbuffer,
        dialect,
        codes: Vec::new(),
        buffers: 0,
    };
    parser.codes = root.each(1, "operator code", |table| parser.code(table))?;
    let mut buffers = root.each(4, "buffer", |table| parser.stored(table, 0, 1))?;
    if buffers.is_empty() {
        buffers.push(FileBytes::default());
    }
    parser.buffers = buffers.len();
    let subgraphs = root.each(2, "subgraph", |table| parser.subgraph(table))?;
    let entry = |table: Table<'_>| {
        Ok((
            table.text(0)?,
            index(table.scalar(1)?, buffers.len(), "buffer")?,
        ))
    };
    Ok(Model {
        dialect,
        description: root.text(3)?,
        metadata: root.each(6, "metadata entry", entry)?,
        signatures: root.each(7, "signature", |table| signature(table, &subgraphs))?,
        archive: archive::detach(bytes).unwrap_or_default(),
        subgraphs,
        buffers,
    })
}

fn index(index: i32, count: usize, what: &str) -> Result<usize> {
    match usize::try_from(index) {
        Ok(index) if index < count => Ok(index),
        _ => refuse!("there is no {what} {index}, only {count} of them"),
    }
}

fn tensor_indices(table: Table<'_>, slot: usize, count: usize) -> Result<Vec<usize>> {
    table
        .vector(slot)?
        .into_iter()
        .map(|tensor| index(tensor, count, "tensor"))
        .collect()
}

fn signature(table: Table<'_>, subgraphs: &[Subgraph]) -> Result<(Signature, usize)> {
    let subgraph = index(table.scalar(4)?, subgraphs.len(), "subgraph")?;
    let tensors = subgraphs[subgraph].tensors.len();
    let name = |table: Table<'_>| Ok((table.text(0)?, index(table.scalar(1)?, tensors, "tensor")?));
    let (inputs, outputs) = (
        table.each(0, "input", name)?,
        table.each(1, "output", name)?,
    );
    Ok((
        Signature {
            key: table.text(2)?,
            inputs,
            outputs,
        },
        subgraph,
    ))
}

struct Parser<'a> {
    bytes: &'a FileBytes,
    flatbuffer: &'a Flatbuffer<'a>,
    dialect: Dialect,
    /// With their versions.
    codes: Vec<(Code, i32)>,
    buffers: usize,
}

impl Parser<'_> {
    fn code(&self, table: Table<'_>) -> Result<(Code, i32)> {
        let (short, long) = (i32::from(table.scalar::<i8>(0)?), table.scalar::<i32>(3)?);
        let number = if self.dialect == Dialect::Circle && short < 0 {
            short
        } else {
            short.max(long)
        };
        let code = match Builtin::with_code(number) {
            _ if number == CUSTOM_CODE => Code::Custom(table.text(1)?),
            Some(builtin) if number >= 0 || self.dialect == Dialect::Circle => {
                Code::Builtin(builtin)
            }
            _ => refuse!("tenfold knows no builtin operator with code {number}"),
        };
        Ok((code, table.scalar_or(2, 1)?))
    }

    /// The bytes in a slot, or else those after the flatbuffer whose offset and size lie from `offset_slot` on.
    fn stored(&self, table: Table<'_>, slot: usize, offset_slot: usize) -> Result<FileBytes> {
        let number = |slot| {
            table
                .scalar::<u64>(slot)
                .map(|number| usize::try_from(number).unwrap_or(usize::MAX))
        };
        let (mut range, offset) = (table.items(slot, 1)?, number(offset_slot)?);
        if range.is_empty() && offset > 1 {
            range = self.flatbuffer.range(offset, number(offset_slot + 1)?)?;
            self.flatbuffer.spend(range.len())?;
        }
        Ok(self.bytes.slice(range).unwrap_or_default())
    }

    fn subgraph(&self, table: Table<'_>) -> Result<Subgraph> {
        let tensors = table.each(0, "tensor", |table| self.tensor(table))?;
        Ok(Subgraph {
            name: table.text(4)?,
            inputs: tensor_indices(table, 1, tensors.len())?,
            outputs: tensor_indices(table, 2, tensors.len())?,
            operators: table.each(3, "operator", |table| self.operator(table, tensors.len()))?,
            tensors,
        })
    }

    fn tensor(&self, table: Table<'_>) -> Result<Tensor> {
        let code = table.scalar::<i8>(1)?;
        let Some(element) = Element::from_code(code.into(), self.dialect) else {
            refuse!("tenfold knows no element type with code {code}")
        };
        match self.dialect {
            Dialect::Tflite if table.scalar::<u32>(10)? != 0 => {
                refuse!("tenfold reads no data from other files")
            }
            Dialect::Circle if table.flag(10)? => refuse!("tenfold reads no compressed data"),
            _ => {}
        }
        Ok(Tensor {
            name: table.text(3)?,
            element,
            shape: table.vector(0)?,
            shape_signature: table.vector(7)?,
            has_rank: table.flag(8)?,
            buffer: index(table.scalar(2)?, self.buffers, "buffer")?,
            quantization: table.table(4)?.map(quantization).transpose()?.flatten(),
            ranges: table.table(4)?.map(ranges).transpose()?.flatten(),
            sparsity: table.table(6)?.map(sparsity).transpose()?,
            is_variable: table.flag(5)?,
        })
    }

    fn operator(&self, table: Table<'_>, tensors: usize) -> Result<Operator> {
        let (code, version) =
            &self.codes[index(table.scalar(0)?, self.codes.len(), "operator code")?];
        let input = |tensor: i32| {
            (tensor != -1)
                .then(|| index(tensor, tensors, "tensor"))
                .transpose()
        };
        let options = match code {
            Code::Builtin(Builtin {
                options: Some(layout),
                ..
            }) => options(table, layout)?,
            _ => Options::new(),
        };
        self.flatbuffer.spend(code.name().len())?;
        Ok(Operator {
            code: code.clone(),
            version: *version,
            inputs: table
                .vector(1)?
                .into_iter()
                .map(input)
                .collect::<Result<_>>()?,
            outputs: tensor_indices(table, 2, tensors)?,
            intermediates: tensor_indices(table, 8, tensors)?,
            options,
            custom_options: self.stored(table, 5, 9)?.to_vec(),
        })
    }
}

fn quantization(table: Table<'_>) -> Result<Option<Quantization>> {
    if table.flag(4)? {
        refuse!("tenfold reads quantization per tensor and per channel, not custom or blockwise");
    }
    let (scales, mut zero_points) = (table.vector::<f32>(2)?, table.vector::<i64>(3)?);
    if scales.is_empty() {
        return Ok(None);
    }
    if let [shared] = zero_points[..] {
        zero_points.resize(scales.len(), shared);
    }
    if zero_points.len() != scales.len() {
        refuse!(
            "it has {} scales, but {} zero points",
            scales.len(),
            zero_points.len()
        );
    }
    let axis = if scales.len() == 1 {
        0
    } else {
        table.scalar::<u32>(6)? as usize
    };
    Ok(Some(Quantization {
        scales,
        zero_points,
        axis,
    }))
}

fn ranges(table: Table<'_>) -> Result<Option<Ranges>> {
    let ranges = Ranges {
        min: table.vector(0)?,
        max: table.vector(1)?,
        axis: table.scalar::<u32>(6)? as usize,
    };
    Ok(Some(ranges).filter(|ranges| !ranges.min.is_empty() || !ranges.max.is_empty()))
}

fn sparsity(table: Table<'_>) -> Result<Sparsity> {
    let integers =
        |level: Table<'_>, slot: usize| match (level.scalar::<u8>(slot)?, level.table(slot + 1)?) {
            (1, Some(list)) => list.vector::<i32>(0),
            (2, Some(list)) => Ok(list.vector::<u16>(0)?.into_iter().map(i32::from).collect()),
            (3, Some(list)) => Ok(list.vector::<u8>(0)?.into_iter().map(i32::from).collect()),
            _ => refuse!("it has no segments or no indices"),
        };
    let levels = table.each(2, "sparse level", |level| {
        Ok(match level.flag(0)? {
            false => Level::Dense(level.scalar(1)?),
            true => Level::Compressed {
                segments: integers(level, 2)?,
                indices: integers(level, 4)?,
            },
        })
    })?;
    Ok(Sparsity {
        traversal_order: table.vector(0)?,
        block_map: table.vector(1)?,
        levels,
    })
}

fn options(operator: Table<'_>, layout: &OptionTable) -> Result<Options> {
    let slot = if layout.in_second_union { 11 } else { 3 };
    let table = if operator.scalar::<u8>(slot)? == layout.tag {
        operator.table(slot + 1)?
    } else {
        None
    };
    let mut options = Options::new();
    for field in layout.fields {
        let value = match (table.filter(|table| table.has(field.slot)), field.kind) {
            (Some(table), _) => option(table, field)?,
            // Without any table, runtimes take zeros and not the defaults.
            (None, FieldKind::Bool) => Attribute::Bool(table.is_some() && field.default != 0),
            (None, FieldKind::I8 | FieldKind::I32 | FieldKind::I64) => {
                Attribute::Int(table.map_or(0, |_| field.default))
            }
            (None, FieldKind::F32) => Attribute::Float(0.0),
            (None, _) => continue,
        };
        options.insert(field.name.into(), value);
    }
    Ok(options)
}

fn option(table: Table<'_>, &Field { slot, kind, .. }: &Field) -> Result<Attribute> {
    fn list<T>(items: Vec<T>, item: fn(T) -> Attribute) -> Attribute {
        Attribute::List(items.into_iter().map(item).collect())
    }
    Ok(match kind {
        FieldKind::Bool => Attribute::Bool(table.flag(slot)?),
        FieldKind::I8 => Attribute::Int(table.scalar::<i8>(slot)?.into()),
        FieldKind::I32 => Attribute::Int(table.scalar::<i32>(slot)?.into()),
        FieldKind::I64 => Attribute::Int(table.scalar(slot)?),
        FieldKind::F32 => Attribute::Float(table.scalar(slot)?),
        FieldKind::Text => Attribute::Text(table.text(slot)?),
        FieldKind::Bytes => Attribute::Bytes(table.vector(slot)?),
        FieldKind::Bools => list(table.vector(slot)?, |byte: u8| Attribute::Bool(byte != 0)),
        FieldKind::I32s => list(table.vector(slot)?, |integer: i32| {
            Attribute::Int(integer.into())
        }),
        FieldKind::I64s => list(table.vector(slot)?, Attribute::Int),
        FieldKind::F32s => list(table.vector(slot)?, Attribute::Float),
    })
}
