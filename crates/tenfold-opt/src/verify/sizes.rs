//! Sizes to try for the dynamic dimensions of a graph's inputs, the likeliest first.

use std::collections::{BTreeMap, BTreeSet};

use tenfold_ir::geometry::channel_axis;
use tenfold_ir::{Datum, Dim, Graph, Op, Symbol, Type, ValueId};

use super::Inputs;
use crate::queries::is_one;

/// A symbol that is not listed has the size of its declared name.
pub(super) type Sizes = BTreeMap<Symbol, usize>;

/// What to try for one of the two samples.
struct Trials {
    batches: &'static [usize],
    lengths: &'static [usize],
    /// The lengths to try beside a blank state.
    with_blank_state: [usize; 2],
}

/// Multiples of 32 suit networks that halve an image five times, and the rest are common frame and image sizes.
const FIRST: Trials = Trials {
    batches: &[1, 2],
    lengths: &[32, 64, 256, 512, 224, 1024, 8, 4, 3, 2, 1],
    with_blank_state: [32, 256],
};

/// An odd size shows more faults, where a graph accepts it.
const SECOND: Trials = Trials {
    batches: &[2, 1, 3],
    lengths: &[7, 12, 64, 96, 32, 256, 512, 224, 1024, 4, 3, 2, 1],
    with_blank_state: [64, 512],
};

/// What leads an input need not be a batch, so these are tried for all axes at once.
const UNIFORM_SIZES: [usize; 4] = [4, 6, 32, 3];

/// The lengths to try where axes that share a name are made to differ.
const NAMESAKE_LENGTHS: [usize; 2] = [7, 64];

/// Up to this size axes happen to fit each other, which shows less than a blank state does.
const MAX_TINY_SIZE: usize = 4;

/// Sizes that give the inputs more elements than this are tried last.
const MODEST_ELEMENTS: usize = 1 << 22;

pub(super) fn required_inputs(graph: &Graph) -> impl Iterator<Item = ValueId> {
    graph
        .inputs()
        .iter()
        .copied()
        .filter(|&input| graph.default_of(input).is_none())
}

pub(super) fn size_of(dim: &Dim, sizes: &Sizes) -> Option<usize> {
    let size = |symbol: &Symbol| sizes.get(symbol).or_else(|| sizes.get(&symbol.declared()));
    dim.substitute(&|symbol| size(symbol).map_or(Dim::UNKNOWN, |&size| size.into()))
        .as_usize()
}

/// The sizes that given inputs have.
pub(super) fn observed(graph: &Graph, inputs: &Inputs) -> Sizes {
    let mut sizes = Sizes::new();
    for &input in graph.inputs() {
        let given = inputs
            .iter()
            .find(|(name, _)| graph.value(input).name() == Some(name));
        let Some((_, Datum::Tensor(tensor))) = given else {
            continue;
        };
        let dims = graph.ty(input).shape().unwrap_or_default();
        for (dim, &size) in dims.iter().zip(tensor.shape()) {
            if let Some(symbol) = dim.as_symbol() {
                sizes.insert(symbol.clone(), size);
            }
        }
    }
    // A namesake is listed only where it differs.
    let all = sizes.clone();
    sizes.retain(|symbol, size| !is_namesake(symbol) || all.get(&symbol.declared()) != Some(size));
    sizes
}

fn names_in(dim: &Dim) -> Vec<Symbol> {
    dim.symbols().iter().map(Symbol::declared).collect()
}

fn dims_of(ty: &Type) -> &[Dim] {
    match ty {
        Type::Sequence(inner) | Type::Optional(inner) => dims_of(inner),
        _ => ty.shape().unwrap_or_default(),
    }
}

/// The dynamic dimensions of a graph's inputs, by the part that they seem to play.
pub(super) struct Dimensions<'a> {
    graph: &'a Graph,
    /// Those that the graph accepts at one size only.
    fixed: Sizes,
    /// Those that lead an input of several axes.
    batches: BTreeSet<Symbol>,
    lengths: Vec<Symbol>,
    /// Those that end an input.
    innermost: BTreeSet<Symbol>,
}

impl<'a> Dimensions<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let shapes = || required_inputs(graph).map(|input| dims_of(graph.ty(input)));
        let all: BTreeSet<Symbol> = shapes().flatten().flat_map(names_in).collect();
        let mut fixed = demanded_sizes(graph);
        fixed.retain(|symbol, _| all.contains(&symbol.declared()));
        let is_free = |symbol: &Symbol| !fixed.contains_key(symbol);
        let leading = shapes()
            .filter(|dims| dims.len() > 1)
            .flat_map(|dims| names_in(&dims[0]));
        let batches: BTreeSet<Symbol> = leading.filter(is_free).collect();
        let lengths = all
            .into_iter()
            .filter(|symbol| is_free(symbol) && !batches.contains(symbol))
            .collect();
        let innermost = shapes()
            .filter_map(<[Dim]>::last)
            .flat_map(names_in)
            .collect();
        Dimensions {
            graph,
            fixed,
            batches,
            lengths,
            innermost,
        }
    }

    /// The dimensions that may take more than one size.
    pub fn free(&self) -> impl Iterator<Item = &Symbol> {
        self.batches.iter().chain(&self.lengths)
    }

    /// Candidates for a first sample or, given that one's sizes, for a second. Those that change the most come first.
    pub fn candidates(&self, first: Option<&Sizes>) -> Vec<Sizes> {
        let trials = if first.is_some() { SECOND } else { FIRST };
        let mut candidates = Vec::new();
        if first.is_some() {
            // Axes that only share a name may differ, and no pass may count on their being equal.
            candidates.extend(NAMESAKE_LENGTHS.iter().filter_map(|&size| self.apart(size)));
        }
        for &batch in trials.batches {
            for &size in trials.lengths {
                candidates.extend(self.variations(batch, size));
            }
        }
        candidates.extend(UNIFORM_SIZES.map(|size| self.assign(size, |_, _| size)));
        let mut seen = BTreeSet::new();
        candidates.retain(|sizes| seen.insert(sizes.clone()));
        let repeated = |sizes: &Sizes| match first {
            Some(first) => self
                .free()
                .filter(|&symbol| first.get(symbol) == sizes.get(symbol))
                .count(),
            None => 0,
        };
        candidates.sort_by_cached_key(|sizes| {
            (repeated(sizes), self.elements(sizes).max(MODEST_ELEMENTS))
        });

        let is_tiny = |sizes: &Sizes| {
            let mut lengths = self.lengths.iter().map(|symbol| sizes.get(symbol));
            lengths.all(|size| size <= Some(&MAX_TINY_SIZE))
        };
        let place = candidates
            .iter()
            .position(is_tiny)
            .unwrap_or(candidates.len());
        let blank = |&size| self.with_blank_state(trials.batches[0], size);
        candidates.splice(
            place..place,
            trials.with_blank_state.iter().filter_map(blank),
        );
        candidates
    }

    /// The ways to give the lengths about this size.
    fn variations(&self, batch: usize, size: usize) -> Vec<Sizes> {
        // Unequal sizes show swapped axes.
        let mut all = vec![self.assign(batch, |index, _| size + index % 4 * step_from(size))];
        // One may be the sum of two others, as a decoder's mask spans its past and its new tokens.
        if (3..=6).contains(&self.lengths.len()) {
            for sum in 0..self.lengths.len() {
                all.push(self.assign(batch, |index, _| if index == sum { 2 * size } else { size }));
            }
        }
        all.push(self.assign(batch, |_, _| size));
        // A batch that does not lead its input may have a symbol of its own.
        let is_innermost = |symbol: &Symbol| self.innermost.contains(symbol);
        all.push(self.assign(
            batch,
            |_, symbol| if is_innermost(symbol) { size } else { batch },
        ));
        all
    }

    /// For each input, the free symbols of the axes after its batch.
    fn inner_symbols(&self) -> impl Iterator<Item = Vec<&Symbol>> {
        let is_length = |symbol: &&Symbol| {
            self.lengths.contains(&symbol.declared()) && !self.fixed.contains_key(symbol)
        };
        let symbols = move |input| {
            dims_of(self.graph.ty(input))
                .iter()
                .filter_map(Dim::as_symbol)
                .filter(is_length)
        };
        required_inputs(self.graph).map(move |input| symbols(input).collect())
    }

    /// Sizes at which the axes that share a name differ, if there are any.
    fn apart(&self, size: usize) -> Option<Sizes> {
        let mut namesakes = self
            .inner_symbols()
            .flatten()
            .filter(|symbol| is_namesake(symbol))
            .peekable();
        namesakes.peek()?;
        let mut sizes = self.assign(2, |_, _| size);
        for (symbol, steps) in namesakes.zip((1..4).cycle()) {
            sizes.insert(symbol.clone(), size + steps * step_from(size));
        }
        Some(sizes)
    }

    /// A recurrent network's state may repeat the names of its frame at another scale. A single element starts it.
    fn with_blank_state(&self, batch: usize, size: usize) -> Option<Sizes> {
        let repeats_names =
            |symbols: &Vec<&Symbol>| symbols.iter().any(|symbol| is_namesake(symbol));
        let mut of_states = self
            .inner_symbols()
            .filter(repeats_names)
            .flatten()
            .peekable();
        of_states.peek()?;
        let mut sizes = self.assign(batch, |_, _| size);
        sizes.extend(of_states.map(|symbol| (symbol.clone(), 1)));
        Some(sizes)
    }

    fn assign(&self, batch: usize, length: impl Fn(usize, &Symbol) -> usize) -> Sizes {
        let batches = self.batches.iter().map(|symbol| (symbol.clone(), batch));
        let lengths = self
            .lengths
            .iter()
            .enumerate()
            .map(|(index, symbol)| (symbol.clone(), length(index, symbol)));
        batches.chain(lengths).chain(self.fixed.clone()).collect()
    }

    fn elements(&self, sizes: &Sizes) -> usize {
        let count = |dims: &[Dim]| {
            dims.iter()
                .filter_map(|dim| size_of(dim, sizes))
                .fold(1, usize::saturating_mul)
        };
        required_inputs(self.graph)
            .map(|input| count(dims_of(self.graph.ty(input))))
            .fold(0, usize::saturating_add)
    }
}

/// The distance to other sizes that a graph is likely to accept, if it accepts this one.
fn step_from(size: usize) -> usize {
    if size.is_multiple_of(32) { 32 } else { 2 }
}

/// Whether an earlier axis has the same name.
fn is_namesake(symbol: &Symbol) -> bool {
    symbol.declared() != *symbol
}

/// The symbols that meet a constant where two sizes must agree.
fn demanded_sizes(graph: &Graph) -> Sizes {
    let mut sizes = Sizes::new();
    let mut meet = |a: Option<&Dim>, b: Option<&Dim>| {
        for (dim, other) in [(a, b), (b, a)] {
            if let (Some(symbol), Some(size)) =
                (dim.and_then(Dim::as_symbol), other.and_then(Dim::as_usize))
            {
                sizes.entry(symbol.clone()).or_insert(size);
                sizes.entry(symbol.declared()).or_insert(size);
            }
        }
    };
    for node in graph.nodes(graph.root()).map(|node| graph.node(node)) {
        let shape = |operand| {
            node.input(operand)
                .and_then(|value| graph.ty(value).shape())
                .unwrap_or_default()
        };
        let a = shape(0);
        let b = shape(1);
        match *node.op() {
            Op::MatMul => meet(a.last(), b.get(b.len().saturating_sub(2))),
            Op::Gemm {
                transpose_a,
                transpose_b,
                ..
            } => meet(
                a.get(usize::from(!transpose_a)),
                b.get(usize::from(transpose_b)),
            ),
            Op::Conv { ref window, groups } => {
                let channels = a.get(channel_axis(window.layout, a.len()));
                let expected = b.get(1).map(|inputs| inputs * &groups.into());
                meet(channels, expected.as_ref());
            }
            Op::Binary { .. } | Op::Compare { .. } => {
                for (a, b) in a.iter().rev().zip(b.iter().rev()) {
                    if !is_one(a) && !is_one(b) {
                        meet(Some(a), Some(b));
                    }
                }
            }
            _ => {}
        }
    }
    sizes
}
