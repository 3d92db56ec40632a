//! Rotary position embedding.

use tenfold_ir::Op;
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{SWAP_HEADS, merge_heads, split_heads};

use crate::error::refuse;
use crate::read::call::{Call, Outcome};
use crate::read::composites::attention::rotate;

/// Turns as much of each head of `[batch, heads, tokens, depth]` as the `[batch, tokens, pairs]` cosines and sines cover.
pub fn turned<'b>(x: Expr<'b>, angles: [Expr<'b>; 2], is_interleaved: bool) -> Expr<'b> {
    let [cos, sin] = angles.map(|own| own.unsqueeze([1]));
    if x.known_size(3)
        .is_some_and(|depth| Some(depth / 2) == cos.known_size(3))
    {
        return rotate(x, cos, sin, is_interleaved);
    }
    let width = cos.size(3) * 2.0;
    let turning = x.slice_between(3, x.integer(0), width);
    rotate(turning, cos, sin, is_interleaved).concat(3, &[x.slice_between(3, width, x.size(3))])
}

/// What both operators state.
struct Settings {
    is_interleaved: bool,
    /// Whether the input is `[batch, tokens, heads * depth]`.
    is_packed: bool,
    /// 0 leaves it to the tables, as does a `width` of 0.
    heads: i64,
    /// How much of each head is turned.
    width: i64,
}

impl Settings {
    fn of(call: &mut Call<'_, '_>) -> Outcome<Settings> {
        // It only lets there be more tokens than the tables have rows.
        call.attributes.optional::<i64>("is_packed_batching")?;
        Ok(Settings {
            is_interleaved: call.attributes.or("interleaved", false)?,
            is_packed: call.rank(0)? == 3,
            heads: call.attributes.or("num_heads", 0)?,
            width: call.attributes.or("rotary_embedding_dim", 0)?,
        })
    }

    /// `angles(table, tokens)` gives the `[batch, tokens, pairs]` entries of a table.
    fn embed<'b>(
        &self,
        input: Expr<'b>,
        tables: [Expr<'b>; 2],
        angles: impl Fn(Expr<'b>, Expr<'b>) -> Expr<'b>,
    ) -> Expr<'b> {
        let x = match (self.is_packed, self.heads) {
            (false, _) => input,
            (true, 1..) => split_heads(input, self.heads),
            (true, _) => {
                let depth = tables[0].size(1) * 2.0;
                input
                    .reshape_to(&[input.sizes(0, 2), input.size(2) / depth, depth])
                    .transpose(SWAP_HEADS)
            }
        };
        // Whatever shape a table has, its rows are read as this long.
        let in_rows = |table: Expr<'b>| match self.width / 2 {
            pairs @ 1.. if table.known_size(1) != Some(pairs) => table
                .flat()
                .pad_or_crop(0, table.size(0) * pairs)
                .reshape(&[-1, pairs]),
            _ => table,
        };
        let y = turned(
            x,
            tables.map(|table| angles(in_rows(table), x.size(2))),
            self.is_interleaved,
        );
        if self.is_packed { merge_heads(y) } else { y }
    }
}

pub fn embedding(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of(call)?;
    // The CPU's kernel takes no notice of it.
    call.attributes.optional::<f32>("scale")?;
    let is_offset = call.rank(1)? < 2;
    call.composite(0, |[input, positions, cos, sin], _| {
        vec![
            settings.embed(input, [cos, sin], |table, tokens| match is_offset {
                true => table.gather(0, positions.reshape(&[1, 1]) + tokens.iota()),
                false => table.gather(0, positions),
            }),
        ]
    })
}

/// `MRotaryEmbedding`. A token has a position in time, in height and in width, and each pair is turned by one of them.
pub fn multimodal_embedding(call: &mut Call<'_, '_>) -> Outcome {
    let settings = Settings::of(call)?;
    let scale = call.number("scale", 1.0)?;
    call.attributes.required::<Vec<usize>>("mrope_section")?;
    let sections = call.sizes("mrope_section", 3, 0)?;
    let take_turns = match call.attributes.or("mrope_layout", 0i64)? {
        layout @ (0 | 1) => layout == 1,
        other => refuse!("attribute \"mrope_layout\" cannot be {other}"),
    };
    call.composite(0, |[input, positions, cos, sin], _| {
        let pairs = input.integer(sections.iter().sum()).iota();
        let streams = if take_turns {
            let own = pairs.modulo(3);
            own.only_where((pairs / 3).less(input.list(&sections).gather(0, own)), 0)
        } else {
            pairs.greater_equal(sections[0]).to_i64()
                + pairs.greater_equal(sections[0] + sections[1]).to_i64()
        };
        let rows = positions.gather(0, streams).transpose(&[1, 2, 0]);
        vec![settings.embed(input, [cos, sin], |table, _| {
            let entries = table.apply(Op::GatherElements { axis: 0 }, &[rows.flatten(2)]);
            entries.reshape_like(rows).scaled(scale)
        })]
    })
}
