//! The Mersenne Twister, MT19937.

const WORDS: usize = 624;

pub(crate) struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    pub fn new(seed: u32) -> Self {
        let mut state = [seed; WORDS];
        for at in 1..WORDS {
            state[at] = (state[at - 1] ^ state[at - 1] >> 30)
                .wrapping_mul(1_812_433_253)
                .wrapping_add(at as u32);
        }
        Twister { state, next: 0 }
    }

    pub fn word(&mut self) -> u32 {
        let ahead = |distance: usize| self.state[(self.next + distance) % WORDS];
        let joined = ahead(0) & 0x8000_0000 | ahead(1) & 0x7fff_ffff;
        let x = ahead(397) ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        self.state[self.next] = x;
        self.next = (self.next + 1) % WORDS;
        let x = x ^ x >> 11;
        let x = x ^ (x << 7 & 0x9d2c_5680);
        let x = x ^ (x << 15 & 0xefc6_0000);
        x ^ x >> 18
    }
}
