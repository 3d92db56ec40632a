//! From the structs of a file to its tables.

use tenfold_ir::Attribute;

use super::slots::*;
use super::tables::{Head, Offset, Tables, Value};
use super::*;
use crate::WriteError;
use crate::error::inexpressible;

type Result<T> = std::result::Result<T, WriteError>;

/// How a buffer's table refers to its bytes.
#[derive(Clone, Copy)]
pub enum Storage {
    /// As a vector of the flatbuffer.
    Inside,
    /// By their position and size in the file, which may be past 2 GB.
    Outside,
}

/// The operators that a file uses, each with its version.
type Codes<'m> = Vec<(&'m Code, i32)>;

/// The tables, with a field to fill in for each buffer that is not empty.
pub fn serialize(model: &Model, storage: Storage) -> Result<Head> {
    let mut out = Tables::default();
    let mut codes = Codes::new();
    let buffers = out.each(&model.buffers, |out, bytes| buffer(out, bytes, storage))?;
    let subgraphs = out.each(&model.subgraphs, |out, own| {
        subgraph(out, own, model.dialect, &mut codes)
    })?;
    let fields = [
        (
            model::VERSION,
            Value::Index(model.dialect.schema_version() as usize),
        ),
        (model::OPERATOR_CODES, out.each(codes, code)?),
        (model::SUBGRAPHS, subgraphs),
        (model::DESCRIPTION, out.text(&model.description)?),
        (model::BUFFERS, buffers),
        (model::METADATA, out.each(&model.metadata, named)?),
        (model::SIGNATURES, out.each(&model.signatures, signature)?),
    ];
    let root = out.table(&fields)?;
    Ok(out.finish(root, model.dialect.identifier()))
}

fn buffer(out: &mut Tables, bytes: &FileBytes, storage: Storage) -> Result<Offset> {
    match storage {
        _ if bytes.is_empty() => out.table(&[]),
        Storage::Inside => out.table(&[(buffer::DATA, Value::LaterOffset)]),
        Storage::Outside => out.table(&[
            (buffer::OFFSET, Value::LaterPosition),
            (buffer::SIZE, Value::I64(bytes.len() as i64)),
        ]),
    }
}

fn named(out: &mut Tables, (name, index): &(String, usize)) -> Result<Offset> {
    let name = out.text(name)?;
    out.table(&[(named::NAME, name), (named::INDEX, Value::Index(*index))])
}

fn signature(out: &mut Tables, (signature, subgraph): &(Signature, usize)) -> Result<Offset> {
    let fields = [
        (signature::INPUTS, out.each(&signature.inputs, named)?),
        (signature::OUTPUTS, out.each(&signature.outputs, named)?),
        (signature::KEY, out.text(&signature.key)?),
        (signature::SUBGRAPH, Value::Index(*subgraph)),
    ];
    out.table(&fields)
}

fn code(out: &mut Tables, (code, version): (&Code, i32)) -> Result<Offset> {
    let mut fields = vec![(code::VERSION, Value::I32(version))];
    let number = match code {
        Code::Builtin(builtin) => builtin.code,
        Code::Custom(name) => {
            fields.push((code::CUSTOM_CODE, out.text(name)?));
            CUSTOM_CODE
        }
    };
    // Old runtimes read the short field, whose greatest value stands for any later operator.
    let short = number.min(i8::MAX.into()) as i8;
    fields.push((code::CODE, Value::I32(number)));
    fields.push((code::SHORT_CODE, Value::I8(short)));
    out.table(&fields)
}

fn subgraph<'m>(
    out: &mut Tables,
    subgraph: &'m Subgraph,
    dialect: Dialect,
    codes: &mut Codes<'m>,
) -> Result<Offset> {
    let tensors = out.each(&subgraph.tensors, |out, own| tensor(out, own, dialect))?;
    let operators = out.each(&subgraph.operators, |out, own| operator(out, own, codes))?;
    let fields = [
        (subgraph::TENSORS, tensors),
        (subgraph::INPUTS, out.indices(&subgraph.inputs)?),
        (subgraph::OUTPUTS, out.indices(&subgraph.outputs)?),
        (subgraph::OPERATORS, operators),
        (subgraph::NAME, out.text(&subgraph.name)?),
    ];
    out.table(&fields)
}

fn tensor(out: &mut Tables, tensor: &Tensor, dialect: Dialect) -> Result<Offset> {
    let Some(element) = tensor.element.code(dialect) else {
        inexpressible!(
            "{dialect} has no element type for the tensor {:?}",
            tensor.name
        );
    };
    let mut fields = vec![
        (tensor::TYPE, Value::I8(element)),
        (tensor::IS_VARIABLE, Value::Bool(tensor.is_variable)),
        (tensor::HAS_RANK, Value::Bool(tensor.has_rank)),
        (tensor::SHAPE, out.vector(&tensor.shape)?),
        (tensor::BUFFER, Value::Index(tensor.buffer)),
        (tensor::NAME, out.text(&tensor.name)?),
    ];
    if let Some(table) = quantization(out, tensor, dialect)? {
        fields.push((tensor::QUANTIZATION, Value::At(table)));
    }
    if let Some(own) = &tensor.sparsity {
        fields.push((tensor::SPARSITY, Value::At(sparsity(out, own)?)));
    }
    if !tensor.shape_signature.is_empty() {
        fields.push((
            tensor::SHAPE_SIGNATURE,
            out.vector(&tensor.shape_signature)?,
        ));
    }
    out.table(&fields)
}

fn quantization(out: &mut Tables, tensor: &Tensor, dialect: Dialect) -> Result<Option<Offset>> {
    if let Some(own) = &tensor.blocks {
        let zero_points = own.zero_points.map_or(Value::I32(-1), Value::Index);
        let details = out.table(&[
            (blocks::SCALES, Value::Index(own.scales)),
            (blocks::ZERO_POINTS, zero_points),
            (blocks::SIZE, Value::Index(own.size)),
        ])?;
        let fields = union(quantization::DETAILS, dialect.blocks_tag(), details);
        return out.table(&fields).map(Some);
    }
    // Ranges and scales share one axis, of which a single scale has no need.
    let axis = match (&tensor.ranges, &tensor.quantization) {
        (None, None) => return Ok(None),
        (Some(ranges), Some(own)) if own.scales.len() == 1 => ranges.axis,
        (Some(ranges), None) => ranges.axis,
        (_, Some(own)) => own.axis,
    };
    let mut fields = vec![(quantization::AXIS, Value::Index(axis))];
    if let Some(ranges) = &tensor.ranges {
        fields.push((quantization::MIN, out.vector(&ranges.min)?));
        fields.push((quantization::MAX, out.vector(&ranges.max)?));
    }
    if let Some(own) = &tensor.quantization {
        fields.push((quantization::SCALES, out.vector(&own.scales)?));
        fields.push((quantization::ZERO_POINTS, out.vector(&own.zero_points)?));
    }
    out.table(&fields).map(Some)
}

fn sparsity(out: &mut Tables, sparsity: &Sparsity) -> Result<Offset> {
    let fields = [
        (
            sparsity::TRAVERSAL_ORDER,
            out.vector(&sparsity.traversal_order)?,
        ),
        (sparsity::BLOCK_MAP, out.vector(&sparsity.block_map)?),
        (sparsity::LEVELS, out.each(&sparsity.levels, level)?),
    ];
    out.table(&fields)
}

fn level(out: &mut Tables, level: &Level) -> Result<Offset> {
    let (segments, indices) = match level {
        Level::Dense(size) => return out.table(&[(level::DENSE_SIZE, Value::I32(*size))]),
        Level::Compressed { segments, indices } => (segments, indices),
    };
    let mut fields = vec![(level::IS_COMPRESSED, Value::Bool(true))];
    for (slot, list) in [(level::SEGMENTS, segments), (level::INDICES, indices)] {
        let (tag, values) = if let Some(bytes) = narrowed::<u8>(list) {
            (index_list::U8_TAG, out.vector(&bytes)?)
        } else if let Some(shorts) = narrowed::<u16>(list) {
            (index_list::U16_TAG, out.vector(&shorts)?)
        } else {
            (index_list::I32_TAG, out.vector(list)?)
        };
        let table = out.table(&[(index_list::VALUES, values)])?;
        fields.extend(union(slot, tag, table));
    }
    out.table(&fields)
}

fn narrowed<T: TryFrom<i32>>(list: &[i32]) -> Option<Vec<T>> {
    list.iter().map(|&value| value.try_into().ok()).collect()
}

fn union(slot: usize, tag: u8, table: Offset) -> [(usize, Value); 2] {
    [(slot, Value::U8(tag)), (slot + 1, Value::At(table))]
}

fn operator<'m>(out: &mut Tables, operator: &'m Operator, codes: &mut Codes<'m>) -> Result<Offset> {
    let code = (&operator.code, operator.version);
    let code = codes
        .iter()
        .position(|listed| *listed == code)
        .unwrap_or_else(|| {
            codes.push(code);
            codes.len() - 1
        });
    let input = |input: &Option<usize>| input.map_or(-1, |index| index as i32);
    let inputs: Vec<_> = operator.inputs.iter().map(input).collect();
    let mut fields = vec![
        (operator::CODE, Value::Index(code)),
        (operator::INPUTS, out.vector(&inputs)?),
        (operator::OUTPUTS, out.indices(&operator.outputs)?),
    ];
    if let Code::Builtin(builtin) = operator.code
        && let Some(layout) = builtin.options
    {
        let table = options(out, operator, layout)?;
        fields.extend(union(layout.union_slot(), layout.tag, table));
    }
    if !operator.custom_options.is_empty() {
        fields.push((
            operator::CUSTOM_OPTIONS,
            out.vector(&operator.custom_options)?,
        ));
    }
    if !operator.intermediates.is_empty() {
        fields.push((
            operator::INTERMEDIATES,
            out.indices(&operator.intermediates)?,
        ));
    }
    out.table(&fields)
}

fn options(out: &mut Tables, operator: &Operator, layout: &OptionTable) -> Result<Offset> {
    let mut fields = Vec::new();
    for field in layout.fields {
        let Some(given) = operator.options.get(field.name) else {
            continue;
        };
        let Some(value) = option(out, field.kind, given) else {
            inexpressible!(
                "the option {} of {} cannot be {given:?}",
                field.name,
                operator.code.name()
            );
        };
        fields.push((field.slot, value?));
    }
    out.table(&fields)
}

/// `None` says that the attribute is not of the field's kind.
fn option(out: &mut Tables, kind: FieldKind, given: &Attribute) -> Option<Result<Value>> {
    fn integer<T: TryFrom<i64>>(given: &Attribute) -> Option<T> {
        match *given {
            Attribute::Int(integer) => integer.try_into().ok(),
            _ => None,
        }
    }
    fn list<T>(given: &Attribute, item: fn(&Attribute) -> Option<T>) -> Option<Vec<T>> {
        match given {
            Attribute::List(items) => items.iter().map(item).collect(),
            _ => None,
        }
    }
    let flag = |given: &Attribute| match *given {
        Attribute::Bool(flag) => Some(flag),
        _ => None,
    };
    let float = |given: &Attribute| match *given {
        Attribute::Float(float) => Some(float),
        _ => None,
    };
    Some(match (kind, given) {
        (FieldKind::Bool, _) => Ok(Value::Bool(flag(given)?)),
        (FieldKind::I8, _) => Ok(Value::I8(integer(given)?)),
        (FieldKind::I32, _) => Ok(Value::I32(integer(given)?)),
        (FieldKind::I64, _) => Ok(Value::I64(integer(given)?)),
        (FieldKind::F32, _) => Ok(Value::F32(float(given)?)),
        (FieldKind::Bools, _) => out.vector(&list(given, flag)?),
        (FieldKind::I32s, _) => out.vector(&list(given, integer::<i32>)?),
        (FieldKind::I64s, _) => out.vector(&list(given, integer::<i64>)?),
        (FieldKind::F32s, _) => out.vector(&list(given, float)?),
        (FieldKind::Text, Attribute::Text(text)) => out.text(text),
        (FieldKind::Bytes, Attribute::Bytes(bytes)) => out.vector(bytes),
        (FieldKind::Text | FieldKind::Bytes, _) => return None,
    })
}
