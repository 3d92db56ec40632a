//! Gives a lowered plan its numbers: kernels for these extents, bands, and offsets in the arena.
//!
//! A binding starts from the one before it, and makes anew only what a changed size reaches. So a decoder's step makes
//! the kernels that read its cache, and keeps the rest.

mod bands;
mod copies;
mod kernels;
mod repeats;
mod step;
mod sums;
mod view;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use tenfold_ir::RunContext;
use tenfold_lower::{ArenaPlan, Buffer, Lifetime, Lowered, Place, Result, lifetimes};
use tenfold_runtime::{Numbers, Size, Sizes};
use tenfold_tensor::Shape;

pub use bands::Banded;
pub use step::PlacedStep;

use crate::method::Method;
use crate::weights::Packer;
use bands::Candidate;
use repeats::Likeness;
use step::{BoundStep, Wiring};

/// A buffer of an open size gets up to an eighth more, so that most new sizes fit the arena as it is.
const SPARE_ROOM_BITS: u32 = 3;

/// A lowered plan, and what all its bindings need to know of it.
pub struct Blueprint {
    pub lowered: Lowered<Method>,
    pub packer: Packer,
    groups: Vec<Group>,
    /// For each step, its group and its place among that one's originals.
    members: Vec<[usize; 2]>,
    wirings: Vec<Wiring>,
    lifetimes: Vec<Option<Lifetime>>,
    /// The bytes of each scratch buffer, or 0 for any other.
    scratch_bytes: Vec<Size>,
    /// Those of them that are open, each once.
    open_scratch_bytes: Sizes,
}

/// The steps that depend on the same open sizes.
struct Group {
    sizes: Sizes,
    /// Those that are like no earlier step.
    originals: Vec<usize>,
}

fn open_sizes(sizes: impl Iterator<Item = Size>) -> Sizes {
    let mut open: Sizes = sizes.filter(|size| size.slot().is_some()).collect();
    open.sort_unstable_by_key(|size| size.slot());
    open.dedup_by_key(|size| size.slot());
    open
}

impl Blueprint {
    pub fn new(lowered: Lowered<Method>, packer: Packer) -> Blueprint {
        let mut groups: Vec<Group> = Vec::new();
        let mut known = HashMap::new();
        let mut members = Vec::new();
        let mut alike = HashMap::new();
        for (index, step) in lowered.steps.iter().enumerate() {
            let sizes = open_sizes(step.sizes());
            let slots = Shape::from_iter(sizes.iter().filter_map(|size| size.slot()));
            let group = *known.entry(slots).or_insert_with(|| {
                let originals = Vec::new();
                groups.push(Group { sizes, originals });
                groups.len() - 1
            });
            let originals = &mut groups[group].originals;
            let mut add_original = || {
                originals.push(index);
                [group, originals.len() - 1]
            };
            members.push(match Likeness::of(step) {
                Some(likeness) => *alike.entry(likeness).or_insert_with(add_original),
                None => add_original(),
            });
        }
        let steps = lowered.steps.iter().enumerate();
        let touches =
            steps.flat_map(|(index, step)| step.buffers().map(move |buffer| (index, buffer)));
        let lifetimes = lifetimes(lowered.buffers.len(), touches, &lowered.loops);
        let bytes = |buffer: &Buffer| match buffer.place {
            Place::Scratch => buffer.len * buffer.element.size(),
            _ => Size::new(0),
        };
        let scratch_bytes = Vec::from_iter(lowered.buffers.iter().map(bytes));
        let open_scratch_bytes = open_sizes(scratch_bytes.iter().copied());
        Blueprint {
            wirings: lowered.steps.iter().map(Wiring::of).collect(),
            lowered,
            packer,
            groups,
            members,
            lifetimes,
            scratch_bytes,
            open_scratch_bytes,
        }
    }
}

struct BoundGroup {
    numbers: Shape,
    steps: Vec<BoundStep>,
}

pub struct Binding {
    pub blueprint: Arc<Blueprint>,
    groups: Vec<Arc<BoundGroup>>,
    /// In order.
    pub bands: Vec<Arc<Banded>>,
    pub arena: Arc<ArenaPlan>,
    /// The room that the arena has for each of the open sizes of scratch buffers.
    capacities: Shape,
    /// The memory that it does not share with the binding before it.
    pub own_bytes: usize,
}

fn capacity(bytes: Size, numbers: &Numbers) -> usize {
    bytes.as_fixed().unwrap_or_else(|| {
        let bytes = numbers.of(bytes);
        let step = 1
            << bytes
                .checked_ilog2()
                .unwrap_or(0)
                .saturating_sub(SPARE_ROOM_BITS);
        bytes.checked_next_multiple_of(step).unwrap_or(usize::MAX)
    })
}

impl Binding {
    pub fn new(
        blueprint: &Arc<Blueprint>,
        earlier: Option<&Binding>,
        numbers: &Numbers,
        cx: &RunContext,
    ) -> Result<Binding> {
        let mut groups = Vec::with_capacity(blueprint.groups.len());
        let mut changed = Vec::new();
        let mut own_bytes = size_of_val(&*blueprint.groups);
        for (index, group) in blueprint.groups.iter().enumerate() {
            let own = numbers.all(&group.sizes);
            if let Some(kept) = earlier
                .map(|earlier| &earlier.groups[index])
                .filter(|kept| kept.numbers == own)
            {
                groups.push(kept.clone());
                continue;
            }
            let mut steps = Vec::with_capacity(group.originals.len());
            for &step in &group.originals {
                cx.check()?;
                let step = &blueprint.lowered.steps[step];
                steps.push(kernels::bind_step(step, numbers, &blueprint.packer, cx)?);
            }
            own_bytes += steps.iter().map(BoundStep::bytes).sum::<usize>();
            changed.extend(&group.originals);
            groups.push(Arc::new(BoundGroup {
                numbers: own,
                steps,
            }));
        }
        let mut binding = Binding {
            blueprint: blueprint.clone(),
            groups,
            bands: earlier.map_or_else(Vec::new, |earlier| earlier.bands.clone()),
            arena: earlier.map_or_else(Arc::default, |earlier| earlier.arena.clone()),
            capacities: blueprint
                .open_scratch_bytes
                .iter()
                .map(|&bytes| capacity(bytes, numbers))
                .collect(),
            own_bytes,
        };
        binding.choose_bands(changed);
        if !earlier.is_some_and(|earlier| binding.fits_arena_of(earlier)) {
            binding.plan_arena(numbers);
        }
        Ok(binding)
    }

    fn step(&self, index: usize) -> PlacedStep<'_> {
        let [group, member] = self.blueprint.members[index];
        PlacedStep {
            index,
            bound: &self.groups[group].steps[member],
            wiring: &self.blueprint.wirings[index],
        }
    }

    /// A step that could run in bands.
    fn candidate(&self, index: usize) -> Option<Candidate<'_>> {
        let Blueprint {
            lowered,
            members,
            lifetimes,
            ..
        } = &*self.blueprint;
        members.get(index)?;
        let PlacedStep { bound, wiring, .. } = self.step(index);
        let lines = bound.lines.as_deref()?;
        let next_loop = lowered
            .loops
            .get(lowered.loops.partition_point(|own| own.steps.end <= index));
        next_loop
            .is_none_or(|own| !own.steps.contains(&index))
            .then_some(())?;
        let buffer = wiring.output.0;
        let lifetime =
            lifetimes[buffer].filter(|_| lowered.buffers[buffer].place == Place::Scratch);
        Some(Candidate {
            index,
            step: bound,
            wiring,
            lines,
            last_reader: lifetime.map(|lifetime| lifetime.last),
        })
    }

    /// The neighbouring candidates around a step.
    fn run_around(&self, index: usize) -> Range<usize> {
        let before = (0..index)
            .rev()
            .take_while(|&other| self.candidate(other).is_some())
            .count();
        let after = (index..)
            .take_while(|&other| self.candidate(other).is_some())
            .count();
        index - before..index + after
    }

    /// Chooses again in each run of candidates that has a changed step, or that had one before.
    fn choose_bands(&mut self, mut changed: Vec<usize>) {
        changed.sort_unstable();
        let has_changed = |banded: &Banded| {
            let next = changed.get(changed.partition_point(|&step| step < banded.steps.start));
            next.is_some_and(|step| banded.steps.contains(step))
        };
        let mut doubtful = Vec::from_iter(
            self.bands
                .iter()
                .filter(|own| has_changed(own))
                .flat_map(|own| own.steps.clone()),
        );
        doubtful.extend(&changed);
        doubtful.retain(|&step| self.candidate(step).is_some());
        doubtful.sort_unstable();
        self.bands.retain(|banded| !has_changed(banded));

        let mut done = 0;
        for step in doubtful {
            if step < done {
                continue;
            }
            let run = self.run_around(step);
            done = run.end;
            let candidates = Vec::from_iter(run.clone().filter_map(|index| self.candidate(index)));
            let joined = bands::join(&self.blueprint.packer.cpu, &candidates);
            self.own_bytes += joined
                .iter()
                .map(|banded| banded.step.bytes())
                .sum::<usize>();
            self.bands
                .retain(|banded| !run.contains(&banded.steps.start));
            self.bands.extend(joined.into_iter().map(Arc::new));
        }
        self.bands.sort_unstable_by_key(|banded| banded.steps.start);
    }

    fn fits_arena_of(&self, earlier: &Binding) -> bool {
        let [own, theirs] =
            [self, earlier].map(|binding| binding.bands.iter().map(|banded| &banded.steps));
        self.capacities == earlier.capacities && own.eq(theirs)
    }

    /// The steps in the order in which they run.
    pub fn steps(&self, range: Range<usize>) -> impl Iterator<Item = PlacedStep<'_>> {
        let mut next = range.start;
        let mut bands = self.bands[self.bands.partition_point(|own| own.steps.start < next)..]
            .iter()
            .peekable();
        std::iter::from_fn(move || {
            let index = range.contains(&next).then_some(next)?;
            let banded = bands.next_if(|banded| banded.steps.start == index);
            next = banded.map_or(index + 1, |banded| banded.steps.end);
            Some(match banded {
                Some(banded) => PlacedStep {
                    index,
                    bound: &banded.step,
                    wiring: &banded.wiring,
                },
                None => self.step(index),
            })
        })
    }

    fn plan_arena(&mut self, numbers: &Numbers) {
        let Blueprint {
            lowered,
            scratch_bytes,
            ..
        } = &*self.blueprint;
        let touches =
            self.steps(0..lowered.steps.len())
                .flat_map(|PlacedStep { index, wiring, .. }| {
                    let buffers = wiring.inputs.iter().chain([&wiring.output]);
                    buffers.map(move |&buffer| (index, buffer))
                });
        let lifetimes = lifetimes(lowered.buffers.len(), touches, &lowered.loops);
        let sized = |(lifetime, &bytes): (Option<Lifetime>, &Size)| match lifetime {
            Some(lifetime) => Lifetime {
                bytes: capacity(bytes, numbers),
                ..lifetime
            },
            None => Lifetime {
                bytes: 0,
                first: 0,
                last: 0,
            },
        };
        self.arena = Arc::new(ArenaPlan::new(&Vec::from_iter(
            lifetimes.into_iter().zip(scratch_bytes).map(sized),
        )));
        self.own_bytes += size_of_val(&*self.arena.offsets);
    }
}
