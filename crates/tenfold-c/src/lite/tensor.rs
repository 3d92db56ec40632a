//! An input or an output, at an address that stays.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};

use tenfold::{DType, DatumRef, Port};

use super::{ERROR, OK, or};
use crate::memory::{Memory, byte_count};
use crate::pointers::{In, Out, c_string, item};
use crate::status::{Result, invalid, not_implemented};

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Quantization {
    scale: f32,
    zero_point: i32,
}

/// It starts as `TfLiteTensor` does, since programs read those fields directly.
#[repr(C)]
pub struct Tensor {
    element: i32,
    data: Cell<*mut u8>,
    dims: Cell<*const i32>,
    quantization: Quantization,
    allocation_type: i32,
    bytes: Cell<usize>,
    allocation: usize,
    name: *const c_char,
    /// Null or 0 for its delegate, buffer handle, flags, scales of each channel, sparsity and signature.
    later_fields: [usize; 8],
    own: Own,
}

struct Own {
    dtype: DType,
    _name: CString,
    /// The rank, and then the sizes.
    dims: RefCell<Vec<i32>>,
    memory: RefCell<Option<Memory>>,
}

/// `TfLiteType`.
fn element_code(dtype: DType) -> Option<i32> {
    use DType::*;
    #[rustfmt::skip]
    const CODES: [(DType, i32); 15] = [
        (F32, 1), (I32, 2), (U8, 3), (I64, 4), (Bool, 6), (I16, 7), (C64, 8), (I8, 9), (F16, 10), (F64, 11),
        (C128, 12), (U64, 13), (U32, 16), (U16, 17), (BF16, 19),
    ];
    CODES
        .iter()
        .find(|(own, _)| *own == dtype)
        .map(|&(_, code)| code)
}

impl Tensor {
    pub fn new(port: &Port) -> Result<Tensor> {
        const IN_AN_ARENA: i32 = 2;
        let known = port
            .ty
            .dtype()
            .and_then(|dtype| Some((dtype, element_code(dtype)?)));
        let Some((dtype, element)) = known else {
            return Err(not_implemented(format!(
                "a tensor of {} in this interface, as {:?} is,",
                port.ty, port.name
            )));
        };
        let stated = port
            .ty
            .as_tensor()
            .and_then(|ty| ty.quantization.as_deref());
        let single = stated.filter(|own| own.scales.len() == 1);
        let name = c_string(&port.name);
        Ok(Tensor {
            element,
            data: Cell::default(),
            dims: Cell::default(),
            quantization: single.map_or_else(Quantization::default, |own| Quantization {
                scale: own.scales[0],
                zero_point: own.zero_points[0] as i32,
            }),
            allocation_type: IN_AN_ARENA,
            bytes: Cell::new(0),
            allocation: 0,
            name: name.as_ptr(),
            later_fields: [0; 8],
            own: Own {
                dtype,
                _name: name,
                dims: RefCell::default(),
                memory: RefCell::default(),
            },
        })
    }

    pub fn shape(&self) -> Vec<usize> {
        self.own
            .dims
            .borrow()
            .iter()
            .skip(1)
            .map(|&size| size as usize)
            .collect()
    }

    /// With another shape it has no memory until it is allocated.
    pub fn reshape(&self, shape: &[usize]) -> Result {
        let sizes = [shape.len()].into_iter().chain(shape.iter().copied());
        let dims: Vec<i32> = sizes
            .map(|size| size.try_into().map_err(invalid))
            .collect::<Result<_>>()?;
        if dims != *self.own.dims.borrow() {
            self.bytes.set(byte_count(self.own.dtype, shape)?);
            self.dims.set(dims.as_ptr());
            self.own.dims.replace(dims);
            self.data.take();
            self.own.memory.take();
        }
        Ok(())
    }

    pub fn allocate(&self) -> Result {
        if self.own.memory.borrow().is_none() {
            let memory = Memory::zeroed(self.bytes.get())?;
            self.data.set(memory.start());
            self.own.memory.replace(Some(memory));
        }
        Ok(())
    }

    pub fn memory(&self) -> Result<std::cell::Ref<'_, Memory>> {
        let memory = std::cell::Ref::filter_map(self.own.memory.borrow(), Option::as_ref);
        memory.map_err(|_| tenfold::InterpreterError::AllocateTensorsRequired.into())
    }

    /// `memory` is its own.
    pub fn lend<'a>(&self, memory: &'a Memory) -> Result<DatumRef<'a>> {
        Ok(DatumRef::from_bytes(
            self.own.dtype,
            &self.shape(),
            memory.bytes(),
        )?)
    }

    /// Its memory stays where it is, unless the shape is another.
    pub fn take(&self, result: &tenfold::Tensor) -> Result {
        self.reshape(result.shape())?;
        self.allocate()?;
        self.memory()?.write(result.bytes())
    }
}

#[unsafe(export_name = "TfLiteTensorType")]
extern "C" fn element(tensor: In<Tensor>) -> i32 {
    tensor.optional().map_or(0, |own| own.element)
}

#[unsafe(export_name = "TfLiteTensorNumDims")]
extern "C" fn rank(tensor: In<Tensor>) -> i32 {
    or(-1, || Ok(tensor.get()?.shape().len() as i32))
}

#[unsafe(export_name = "TfLiteTensorDim")]
extern "C" fn size(tensor: In<Tensor>, axis: i32) -> i32 {
    or(-1, || Ok(*item(&tensor.get()?.shape(), axis)? as i32))
}

#[unsafe(export_name = "TfLiteTensorByteSize")]
extern "C" fn byte_size(tensor: In<Tensor>) -> usize {
    tensor.optional().map_or(0, |own| own.bytes.get())
}

#[unsafe(export_name = "TfLiteTensorData")]
extern "C" fn data(tensor: In<Tensor>) -> *mut u8 {
    tensor
        .optional()
        .map(|own| own.data.get())
        .unwrap_or_default()
}

#[unsafe(export_name = "TfLiteTensorName")]
extern "C" fn name(tensor: In<Tensor>) -> *const c_char {
    tensor.optional().map(|own| own.name).unwrap_or_default()
}

#[unsafe(export_name = "TfLiteTensorQuantizationParams")]
extern "C" fn quantization(tensor: In<Tensor>) -> Quantization {
    tensor
        .optional()
        .map(|own| own.quantization)
        .unwrap_or_default()
}

#[unsafe(export_name = "TfLiteTensorCopyFromBuffer")]
extern "C" fn copy_from(tensor: In<Tensor>, bytes: In<u8>, len: usize) -> i32 {
    or(ERROR, || {
        tensor
            .get()?
            .memory()?
            .write(bytes.array(len)?)
            .map(|()| OK)
    })
}

#[unsafe(export_name = "TfLiteTensorCopyToBuffer")]
extern "C" fn copy_to(tensor: In<Tensor>, buffer: Out<u8>, len: usize) -> i32 {
    or(ERROR, || match tensor.get()?.memory()?.bytes() {
        bytes if bytes.len() == len => buffer.fill(bytes).map(|()| OK),
        _ => Ok(ERROR),
    })
}
