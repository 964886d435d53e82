//! Seeded input, two pipelines over it, and what their results must be, worked out without tidepane.

use super::panes::{self, Table, assert_same};
use super::{Message, Pipeline};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
/// 2024-01-01T00:00:00Z.
pub const START: i64 = 1_704_067_200_000;

#[derive(Clone, Debug)]
pub struct Event {
    pub partition: usize,
    pub key: Value,
    pub time: i64,
    pub amount: i64,
    pub json: String,
}

impl Event {
    pub fn new(partition: usize, user: &str, time: i64, amount: i64) -> Event {
        let json = format!(r#"{{"user":"{user}","ts":{time},"amount":{amount}}}"#);
        Event { partition, key: user.into(), time, amount, json }
    }

    pub fn read(message: &Message) -> Event {
        let row = message.json();
        let [time, amount] = ["ts", "amount"].map(|field| row[field].as_i64().unwrap());
        Event::new(message.partition as usize, row["user"].as_str().unwrap(), time, amount)
    }
}

/// Ten events a second from 200 users. One in five is delayed, by up to three minutes.
pub fn endless(seed: u64, partitions: usize) -> impl Iterator<Item = Event> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..).map(move |number: i64| {
        let delay = if random.u8(..5) == 0 { random.i64(0..3 * MINUTE) } else { 0 };
        let user = format!("user-{}", random.u8(..200));
        Event::new(random.usize(..partitions), &user, START + number * 100 - delay, random.i64(1..1000))
    })
}

pub fn generate(seed: u64, count: usize, partitions: usize) -> Vec<Event> {
    endless(seed, partitions).take(count).collect()
}

/// Fixed windows with a count `n` and a sum `total`.
pub struct Fixed {
    pub size: i64,
    pub delay: i64,
    pub lateness: i64,
}

/// Some generated events are too late for it.
pub const MINUTES: &str = "
sources:
  events: {topic: NAME-in, time: ts, watermark: {delay: 5s, idle_after: never}}
steps:
  minutes:
    from: events
    key: [user]
    window: {fixed: 1m}
    allowed_lateness: 1m
    mode: retracting
    aggregate: {n: count(*), total: sum(amount)}
sinks:
  out: {from: minutes, topic: NAME-out}
";
pub const MINUTE_WINDOWS: Fixed = Fixed { size: MINUTE, delay: 5 * SECOND, lateness: MINUTE };

impl Fixed {
    /// The results, and the events that are too late by their own partition's watermark.
    pub fn calculate<'a>(&self, events: &'a [Event]) -> (Table, Vec<&'a Event>) {
        let (mut greatest, mut sums, mut too_late) = (BTreeMap::new(), Sums::new(), Vec::new());
        for event in events {
            let start = event.time - event.time.rem_euclid(self.size);
            let greatest = greatest.entry(event.partition).or_insert(event.time);
            if *greatest - self.delay >= start + self.size + self.lateness {
                too_late.push(event);
            } else {
                add(&mut sums, (event.key.to_string(), start, start + self.size), event.amount);
            }
            *greatest = event.time.max(*greatest);
        }
        (table(sums), too_late)
    }

    /// Holds the topic `NAME-out` and the dead letters to the calculation, and gives both.
    #[track_caller]
    pub fn check(&self, pipeline: &Pipeline, events: &[Event]) -> (Table, usize) {
        let (expected, too_late) = self.calculate(events);
        let results = panes::fold(&pipeline.read("out"));
        assert_same(&results, &expected);

        let letters = pipeline.read("dead-letters");
        assert!(letters.iter().all(|letter| letter.header("tidepane.reason") == "too_late"));
        let mut found: Vec<_> = letters.iter().map(|letter| letter.value.as_deref().unwrap()).collect();
        let mut wanted: Vec<_> = too_late.iter().map(|event| event.json.as_bytes()).collect();
        found.sort();
        wanted.sort();
        assert!(found == wanted, "the {} dead letters are not the {} late records", found.len(), wanted.len());
        (results, letters.len())
    }
}

/// Sessions with a count `n` and a sum `total`, rolled up into fixed windows by `n` modulo `groups`.
pub struct Rollup {
    pub gap: i64,
    pub size: i64,
    pub groups: i64,
}

/// No generated event is too late for it.
pub const SESSIONS: &str = "
sources:
  events: {topic: NAME-in, time: ts, watermark: {delay: 5s, idle_after: never}}
steps:
  sessions:
    from: events
    key: [user]
    window: {session: 20s}
    trigger: {watermark: {early: {delay: 100ms}}}
    allowed_lateness: 4m
    mode: retracting
    aggregate: {n: count(*), total: sum(amount)}
  rollup:
    from: sessions
    key: {kind: n % 3}
    window: {fixed: 1m}
    aggregate: {n: count(*), total: sum(total)}
sinks:
  sessions_out: {from: sessions, topic: NAME-sessions}
  out: {from: rollup, topic: NAME-out}
";
pub const SESSION_ROLLUP: Rollup = Rollup { gap: 20 * SECOND, size: MINUTE, groups: 3 };

impl Rollup {
    pub fn calculate(&self, events: &[Event]) -> [Table; 2] {
        let mut sorted: Vec<_> = events.iter().map(|event| (event.key.to_string(), event.time, event.amount)).collect();
        sorted.sort();
        let (mut sessions, mut rollup) = (Sums::new(), Sums::new());
        for session in sorted.chunk_by(|earlier, later| earlier.0 == later.0 && later.1 < earlier.1 + self.gap) {
            let (count, total) = (session.len() as i64, session.iter().map(|event| event.2).sum());
            let end = session[session.len() - 1].1 + self.gap;
            sessions.insert((session[0].0.clone(), session[0].1, end), (count, total));
            let start = (end - 1) - (end - 1).rem_euclid(self.size);
            add(&mut rollup, ((count % self.groups).to_string(), start, start + self.size), total);
        }
        [table(sessions), table(rollup)]
    }

    /// Holds the topics `NAME-sessions` and `NAME-out` to the calculation and to `batch`, and gives their messages.
    #[track_caller]
    pub fn check(&self, pipeline: &Pipeline, events: &[Event]) -> [Vec<Value>; 2] {
        assert_eq!(pipeline.read("dead-letters").len(), 0, "dead letters");
        let streamed = [pipeline.read("sessions"), pipeline.read("out")];
        let batched = pipeline.batch(events, ["sessions_out", "out"]);
        for ((streamed, batched), expected) in streamed.iter().zip(batched).zip(self.calculate(events)) {
            assert_same(&panes::fold(streamed), &expected);
            assert_same(&panes::fold_json(batched), &expected);
        }
        streamed.map(|messages| messages.iter().map(|message| message.json()).collect())
    }
}

type Sums = BTreeMap<panes::Cell, (i64, i64)>;

fn add(sums: &mut Sums, cell: panes::Cell, amount: i64) {
    let (count, total) = sums.entry(cell).or_default();
    (*count, *total) = (*count + 1, *total + amount);
}

fn table(sums: Sums) -> Table {
    sums.into_iter().map(|(cell, (count, total))| (cell, json!({"n": count, "total": total}))).collect()
}
