// What every shader may use. A driver may assume that there is no NaN, so the tests for one look at the bits.

const THREADS = 256;

// A kernel may take several dispatches.
fn workgroup_number(id: vec3<u32>) -> i32 { return p.first_workgroup + i32(id.x); }

// For numbers that are not negative. Division without signs takes a third of the instructions.
fn over(a: i32, b: i32) -> i32 { return i32(u32(a) / u32(b)); }
fn rest(a: i32, b: i32) -> i32 { return a - over(a, b) * b; }

fn magnitude_bits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }
fn is_nan(x: f32) -> bool { return magnitude_bits(x) > 0x7f800000u; }
fn is_finite(x: f32) -> bool { return magnitude_bits(x) < 0x7f800000u; }
fn with_sign_of(x: f32, signed: f32) -> f32 { return bitcast<f32>(magnitude_bits(x) | (bitcast<u32>(signed) & 0x80000000u)); }

fn either_nan(a: f32, b: f32, otherwise: f32) -> f32 { return select(select(otherwise, b, is_nan(b)), a, is_nan(a)); }
fn larger(a: f32, b: f32) -> f32 { return either_nan(a, b, max(a, b)); }
fn smaller(a: f32, b: f32) -> f32 { return either_nan(a, b, min(a, b)); }
fn clip(x: f32, low: f32, high: f32) -> f32 { return select(min(max(x, low), high), x, is_nan(x)); }
fn holds(a: f32, b: f32, comparison: bool) -> f32 { return f32(comparison && !is_nan(a) && !is_nan(b)); }
fn leaky(x: f32, slope: f32) -> f32 { return select(x, x * slope, x < 0.0); }

// A device may be off by two units in the last place, and then 6 / 3 would not be 2.
fn divide(a: f32, b: f32) -> f32 {
    let quotient = a / b;
    let correction = fma(-quotient, b, a) / b;
    let is_off = abs(correction) > abs(quotient) * 1.1e-7;
    return select(quotient, quotient + correction, is_finite(correction) && is_off);
}

fn round_to_half(x: f32) -> f32 {
    let exponent = max(magnitude_bits(x) >> 23u, 113u) - 10u;
    let rounded = round(x * bitcast<f32>((254u - exponent) << 23u)) * bitcast<f32>(exponent << 23u);
    let overflow = bitcast<f32>((bitcast<u32>(x) & 0x80000000u) | 0x7f800000u);
    return select(select(rounded, overflow, abs(x) >= 65520.0), x, !is_finite(x));
}

fn quantize(x: f32, scale: f32, zero: f32, low: f32, high: f32) -> f32 {
    let steps = divide(x, scale);
    return select(clamp(round(steps) + zero, low, high), low, is_nan(steps));
}

// Unlike the root, it is positive for -0 and for minus infinity.
fn pow_half(x: f32) -> f32 { return with_sign_of(select(sqrt(x), x, !is_finite(x)), 1.0); }

fn exponential(x: f32) -> f32 { return select(exp(x), x, is_nan(x)); }

// exp(x) - 1 and log(1 + x). Near 0, where the sum would lose their digits, they come from series.
fn exp_minus_one(x: f32) -> f32 {
    let tail = 1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0 + x / 40320.0));
    let series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * tail)));
    return select(exponential(x) - 1.0, series, abs(x) < 0.5);
}

fn log_one_plus(x: f32) -> f32 {
    let ratio = x / (2.0 + x);
    let s = ratio * ratio;
    let tail = 1.0 / 7.0 + s * (1.0 / 9.0 + s * (1.0 / 11.0 + s / 13.0));
    let series = 2.0 * ratio * (1.0 + s * (1.0 / 3.0 + s * (0.2 + s * tail)));
    return select(log(1.0 + x), series, x >= -0.5 && x <= 1.0);
}

fn logarithm(x: f32) -> f32 { return select(select(log(x), log_one_plus(x - 1.0), x >= 0.5 && x <= 2.0), x, is_nan(x)); }

fn sigmoid(x: f32) -> f32 {
    let small = exponential(-abs(x));
    return select(small, 1.0, x >= 0.0) / (1.0 + small);
}

// The built-in one overflows on some devices.
fn hyperbolic_tangent(x: f32) -> f32 {
    let less_one = exp_minus_one(-2.0 * abs(x));
    return with_sign_of(less_one / (2.0 + less_one), x);
}

// 1 - erf(x) for x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
fn erf_complement(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.3275911 * x);
    let polynomial = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
    return t * polynomial * exponential(-x * x);
}

fn erf(x: f32) -> f32 {
    let s = x * x;
    let series = 1.0 + s * (-1.0 / 3.0 + s * (0.1 + s * (-1.0 / 42.0 + s * (1.0 / 216.0 - s / 1320.0))));
    return select(with_sign_of(1.0 - erf_complement(abs(x)), x), 1.1283791671 * x * series, abs(x) < 0.5);
}

fn gelu(x: f32) -> f32 {
    let tail = 0.5 * erf_complement(abs(x) * 0.70710678119);
    return x * select(tail, 1.0 - tail, x >= 0.0);
}

fn gelu_tanh(x: f32) -> f32 { return x * sigmoid(1.5957691216 * x * (1.0 + 0.044715 * x * x)); }
fn softplus(x: f32) -> f32 { return larger(x, 0.0) + log_one_plus(exponential(-abs(x))); }
fn blend(a: f32, b: f32, weight: f32) -> f32 { return select(a * (1.0 - weight) + b * weight, a, weight == 0.0); }
