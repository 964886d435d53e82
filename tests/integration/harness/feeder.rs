//! Steady input, from a thread of its own.

use super::cluster::{config, send};
use super::events::Event;
use super::{DEADLINE, Pipeline};
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(5);

pub enum Chunk {
    Plain(Vec<Event>),
    Committed(Vec<Event>),
    Aborted(Vec<Event>),
}

/// It stops when this is dropped.
pub struct Feeder {
    alive: Sender<()>,
    thread: JoinHandle<u64>,
}

impl Feeder {
    /// Sends a chunk ten times a second, each after the last has arrived. One that meets an outage may be lost.
    pub fn start(pipeline: &Pipeline, mut chunk_at: impl FnMut(u64) -> Chunk + Send + 'static) -> Feeder {
        let (brokers, topic, (alive, dropped)) = (pipeline.kafka.brokers.clone(), pipeline.input.clone(), channel());
        let thread = std::thread::spawn(move || {
            let plain = config(&brokers, &[("enable.idempotence", "true"), ("reconnect.backoff.max.ms", "500")]);
            let (plain, mut transactional): (BaseProducer, _) = (plain.create().unwrap(), None);
            let (mut ticks, mut due) = (0, Instant::now());
            while dropped.recv_timeout(due.saturating_duration_since(Instant::now())) == Err(RecvTimeoutError::Timeout)
            {
                // It makes up for a hiccup, but not for an outage.
                due = (due + TICK).max(Instant::now() - 10 * TICK);
                match chunk_at(ticks) {
                    Chunk::Plain(events) => send(&plain, records(&topic, &events)),
                    Chunk::Committed(events) => {
                        transactional = transact(transactional, &brokers, &topic, &events, true).ok()
                    }
                    Chunk::Aborted(events) => {
                        transactional = transact(transactional, &brokers, &topic, &events, false).ok()
                    }
                }
                ticks += 1;
            }
            ticks
        });
        Feeder { alive, thread }
    }

    /// Gives how many chunks it has sent.
    pub fn stop(self) -> u64 {
        drop(self.alive);
        self.thread.join().unwrap()
    }
}

fn records<'a>(topic: &'a str, events: &'a [Event]) -> impl Iterator<Item = BaseRecord<'a, [u8], [u8]>> {
    events
        .iter()
        .map(move |event| BaseRecord::to(topic).partition(event.partition as i32).payload(event.json.as_bytes()))
}

/// A producer that has failed is not given back. The next one ends its transaction.
fn transact(
    producer: Option<BaseProducer>,
    brokers: &str,
    topic: &str,
    events: &[Event],
    commit: bool,
) -> KafkaResult<BaseProducer> {
    let producer = match producer {
        Some(producer) => producer,
        None => {
            let settings = [("transactional.id", topic), ("transaction.timeout.ms", "10000"), ("log_level", "0")];
            let producer: BaseProducer = config(brokers, &settings).create()?;
            producer.init_transactions(PATIENCE)?;
            producer
        }
    };
    producer.begin_transaction()?;
    records(topic, events).try_for_each(|record| producer.send(record).map_err(|(error, _)| error))?;
    let started = Instant::now();
    while producer.in_flight_count() > 0 && started.elapsed() < DEADLINE / 10 {
        producer.poll(Duration::from_millis(2));
    }
    if commit { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }?;
    Ok(producer)
}
