//! Allocators, and descriptions of memory. Bindings describe a GPU's memory in advance, but only the CPU's can be used.

use std::ffi::{CString, c_char, c_void};
use std::sync::LazyLock;

use crate::pointers::{In, Out, Text, Unused, c_string};
use crate::status::{Result, Status, code, not_implemented};

#[derive(Clone, PartialEq)]
pub struct MemoryInfo {
    name: CString,
    allocator_type: i32,
    device_type: i32,
    device: i32,
    memory_type: i32,
}

const CPU_NAME: &str = "Cpu";
const CPU_DEVICE_TYPE: i32 = 0;
const GPU_DEVICE_TYPE: i32 = 1;

pub fn cpu_memory() -> &'static MemoryInfo {
    static INFO: LazyLock<MemoryInfo> = LazyLock::new(|| MemoryInfo {
        name: c_string(CPU_NAME),
        allocator_type: 0,
        device_type: CPU_DEVICE_TYPE,
        device: 0,
        memory_type: 0,
    });
    &INFO
}

impl MemoryInfo {
    pub fn require_cpu(&self) -> Result {
        match self.device_type {
            CPU_DEVICE_TYPE => Ok(()),
            _ => Err(not_implemented(format!(
                "memory of the kind {:?}",
                self.name
            ))),
        }
    }
}

type NewInfo = Out<*mut MemoryInfo>;

pub fn create_cpu_info(allocator_type: i32, memory_type: i32, out: NewInfo) -> Result {
    out.give(MemoryInfo {
        allocator_type,
        memory_type,
        ..cpu_memory().clone()
    })
}

pub fn create_info(
    name: Text,
    allocator_type: i32,
    device: i32,
    memory_type: i32,
    out: NewInfo,
) -> Result {
    let name = name.get()?;
    let is_cpus = name == CPU_NAME || name.ends_with("Pinned");
    out.give(MemoryInfo {
        name: c_string(name),
        allocator_type,
        device_type: if is_cpus {
            CPU_DEVICE_TYPE
        } else {
            GPU_DEVICE_TYPE
        },
        device,
        memory_type,
    })
}

#[expect(clippy::too_many_arguments, reason = "the interface has them")]
pub fn create_device_info(
    name: Text,
    device_type: i32,
    _vendor: u32,
    device: i32,
    _device_memory_type: i32,
    _alignment: usize,
    allocator_type: i32,
    out: NewInfo,
) -> Result {
    out.give(MemoryInfo {
        name: c_string(name.get()?),
        allocator_type,
        device_type,
        device,
        memory_type: 0,
    })
}

pub fn compare_infos(first: In<MemoryInfo>, second: In<MemoryInfo>, out: Out<i32>) -> Result {
    out.set(if first.get()? == second.get()? { 0 } else { -1 })
}

pub fn info_name(info: In<MemoryInfo>, out: Out<*const c_char>) -> Result {
    out.set(info.get()?.name.as_ptr())
}

pub fn info_device(info: In<MemoryInfo>, out: Out<i32>) -> Result {
    out.set(info.get()?.device)
}

pub fn info_memory_type(info: In<MemoryInfo>, out: Out<i32>) -> Result {
    out.set(info.get()?.memory_type)
}

pub fn info_allocator_type(info: In<MemoryInfo>, out: Out<i32>) -> Result {
    out.set(info.get()?.allocator_type)
}

pub fn info_device_type(info: In<MemoryInfo>, out: Out<i32>) {
    _ = info.get().and_then(|info| out.set(info.device_type));
}

/// For a tensor or an allocator.
pub fn info_of(_: Unused, out: Out<*const MemoryInfo>) -> Result {
    out.set(cpu_memory())
}

/// For each of a session's inputs or outputs.
pub fn infos_of_ports(_: Unused, out: Out<*const MemoryInfo>, count: usize) -> Result {
    out.fill(&vec![std::ptr::from_ref(cpu_memory()); count])
}

/// The start of `OrtAllocator`, which callers may also make themselves.
#[repr(C)]
pub struct Allocator {
    /// A caller looks at later fields only if this says that they are there.
    version: u32,
    allocate: extern "C" fn(*const Allocator, usize) -> *mut c_void,
    free: unsafe extern "C" fn(*const Allocator, *mut c_void),
    info: extern "C" fn(*const Allocator) -> *const MemoryInfo,
}

/// The library's own, with null for the functions that later versions added.
#[repr(C)]
struct OwnAllocator(Allocator, [usize; 8]);

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut c_void;
    fn free(start: *mut c_void);
}

extern "C" fn own_allocate(_: *const Allocator, size: usize) -> *mut c_void {
    malloc(size.max(1))
}

/// # Safety
/// `start` is null, or came from `own_allocate`.
unsafe extern "C" fn own_free(_: *const Allocator, start: *mut c_void) {
    // SAFETY: the caller vouches for it.
    unsafe { free(start) }
}

extern "C" fn own_info(_: *const Allocator) -> *const MemoryInfo {
    cpu_memory()
}

static OWN: OwnAllocator = OwnAllocator(
    Allocator {
        version: 17,
        allocate: own_allocate,
        free: own_free,
        info: own_info,
    },
    [0; 8],
);

pub fn default_allocator(out: Out<*const Allocator>) -> Result {
    out.set((&raw const OWN).cast())
}

pub fn allocator_for(_owner: Unused, info: In<MemoryInfo>, out: Out<*const Allocator>) -> Result {
    info.get()?.require_cpu()?;
    default_allocator(out)
}

pub fn allocate(allocator: In<Allocator>, size: usize, out: Out<*mut c_void>) -> Result {
    out.set(allocator.get()?.allocate(size)?)
}

pub fn deallocate(allocator: In<Allocator>, start: *mut c_void) -> Result {
    // SAFETY: the caller vouches that it is this allocator's.
    unsafe { allocator.get()?.free(start) };
    Ok(())
}

impl Allocator {
    fn allocate(&self, size: usize) -> Result<*mut c_void> {
        let start = (self.allocate)(self, size);
        if start.is_null() && size > 0 {
            return Err(Status::new(
                code::FAIL,
                format!("there is no room for {size} bytes"),
            ));
        }
        Ok(start)
    }

    /// # Safety
    /// The memory is this allocator's, and is not used again.
    pub unsafe fn free(&self, start: *mut c_void) {
        // SAFETY: the caller vouches for it.
        unsafe { (self.free)(self, start) }
    }

    /// A copy for the caller to free. That of no items is null.
    pub fn copy<T: Copy>(&self, items: &[T]) -> Result<*mut T> {
        if items.is_empty() {
            return Ok(std::ptr::null_mut());
        }
        let start = self.allocate(size_of_val(items))?.cast::<T>();
        // SAFETY: the memory is new, and an allocator aligns it for any number or pointer.
        unsafe { start.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        Ok(start)
    }

    pub fn copy_text(&self, text: &str) -> Result<*mut c_char> {
        Ok(self.copy(c_string(text).as_bytes_with_nul())?.cast())
    }
}
