//! The limits past which FileCheck refuses to give a verdict, and the meter that enforces them.

/// How deeply parentheses may nest, in a regex or a numeric expression.
pub(crate) const MAX_NESTING: usize = 100;
/// How many steps a regex may have once its counts and back-references are written out.
pub(crate) const MAX_REGEX_SIZE: usize = 500_000;
/// How many bits a number may have. It also bounds a format's precision.
pub(crate) const MAX_NUMBER_BITS: usize = 65_536;

/// The matching steps that a call has in reserve: a few seconds' worth.
const RESERVE: usize = 300_000_000;
/// The steps that a search earns back for each new byte of input that it reaches.
const STEPS_PER_BYTE: usize = 256;
const STEPS_PER_POLL: usize = 1 << 16;

/// Why there is no verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("parentheses nest more than {MAX_NESTING} deep")]
    Nesting,
    #[error("the regex has more than {MAX_REGEX_SIZE} steps once its counts are written out")]
    RegexSize,
    #[error("a number or its precision needs more than {MAX_NUMBER_BITS} bits")]
    NumberSize,
    #[error("the pattern takes too much work to match; simplify it or split it")]
    Work,
    #[error("the check was cancelled")]
    Cancelled,
}

/// Meters matching. Work in proportion to the input is free; the rest draws on a fixed reserve.
pub(crate) struct Budget<'a> {
    left: usize,
    reached: usize,
    unpolled: usize,
    cancelled: &'a dyn Fn() -> bool,
}

impl<'a> Budget<'a> {
    pub fn new(cancelled: &'a dyn Fn() -> bool) -> Self {
        Self {
            left: RESERVE,
            reached: 0,
            unpolled: 0,
            cancelled,
        }
    }

    pub fn start_search(&mut self, position: usize) {
        self.reached = position;
    }

    /// Notes that the current search has come as far as `position`.
    pub fn reach(&mut self, position: usize) {
        if position > self.reached {
            let earned = (position - self.reached).saturating_mul(STEPS_PER_BYTE);
            self.left = self.left.saturating_add(earned).min(RESERVE);
            self.reached = position;
        }
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Refusal> {
        self.left = self.left.checked_sub(steps).ok_or(Refusal::Work)?;
        self.poll(steps)
    }

    /// Notes work that costs nothing from the reserve, but must still be open to cancelling.
    pub fn poll(&mut self, steps: usize) -> Result<(), Refusal> {
        self.unpolled += steps;
        if self.unpolled >= STEPS_PER_POLL {
            self.unpolled = 0;
            if (self.cancelled)() {
                return Err(Refusal::Cancelled);
            }
        }
        Ok(())
    }
}
