//! Descriptions of the types of ports and values.

use std::ffi::{CString, c_char};
use std::ptr;

use tenfold::ir::Type;
use tenfold::onnx::element_code;
use tenfold::{DType, DeclaredSize, Port};

use crate::pointers::{In, Mut, Out, Text, c_string};
use crate::status::{Result, invalid};

/// `ONNXType`.
pub mod kind {
    pub const UNKNOWN: i32 = 0;
    pub const TENSOR: i32 = 1;
    pub const SEQUENCE: i32 = 2;
    pub const MAP: i32 = 3;
    pub const OPTIONAL: i32 = 6;
}

/// It also serves as the interface's separate descriptions of a tensor, a sequence, a map and an optional.
#[derive(Clone, Default)]
pub struct TypeInfo {
    pub kind: i32,
    /// ONNX's number for the type of a tensor's elements, or of a map's keys.
    element: i32,
    /// A size that may change is -1.
    sizes: Option<Vec<i64>>,
    names: Vec<CString>,
    inner: Option<Box<TypeInfo>>,
}

impl TypeInfo {
    pub fn of_port(port: &Port) -> TypeInfo {
        match port.ty.dtype() {
            Some(dtype) => TypeInfo::of_tensor(dtype, port.sizes()),
            None => TypeInfo::of(&port.ty),
        }
    }

    pub fn of(ty: &Type) -> TypeInfo {
        let around = |kind, inner: &Type| TypeInfo {
            kind,
            inner: Some(Box::new(TypeInfo::of(inner))),
            ..TypeInfo::default()
        };
        match ty {
            Type::Tensor(tensor) => {
                let sizes = ty.shape().map(|dims| dims.iter().map(Into::into).collect());
                TypeInfo::of_tensor(tensor.dtype, sizes)
            }
            Type::Sequence(inner) => around(kind::SEQUENCE, inner),
            Type::Optional(inner) => around(kind::OPTIONAL, inner),
            Type::Map(keys, inner) => TypeInfo {
                element: element_code(*keys),
                ..around(kind::MAP, inner)
            },
            _ => TypeInfo {
                kind: kind::UNKNOWN,
                ..TypeInfo::default()
            },
        }
    }

    pub fn of_tensor(dtype: DType, sizes: Option<Vec<DeclaredSize>>) -> TypeInfo {
        let number = |size: &DeclaredSize| match *size {
            DeclaredSize::Fixed(size) => size as i64,
            _ => -1,
        };
        let name = |size: &DeclaredSize| match size {
            DeclaredSize::Named(name) => c_string(name),
            _ => CString::default(),
        };
        TypeInfo {
            kind: kind::TENSOR,
            element: element_code(dtype),
            names: sizes.iter().flatten().map(name).collect(),
            sizes: sizes.map(|sizes| sizes.iter().map(number).collect()),
            inner: None,
        }
    }

    fn sizes(&self) -> &[i64] {
        self.sizes.as_deref().unwrap_or_default()
    }
}

pub fn kind_of(info: In<TypeInfo>, out: Out<i32>) -> Result {
    out.set(info.get()?.kind)
}

/// Another kind gives null.
pub fn cast<const KIND: i32>(info: In<TypeInfo>, out: Out<*const TypeInfo>) -> Result {
    let info = info.get()?;
    out.set(if info.kind == KIND { info } else { ptr::null() })
}

pub fn inner(info: In<TypeInfo>, out: Out<*mut TypeInfo>) -> Result {
    let inner = info.get()?.inner.as_deref();
    out.give(
        inner
            .ok_or_else(|| invalid("this type holds no other"))?
            .clone(),
    )
}

pub fn denotation(_: In<TypeInfo>, text: Out<*const c_char>, len: Out<usize>) -> Result {
    text.set(c"".as_ptr())?;
    len.set(0)
}

pub fn element(info: In<TypeInfo>, out: Out<i32>) -> Result {
    out.set(info.get()?.element)
}

pub fn has_shape(info: In<TypeInfo>) -> bool {
    info.optional().is_some_and(|info| info.sizes.is_some())
}

pub fn rank(info: In<TypeInfo>, out: Out<usize>) -> Result {
    out.set(info.get()?.sizes().len())
}

pub fn sizes(info: In<TypeInfo>, out: Out<i64>, room: usize) -> Result {
    let sizes = info.get()?.sizes();
    out.fill(&sizes[..sizes.len().min(room)])
}

pub fn names(info: In<TypeInfo>, out: Out<*const c_char>, room: usize) -> Result {
    let names = info.get()?.names.iter().take(room);
    out.fill(&Vec::from_iter(names.map(|name| name.as_ptr())))
}

/// With a size that may change it is -1, as in ONNX Runtime.
pub fn element_count(info: In<TypeInfo>, out: Out<usize>) -> Result {
    let times = |count: usize, &size: &i64| count.checked_mul(size.try_into().ok()?);
    out.set(
        info.get()?
            .sizes()
            .iter()
            .try_fold(1, times)
            .unwrap_or(usize::MAX),
    )
}

pub fn create_for_tensor(out: Out<*mut TypeInfo>) -> Result {
    out.give(TypeInfo::of_tensor(DType::F32, Some(Vec::new())))
}

pub fn set_element(mut info: Mut<TypeInfo>, element: i32) -> Result {
    info.get()?.element = element;
    Ok(())
}

pub fn set_sizes(mut info: Mut<TypeInfo>, sizes: In<i64>, rank: usize) -> Result {
    let info = info.get()?;
    info.sizes = Some(sizes.array(rank)?.to_vec());
    info.names.resize(rank, CString::default());
    Ok(())
}

pub fn set_names(mut info: Mut<TypeInfo>, names: In<Text>, rank: usize) -> Result {
    let info = info.get()?;
    let names = names
        .array(rank)?
        .iter()
        .map(|name| name.get().map(c_string));
    info.names = names.collect::<Result<_>>()?;
    info.sizes.get_or_insert_default().resize(rank, -1);
    Ok(())
}
