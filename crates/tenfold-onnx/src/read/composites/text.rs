//! Operators on strings and tokens.

use tenfold_ir::expr::Expr;
use tenfold_ir::{Op, ScatterOp, Tensor};

use crate::error::refuse;
use crate::names::find;
use crate::read::call::{Call, Outcome, only_if};

pub fn concat(call: &mut Call<'_, '_>) -> Outcome {
    call.composite(0, |[a, b], _| vec![a.apply(Op::JoinText, &[b])])
}

pub fn split(call: &mut Call<'_, '_>) -> Outcome {
    let max_cuts = call
        .attributes
        .optional::<i64>("maxsplit")?
        .and_then(|cuts| cuts.try_into().ok());
    let op = Op::SplitText {
        delimiter: call.attributes.or("delimiter", "")?.into(),
        max_cuts,
    };
    call.composite(0, |[x], _| x.node(op, &[], 2))
}

pub fn full_match(call: &mut Call<'_, '_>) -> Outcome {
    let pattern = call.attributes.required::<&str>("pattern")?.into();
    call.function(|x| x.apply(Op::MatchText { pattern }, &[]))
}

/// Where each element of `x` first stands among the keys, or -1.
pub fn position<'b>(x: Expr<'b>, keys: Expr<'b>) -> Expr<'b> {
    keys.apply(
        Op::Lookup,
        &[keys.size(0).iota(), x.cast(keys.dtype()), x.integer(-1)],
    )
}

pub fn normalizer(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let actions = &[
        ("NONE", None),
        ("LOWER", Some(false)),
        ("UPPER", Some(true)),
    ];
    let upper = given.choice("case_change_action", "NONE", |word| find(actions, word))?;
    let minds_case = given.or("is_case_sensitive", false)?;
    let stop_words = given.list::<Vec<String>>("stopwords")?;
    // These languages change the case of `i` in their own ways.
    let locale = given.or("locale", "")?;
    only_if(
        !["tr", "az", "lt"]
            .iter()
            .any(|language| locale.starts_with(language)),
        format_args!("in the locale {locale}"),
    )?;
    call.function(|mut x| {
        if !stop_words.is_empty() {
            let [words, stop_words] =
                [x.flat(), x.constant(Tensor::vector(stop_words))].map(|words| {
                    if minds_case {
                        words
                    } else {
                        words.apply(Op::ChangeCase { upper: false }, &[])
                    }
                });
            let is_kept = position(words, stop_words).less(0.0);
            let kept = x
                .reshape_to(&[x.sizes(0, -1), words.size(0)])
                .apply(Op::Compress { axis: Some(-1) }, &[is_kept]);
            x = kept.pad_or_crop(-1, kept.size(-1).max(1.0));
        }
        upper.map_or(x, |upper| x.apply(Op::ChangeCase { upper }, &[]))
    })
}

pub fn tf_idf(call: &mut Call<'_, '_>) -> Outcome {
    let lengths = call.count("min_gram_length")?..=call.count("max_gram_length")?;
    let given = &mut call.attributes;
    let modes = &[
        ("TF", [true, false]),
        ("IDF", [false, true]),
        ("TFIDF", [true; 2]),
    ];
    let [is_counted, is_weighted] = given.choice("mode", "", |word| find(modes, word))?;
    let max_skip = given.required("max_skip_count")?;
    let weights = given.optional::<Vec<f32>>("weights")?;
    let (mut bounds, columns): (Vec<usize>, Vec<usize>) = (
        given.required("ngram_counts")?,
        given.required("ngram_indexes")?,
    );
    let pool = match (
        given.list::<Vec<i64>>("pool_int64s")?,
        given.list::<Vec<String>>("pool_strings")?,
    ) {
        (integers, strings) if strings.is_empty() => Tensor::vector(integers),
        (_, strings) => Tensor::vector(strings),
    };
    bounds.push(pool.len());
    let mut levels = Vec::new();
    let mut rest = &columns[..];
    for (length, range) in (1..).zip(bounds.windows(2)) {
        let count = range[1]
            .checked_sub(range[0])
            .filter(|tokens| tokens % length == 0)
            .map(|tokens| tokens / length);
        let Some((own, later)) = count.and_then(|count| rest.split_at_checked(count)) else {
            refuse!("\"ngram_counts\" does not suit the pool and \"ngram_indexes\"");
        };
        rest = later;
        if lengths.contains(&(length as i64)) && !own.is_empty() {
            levels.push((
                length as i64,
                [range[0] as i64, range[1] as i64],
                own.iter().map(|&column| column as i64).collect::<Vec<_>>(),
            ));
        }
    }
    let width = columns
        .iter()
        .max()
        .map_or(0, |&last| (last as i64).saturating_add(1));
    call.function(|x| {
        let pool = x.constant(pool);
        let tokens = position(x, pool).flatten(-1);
        let known = position(pool, pool);
        let count = |(length, [start, end], _): &(i64, [i64; 2], Vec<i64>)| {
            let grams = known.slice(0, *start, *end).reshape(&[-1, *length]);
            tokens.apply(Op::CountGrams { max_skip }, &[grams])
        };
        let counts = Vec::from_iter(levels.iter().map(count));
        let counted = Vec::from_iter(levels.iter().flat_map(|level| &level.2).copied());
        let blank = x
            .constant(Tensor::scalar(0f32))
            .expand(&[tokens.size(0), x.integer(width)]);
        let y = counts.split_first().map_or(blank, |(first, others)| {
            let counts = first.concat(1, others);
            // Most vocabularies number their columns in order, and those need no scatter.
            let follows = |pair: &[i64]| pair[0].checked_add(1) == Some(pair[1]);
            if counted.windows(2).all(follows) {
                let margins = [counted[0], width - 1 - counted[counted.len() - 1]];
                counts.pad_axes(&[1], x.list(&margins), None)
            } else {
                let places = x.list(&counted).expand(counts.shape());
                blank.scatter_elements(1, ScatterOp::Add, places, counts)
            }
        });
        let y = if is_counted { y } else { y.sign() };
        // The weights are in the pool's order, not the columns'.
        let y = weights.filter(|_| is_weighted).map_or(y, |weights| {
            let columns: Vec<_> = columns.iter().map(|&column| column as i64).collect();
            let weights = x.constant(Tensor::vector(weights));
            let blank = y.zeros(&[x.integer(width)]);
            y * blank.scatter_elements(0, ScatterOp::Replace, x.list(&columns), weights)
        });
        y.reshape_to(&[x.sizes(0, -1), x.integer(width)])
    })
}
