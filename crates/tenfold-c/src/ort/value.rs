//! Tensors, sequences and maps.

use std::ffi::c_void;
use std::sync::Arc;

use tenfold::ir::Type;
use tenfold::onnx::{element_code, element_type};
use tenfold::{DType, Datum, DatumRef, DeclaredSize};

use super::allocator::{Allocator, MemoryInfo};
use super::strings::Strings;
use super::types::{TypeInfo, kind};
use crate::memory::{Memory, byte_count};
use crate::pointers::{In, Out, Unused, item, sizes};
use crate::status::{Result, Status, invalid};

/// Its clones share their elements.
#[derive(Clone)]
pub struct Value(Arc<Content>);

enum Content {
    Tensor(Array),
    /// With the type of its items, which an empty one could not show.
    Sequence(Vec<Value>, Type),
    /// The keys and the values.
    Map([Value; 2]),
    /// An empty optional, or an output before its run.
    Absent,
}

struct Array {
    dtype: DType,
    shape: Vec<usize>,
    /// The same, for a caller to point at.
    signed_shape: Vec<i64>,
    elements: Elements,
}

enum Elements {
    Numbers(Memory),
    Strings(Strings),
}

impl Value {
    pub fn absent() -> Value {
        Value(Arc::new(Content::Absent))
    }

    fn tensor(dtype: DType, shape: Vec<usize>, elements: Elements) -> Value {
        Value(Arc::new(Content::Tensor(Array {
            dtype,
            signed_shape: shape.iter().map(|&size| size as i64).collect(),
            shape,
            elements,
        })))
    }

    /// A run's result, of the type that the model declares.
    pub fn of(datum: Datum, declared: Option<&Type>) -> Result<Value> {
        let inner = match declared {
            Some(Type::Sequence(inner) | Type::Optional(inner)) => Some(&**inner),
            _ => None,
        };
        Ok(match datum {
            Datum::Tensor(tensor) => {
                let (dtype, shape) = (tensor.dtype(), tensor.shape().to_vec());
                let elements = match dtype {
                    DType::String => Elements::Strings(Strings::of(tensor.as_slice()?)),
                    _ => Elements::Numbers(Memory::of(tensor)),
                };
                Value::tensor(dtype, shape, elements)
            }
            Datum::Sequence(items) => {
                let items = items.into_iter().map(|item| Value::of(item, inner));
                let ty = inner.cloned().unwrap_or(Type::Unknown);
                Value(Arc::new(Content::Sequence(
                    items.collect::<Result<_>>()?,
                    ty,
                )))
            }
            Datum::Map(map) => {
                let [keys, values] = map.map(|side| Value::of(side.into(), None));
                Value(Arc::new(Content::Map([keys?, values?])))
            }
            Datum::Optional(Some(value)) => Value::of(*value, inner)?,
            _ => Value::absent(),
        })
    }

    /// As a run's input. A tensor of numbers is not copied.
    pub fn lend(&self) -> Result<DatumRef<'_>> {
        let owned = |value: &Value| Ok(value.lend()?.to_datum());
        Ok(match &*self.0 {
            Content::Tensor(array) => match &array.elements {
                Elements::Numbers(memory) => {
                    DatumRef::from_bytes(array.dtype, &array.shape, memory.bytes())?
                }
                Elements::Strings(strings) => strings.to_tensor(&array.shape)?.into(),
            },
            Content::Sequence(items, _) => {
                Datum::Sequence(items.iter().map(owned).collect::<Result<_>>()?).into()
            }
            Content::Map(sides) => match (owned(&sides[0])?, owned(&sides[1])?) {
                (Datum::Tensor(keys), Datum::Tensor(values)) => {
                    Datum::Map(Box::new([keys, values])).into()
                }
                _ => return Err(not_a_tensor()),
            },
            Content::Absent => Datum::Optional(None).into(),
        })
    }

    /// Copies an output into the caller's tensor.
    pub fn fill(&self, name: &str, output: &Datum) -> Result {
        let array = self.array()?;
        let fits = |tensor: &&tenfold::Tensor| {
            tensor.dtype() == array.dtype && tensor.shape() == array.shape
        };
        let Some(tensor) = output.as_tensor().filter(fits) else {
            return Err(invalid(format!(
                "output {name:?} is {}, and the tensor that was given for it is {}{:?}",
                Type::of_datum(output),
                array.dtype,
                array.shape
            )));
        };
        match &array.elements {
            Elements::Numbers(memory) => memory.write(tensor.bytes())?,
            Elements::Strings(strings) => strings.replace(tensor.as_slice()?),
        }
        Ok(())
    }

    fn array(&self) -> Result<&Array> {
        match &*self.0 {
            Content::Tensor(array) => Ok(array),
            _ => Err(not_a_tensor()),
        }
    }

    fn memory(&self) -> Result<&Memory> {
        match &self.array()?.elements {
            Elements::Numbers(memory) => Ok(memory),
            Elements::Strings(_) => Err(invalid(
                "the tensor holds strings, which have entries of their own",
            )),
        }
    }

    pub fn strings(&self) -> Result<&Strings> {
        match &self.array()?.elements {
            Elements::Strings(strings) => Ok(strings),
            Elements::Numbers(_) => Err(invalid("the tensor holds no strings")),
        }
    }

    /// Its type, without sizes.
    fn ty(&self) -> Type {
        match &*self.0 {
            Content::Tensor(array) => Type::unranked(array.dtype),
            Content::Sequence(_, item) => Type::Sequence(Box::new(item.clone())),
            Content::Map([keys, values]) => Type::Map(
                keys.ty().dtype().unwrap_or(DType::I64),
                Box::new(values.ty()),
            ),
            Content::Absent => Type::Unknown,
        }
    }

    fn info(&self) -> TypeInfo {
        let Ok(array) = self.array() else {
            return TypeInfo::of(&self.ty());
        };
        let sizes = array.shape.iter().copied().map(DeclaredSize::Fixed);
        TypeInfo::of_tensor(array.dtype, Some(sizes.collect()))
    }

    fn parts(&self) -> Result<&[Value]> {
        match &*self.0 {
            Content::Sequence(items, _) => Ok(items),
            Content::Map(sides) => Ok(sides),
            _ => Err(invalid("the value is neither a sequence nor a map")),
        }
    }

    /// The same with elements of its own.
    fn copied(&self) -> Result<Value> {
        Value::of(self.lend()?.to_datum(), Some(&self.ty()))
    }
}

fn not_a_tensor() -> Status {
    invalid("the value is not a tensor")
}

type New = Out<*mut Value>;

pub fn create_tensor(
    _allocator: Unused,
    shape: In<i64>,
    rank: usize,
    element: i32,
    out: New,
) -> Result {
    let dtype = element_type(element).map_err(invalid)?;
    let shape = sizes(shape.array(rank)?)?;
    let elements = match dtype {
        DType::String => Elements::Strings(Strings::empty(&shape)?),
        _ => Elements::Numbers(Memory::zeroed(byte_count(dtype, &shape)?)?),
    };
    out.give(Value::tensor(dtype, shape, elements))
}

/// `owner` is asked only once the tensor is sure to be made, since after a failure the memory is still the caller's.
fn over_memory<Owner: Send + Sync + 'static>(
    (start, room): (*mut u8, usize),
    (shape, element): (&[i64], i32),
    owner: impl FnOnce() -> Owner,
) -> Result<Value> {
    let dtype = element_type(element).map_err(invalid)?;
    if dtype == DType::String {
        return Err(invalid(
            "a tensor of strings cannot lie in the caller's memory",
        ));
    }
    let shape = sizes(shape)?;
    let len = byte_count(dtype, &shape)?;
    let room = if start.is_null() { 0 } else { room };
    if room < len {
        return Err(invalid(format!(
            "{dtype}{shape:?} needs {len} bytes, and {room} were given"
        )));
    }
    // SAFETY: the caller vouches for its memory for as long as the tensor lives.
    let memory = unsafe { Memory::borrowed(start, len, owner()) };
    Ok(Value::tensor(dtype, shape, Elements::Numbers(memory)))
}

pub fn create_over_memory(
    info: In<MemoryInfo>,
    start: *mut u8,
    room: usize,
    shape: In<i64>,
    rank: usize,
    element: i32,
    out: New,
) -> Result {
    info.get()?.require_cpu()?;
    out.give(over_memory(
        (start, room),
        (shape.array(rank)?, element),
        || (),
    )?)
}

/// Gives memory back to the caller's allocator.
struct Deleter(In<Allocator>, *mut c_void);

// SAFETY: the interface lets any thread use an allocator.
unsafe impl Send for Deleter {}
// SAFETY: the same.
unsafe impl Sync for Deleter {}

impl Drop for Deleter {
    fn drop(&mut self) {
        if let Some(allocator) = self.0.optional() {
            // SAFETY: the caller gave both, and vouches for the allocator for as long as the tensor lives.
            unsafe { allocator.free(self.1) }
        }
    }
}

pub fn create_with_deleter(
    allocator: In<Allocator>,
    start: *mut u8,
    room: usize,
    shape: In<i64>,
    rank: usize,
    element: i32,
    out: New,
) -> Result {
    let deleter = || Deleter(allocator, start.cast());
    out.give(over_memory(
        (start, room),
        (shape.array(rank)?, element),
        deleter,
    )?)
}

/// A sequence of items, or a map from keys and values. They are copied, since callers free them at once.
pub fn create_from_parts(parts: In<In<Value>>, count: usize, kind: i32, out: New) -> Result {
    let parts = parts.array(count)?.iter().map(|part| part.get()?.copied());
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let content = match (kind, &parts[..]) {
        (kind::SEQUENCE, [first, others @ ..])
            if others.iter().all(|own| own.ty() == first.ty()) =>
        {
            Content::Sequence(parts.clone(), first.ty())
        }
        (kind::MAP, [keys, values]) if keys.array()?.shape == values.array()?.shape => {
            Content::Map([keys.clone(), values.clone()])
        }
        _ => {
            return Err(invalid(
                "a sequence needs items of one type, and a map two tensors of one shape",
            ));
        }
    };
    out.give(Value(Arc::new(content)))
}

pub fn part_count(value: In<Value>, out: Out<usize>) -> Result {
    out.set(value.get()?.parts()?.len())
}

pub fn part(value: In<Value>, index: i32, _allocator: Unused, out: New) -> Result {
    out.give(item(value.get()?.parts()?, index)?.copied()?)
}

pub fn is_tensor(value: In<Value>, out: Out<i32>) -> Result {
    out.set(matches!(*value.get()?.0, Content::Tensor(_)).into())
}

pub fn is_sparse(_: Unused, out: Out<i32>) -> Result {
    out.set(0)
}

pub fn has_value(value: In<Value>, out: Out<i32>) -> Result {
    out.set((!matches!(*value.get()?.0, Content::Absent)).into())
}

pub fn kind_of(value: In<Value>, out: Out<i32>) -> Result {
    out.set(value.get()?.info().kind)
}

pub fn info(value: In<Value>, out: Out<*mut TypeInfo>) -> Result {
    out.give(value.get()?.info())
}

pub fn tensor_info(value: In<Value>, out: Out<*mut TypeInfo>) -> Result {
    value.get()?.array()?;
    info(value, out)
}

pub fn element_and_shape(
    value: In<Value>,
    element: Out<i32>,
    shape: Out<*const i64>,
    rank: Out<usize>,
) -> Result {
    let array = value.get()?.array()?;
    element.set(element_code(array.dtype))?;
    shape.set(
        array
            .signed_shape
            .first()
            .map_or(std::ptr::null(), |_| array.signed_shape.as_ptr()),
    )?;
    rank.set(array.shape.len())
}

/// Some bindings ask this of every tensor before they look at its type, so one of strings gives an address with nothing there.
pub fn data(value: In<Value>, out: Out<*mut u8>) -> Result {
    out.set(match &value.get()?.array()?.elements {
        Elements::Numbers(memory) => memory.start(),
        Elements::Strings(_) => std::ptr::dangling_mut::<u64>().cast(),
    })
}

pub fn size_in_bytes(value: In<Value>, out: Out<usize>) -> Result {
    out.set(value.get()?.memory()?.bytes().len())
}

pub fn element_at(value: In<Value>, indices: In<i64>, rank: usize, out: Out<*mut u8>) -> Result {
    let value = value.get()?;
    let Array { dtype, shape, .. } = value.array()?;
    let indices = sizes(indices.array(rank)?)?;
    let is_inside =
        rank == shape.len() && indices.iter().zip(shape).all(|(index, size)| index < size);
    let Some(size) = dtype.size().filter(|_| is_inside) else {
        return Err(invalid(format!(
            "{dtype}{shape:?} has no address for {indices:?}"
        )));
    };
    let position = indices
        .iter()
        .zip(shape)
        .fold(0, |outer, (index, size)| outer * size + index);
    out.set(value.memory()?.start().wrapping_add(position * size))
}
