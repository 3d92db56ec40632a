//! The clock of timeouts and profiles. WebAssembly without an operating system has none, so there the host lends one.

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub use std::time::Instant;

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub use lent::{Instant, set_clock};

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod lent {
    use std::sync::OnceLock;
    use std::time::Duration;

    static CLOCK: OnceLock<fn() -> Duration> = OnceLock::new();

    /// Lends a clock that never goes back. Without one, every timeout has passed at once, and steps take no time.
    pub fn set_clock(now: fn() -> Duration) {
        CLOCK.get_or_init(|| now);
    }

    /// A reading of that clock, with the calls of the standard library's.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Instant(Option<Duration>);

    impl Instant {
        /// Reads the clock.
        pub fn now() -> Instant {
            Instant(CLOCK.get().map(|now| now()))
        }

        /// A later reading, if there can be one.
        pub fn checked_add(&self, time: Duration) -> Option<Instant> {
            match self.0 {
                Some(own) => own.checked_add(time).map(|later| Instant(Some(later))),
                None => Some(*self),
            }
        }

        /// The time since this reading.
        pub fn elapsed(&self) -> Duration {
            let [then, now] = [self.0, Instant::now().0].map(Option::unwrap_or_default);
            now.saturating_sub(then)
        }
    }
}
