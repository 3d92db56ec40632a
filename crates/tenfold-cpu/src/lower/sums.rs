//! What products and convolutions share: an input whose rows or windows are summed against constant weights.

use tenfold_kernels::{Axis, IntegerProduct, MatrixLayout};
use tenfold_lower::operators::windows::{WindowAxis, Windows};
use tenfold_lower::{Task, View};
use tenfold_runtime::{Size, Sizes};

use super::target::Builder;
use crate::method::{FEW_CHANNELS, Method, SumWeights, Sums};

/// The numbers of one [`Axis`].
const AXIS_FIELDS: usize = 7;

#[derive(Clone)]
pub struct Input {
    /// The terms of a sum, or the channels, are its last axis, and lie next to each other.
    pub view: View,
    /// A product has none.
    pub windows: Vec<WindowAxis>,
}

impl Input {
    pub fn rows(builder: &mut Builder<'_>, matrix: &View) -> Input {
        Input {
            view: builder.contiguous_along(matrix, matrix.rank() - 1),
            windows: Vec::new(),
        }
    }

    /// `image` is `[batch, spatial…, channels]`.
    pub fn image(builder: &mut Builder<'_>, image: &View, windows: &[WindowAxis]) -> Input {
        let is_ready = image.is_contiguous_along(image.rank() - 1);
        Input {
            view: if is_ready {
                image.clone()
            } else {
                builder.row_major(image)
            },
            windows: windows.into(),
        }
    }

    pub fn into_floats(self, builder: &mut Builder<'_>) -> Input {
        let floats = builder.decoded(&self.view);
        Input {
            view: builder.contiguous_along(&floats, floats.rank() - 1),
            ..self
        }
    }

    pub fn task(
        &self,
        name: &'static str,
        layout: MatrixLayout,
        weights: SumWeights,
    ) -> Task<Method> {
        let windows = self.windows.iter().map(|window| window.taps).collect();
        let sums = Sums {
            name,
            windows,
            columns: layout.groups * layout.columns,
            depth: layout.depth,
            weights,
        };
        let padding = self.windows.iter().map(|window| window.margins.before);
        Task::new(Method::Sums(Box::new(sums)))
            .reading([&self.view])
            .with_sizes(padding)
    }

    /// How many bytes in a row the integer kernel would read, if that is enough for it.
    pub fn integer_run_len(&self, layout: MatrixLayout) -> Option<usize> {
        let channels = layout.depth / layout.taps;
        // Each tap is a run by itself then, whatever the sizes are.
        if layout.taps == 1 {
            return IntegerProduct::run_len(&[Axis::plain(1, 0)], layout.groups, channels);
        }
        let mut numbers = Size::all(&[layout.groups, channels]);
        for (window, &step) in self.windows.iter().zip(&self.view.strides[1..]) {
            numbers.extend([window.input, step, window.output, window.margins.before]);
            numbers.extend(Sizes::from_iter(
                [window.taps.kernel, window.taps.stride, window.taps.dilation].map(Size::new),
            ));
        }
        Some(Size::apply("run_len", &numbers, run_len).pinned()).filter(|&len| len > 0)
    }
}

/// With few channels, a run for each tap is too short. Once the image is padded in memory, a row of taps is one run.
pub fn gains_from_padding(windows: &Windows, groups: usize, channel_bytes: usize) -> bool {
    let is_light =
        |window: &WindowAxis| window.margins.before + window.margins.after <= window.input * 2;
    groups == 1
        && channel_bytes < FEW_CHANNELS * size_of::<f32>()
        && windows.tap_count() > 1
        && windows.axes.iter().all(is_light)
}

/// Of the groups, the channels, and then the fields of each window.
fn run_len(numbers: &[usize]) -> usize {
    let axis =
        |&[input, step, output, before, kernel, stride, dilation]: &[usize; AXIS_FIELDS]| Axis {
            input,
            step,
            output,
            kernel,
            stride,
            dilation,
            before,
        };
    let axes = Vec::from_iter(
        [Axis::plain(1, 0)]
            .into_iter()
            .chain(numbers[2..].as_chunks().0.iter().map(axis)),
    );
    IntegerProduct::run_len(&axes, numbers[0], numbers[1]).unwrap_or(0)
}
