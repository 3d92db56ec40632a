//! `docs/operators.md` is made from the readers' tables.

use std::collections::{BTreeMap, BTreeSet};
use std::{env, fs};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operators.md");
const WIDTH: usize = 120;

const INTRODUCTION: &str = "\
# Operators

These operators are read into ones that run. The pages on [ONNX](onnx.md), [TFLite and Circle](tflite.md),
[Paddle](paddle.md#operators) and [graph mode](graph-mode.md#the-library) list the variants that are not, and say what
becomes of any other operator. The `mint` and `numpy` modules of graph mode also have many of the names of `ops` and `nn`.

`cargo xtask operators` writes this page from the readers' tables.
";

fn section(format: &str, operators: impl Iterator<Item = (&'static str, &'static str)>) -> String {
    let mut groups: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (group, name) in operators {
        groups.entry(group).or_default().insert(name);
    }
    let mut text = format!("\n## {format}\n");
    for (group, names) in groups {
        text += &format!(
            "\n### {} ({})\n",
            if group.is_empty() { "standard" } else { group },
            names.len()
        );
        let mut column = WIDTH;
        for word in names.iter().map(|name| format!("`{name}`")) {
            let fits = column + 1 + word.len() <= WIDTH;
            column = if fits {
                column + 1 + word.len()
            } else {
                word.len()
            };
            text.extend([if fits { " " } else { "\n" }, &word]);
        }
        text.push('\n');
    }
    text
}

#[test]
fn the_page_of_operators_is_current() {
    let sections = [
        section("ONNX", tenfold_onnx::known_operators()),
        section("TFLite and Circle", tenfold_tflite::known_operators()),
        section("Paddle", tenfold_paddle::known_operators()),
        section("Graph mode", tenfold::graphmode::known_operators()),
    ];
    let page = INTRODUCTION.to_owned() + &sections.concat();
    if env::var_os("TENFOLD_WRITE_OPERATORS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap().lines().eq(page.lines()),
        "the page is stale: run `cargo xtask operators`"
    );
}
