//! What scikit-learn's text pipelines need.

use tenfold_ir::{DType, Op, Tensor};

use crate::error::refuse;
use crate::read::call::{Call, Outcome};

/// The pattern for one character of any kind.
const ANY_CHARACTER: &str = "(?s).";
const START_OF_TEXT: &str = "\u{2}";
const END_OF_TEXT: &str = "\u{3}";

pub fn tokenizer(call: &mut Call<'_, '_>) -> Outcome {
    let has_marks: bool = call.attributes.required("mark")?;
    let padding: &str = call.attributes.required("pad_value")?;
    let separators: Vec<String> = call.attributes.list("separators")?;
    let pattern = match (&separators[..], call.attributes.or("tokenexp", "")?) {
        ([], "") => refuse!("it needs either \"separators\" or \"tokenexp\""),
        ([], ".") => Some(ANY_CHARACTER),
        ([], pattern) => Some(pattern),
        ([only], _) if only.is_empty() => Some(ANY_CHARACTER),
        _ => None,
    };
    let op = Op::Tokenize {
        pattern: pattern.map(String::from),
        separators,
        min_chars: call.count("mincharnum")? as usize,
        padding: padding.into(),
    };
    call.function(|x| {
        let results = x.node(op, &[], 2);
        let tokens = results[0];
        if !has_marks {
            return tokens;
        }
        let [start, end, padding] = [START_OF_TEXT, END_OF_TEXT, padding].map(|text| {
            x.constant(Tensor::scalar(text.to_owned()))
                .expand(&[x.shape(), x.integer(1)])
        });
        let marked = start.concat(-1, &[tokens, padding]);
        let marked = marked.unless(
            marked.size(-1).iota().equal(results[1].unsqueeze([-1]) + 1),
            end,
        );
        // Without any token there are no marks either.
        let width = marked.size(-1).unless(tokens.size(-1).equal(0), 0);
        marked.slice_between(-1, x.integer(0), width)
    })
}

pub fn murmur_hash(call: &mut Call<'_, '_>) -> Outcome {
    let seed = call.attributes.or("seed", 0i64)? as u32 as usize;
    let is_unsigned = call.attributes.or("positive", 1i64)? == 1;
    call.function(|x| {
        let hashes = x.apply(Op::Hash { seed }, &[]);
        if is_unsigned {
            hashes
        } else {
            hashes.bitcast(DType::I32)
        }
    })
}
