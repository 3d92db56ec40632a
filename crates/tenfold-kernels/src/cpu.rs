//! The instruction set and the threads that kernels run on.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use crate::scratch::{Limit, with_scratch};
use crate::simd::{Vector, dispatch};
use crate::threads::Pool;

/// A set of SIMD instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// x86-64 with AVX-512 F, DQ, BW and VL.
    Avx512,
    /// x86-64 with AVX2, FMA and the byte product of AVX-VNNI.
    Avx2Vnni,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// 64-bit Arm.
    Neon,
    /// WebAssembly with 128-bit vectors. A build for that has no other.
    Simd128,
    /// Plain Rust, for any processor.
    Portable,
}

impl Isa {
    /// Every instruction set, the fastest first.
    pub const ALL: &[Isa] = &[
        Isa::Avx512,
        Isa::Avx2Vnni,
        Isa::Avx2,
        Isa::Neon,
        Isa::Simd128,
        Isa::Portable,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Isa::Avx512 => "avx512",
            Isa::Avx2Vnni => "avx2-vnni",
            Isa::Avx2 => "avx2",
            Isa::Neon => "neon",
            Isa::Simd128 => "simd128",
            Isa::Portable => "portable",
        }
    }

    /// Whether this processor has it.
    pub fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => {
                Isa::Avx2.is_available()
                    && is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512vl")
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2Vnni => Isa::Avx2.is_available() && is_x86_feature_detected!("avxvnni"),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            Isa::Neon => cfg!(target_arch = "aarch64"),
            Isa::Simd128 => cfg!(target_feature = "simd128"),
            _ => self == Isa::Portable && !Isa::Simd128.is_available(),
        }
    }

    /// Those that this processor has, the fastest first.
    pub fn available() -> impl Iterator<Item = Isa> {
        Isa::ALL.iter().copied().filter(|isa| isa.is_available())
    }

    /// The fastest that this processor has.
    pub fn best() -> Isa {
        Isa::available().next().unwrap_or(Isa::Portable)
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// An instruction set that this processor has, and threads to run it on.
#[derive(Clone)]
pub struct Cpu {
    isa: Isa,
    /// Whether its adders work beside its multipliers, so that products gain from pairing their terms.
    pub(crate) has_spare_adders: bool,
    pool: Arc<Pool>,
    threads: usize,
    should_stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

type PartWork<'a> = dyn Fn(usize, &mut [u8], &mut [u8]) + Sync + 'a;

/// Below about this many cycles, handing work to another thread costs more than it saves.
const MIN_PARALLEL_CYCLES: usize = 12_000;

/// A task of many more cycles would keep a kernel from [stopping](Cpu::stopping) soon.
pub(crate) const LONG_TASK_CYCLES: usize = 1 << 27;

impl Cpu {
    /// `threads` counts the caller's own. Gives `None` if the processor lacks `isa`.
    pub fn new(isa: Isa, threads: usize) -> Option<Cpu> {
        let pool = isa.is_available().then(|| Pool::shared(threads))?;
        Some(Cpu {
            isa,
            has_spare_adders: has_spare_adders(),
            threads: pool.threads(),
            pool,
            should_stop: None,
        })
    }

    /// The same instruction set, on the caller's thread only.
    #[must_use]
    #[doc(hidden)]
    pub fn alone(&self) -> Cpu {
        Cpu {
            threads: 1,
            ..self.clone()
        }
    }

    /// The same, but kernels skip each task before which `should_stop` says so. Their output then holds anything.
    #[must_use]
    #[doc(hidden)]
    pub fn stopping(&self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Cpu {
        Cpu {
            should_stop: Some(Arc::new(should_stop)),
            ..self.clone()
        }
    }

    /// The bytes of a core's second-level cache, or a common size if the processor does not say.
    #[doc(hidden)]
    pub fn cache_bytes(&self) -> usize {
        static BYTES: LazyLock<usize> = LazyLock::new(|| second_level_bytes().unwrap_or(1 << 20));
        *BYTES
    }

    /// The instruction set.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Does `rounds` rounds of multiply-adds that wait for nothing, on one thread, and gives the operations done.
    /// Timing it gives the peak of a core.
    #[doc(hidden)]
    pub fn peak_operations(&self, rounds: usize) -> usize {
        fn spin<V: Vector>(rounds: usize) -> usize {
            V::enable(
                #[inline(always)]
                || {
                    let factor = V::splat(std::hint::black_box(0.5));
                    let mut sums = std::hint::black_box([factor; 12]);
                    for _ in 0..rounds {
                        for sum in &mut sums {
                            *sum = sum.mul_add(factor, factor);
                        }
                    }
                    2 * std::hint::black_box(sums).len() * V::LANES * rounds
                },
            )
        }
        dispatch!(self, V => spin::<V>(rounds))
    }

    /// The floats in a vector.
    pub fn lanes(&self) -> usize {
        dispatch!(self, V => V::LANES)
    }

    /// The threads worth using for about this many cycles of work.
    #[doc(hidden)]
    pub fn threads_for(&self, cycles: usize) -> usize {
        (2 * (cycles / MIN_PARALLEL_CYCLES)).clamp(1, self.threads())
    }

    /// Cuts `output` at `bounds`, which ascend from the first part's start to the last one's end. Calls `work` on any
    /// thread with each part's index, the part, and `scratch` aligned bytes that hold anything.
    #[doc(hidden)]
    pub fn for_each_part(
        &self,
        (output, bounds): (&mut [u8], &[usize]),
        scratch: usize,
        work: &PartWork<'_>,
    ) {
        assert!(bounds.is_sorted() && bounds.last().is_some_and(|&end| end <= output.len()));
        let output = Shared::new(output);
        self.tasks(self.threads, bounds.len() - 1, &|part| {
            // SAFETY: the bounds were checked, so each part lies within the output and apart from the others.
            let own = unsafe {
                std::slice::from_raw_parts_mut(
                    output.at(bounds[part]),
                    bounds[part + 1] - bounds[part],
                )
            };
            with_scratch(scratch.div_ceil(size_of::<f32>()), |floats| {
                work(part, own, bytemuck::cast_slice_mut(floats))
            });
        });
    }

    /// Runs each task once. Neighbouring tasks tend to run on one thread.
    pub(crate) fn tasks(&self, threads: usize, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let run = |task: &(dyn Fn(usize) + Sync)| {
            if threads <= 1 || count <= 1 {
                return (0..count).for_each(task);
            }
            Limit::with_current(|limit| self.pool.run(count, &|index| limit.apply(|| task(index))));
        };
        match &self.should_stop {
            Some(should_stop) => run(&|index| {
                if !should_stop() {
                    task(index);
                }
            }),
            None => run(task),
        }
    }

    /// Covers `0..count` with ranges, for items that take about `cycles` in all.
    pub(crate) fn ranges(&self, count: usize, cycles: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        let threads = self.threads_for(cycles);
        let parts = if threads > 1 {
            threads * (cycles / MIN_PARALLEL_CYCLES / 4).clamp(1, 8)
        } else {
            1
        };
        let parts = parts.max(cycles / LONG_TASK_CYCLES).min(count);
        self.tasks(threads, parts, &|part| work(share(count, parts, part)));
    }
}

#[cfg(target_arch = "x86_64")]
fn second_level_bytes() -> Option<usize> {
    use std::arch::x86_64::{__cpuid, __cpuid_count};
    // Intel's processors list their caches in leaf 4, and some understate this one in the leaf that AMD's use.
    let listed = (0..4)
        .map(|index| __cpuid_count(4, index))
        .find(|cache| cache.eax >> 5 & 7 == 2)
        .map(|cache| {
            let factors = [
                cache.ebx >> 22,
                cache.ebx >> 12 & 0x3ff,
                cache.ebx & 0xfff,
                cache.ecx,
            ];
            factors.iter().fold(1usize, |bytes, &factor| {
                bytes.saturating_mul(factor as usize + 1)
            })
        });
    Some(listed.unwrap_or((__cpuid(0x8000_0006).ecx as usize >> 16) << 10))
        .filter(|bytes| (128 << 10..=16 << 20).contains(bytes))
}

#[cfg(not(target_arch = "x86_64"))]
fn second_level_bytes() -> Option<usize> {
    None
}

/// From Zen 3 on, AMD's cores start two additions in the same cycle as two multiply-adds.
#[cfg(target_arch = "x86_64")]
fn has_spare_adders() -> bool {
    use std::arch::x86_64::__cpuid;
    const AMD: u32 = u32::from_le_bytes(*b"Auth");
    const ZEN_3: u32 = 0x19;
    static HAS: LazyLock<bool> = LazyLock::new(|| {
        let version = __cpuid(1).eax;
        let family = (version >> 8 & 0xf) + (version >> 20 & 0xff);
        __cpuid(0).ebx == AMD && family >= ZEN_3
    });
    *HAS
}

#[cfg(not(target_arch = "x86_64"))]
fn has_spare_adders() -> bool {
    false
}

/// One of `parts` nearly equal parts of `0..count`.
#[inline]
pub(crate) fn share(count: usize, parts: usize, part: usize) -> Range<usize> {
    let (each, extra) = (count / parts, count % parts);
    let start = |part: usize| part * each + part.min(extra);
    start(part)..start(part + 1)
}

/// A pointer that tasks on several threads use. Those that write through it must keep to their own elements.
pub(crate) struct Shared<T>(*mut T);

// SAFETY: it is only an address; each use of it is an `unsafe` block that answers for its own accesses.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub fn new(elements: &mut [T]) -> Self {
        Shared(elements.as_mut_ptr())
    }

    pub fn cast<U>(self) -> Shared<U> {
        Shared(self.0.cast())
    }

    #[inline(always)]
    pub fn at(&self, offset: usize) -> *mut T {
        self.0.wrapping_add(offset)
    }
}
