//! Text in aligned columns.

use std::fmt;

pub struct Table<const N: usize> {
    is_right_aligned: [bool; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    /// Each heading starts with `<` or `>`, the side that its column is aligned to.
    pub fn new(headings: [&str; N]) -> Self {
        let is_right_aligned = headings.map(|heading| heading.starts_with('>'));
        Table {
            is_right_aligned,
            rows: vec![headings.map(|heading| heading[1..].to_owned())],
        }
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells);
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One very long name should not push every row aside.
        let width_of = |column: usize| {
            self.rows
                .iter()
                .map(|row| row[column].chars().count().min(80))
                .max()
        };
        let widths: [usize; N] = std::array::from_fn(|column| width_of(column).unwrap_or(0));
        for row in &self.rows {
            let cell = |column: usize| match (&row[column], widths[column]) {
                (cell, width) if self.is_right_aligned[column] => format!("{cell:>width$}"),
                (cell, width) => format!("{cell:<width$}"),
            };
            writeln!(
                f,
                "{}",
                (0..N).map(cell).collect::<Vec<_>>().join("  ").trim_end()
            )?;
        }
        Ok(())
    }
}
