//! A custom window: a factory's shifts, which follow the local clock and pause at the weekend.
//!
//! ```sh
//! cargo run --example custom_window -- test examples/custom_window
//! ```

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use std::process::ExitCode;
use std::time::Duration;
use tidepane::{Error, Registry, Time, Window, WindowFn};

/// Shifts start at 06:00, 14:00 and 22:00, from Monday to Friday.
struct Shifts {
    zone: TimeZone,
}

impl WindowFn for Shifts {
    fn assign(&self, time: Time) -> Result<Vec<Window>, Error> {
        let local = self.zone.to_datetime(Timestamp::from_millisecond(time.millis())?);
        let hours_into_shift = (local.hour() - 6).rem_euclid(8);
        let start = local.date().at(local.hour(), 0, 0, 0).checked_sub(hours_into_shift.hours())?;
        if matches!(start.weekday(), Weekday::Saturday | Weekday::Sunday) {
            return Ok(Vec::new());
        }
        let instant = |local| self.zone.to_timestamp(local).map(|it| Time::from_millis(it.as_millisecond()));
        Ok(vec![Window::new(instant(start)?, instant(start.checked_add(8.hours())?)?)])
    }

    /// A night in which the clocks go back has an hour more.
    fn longest(&self) -> Duration {
        Duration::from_secs(9 * 3600)
    }

    fn version(&self) -> u32 {
        1
    }
}

fn registry() -> Registry {
    let zone = TimeZone::get("Europe/Berlin").expect("the zone database has Berlin");
    Registry::new().window("shift", Shifts { zone })
}

fn main() -> ExitCode {
    tidepane::main(registry())
}

#[test]
fn the_scenario_passes() {
    tidepane::assert_scenarios(&registry(), "examples/custom_window");
}
