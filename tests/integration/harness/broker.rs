//! Apache Kafka for the tests, started when the first of them asks. It is the first of these that there is:
//!
//! 1. the brokers that `TIDEPANE_TEST_BROKERS` names;
//! 2. the `apache/kafka` image, if a Docker engine on this machine answers;
//! 3. Kafka's own jars, if Java and Maven are installed.
//!
//! `KAFKA_VERSION` picks the release of the last two. The library's test of its log's contract includes this file too.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::SyncRunner;
use testcontainers::{Container, GenericImage, ImageExt, TestcontainersError};

const VERSION: &str = "4.4.0";
/// A broker that lives for minutes would spend most of its processor time on compiling, verifying and logging.
const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms256m -XX:-UsePerfData \
    -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
    -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info";
/// So that a test need not wait 15 s for a compaction.
const CLEANER_PAUSE: &str = "500";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Lack {
    #[error("{0}")]
    NoMeans(&'static str),
    #[error("Kafka did not start: {0}")]
    Failed(String),
}

/// Dropping it stops the broker.
static STARTED: Mutex<Option<Box<dyn Send>>> = Mutex::new(None);

pub fn address() -> Result<&'static str, Lack> {
    static ADDRESS: OnceLock<Result<String, Lack>> = OnceLock::new();
    ADDRESS.get_or_init(start).as_deref().map_err(Lack::clone)
}

pub fn stop() {
    STARTED.lock().unwrap().take();
}

fn start() -> Result<String, Lack> {
    if let Some(brokers) = std::env::var("TIDEPANE_TEST_BROKERS").ok().filter(|brokers| !brokers.is_empty()) {
        return Ok(brokers);
    }
    let (address, started): (_, Box<dyn Send>) = if docker_answers() {
        let port = free_ports(2);
        (format!("127.0.0.1:{port}"), Box::new(start_image(port).map_err(|error| Lack::Failed(error.to_string()))?))
    } else {
        let broker =
            LocalCluster::start(1, &[&format!("log.cleaner.backoff.ms={CLEANER_PAUSE}")]).map_err(
                |lack| match lack {
                    Lack::NoMeans(_) => Lack::NoMeans(
                        "needs Kafka: set TIDEPANE_TEST_BROKERS, start Docker, or install Java 17 and Maven",
                    ),
                    failed => failed,
                },
            )?;
        (broker.address.clone(), Box::new(broker))
    };
    *STARTED.lock().unwrap() = Some(started);
    Ok(address)
}

fn version() -> String {
    std::env::var("KAFKA_VERSION").ok().filter(|version| !version.is_empty()).unwrap_or(VERSION.into())
}

/// The first of so many in a row, below the range that the system hands out by itself.
fn free_ports(count: u16) -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(20_000..29_000)).take(100);
    candidates.find(|&port| (port..port + count).all(is_free)).expect("a loopback port is free")
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("-version").output().is_ok_and(|output| output.status.success())
}

fn docker_answers() -> bool {
    let ping = async {
        let docker = testcontainers::core::client::docker_client_instance().await.ok()?;
        tokio::time::timeout(Duration::from_secs(10), docker.ping()).await.ok()?.ok()
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(ping).is_some()
}

fn start_image(port: u16) -> Result<Container<GenericImage>, TestcontainersError> {
    // The broker sends transaction markers to itself, so it needs a listener that it can reach from inside.
    let advertised = format!("OUTSIDE://127.0.0.1:{port},INSIDE://localhost:9094");
    let settings = [
        ("KAFKA_NODE_ID", "1"),
        ("KAFKA_PROCESS_ROLES", "broker,controller"),
        ("KAFKA_LISTENERS", "OUTSIDE://:9092,CONTROLLER://:9093,INSIDE://:9094"),
        ("KAFKA_ADVERTISED_LISTENERS", &advertised),
        ("KAFKA_LISTENER_SECURITY_PROTOCOL_MAP", "OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT"),
        ("KAFKA_INTER_BROKER_LISTENER_NAME", "INSIDE"),
        ("KAFKA_CONTROLLER_LISTENER_NAMES", "CONTROLLER"),
        ("KAFKA_CONTROLLER_QUORUM_VOTERS", "1@localhost:9093"),
        ("KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR", "1"),
        ("KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS", "4"),
        ("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1"),
        ("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1"),
        ("KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS", "4"),
        ("KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS", "0"),
        ("KAFKA_LOG_CLEANER_BACKOFF_MS", CLEANER_PAUSE),
        ("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false"),
    ];
    let image = GenericImage::new("apache/kafka", &version())
        .with_wait_for(WaitFor::message_on_stdout("Kafka Server started"))
        .with_mapped_port(port, 9092.tcp())
        .with_startup_timeout(super::DEADLINE);
    settings.into_iter().fold(image, |image, (name, value)| image.with_env_var(name, value)).start()
}

/// Brokers run from Kafka's jars, until this is dropped.
pub struct LocalCluster {
    pub address: String,
    pub(super) dir: PathBuf,
    script: Child,
}

impl LocalCluster {
    /// Every topic has a replica on each broker, and needs most of them in sync.
    pub fn start(brokers: u16, settings: &[&str]) -> Result<LocalCluster, Lack> {
        static FETCHED: OnceLock<bool> = OnceLock::new();
        // Two first starts would have Maven fetch the same files at once.
        if !FETCHED.get_or_init(|| is_installed("java") && is_installed("mvn") && script("fetch").status().is_ok()) {
            return Err(Lack::NoMeans("needs brokers of its own: install Java 17 and Maven"));
        }
        let (dir, port) = (tempfile::tempdir().unwrap().keep(), free_ports(2 * brokers));
        let mut serve = script("serve");
        serve.arg(&dir).args([port.to_string(), brokers.to_string()]).args(settings);
        let started = serve.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut script = started.map_err(|error| Lack::Failed(format!("tests/kafka/kafka: {error}")))?;
        // It prints a line once the brokers are up.
        if BufReader::new(script.stdout.take().unwrap()).lines().next().is_none() {
            return Err(Lack::Failed(format!("tests/kafka/kafka has said why above ({})", script.wait().unwrap())));
        }
        let addresses: Vec<_> = (0..brokers).map(|broker| format!("127.0.0.1:{}", port + 2 * broker)).collect();
        Ok(LocalCluster { address: addresses.join(","), dir, script })
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        // Waiting closes its standard input.
        let _ = self.script.wait();
        // The script deletes it, unless that was killed.
        let _ = std::fs::remove_dir_all(&self.dir);
    }
}

pub(super) fn script(verb: &str) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kafka/kafka"));
    command.arg(verb).env("KAFKA_VERSION", version());
    command.env("KAFKA_JVM_OPTIONS", std::env::var("KAFKA_JVM_OPTIONS").unwrap_or(QUICK_JVM.into()));
    command
}
