//! How the numbers that a layer's weights meet vary together.

use tenfold::ir::geometry::{spatial, window_axes};
use tenfold::ir::{Graph, Layout, Op, PassContext, Window};
use tenfold::{Model, Options, Tensor};

use crate::Result;
use crate::layers::{Kind, Layer};

/// Columns are taken in runs of at most so many, since time grows with the square of that.
const MAX_RUN: usize = 768;
/// So many positions of each sample are looked at.
const MAX_POSITIONS: usize = 384;

/// The sums over the rows that a layer multiplies. A convolution's groups have their columns side by side.
pub struct Moments {
    pub run: usize,
    pub groups: usize,
    pub count: usize,
    pub sums: Vec<f64>,
    /// For each run of columns, the sums of the products of each two.
    pub products: Vec<f32>,
    random: fastrand::Rng,
}

/// The model that multiplies runs of columns with themselves.
pub fn multiplier(options: &Options) -> Result<Model> {
    let text = "x: f32[rows, runs, len]
        left = transpose x {perm: [1, 2, 0]}; right = transpose x {perm: [1, 0, 2]}; y = matmul left, right; return y";
    // The caller's context may fix sizes and inputs, which are those of its own model.
    let model = PassContext::new().scope(|| options.open_bytes(text.as_bytes().to_vec()));
    Ok(model.map_err(tenfold::Error::from)??)
}

impl Moments {
    /// `None` for a layer whose weights are rounded one by one.
    pub fn of(graph: &Graph, layer: &Layer) -> Option<Moments> {
        let groups = match graph.node(layer.node).op() {
            Op::Conv { groups, .. } => *groups,
            _ => (layer.kind == Kind::Dense).then_some(1)?,
        };
        let run = (1..=MAX_RUN)
            .rev()
            .find(|&run| layer.depth.is_multiple_of(run))?;
        Some(Moments {
            run,
            groups,
            count: 0,
            sums: vec![0.0; groups * layer.depth],
            products: vec![0.0; groups * layer.depth * run],
            random: fastrand::Rng::with_seed(0),
        })
    }

    /// `output` is the shape that a convolution gives for this input.
    pub fn add(
        &mut self,
        op: &Op,
        layer: &Layer,
        input: &Tensor,
        output: &[usize],
        multiplier: &Model,
    ) -> Result<()> {
        let numbers = input.as_slice::<f32>()?;
        let rows: Vec<f32> = match op {
            Op::Conv { window, .. } => {
                let positions = self.positions(output.iter().product::<usize>() / layer.rows);
                patches(
                    window,
                    &layer.shape[2..],
                    (numbers, input.shape()),
                    output,
                    &positions,
                )
            }
            _ => {
                let positions = self.positions(numbers.len() / layer.depth);
                Vec::from_iter(
                    positions
                        .iter()
                        .map(|row| &numbers[row * layer.depth..][..layer.depth]),
                )
                .concat()
            }
        };
        let width = self.sums.len();
        for row in rows.chunks(width) {
            self.sums
                .iter_mut()
                .zip(row)
                .for_each(|(sum, &own)| *sum += f64::from(own));
        }
        self.count += rows.len() / width;
        let rows = Tensor::new(&[rows.len() / width, width / self.run, self.run], rows)?;
        let outputs = multiplier.run([rows])?;
        let products = outputs.tensor(0)?.as_slice::<f32>()?;
        self.products
            .iter_mut()
            .zip(products)
            .for_each(|(sum, own)| *sum += own);
        Ok(())
    }

    fn positions(&mut self, count: usize) -> Vec<usize> {
        match count <= MAX_POSITIONS {
            true => (0..count).collect(),
            false => (0..MAX_POSITIONS)
                .map(|_| self.random.usize(..count))
                .collect(),
        }
    }

    pub fn is_usable(&self) -> bool {
        self.count > 0 && self.products.iter().all(|own| own.is_finite())
    }
}

/// For each of some output positions, the taps of every channel.
fn patches(
    window: &Window,
    kernel: &[usize],
    (numbers, shape): (&[f32], &[usize]),
    output: &[usize],
    positions: &[usize],
) -> Vec<f32> {
    let axes = window_axes(window, shape, output, kernel);
    let pixels: usize = spatial(window.layout, shape).iter().product();
    let (channels, channel_step, pixel_step) = match window.layout {
        Layout::ChannelsFirst => (shape[1], pixels, 1),
        Layout::ChannelsLast => (shape[shape.len() - 1], 1, shape[shape.len() - 1]),
    };
    let per_image: usize = axes.iter().map(|axis| axis.output).product();
    let mut rows = Vec::new();
    for &position in positions {
        let image = &numbers[position / per_image * channels * pixels..];
        let pixel_of = |mut tap: usize| {
            let (mut position, mut pixel, mut step) = (position, 0, 1);
            for axis in axes.iter().rev() {
                let padded =
                    position % axis.output * axis.stride + tap % axis.kernel * axis.dilation;
                pixel += step
                    * padded
                        .checked_add_signed(-axis.before)
                        .filter(|&own| own < axis.input)?;
                position /= axis.output;
                tap /= axis.kernel;
                step *= axis.input;
            }
            Some(pixel)
        };
        let taps = Vec::from_iter((0..kernel.iter().product()).map(pixel_of));
        for channel in 0..channels {
            let number = |pixel: usize| image[channel * channel_step + pixel * pixel_step];
            rows.extend(taps.iter().map(|tap| tap.map_or(0.0, number)));
        }
    }
    rows
}
