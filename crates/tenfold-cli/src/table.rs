//! Text in aligned columns.

use std::fmt;

/// One very long name should not push every row aside.
const MAX_WIDTH: usize = 80;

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
        let mut widths = [0; N];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().min(MAX_WIDTH).max(*width);
            }
        }
        for row in &self.rows {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let width = widths[column];
                if self.is_right_aligned[column] {
                    line += &format!("{cell:>width$}  ");
                } else {
                    line += &format!("{cell:<width$}  ");
                }
            }
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
