//! A span of event time.

use super::{Millis, Time};

/// A span of event time, `[start, end)`. Windows are ordered by their end, which is the order in which they pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window {
    /// The first time after it.
    pub end: Time,
    /// The first time in it.
    pub start: Time,
}

impl Window {
    pub(crate) const GLOBAL: Window = Window { start: Time::START, end: Time::END };

    /// From `start` up to, but not including, `end`.
    pub fn new(start: Time, end: Time) -> Window {
        Window { start, end }
    }

    pub(crate) fn is_global(self) -> bool {
        self == Self::GLOBAL
    }

    pub(crate) fn has_passed(self, watermark: Time) -> bool {
        watermark >= self.end
    }

    pub(crate) fn expiry(self, allowed_lateness: Millis) -> Time {
        self.end + allowed_lateness
    }

    pub(crate) fn has_expired(self, watermark: Time, allowed_lateness: Millis) -> bool {
        watermark >= self.expiry(allowed_lateness)
    }

    /// The event time at which this window's panes reach the next step.
    pub(crate) fn pane_time(self) -> Time {
        self.end - 1
    }

    /// The smallest window that holds both.
    pub(crate) fn span(self, other: Window) -> Window {
        Window::new(self.start.min(other.start), self.end.max(other.end))
    }
}
