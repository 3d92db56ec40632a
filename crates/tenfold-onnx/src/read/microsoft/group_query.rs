//! Attention as decoders have it: heads share keys and values, which lie in a cache.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{
    attention_scores, merge_heads, repeat_for_heads, scale_query, soft_cap, split_heads,
};
use tenfold_ir::{Op, ScatterOp};

use super::attention::stated_scale;
use super::caches::{Even, Storage, appended, dropped, rows_at};
use super::rotary::turned;
use crate::error::refuse;
use crate::read::call::{Call, Outcome, only_if};
use crate::read::composites::attention::HIDDEN;

/// What the fourth output holds.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Nothing,
    Scores,
    Weights,
}

struct Settings {
    heads: i64,
    groups: i64,
    scale: Option<f32>,
    is_rotary: bool,
    is_interleaved: bool,
    /// What bounds the scores, if it is positive.
    cap: f64,
    /// How many keys a query sees, its own included.
    window: Option<i64>,
    /// Whether the cache holds little more than that window.
    is_sliding: bool,
    /// Whether the softmax has a sink of 0.
    is_smooth: bool,
    is_causal: bool,
    shown: Shown,
    /// That of the keys and that of the values.
    storages: [Storage; 2],
}

/// Each pair is for the keys and the values, or for the cosines and the sines.
struct Operands<'b> {
    /// The query, or all three side by side.
    input: Expr<'b>,
    new: [Option<Expr<'b>>; 2],
    past: [Option<Expr<'b>>; 2],
    scales: [Option<Expr<'b>>; 2],
    tables: [Option<Expr<'b>>; 2],
    positions: Option<Expr<'b>>,
    bias: Option<Expr<'b>>,
    /// For each head, one more score in each row, without a value.
    sinks: Option<Expr<'b>>,
}

/// Where each sample stands. All but `total` are `[batch, 1]` or `[batch, tokens]`.
struct Progress<'b> {
    /// The tokens that the longest sample has seen after this call, or a bound for that.
    total: Expr<'b>,
    /// Those of each sample.
    lengths: Expr<'b>,
    /// Those that the cache held before.
    kept: Expr<'b>,
    /// The position of each query.
    positions: Expr<'b>,
    /// Where no operand counts the new tokens: whether this is the first call.
    is_first: Option<Expr<'b>>,
    /// Where one does: whether each token is only padding.
    is_padding: Option<Expr<'b>>,
}

impl<'b> Progress<'b> {
    /// In the first call each sample starts at 0, and a shorter one is padded at its end.
    fn new(lengths: Expr<'b>, total: Expr<'b>, tokens: Expr<'b>, new_keys: Expr<'b>) -> Self {
        let lengths = lengths.to_i64().reshape(&[-1, 1]);
        let total = total.to_i64().scalar();
        let is_first = total.equal(tokens);
        Progress {
            total,
            lengths,
            kept: (lengths - new_keys).unless(is_first, 0.0),
            positions: (lengths - tokens).unless(is_first, 0.0) + tokens.iota(),
            is_first: Some(is_first),
            is_padding: None,
        }
    }

    /// The same, where only so many of each sample's tokens are real.
    fn counted(self, counts: Expr<'b>, tokens: Expr<'b>) -> Self {
        let counts = counts.to_i64().reshape(&[-1, 1]);
        let kept = self.lengths - counts;
        Progress {
            kept,
            positions: (kept + tokens.iota()).min(self.lengths - 1),
            is_first: None,
            is_padding: Some(tokens.iota().greater_equal(counts)),
            ..self
        }
    }

    /// Zeros in the place of the padding of `[batch, heads, tokens, depth]`.
    fn without_padding(&self, x: Expr<'b>) -> Expr<'b> {
        self.is_padding
            .map_or(x, |is_padding| x.unless(is_padding.unsqueeze([1, 3]), 0.0))
    }
}

/// The keys and values after a call.
struct Caches<'b> {
    present: [Expr<'b>; 2],
    /// The rows that the queries may look at.
    visible: [Expr<'b>; 2],
    /// The position of each of those, which broadcasts to the scores.
    positions: Expr<'b>,
}

impl Settings {
    /// What both operators state.
    fn of(call: &mut Call<'_, '_>, tables: [usize; 2]) -> Outcome<Settings> {
        call.expect_together(&[1, 2])?;
        call.expect_together(&[3, 4])?;
        let is_rotary = call.attributes.or("do_rotary", false)?;
        if is_rotary {
            call.expect_together(&[0, tables[0], tables[1]])?;
        }
        Ok(Settings {
            heads: call.count("num_heads")?,
            groups: call.count("kv_num_heads")?,
            scale: stated_scale(call)?,
            is_rotary,
            is_interleaved: call.attributes.or("rotary_interleaved", false)?,
            cap: 0.0,
            window: None,
            is_sliding: false,
            is_smooth: false,
            is_causal: true,
            shown: Shown::Nothing,
            storages: [Storage::Floats; 2],
        })
    }

    /// The query, the new keys and the new values, in heads.
    fn parts<'b>(&self, operands: &Operands<'b>) -> [Expr<'b>; 3] {
        let Settings { heads, groups, .. } = *self;
        if let [Some(key), Some(value)] = operands.new {
            return [(operands.input, heads), (key, groups), (value, groups)]
                .map(|(x, heads)| split_heads(x, heads));
        }
        let all = split_heads(operands.input, heads + 2 * groups);
        [(0, heads), (heads, groups), (heads + groups, groups)]
            .map(|(start, len)| all.slice(1, start, start + len))
    }

    fn embedded<'b>(
        &self,
        x: [Expr<'b>; 2],
        operands: &Operands<'b>,
        progress: &Progress<'b>,
    ) -> [Expr<'b>; 2] {
        let (true, [Some(cos), Some(sin)]) = (self.is_rotary, operands.tables) else {
            return x;
        };
        let positions = match (operands.positions, progress.is_first) {
            // In the first call only the first of the given positions is read, and all samples count on from it.
            (Some(stated), Some(is_first)) => {
                stated.unless(is_first, stated.flat().at(0, 0) + x[0].size(2).iota())
            }
            (stated, _) => stated.unwrap_or(progress.positions),
        };
        let angles = [cos, sin].map(|table| table.gather(0, positions));
        x.map(|x| turned(x, angles, self.is_interleaved))
    }

    fn caches<'b>(
        &self,
        past: [Option<Expr<'b>>; 2],
        new: [Expr<'b>; 2],
        progress: &Progress<'b>,
    ) -> Caches<'b> {
        let Progress {
            total,
            lengths,
            kept,
            ..
        } = *progress;
        let (true, Some(window), Some(keys)) = (self.is_sliding, self.window, past[0]) else {
            let capacity = past[0].map_or(total, |past| past.size(2).max(total));
            let each = total - new[0].size(2);
            let even = Even {
                holds: (kept - each).abs().flat().sum(0).equal(0),
                kept: each,
            };
            let present =
                [0, 1].map(|side| appended(past[side], new[side], kept, capacity, Some(even)));
            return Caches {
                present,
                visible: present.map(|cache| cache.slice_between(2, total.integer(0), total)),
                positions: total.iota(),
            };
        };
        let capacity = keys.size(2);
        let room = capacity + new[0].size(2);
        let [old_start, new_start] = [kept, lengths].map(|seen| dropped(seen, capacity, window));
        let visible =
            [0, 1].map(|side| appended(past[side], new[side], kept - old_start, room, None));
        let rows = (capacity.iota() + (new_start - old_start)).min(room - 1);
        Caches {
            present: visible.map(|all| rows_at(all, rows)),
            visible,
            positions: (old_start + room.iota()).unsqueeze([1, 2]),
        }
    }

    /// The columns of a given bias for the keys at these positions.
    fn bias_at<'b>(&self, bias: Expr<'b>, positions: Expr<'b>, total: Expr<'b>) -> Expr<'b> {
        if !self.is_sliding {
            return bias.slice_between(3, total.integer(0), total);
        }
        let columns = positions
            .min(bias.size(3) - 1)
            .expand(&[bias.sizes(0, 3), bias.integer(1)]);
        let bias = bias.expand(&[columns.sizes(0, 3), bias.integer(1)]);
        bias.apply(Op::GatherElements { axis: 3 }, &[columns])
    }

    /// The result, the two caches, and what else is to be shown.
    fn attend<'b>(
        &self,
        [query, key, value]: [Expr<'b>; 3],
        operands: &Operands<'b>,
        progress: &Progress<'b>,
    ) -> Vec<Expr<'b>> {
        let [query, key] = self.embedded([query, key], operands, progress);
        let stored = |side: usize, rows| {
            progress.without_padding(self.storages[side].encode(rows, operands.scales[side]))
        };
        let caches = self.caches(operands.past, [stored(0, key), stored(1, value)], progress);
        let [keys, values] = [0, 1].map(|side| {
            self.storages[side].decode(caches.visible[side], operands.scales[side], query.dtype())
        });

        let own = progress.positions.unsqueeze([1, 3]);
        let last = (progress.lengths - 1).unsqueeze([1, 3]);
        let mut is_hidden =
            caches
                .positions
                .greater(if self.is_causal { own.min(last) } else { last });
        let first = self.window.map(|window| own - (window - 1));
        if let Some(first) = first {
            is_hidden = is_hidden.or(caches.positions.less(first.min(last)));
        }
        let bias = operands
            .bias
            .map(|bias| self.bias_at(bias, caches.positions, progress.total));
        let bias = bias
            .unwrap_or_else(|| query.number(0.0))
            .unless(is_hidden, HIDDEN);

        let (query, scale) = scale_query(query, self.scale);
        let sinks = operands.sinks.or(self.is_smooth.then(|| query.number(0.0)));
        let mut shown = None;
        let y = if sinks.is_none() && self.cap <= 0.0 && self.shown == Shown::Nothing {
            query.apply(
                Op::Attention {
                    scale,
                    zero_nans: false,
                },
                &[keys, values, bias],
            )
        } else {
            let [keys, values] = [keys, values].map(|x| repeat_for_heads(x, query).widened());
            let scores = attention_scores(query.widened(), keys) * f64::from(scale);
            let scores = soft_cap(scores, self.cap) + bias.widened();
            let weights = softmax_with_sinks(scores, sinks);
            shown = match self.shown {
                Shown::Nothing => None,
                Shown::Scores => Some(scores.unless(is_hidden, 0.0)),
                Shown::Weights => Some(weights),
            };
            weights.matmul(values).cast(query.dtype())
        };
        // The window of a padding token slides on. Once it has left the sample's last key behind, the result is 0.
        let y = first.map_or(y, |first| y.unless(first.greater(last), 0.0));
        let y = merge_heads(progress.without_padding(y));
        let shown = shown.map(|all| all.cast(query.dtype()));
        [y].into_iter().chain(caches.present).chain(shown).collect()
    }
}

fn softmax_with_sinks<'b>(scores: Expr<'b>, sinks: Option<Expr<'b>>) -> Expr<'b> {
    let Some(sinks) = sinks else {
        return scores.softmax(-1);
    };
    let column = sinks
        .widened()
        .reshape(&[-1, 1, 1])
        .expand(&[scores.sizes(0, 3), scores.integer(1)]);
    scores.concat(3, &[column]).softmax(-1).slice(3, 0, -1)
}

pub fn group_query(call: &mut Call<'_, '_>) -> Outcome {
    const SCALES: [usize; 2] = [12, 13];
    let common = Settings::of(call, [7, 8])?;
    let window = call.attributes.or("local_window_size", -1i64)?;
    only_if(window != 0, "with local_window_size=0")?;
    call.only_without(14, "q_norm_weight")?;
    call.only_without(15, "k_norm_weight")?;
    for of_those_weights in ["qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"] {
        call.attributes.optional::<f32>(of_those_weights)?;
    }
    let settings = Settings {
        cap: call.number("softcap", 0.0)?,
        window: (window > 0).then_some(window),
        is_sliding: call.attributes.or("sliding_window_cache", false)?,
        is_smooth: call.attributes.or("smooth_softmax", 0i64)? == 1,
        is_causal: call.attributes.or("causal", true)?,
        shown: match call.attributes.or("qk_output", 0i64)? {
            0 => Shown::Nothing,
            1 => Shown::Scores,
            2 => Shown::Weights,
            other => refuse!("attribute \"qk_output\" cannot be {other}"),
        },
        storages: [
            Storage::of(call, "k_quant_type", 3)?,
            Storage::of(call, "v_quant_type", 4)?,
        ],
        ..common
    };
    for (storage, scales) in settings.storages.into_iter().zip(SCALES) {
        if storage != Storage::Floats && call.input(scales).is_none() {
            refuse!("input {scales}, the scale of a quantized cache, is missing");
        }
    }
    if settings.is_sliding {
        if window < 0 || call.input(3).is_none() {
            refuse!("a sliding cache needs a past and a \"local_window_size\"");
        }
        only_if(
            settings.shown == Shown::Nothing,
            "with qk_output and a sliding cache",
        )?;
    }
    call.composite_requiring([0, 5, 6], 17, |[input, ends, total], all| {
        let operands = Operands {
            input,
            new: [all[1], all[2]],
            past: [all[3], all[4]],
            scales: SCALES.map(|index| all[index]),
            tables: [all[7], all[8]],
            positions: all[9],
            bias: all[10],
            sinks: all[11],
        };
        let parts = settings.parts(&operands);
        let tokens = parts[0].size(2);
        let mut progress = Progress::new(ends + 1, total, tokens, parts[1].size(2));
        if let Some(counts) = all[16] {
            progress = progress.counted(counts, tokens);
        }
        settings.attend(parts, &operands, &progress)
    })
}

/// Flags `[layouts, rows + 1, rows]` for the blocks that a sparse matrix lists. Its padding lands in the last row.
fn listed_blocks<'b>(row_starts: Expr<'b>, columns: Expr<'b>) -> Expr<'b> {
    let ends = row_starts.to_i64().slice(1, 1, i64::MAX);
    let count = ends.size(1);
    let mark = |width, indices: Expr<'b>| {
        let ones = ends.number(1.0).expand(indices.shape());
        ends.zeros(&[ends.size(0), width])
            .scatter_elements(1, ScatterOp::Add, indices, ones)
    };
    let rows = mark(columns.size(1) + 1, ends).cumsum(1).slice(1, 0, -1);
    let marks = mark((count + 1) * count, rows * count + columns.to_i64().max(0));
    marks
        .greater(0)
        .reshape_to(&[ends.size(0), count + 1, count])
}

/// `SparseAttention`. The heads take turns at the layouts, which say what blocks of keys each block of queries sees.
pub fn sparse(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of(call, [9, 10])?;
    let block = call.count("sparse_block_size")?;
    call.composite_requiring(
        [0, 5, 6, 7, 8],
        11,
        |[input, row_starts, columns, total, lengths], all| {
            let progress = Progress::new(lengths, total, input.size(1), input.size(1));
            let layouts = input
                .integer(settings.heads)
                .iota()
                .modulo(row_starts.size(0));
            let is_seen = listed_blocks(row_starts, columns)
                .gather(1, progress.positions / block)
                .gather(0, layouts)
                .transpose(&[1, 0, 2, 3])
                .gather(3, progress.total.iota() / block);
            let operands = Operands {
                input,
                new: [all[1], all[2]],
                past: [all[3], all[4]],
                scales: [None; 2],
                tables: [all[9], all[10]],
                positions: None,
                bias: Some(input.number(HIDDEN).unless(is_seen, 0.0)),
                sinks: None,
            };
            settings.attend(settings.parts(&operands), &operands, &progress)
        },
    )
}
