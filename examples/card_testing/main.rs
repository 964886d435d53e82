//! A process: thieves test a stolen card with a small payment, and make a large one within a minute.
//!
//! ```sh
//! cargo run --example card_testing -- test examples/card_testing
//! cargo run --example card_testing -- run examples/card_testing/pipeline.yaml
//! ```

use serde::{Deserialize, Serialize};
use std::process::ExitCode;
use std::time::Duration;
use tidepane::{Context, Error, Process, Registry, Time, Timer, Value};

const SMALL: f64 = 1.0;
const LARGE: f64 = 500.0;
const WITHIN: Duration = Duration::from_mins(1);

struct CardTesting;

#[derive(Serialize, Deserialize)]
struct Payment {
    time: Time,
    amount: Value,
    is_small: bool,
}

impl Process for CardTesting {
    /// A card's recent small and large payments. Both kinds are kept, since either may be read first.
    type State = Vec<Payment>;

    fn version(&self) -> u32 {
        1
    }

    fn inputs(&self) -> &[&str] {
        &["amount"]
    }

    fn outputs(&self) -> &[&str] {
        &["small", "large", "at"]
    }

    fn on_row(&self, fields: &[Value], context: &mut Context<Vec<Payment>>) -> Result<(), Error> {
        let amount = fields[0].as_f64().ok_or("`amount` is no number")?;
        if (SMALL..LARGE).contains(&amount) {
            return Ok(());
        }
        let new = Payment { time: context.time(), amount: fields[0].clone(), is_small: amount < SMALL };
        let mut recent = context.state().take().unwrap_or_default();
        for other in recent.iter().filter(|other| other.is_small != new.is_small) {
            let (small, large) = if new.is_small { (&new, other) } else { (other, &new) };
            if (small.time..small.time + WITHIN).contains(&large.time) {
                context.emit_at(large.time, [small.amount.clone(), large.amount.clone(), large.time.into()]);
            }
        }
        // Once the watermark is there, no payment that is on time can pair with this one.
        context.set_timer(Timer::Event(new.time + WITHIN));
        recent.push(new);
        *context.state() = Some(recent);
        Ok(())
    }

    fn on_timer(&self, _: Timer, context: &mut Context<Vec<Payment>>) -> Result<(), Error> {
        let mut recent = context.state().take().unwrap_or_default();
        recent.retain(|payment| payment.time + WITHIN > context.time());
        *context.state() = (!recent.is_empty()).then_some(recent);
        Ok(())
    }
}

fn registry() -> Registry {
    Registry::new().process("card_testing", CardTesting)
}

fn main() -> ExitCode {
    tidepane::main(registry())
}

#[test]
fn the_scenario_passes() {
    tidepane::assert_scenarios(&registry(), "examples/card_testing");
}
