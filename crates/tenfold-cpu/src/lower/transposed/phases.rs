//! The weights of the ordinary convolution that computes some phases of a transposed one.

use tenfold_kernels::{Cpu, DepthwiseWeights, MatrixLayout, PackedMatrix};
use tenfold_lower::operators::windows::Taps;
use tenfold_tensor::Tensor;

use crate::weights::float_bytes;

/// Along one axis: all phases of the stride, or only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Phases {
    pub taps: Taps,
    /// Only for a window without dilation that is longer than its stride.
    pub only: Option<usize>,
}

impl Phases {
    pub fn all(taps: Taps) -> Phases {
        Phases { taps, only: None }
    }

    pub fn count(self) -> usize {
        self.only.map_or(self.taps.stride, |_| 1)
    }

    /// The taps of the ordinary convolution.
    pub fn kernel(self) -> usize {
        let last = (self.taps.kernel - 1) * self.taps.dilation;
        (last - self.only.unwrap_or(0)) / self.taps.stride + 1
    }

    /// What one of the source's taps becomes, unless it belongs to another phase.
    fn place(self, tap: usize) -> Option<Place> {
        let reach = tap * self.taps.dilation;
        let phase = reach % self.taps.stride;
        self.only.is_none_or(|only| only == phase).then(|| Place {
            tap: self.kernel() - 1 - reach / self.taps.stride,
            phase: phase - self.only.unwrap_or(0),
        })
    }
}

#[derive(Clone, Copy)]
struct Place {
    tap: usize,
    phase: usize,
}

fn places(axes: &[Phases]) -> Vec<Option<Place>> {
    let mut places = vec![Some(Place { tap: 0, phase: 0 })];
    for &axis in axes {
        let inner = |outer: Option<Place>, tap: usize| {
            let (outer, own) = outer.zip(axis.place(tap))?;
            Some(Place {
                tap: outer.tap * axis.kernel() + own.tap,
                phase: outer.phase * axis.count() + own.phase,
            })
        };
        let within =
            |&outer: &Option<Place>| (0..axis.taps.kernel).map(move |tap| inner(outer, tap));
        places = places.iter().flat_map(within).collect();
    }
    places
}

/// A matrix for each group, of `[taps…, inputs]` by `[phases…, filters]`.
pub fn layout(weights: &Tensor, groups: usize, axes: &[Phases]) -> MatrixLayout {
    let depth =
        axes.iter().map(|axis| axis.kernel()).product::<usize>() * weights.shape()[0] / groups;
    let columns = axes.iter().map(|axis| axis.count()).product::<usize>() * weights.shape()[1];
    MatrixLayout {
        depth,
        columns,
        strides: [groups * columns, 1],
        taps: 1,
        groups,
    }
}

/// Moves each of the weights `[inputs, filters, taps…]` to the `target` of its input, its filter and its place.
fn rearranged(
    weights: &Tensor,
    axes: &[Phases],
    layout: MatrixLayout,
    target: impl Fn(usize, usize, Place) -> usize,
) -> Option<Vec<u8>> {
    let (places, filters) = (places(axes), weights.shape()[1]);
    let len = layout.depth * layout.groups * layout.columns;
    let mut floats = Vec::new();
    floats.try_reserve_exact(len).ok()?;
    floats.resize(len, [0u8; size_of::<f32>()]);
    let bytes = float_bytes(weights);
    for (index, taps) in bytes.as_chunks().0.chunks_exact(places.len()).enumerate() {
        for (&weight, &place) in taps.iter().zip(&places) {
            if let Some(place) = place {
                floats[target(index / filters, index % filters, place)] = weight;
            }
        }
    }
    Some(floats.into_flattened())
}

/// Packs the matrices of [`layout`].
pub fn pack(cpu: &Cpu, weights: &Tensor, groups: usize, axes: &[Phases]) -> Option<PackedMatrix> {
    let (channels, filters) = (weights.shape()[0] / groups, weights.shape()[1]);
    let layout = layout(weights, groups, axes);
    let target = |input: usize, filter: usize, place: Place| {
        let row = place.tap * channels + input % channels;
        let column = input / channels * layout.columns + place.phase * filters + filter;
        row * groups * layout.columns + column
    };
    PackedMatrix::new(cpu, &rearranged(weights, axes, layout, target)?, layout)
}

/// Packs one filter to a channel, as `[phases…, channels]` filters.
pub fn pack_depthwise(cpu: &Cpu, weights: &Tensor, axes: &[Phases]) -> Option<DepthwiseWeights> {
    let channels = weights.shape()[0];
    let layout = layout(weights, channels, axes);
    let target =
        |input: usize, _, place: Place| (place.phase * channels + input) * layout.depth + place.tap;
    let shape = [layout.columns * channels, 1, layout.depth];
    DepthwiseWeights::new(cpu, &rearranged(weights, axes, layout, target)?, shape, 1.0)
}
