//! Cuts a product into the tiles of `tiled.wgsl`.

use tenfold_runtime::Size;

use crate::kernel::power_of_two_above;
use crate::shader::Shader;

/// The sizes of a product.
#[derive(Clone, Copy)]
pub struct Extents {
    pub batches: Size,
    pub rows: Size,
    pub columns: Size,
    pub depth: Size,
}

impl Extents {
    pub fn outputs(self) -> Size {
        self.batches * self.rows * self.columns
    }
}

/// The constants that `tiled.wgsl` describes.
#[derive(Clone, Copy)]
pub struct Tile {
    across: usize,
    down: usize,
    own_rows: usize,
    own_quads: usize,
    pub terms: usize,
}

/// 128 by 128, 128 by 64, and 64 by 64.
const LARGER: [Tile; 3] = [
    Tile {
        across: 16,
        down: 16,
        own_rows: 8,
        own_quads: 2,
        terms: 16,
    },
    Tile {
        across: 16,
        down: 16,
        own_rows: 8,
        own_quads: 1,
        terms: 16,
    },
    Tile {
        across: 16,
        down: 16,
        own_rows: 4,
        own_quads: 1,
        terms: 16,
    },
];
/// 32 by 64, and 64 by 32. Every device has the memory for these.
const SMALL: Tile = Tile {
    across: 16,
    down: 8,
    own_rows: 4,
    own_quads: 1,
    terms: 16,
};
const NARROW: Tile = Tile {
    across: 8,
    down: 16,
    own_rows: 4,
    own_quads: 1,
    terms: 16,
};

/// Two for each core of a large device.
const BUSY_WORKGROUPS: usize = 256;

/// Adding the parts of a sum takes another dispatch, which short ones do not repay.
const MIN_PART_DEPTH: usize = 128;
const MAX_PARTS: usize = 16;

impl Tile {
    pub fn rows(self) -> usize {
        self.down * self.own_rows
    }

    pub fn columns(self) -> usize {
        4 * self.across * self.own_quads
    }

    /// How many of them cover a product's outputs.
    pub fn count(self, extents: Extents) -> Size {
        extents.batches
            * extents.rows.div_ceil(self.rows())
            * extents.columns.div_ceil(self.columns())
    }

    fn threads(self) -> usize {
        self.across * self.down
    }

    /// The workgroup memory that it needs, at most.
    fn bytes(self) -> usize {
        const PADDING: usize = 8;
        size_of::<f32>() * self.terms * (self.rows() + self.columns() + PADDING)
    }

    pub fn add_to(self, shader: &mut Shader) {
        shader.define("ACROSS", self.across);
        shader.define("DOWN", self.down);
        shader.define("OWN_ROWS", self.own_rows);
        shader.define("OWN_QUADS", self.own_quads);
        shader.define("TERMS", self.terms);
        let fetches = |lines: usize| lines * self.terms / 4 / self.threads();
        let counts = [
            ("$term", 4),
            ("$row", self.own_rows),
            ("$quad", self.own_quads),
            ("$four", self.terms / 4),
            ("$left", fetches(self.rows())),
            ("$right", fetches(self.columns())),
        ];
        shader.add_unrolled(include_str!("../wgsl/tiled.wgsl"), &counts);
    }
}

pub struct Tiling {
    pub tile: Tile,
    /// Into how many parts each sum is cut.
    pub parts: usize,
}

impl Tiling {
    /// The largest tile that is mostly filled and gives a large device enough to do. Failing that, sums are cut.
    pub fn of(extents: Extents, workgroup_bytes: usize, most_parts: Size) -> Tiling {
        let is_mostly_filled = |tile: Tile| {
            extents.outputs() * 4 >= tile.count(extents) * (3 * tile.rows() * tile.columns())
        };
        let suits = |&tile: &Tile| {
            tile.bytes() <= workgroup_bytes
                && tile.count(extents) >= BUSY_WORKGROUPS
                && is_mostly_filled(tile)
        };
        let smallest = || {
            if extents.columns <= NARROW.columns() {
                NARROW
            } else {
                SMALL
            }
        };
        let tile = LARGER.into_iter().find(suits).unwrap_or_else(smallest);
        let wanted = Size::new(2 * BUSY_WORKGROUPS) / tile.count(extents);
        let parts = wanted
            .at_most(extents.depth / MIN_PART_DEPTH)
            .at_most(MAX_PARTS)
            .at_most(most_parts);
        // The largest power of two that is not above that.
        Tiling {
            tile,
            parts: power_of_two_above(parts / 2 + 1),
        }
    }
}
