//! One interface to the float vectors of every instruction set.
//!
//! A vector type's methods are safe because the type is only ever named by [`dispatch`], for the instruction set of a
//! [`Cpu`](crate::Cpu), and a `Cpu` exists only for a set that the processor has.
//!
//! The instructions are only emitted inside [`Vector::enable`], so all that it calls must be `#[inline(always)]`.

/// Declares the arithmetic operators of a vector type from its intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the processor has the instruction, as the module's front page explains.
                $vector(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}

/// Declares methods whose bodies are intrinsics that need nothing but the instruction set.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $result {
            // SAFETY: the processor has the instructions, as the module's front page explains.
            unsafe { $body }
        }
    )*};
}

/// Declares methods that need no `unsafe`.
macro_rules! inline_always {
    ($($method:item)*) => { $(#[inline(always)] $method)* };
}

mod arithmetic;
#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;
#[cfg(not(target_feature = "simd128"))]
pub mod portable;
#[cfg(target_feature = "simd128")]
pub mod simd128;

pub use arithmetic::{Arithmetic, Several};

/// The vector that every processor of this build has.
#[cfg(not(target_feature = "simd128"))]
pub type Baseline = portable::Portable;
#[cfg(target_feature = "simd128")]
pub type Baseline = simd128::Simd128;

/// The most lanes of any vector.
pub const MAX_LANES: usize = 16;

/// The floats of one register.
pub trait Vector: Arithmetic {
    const LANES: usize;
    /// How many vectors wide the widest tile is, and how many rows it has, while its sums stay in registers.
    const TILE_VECTORS: usize;
    const TILE_ROWS: usize = 6;

    /// Runs `work` in a function that is compiled for this instruction set. It is not `FnOnce`, which would be called
    /// through a shim that is not always inlined.
    fn enable<T>(work: impl FnMut() -> T) -> T;

    /// The lanes of both in turn: first those of the lower halves, then those of the upper.
    fn interleave(self, other: Self) -> [Self; 2];

    /// # Safety
    /// `LANES` floats must be readable there. They need no alignment.
    unsafe fn load(source: *const f32) -> Self;

    /// # Safety
    /// `LANES` floats must be writable there. They need no alignment.
    unsafe fn store(self, target: *mut f32);

    /// Loads `count <= LANES` floats, and zeros after them.
    ///
    /// # Safety
    /// `count` floats must be readable there.
    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        let mut lanes = [0.0f32; MAX_LANES];
        // SAFETY: the caller vouches for `source`, and `lanes` holds any vector.
        unsafe {
            if count == Self::LANES {
                return Self::load(source);
            }
            lanes
                .as_mut_ptr()
                .cast::<u8>()
                .copy_from_nonoverlapping(source.cast(), count * 4);
            Self::load(lanes.as_ptr())
        }
    }

    /// Stores the first `count <= LANES` floats.
    ///
    /// # Safety
    /// `count` floats must be writable there.
    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: the caller vouches for `target`.
        unsafe {
            if count == Self::LANES {
                return self.store(target);
            }
            target
                .cast::<u8>()
                .copy_from_nonoverlapping(self.lanes().as_ptr().cast(), count * 4);
        }
    }

    /// Loads `count <= LANES` unsigned bytes, after an exclusive or with `flip`.
    ///
    /// # Safety
    /// `count` bytes must be readable there.
    #[inline(always)]
    unsafe fn load_bytes(source: *const u8, count: usize, flip: u8) -> Self {
        let mut bytes = [0u8; MAX_LANES];
        // SAFETY: the caller vouches for `source`. A constant length makes the usual copy one move.
        unsafe {
            if count == Self::LANES {
                source.copy_to_nonoverlapping(bytes.as_mut_ptr(), Self::LANES)
            } else {
                source.copy_to_nonoverlapping(bytes.as_mut_ptr(), count)
            }
        }
        let mut lanes = [0.0; MAX_LANES];
        for lane in 0..Self::LANES {
            lanes[lane] = f32::from(bytes[lane] ^ flip);
        }
        Self::read(&lanes)
    }

    /// Rounds `count <= LANES` numbers of at most 2^22, halves to even, adds `offset`, and stores the lowest bytes.
    ///
    /// # Safety
    /// `count` bytes must be writable there.
    #[inline(always)]
    unsafe fn store_bytes(self, target: *mut u8, count: usize, offset: u8) {
        // Added to 1.5 * 2^23, a small number is rounded into the low bits of the mantissa.
        let (lanes, mut bytes) = ((self + Self::splat(12_582_912.0)).lanes(), [0u8; MAX_LANES]);
        for lane in 0..Self::LANES {
            bytes[lane] = (lanes[lane].to_bits() as u8).wrapping_add(offset);
        }
        // SAFETY: the caller vouches for `target`.
        unsafe {
            if count == Self::LANES {
                target.copy_from_nonoverlapping(bytes.as_ptr(), Self::LANES)
            } else {
                target.copy_from_nonoverlapping(bytes.as_ptr(), count)
            }
        }
    }

    /// The `index`th group of `bits` bits of each lane, from the lowest, as a float.
    #[inline(always)]
    fn field(self, bits: usize, index: usize) -> Self {
        self.map_bits(|own| own >> (bits * index) & ((1 << bits) - 1))
            .integers_to_floats()
    }

    /// The level that the `index`th group of four bits of each lane names.
    #[inline(always)]
    fn level(self, index: usize, levels: &[f32; 16]) -> Self {
        self.map_bits(|own| levels[(own >> (4 * index) & 15) as usize].to_bits())
    }

    /// Gives each lane the one that its bits in `indices` name, which lies in the same half of the vector.
    #[inline(always)]
    fn shuffled(self, indices: Self) -> Self {
        let lanes = self.lanes();
        indices.map_bits(|index| lanes[index as usize].to_bits())
    }

    /// Applies a function to each lane's bits. The compiler turns a simple one into vector instructions.
    #[inline(always)]
    fn map_bits(self, function: impl Fn(u32) -> u32) -> Self {
        let mut lanes = self.lanes();
        for lane in &mut lanes[..Self::LANES] {
            *lane = f32::from_bits(function(lane.to_bits()));
        }
        Self::read(&lanes)
    }

    /// Takes each lane's bits as an `i32`.
    #[inline(always)]
    fn integers_to_floats(self) -> Self {
        self.map_bits(|bits| (bits.cast_signed() as f32).to_bits())
    }

    /// Reads as many floats as the slice and the vector both hold, and zeros after them.
    #[inline(always)]
    fn read(source: &[f32]) -> Self {
        // SAFETY: no more is read than the slice holds.
        unsafe {
            if source.len() >= Self::LANES {
                Self::load(source.as_ptr())
            } else {
                Self::load_first(source.as_ptr(), source.len())
            }
        }
    }

    /// Writes as many floats as the slice and the vector both hold.
    #[inline(always)]
    fn write(self, target: &mut [f32]) {
        // SAFETY: no more is written than the slice holds.
        unsafe {
            if target.len() >= Self::LANES {
                self.store(target.as_mut_ptr())
            } else {
                self.store_first(target.as_mut_ptr(), target.len())
            }
        }
    }

    /// The lanes, then zeros.
    #[inline(always)]
    fn lanes(self) -> [f32; MAX_LANES] {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: `lanes` holds any vector.
        unsafe { self.store(lanes.as_mut_ptr()) };
        lanes
    }

    /// The first `count` lanes of `self`, and `filler` in the others.
    #[inline(always)]
    fn first_or(self, count: usize, filler: Self) -> Self {
        const INDICES: [f32; MAX_LANES] = [
            0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.,
        ];
        Self::select(
            Self::read(&INDICES).less(Self::splat(count as f32)),
            self,
            filler,
        )
    }

    /// Combines all lanes, and gives the result in each.
    #[inline(always)]
    fn across(mut self, combine: impl Fn(Self, Self) -> Self) -> Self {
        for _ in 0..Self::LANES.ilog2() {
            let [lower, upper] = self.interleave(self);
            self = combine(lower, upper);
        }
        self
    }
}

/// Calls `visit` with the start and the lanes of each vector of a row. For all but the last, the lanes are a constant.
#[inline(always)]
pub fn for_each_vector<V: Vector>(len: usize, mut visit: impl FnMut(usize, usize)) {
    for vector in 0..len / V::LANES {
        visit(vector * V::LANES, V::LANES);
    }
    if !len.is_multiple_of(V::LANES) {
        visit(len - len % V::LANES, len % V::LANES);
    }
}

/// Runs plain loops in a function for which the compiler may use the processor's vectors. AVX-512 shares the code of
/// AVX2: there are hundreds of such loops, and most wait for memory.
#[inline(always)]
pub fn vectorized<T>(cpu: &crate::Cpu, work: impl FnMut() -> T) -> T {
    match cpu.isa() {
        #[cfg(target_arch = "x86_64")]
        crate::Isa::Avx512 | crate::Isa::Avx2Vnni | crate::Isa::Avx2 => avx2::Avx2::enable(work),
        _ => Baseline::enable(work),
    }
}

/// Asks for the cache line at `address`, which need not be valid, for use in a while.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Like [`prefetch`], for use within a few dozen cycles.
#[inline(always)]
pub fn prefetch_soon(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `prefetch`.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Evaluates `$body` with `$vector` as the vector type of a `Cpu`.
macro_rules! dispatch {
    ($cpu:expr, $vector:ident => $body:expr) => {
        match $crate::Cpu::isa($cpu) {
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512 => {
                type $vector = $crate::simd::avx512::Avx512;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2Vnni | $crate::Isa::Avx2 => {
                type $vector = $crate::simd::avx2::Avx2;
                $body
            }
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon => {
                type $vector = $crate::simd::neon::Neon;
                $body
            }
            _ => {
                type $vector = $crate::simd::Baseline;
                $body
            }
        }
    };
}

/// A closure that is always inlined, so that it is compiled for the instruction set of the function around it.
macro_rules! inlined {
    ($($closure:tt)*) => {
        std::convert::identity(
            #[inline(always)]
            $($closure)*
        )
    };
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use intrinsics;
pub(crate) use {dispatch, inlined};
