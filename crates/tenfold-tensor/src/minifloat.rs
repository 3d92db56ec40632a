//! The floating-point types of 8 bits or fewer.

use crate::DType;

pub(crate) struct Format {
    /// The bit of the sign, or 0 without one.
    sign: u8,
    mantissa_bits: u8,
    bias: i32,
    /// The code of the greatest finite number.
    greatest: u8,
    nan: Option<u8>,
    infinity: Option<u8>,
}

impl Format {
    pub fn of(dtype: DType) -> Option<Format> {
        let (sign, mantissa_bits, bias, greatest, nan) = match dtype {
            DType::F4E2M1 => (0x08, 1, 1, 0x07, None),
            DType::F6E2M3 => (0x20, 3, 1, 0x1f, None),
            DType::F6E3M2 => (0x20, 2, 3, 0x1f, None),
            DType::F8E4M3FN => (0x80, 3, 7, 0x7e, Some(0x7f)),
            DType::F8E4M3FNUZ => (0x80, 3, 8, 0x7f, Some(0x80)),
            DType::F8E5M2 => (0x80, 2, 15, 0x7b, Some(0x7e)),
            DType::F8E5M2FNUZ => (0x80, 2, 16, 0x7f, Some(0x80)),
            DType::F8E8M0 => (0, 0, 127, 0xfe, Some(0xff)),
            _ => return None,
        };
        Some(Format {
            sign,
            mantissa_bits,
            bias,
            greatest,
            nan,
            infinity: (dtype == DType::F8E5M2).then_some(0x7c),
        })
    }

    fn decode(&self, code: u8) -> f64 {
        let rest = code & !self.sign;
        let exponent = i32::from(rest >> self.mantissa_bits);
        let steps = 1 << self.mantissa_bits;
        let fraction = f64::from(rest % steps) / f64::from(steps);
        let magnitude = match exponent {
            _ if Some(rest) == self.infinity => f64::INFINITY,
            _ if Some(code) == self.nan || rest > self.greatest => f64::NAN,
            0 if self.mantissa_bits > 0 => fraction * 2f64.powi(1 - self.bias),
            _ => (1.0 + fraction) * 2f64.powi(exponent - self.bias),
        };
        if code == rest { magnitude } else { -magnitude }
    }

    /// The number that each code stands for.
    pub fn table(&self) -> [f64; 256] {
        std::array::from_fn(|code| self.decode(code as u8))
    }

    /// The code for a number, given the format's [`table`](Self::table).
    pub fn encode(&self, x: f64, table: &[f64; 256]) -> u8 {
        if x.is_nan() {
            return self.nan.unwrap_or(self.sign);
        }
        let above = table[..self.greatest.into()].partition_point(|&value| value < x.abs());
        let rounds_down = above > 0 && self.mantissa_bits > 0 && {
            let middle = table[above - 1].midpoint(table[above]);
            x.abs() < middle || (x.abs() == middle && above % 2 == 1)
        };
        let code = (above - usize::from(rounds_down)) as u8;
        if x.is_sign_negative() && Some(code | self.sign) != self.nan {
            code | self.sign
        } else {
            code
        }
    }
}
