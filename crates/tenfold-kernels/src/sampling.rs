//! Samples images at points that the data gives. With channels last, all of a pixel's channels share its weight.

use smallvec::SmallVec;

use crate::simd::{Vector, dispatch, for_each_vector, inlined};
use crate::{AxisSplit, Cpu};

/// Pixels with their weights.
type Taps = SmallVec<[(usize, f32); 32]>;

#[inline(always)]
fn sum_pixels<V: Vector>(image: &[f32], taps: &[(usize, f32)], sums: &mut [f32]) {
    let channels = sums.len();
    for_each_vector::<V>(
        channels,
        inlined!(|start: usize, lanes: usize| {
            let mut sum = V::zero();
            for &(pixel, weight) in taps {
                sum = V::read(&image[pixel * channels + start..][..lanes])
                    .mul_add(V::splat(weight), sum);
            }
            sum.write(&mut sums[start..][..lanes]);
        }),
    );
}

/// What a point outside an image reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    /// Zeros.
    Zeros,
    /// The nearest pixel of the edge.
    Edge,
    /// The image, mirrored at its edges.
    Mirror,
}

/// Samples each image at its points. A point is an x and a y from -1 to 1.
#[derive(Clone, Copy, Debug)]
pub struct GridSampling {
    /// The images: their number, height, width and channels. A side is below 2²⁴.
    pub shape: [usize; 4],
    /// The points of each image.
    pub points: usize,
    /// Whether a point takes its nearest pixel rather than blend four.
    pub is_nearest: bool,
    /// Whether -1 and 1 are the centres of the outermost pixels rather than their outer edges.
    pub align_corners: bool,
    /// What lies beyond the images.
    pub outside: Outside,
}

impl GridSampling {
    /// Fills `output`, which has the channels of each point.
    pub fn run(&self, cpu: &Cpu, images: &[f32], grid: &[f32], output: &mut [f32]) {
        let [batch, height, width, channels] = self.shape;
        let result = AxisSplit {
            outer: batch,
            size: self.points,
            inner: channels,
        };
        result.fill(cpu, 60 + channels, output, &|image, points, output| {
            let points = &grid.as_chunks().0[image * self.points..][points];
            let image = AxisSplit {
                size: height * width,
                ..result
            }
            .matrix(images, image);
            dispatch!(cpu, V => V::enable(inlined!(|| self.sample::<V>(image, points, output))));
        });
    }

    #[inline(always)]
    fn sample<V: Vector>(&self, image: &[f32], points: &[[f32; 2]], output: &mut [f32]) {
        let [_, height, width, channels] = self.shape;
        for (&[x, y], sums) in points.iter().zip(output.chunks_exact_mut(channels)) {
            let (rows, columns) = (self.neighbours(y, height), self.neighbours(x, width));
            let (mut taps, mut count) = ([(0, 0.0); 4], 0);
            for (row, share) in rows {
                for (column, weight) in columns {
                    taps[count] = (row.wrapping_mul(width).wrapping_add(column), share * weight);
                    count += usize::from(row < height && column < width);
                }
            }
            sum_pixels::<V>(image, &taps[..count], sums);
            if !self.is_nearest && (x.is_nan() || y.is_nan()) {
                sums.fill(f32::NAN);
            }
        }
    }

    /// The pixels that a coordinate reads along an axis. One that is not below `size` reads nothing.
    #[inline(always)]
    fn neighbours(&self, coordinate: f32, size: usize) -> [(usize, f32); 2] {
        let (count, last) = (size as f32, (size - 1) as f32);
        let position = if self.align_corners {
            (coordinate + 1.0) * 0.5 * last
        } else {
            ((coordinate + 1.0) * count - 1.0) * 0.5
        };
        // A tie is settled before it is mirrored.
        let position = if self.is_nearest {
            position.round_ties_even()
        } else {
            position
        };
        let position = match self.outside {
            Outside::Zeros => position.clamp(-2.0, count),
            Outside::Mirror if size > 1 && !(0.0..=last).contains(&position) => {
                let margin = if self.align_corners { 0.0 } else { 0.5 };
                let span = f64::from(last) + 2.0 * margin;
                let mirrored = span
                    - ((f64::from(position) + margin).rem_euclid(2.0 * span) - span).abs()
                    - margin;
                (mirrored as f32).clamp(0.0, last)
            }
            _ => position.clamp(0.0, last),
        };
        if self.is_nearest {
            let pixel = if position.is_nan() {
                usize::MAX
            } else {
                position.round_ties_even() as i32 as usize
            };
            return [(pixel, 1.0), (usize::MAX, 0.0)];
        }
        let below = position.floor();
        [
            (below as i32 as usize, 1.0 - (position - below)),
            ((below as i32 + 1) as usize, position - below),
        ]
    }
}

/// Pools each bin of a box over points that are spread evenly in it.
#[derive(Clone, Copy, Debug)]
pub struct BoxSampling {
    /// The images: their number, height, width and channels.
    pub shape: [usize; 4],
    /// The bins of a box, down and across.
    pub bins: [usize; 2],
    /// The points along each side of a bin, or 0 for one in each pixel.
    pub samples: usize,
    /// What a box's corners are multiplied by.
    pub scale: f32,
    /// Whether a pixel's centre lies at a half.
    pub half_pixel: bool,
    /// Whether a bin is the largest of its points' weighted pixels rather than their average.
    pub is_max: bool,
}

/// One side of a box.
struct Side {
    start: f64,
    bin: f64,
    points: usize,
}

impl Side {
    /// The two pixels around each point of a bin, with their weights. `None` for a point outside the image.
    fn neighbours(
        &self,
        bin: usize,
        size: usize,
    ) -> impl Iterator<Item = Option<[(usize, f64); 2]>> {
        (bin * self.points..(bin + 1) * self.points).map(move |point| {
            let position = self.start + (point as f64 + 0.5) * self.bin / self.points as f64;
            (-1.0..=size as f64).contains(&position).then_some(())?;
            let position = position.clamp(0.0, size as f64 - 1.0);
            let low = position as usize;
            let share = position - low as f64;
            Some([(low, 1.0 - share), ((low + 1).min(size - 1), share)])
        })
    }

    /// The pixels that a bin reads along this side, once for each point. A point outside has weights of 0.
    fn separate_taps(&self, bin: usize, size: usize) -> Taps {
        let taps = self
            .neighbours(bin, size)
            .flat_map(Option::unwrap_or_default);
        taps.map(|(pixel, weight)| (pixel, weight as f32)).collect()
    }

    /// The pixels that a bin reads along this side, each once.
    fn taps(&self, bin: usize, size: usize) -> Taps {
        let mut taps = Taps::new();
        for (pixel, weight) in self.neighbours(bin, size).flatten().flatten() {
            let weight = (weight / self.points as f64) as f32;
            match taps.iter_mut().rev().take(4).find(|tap| tap.0 == pixel) {
                Some(tap) => tap.1 += weight,
                None => taps.push((pixel, weight)),
            }
        }
        taps
    }
}

/// The largest weighted pixel of each channel, or 0 without a pixel.
#[inline(always)]
fn largest_terms<V: Vector>(
    image: &[f32],
    width: usize,
    [rows, columns]: [&Taps; 2],
    results: &mut [f32],
) {
    if rows.is_empty() || columns.is_empty() {
        return results.fill(0.0);
    }
    let channels = results.len();
    for_each_vector::<V>(
        channels,
        inlined!(|start: usize, lanes: usize| {
            let mut largest = V::splat(f32::NEG_INFINITY);
            for &(row, share) in rows {
                for &(column, weight) in columns {
                    let pixel =
                        V::read(&image[(row * width + column) * channels + start..][..lanes]);
                    largest = largest.max(pixel * V::splat(weight) * V::splat(share));
                }
            }
            largest.write(&mut results[start..][..lanes]);
        }),
    );
}

impl BoxSampling {
    /// The most points along a side of this box, which is its left, top, right and bottom. Time grows with them.
    pub fn points_of_a_side(&self, corners: [f32; 4]) -> usize {
        let [down, across] = self.sides(corners);
        down.points
            .saturating_mul(self.bins[0])
            .max(across.points.saturating_mul(self.bins[1]))
    }

    /// Fills `output`, which has the channels of each bin. `owners` has the image of each box.
    pub fn run(
        &self,
        cpu: &Cpu,
        images: &[f32],
        (boxes, owners): (&[[f32; 4]], &[i64]),
        output: &mut [f32],
    ) {
        let ([batch, height, width, channels], [down, across]) = (self.shape, self.bins);
        let result = AxisSplit {
            outer: boxes.len(),
            size: down,
            inner: across * channels,
        };
        let cycles_of_a_bin = |&corners: &[f32; 4]| {
            let [rows, columns] = self.sides(corners).map(|side| side.points);
            let pixels = match self.is_max {
                true => rows.saturating_mul(columns).saturating_mul(4),
                false => rows.min(height).saturating_mul(columns.min(width)),
            };
            pixels
                .saturating_mul(channels / 4 + 4)
                .saturating_add(rows.saturating_add(columns).saturating_mul(20))
        };
        let cycles = boxes
            .iter()
            .map(cycles_of_a_bin)
            .fold(200 + 2 * channels, usize::max);
        let taps_of = if self.is_max {
            Side::separate_taps
        } else {
            Side::taps
        };
        result.fill(cpu, across.saturating_mul(cycles), output, &|index, bins, output| {
            let all = AxisSplit { outer: batch, size: height * width, inner: channels };
            let (image, [vertical, horizontal]) =
                (all.matrix(images, owners[index] as usize), self.sides(boxes[index]));
            let columns: SmallVec<[Taps; 16]> = (0..across).map(|bin| taps_of(&horizontal, bin, width)).collect();
            let mut taps = Taps::new();
            for (bin, output) in bins.zip(output.chunks_exact_mut(result.inner)) {
                let rows = taps_of(&vertical, bin, height);
                for (columns, sums) in columns.iter().zip(output.chunks_exact_mut(channels)) {
                    if self.is_max {
                        dispatch!(cpu, V => V::enable(inlined!(|| largest_terms::<V>(image, width, [&rows, columns], sums))));
                        continue;
                    }
                    taps.clear();
                    for &(row, share) in &rows {
                        taps.extend(columns.iter().map(|&(column, weight)| (row * width + column, share * weight)));
                    }
                    dispatch!(cpu, V => V::enable(inlined!(|| sum_pixels::<V>(image, &taps, sums))));
                }
            }
        });
    }

    fn sides(&self, corners: [f32; 4]) -> [Side; 2] {
        let [left, top, right, bottom] =
            corners.map(|x| x * self.scale - if self.half_pixel { 0.5 } else { 0.0 });
        [(top, bottom, self.bins[0]), (left, right, self.bins[1])].map(|(start, end, bins)| {
            let length = if !self.half_pixel && end - start < 1.0 {
                1.0
            } else {
                end - start
            };
            let bin = f64::from(length / bins as f32);
            Side {
                start: start.into(),
                bin,
                points: if self.samples > 0 {
                    self.samples
                } else {
                    bin.ceil() as usize
                },
            }
        })
    }
}
