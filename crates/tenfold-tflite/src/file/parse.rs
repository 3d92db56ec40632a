//! From bytes to the structs of a file.

use tenfold_ir::{Attribute, Quantization};

use super::flatbuffer::{Flatbuffer, Table};
use super::slots::*;
use super::*;
use crate::ReadError;
use crate::error::refuse;

type Result<T> = std::result::Result<T, ReadError>;

/// The size of a reference to a table.
const OFFSET_BYTES: usize = size_of::<u32>();

pub fn parse(bytes: &FileBytes) -> Result<Model> {
    let Some(dialect) = Dialect::of(bytes) else {
        refuse!("this is not a TFLite or Circle model")
    };
    let flatbuffer = Flatbuffer::new(bytes);
    let root = flatbuffer.root()?;
    let version = root.scalar::<u32>(model::VERSION)?;
    if dialect == Dialect::Tflite && version != dialect.schema_version() {
        refuse!("the file has schema version {version}, and tenfold reads version 3");
    }
    let mut parser = Parser {
        bytes,
        flatbuffer: &flatbuffer,
        dialect,
        codes: Vec::new(),
        buffers: 0,
    };
    parser.codes = root.each(model::OPERATOR_CODES, "operator code", |table| {
        parser.code(table)
    })?;
    let mut buffers = root.each(model::BUFFERS, "buffer", |table| {
        parser.stored(table, buffer::DATA, buffer::OFFSET)
    })?;
    if buffers.is_empty() {
        buffers.push(FileBytes::default());
    }
    parser.buffers = buffers.len();
    let subgraphs = root.each(model::SUBGRAPHS, "subgraph", |table| parser.subgraph(table))?;
    let entry = |table: Table<'_>| {
        Ok((
            table.text(named::NAME)?,
            index(table.scalar(named::INDEX)?, buffers.len(), "buffer")?,
        ))
    };
    Ok(Model {
        dialect,
        description: root.text(model::DESCRIPTION)?,
        metadata: root.each(model::METADATA, "metadata entry", entry)?,
        signatures: root.each(model::SIGNATURES, "signature", |table| {
            signature(table, &subgraphs)
        })?,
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

/// An index of -1 stands for none.
fn optional_tensor(tensor: i32, count: usize) -> Result<Option<usize>> {
    let given = (tensor != -1).then(|| index(tensor, count, "tensor"));
    given.transpose()
}

fn tensor_indices(table: Table<'_>, slot: usize, count: usize) -> Result<Vec<usize>> {
    table
        .vector(slot)?
        .into_iter()
        .map(|tensor| index(tensor, count, "tensor"))
        .collect()
}

fn signature(table: Table<'_>, subgraphs: &[Subgraph]) -> Result<(Signature, usize)> {
    let subgraph = index(
        table.scalar(signature::SUBGRAPH)?,
        subgraphs.len(),
        "subgraph",
    )?;
    let tensors = subgraphs[subgraph].tensors.len();
    let name = |table: Table<'_>| {
        Ok((
            table.text(named::NAME)?,
            index(table.scalar(named::INDEX)?, tensors, "tensor")?,
        ))
    };
    let inputs = table.each(signature::INPUTS, "input", name)?;
    let outputs = table.each(signature::OUTPUTS, "output", name)?;
    Ok((
        Signature {
            key: table.text(signature::KEY)?,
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
        let short = i32::from(table.scalar::<i8>(code::SHORT_CODE)?);
        let long = table.scalar::<i32>(code::CODE)?;
        let number = if self.dialect == Dialect::Circle && short < 0 {
            short
        } else {
            short.max(long)
        };
        let code = match Builtin::with_code(number) {
            _ if number == CUSTOM_CODE => Code::Custom(table.text(code::CUSTOM_CODE)?),
            Some(builtin) if number >= 0 || self.dialect == Dialect::Circle => {
                Code::Builtin(builtin)
            }
            _ => refuse!("tenfold knows no builtin operator with code {number}"),
        };
        Ok((code, table.scalar_or(code::VERSION, 1)?))
    }

    /// The bytes in a slot, or else those after the flatbuffer whose offset and size lie from `offset_slot` on.
    fn stored(&self, table: Table<'_>, slot: usize, offset_slot: usize) -> Result<FileBytes> {
        let number = |slot| {
            table
                .scalar::<u64>(slot)
                .map(|number| usize::try_from(number).unwrap_or(usize::MAX))
        };
        let mut range = table.items(slot, 1)?;
        let offset = number(offset_slot)?;
        if range.is_empty() && offset > 1 {
            range = self.flatbuffer.range(offset, number(offset_slot + 1)?)?;
            self.flatbuffer.spend(range.len())?;
        }
        Ok(self.bytes.slice(range).unwrap_or_default())
    }

    fn subgraph(&self, table: Table<'_>) -> Result<Subgraph> {
        let count = table.items(subgraph::TENSORS, OFFSET_BYTES)?.len() / OFFSET_BYTES;
        let tensors = table.each(subgraph::TENSORS, "tensor", |own| self.tensor(own, count))?;
        Ok(Subgraph {
            name: table.text(subgraph::NAME)?,
            inputs: tensor_indices(table, subgraph::INPUTS, tensors.len())?,
            outputs: tensor_indices(table, subgraph::OUTPUTS, tensors.len())?,
            operators: table.each(subgraph::OPERATORS, "operator", |table| {
                self.operator(table, tensors.len())
            })?,
            tensors,
        })
    }

    fn tensor(&self, table: Table<'_>, tensors: usize) -> Result<Tensor> {
        let code = table.scalar::<i8>(tensor::TYPE)?;
        let Some(element) = Element::from_code(code.into(), self.dialect) else {
            refuse!("tenfold knows no element type with code {code}")
        };
        match self.dialect {
            Dialect::Tflite if table.scalar::<u32>(tensor::STORAGE)? != 0 => {
                refuse!("tenfold reads no data from other files")
            }
            Dialect::Circle if table.flag(tensor::STORAGE)? => {
                refuse!("tenfold reads no compressed data")
            }
            _ => {}
        }
        let parameters = table.table(tensor::QUANTIZATION)?;
        let blocks = parameters.map_or(Ok(None), |own| self.blocks(own, tensors))?;
        Ok(Tensor {
            name: table.text(tensor::NAME)?,
            element,
            shape: table.vector(tensor::SHAPE)?,
            shape_signature: table.vector(tensor::SHAPE_SIGNATURE)?,
            has_rank: table.flag(tensor::HAS_RANK)?,
            buffer: index(table.scalar(tensor::BUFFER)?, self.buffers, "buffer")?,
            quantization: parameters
                .filter(|_| blocks.is_none())
                .map_or(Ok(None), quantization)?,
            blocks,
            ranges: parameters.map_or(Ok(None), ranges)?,
            sparsity: table.table(tensor::SPARSITY)?.map(sparsity).transpose()?,
            is_variable: table.flag(tensor::IS_VARIABLE)?,
        })
    }

    fn blocks(&self, parameters: Table<'_>, tensors: usize) -> Result<Option<Blocks>> {
        let tag = parameters.scalar::<u8>(quantization::DETAILS)?;
        if tag == 0 {
            return Ok(None);
        }
        let details = parameters.table(quantization::DETAILS + 1)?;
        let Some(table) = details.filter(|_| tag == self.dialect.blocks_tag()) else {
            let kind = match (tag, self.dialect) {
                (2, Dialect::Circle) => "MX",
                (3, Dialect::Tflite) => "multi-axis",
                _ => "custom",
            };
            refuse!(
                "tenfold reads quantization per tensor, per channel and in blocks, not {kind} quantization"
            )
        };
        let size @ 1.. = table.scalar::<i32>(blocks::SIZE)? else {
            refuse!("its blocks must have a positive size")
        };
        Ok(Some(Blocks {
            scales: index(table.scalar(blocks::SCALES)?, tensors, "tensor")?,
            zero_points: optional_tensor(table.scalar(blocks::ZERO_POINTS)?, tensors)?,
            size: size as usize,
        }))
    }

    fn operator(&self, table: Table<'_>, tensors: usize) -> Result<Operator> {
        let (code, version) = &self.codes[index(
            table.scalar(operator::CODE)?,
            self.codes.len(),
            "operator code",
        )?];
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
                .vector(operator::INPUTS)?
                .into_iter()
                .map(|tensor| optional_tensor(tensor, tensors))
                .collect::<Result<_>>()?,
            outputs: tensor_indices(table, operator::OUTPUTS, tensors)?,
            intermediates: tensor_indices(table, operator::INTERMEDIATES, tensors)?,
            options,
            custom_options: self
                .stored(
                    table,
                    operator::CUSTOM_OPTIONS,
                    operator::CUSTOM_OPTIONS_OFFSET,
                )?
                .to_vec(),
        })
    }
}

fn quantization(table: Table<'_>) -> Result<Option<Quantization>> {
    let scales = table.vector::<f32>(quantization::SCALES)?;
    let mut zero_points = table.vector::<i64>(quantization::ZERO_POINTS)?;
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
        table.scalar::<u32>(quantization::AXIS)? as usize
    };
    Ok(Some(Quantization {
        scales,
        zero_points,
        axis,
    }))
}

fn ranges(table: Table<'_>) -> Result<Option<Ranges>> {
    let ranges = Ranges {
        min: table.vector(quantization::MIN)?,
        max: table.vector(quantization::MAX)?,
        axis: table.scalar::<u32>(quantization::AXIS)? as usize,
    };
    Ok(Some(ranges).filter(|ranges| !ranges.min.is_empty() || !ranges.max.is_empty()))
}

fn sparsity(table: Table<'_>) -> Result<Sparsity> {
    Ok(Sparsity {
        levels: table.each(sparsity::LEVELS, "sparse level", level)?,
        traversal_order: table.vector(sparsity::TRAVERSAL_ORDER)?,
        block_map: table.vector(sparsity::BLOCK_MAP)?,
    })
}

fn level(table: Table<'_>) -> Result<Level> {
    if !table.flag(level::IS_COMPRESSED)? {
        return Ok(Level::Dense(table.scalar(level::DENSE_SIZE)?));
    }
    Ok(Level::Compressed {
        segments: index_list(table, level::SEGMENTS)?,
        indices: index_list(table, level::INDICES)?,
    })
}

fn index_list(level: Table<'_>, slot: usize) -> Result<Vec<i32>> {
    use index_list::*;
    match (level.scalar(slot)?, level.table(slot + 1)?) {
        (I32_TAG, Some(list)) => list.vector(VALUES),
        (U16_TAG, Some(list)) => Ok(list
            .vector::<u16>(VALUES)?
            .into_iter()
            .map(i32::from)
            .collect()),
        (U8_TAG, Some(list)) => Ok(list
            .vector::<u8>(VALUES)?
            .into_iter()
            .map(i32::from)
            .collect()),
        _ => refuse!("it has no segments or no indices"),
    }
}

fn options(operator: Table<'_>, layout: &OptionTable) -> Result<Options> {
    let slot = layout.union_slot();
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
