//! A broker with a port for SASL over TLS and one for mutual TLS, beside the open one that the test itself uses.

use super::certificates::Pair;
use crate::harness::Pipeline;
use crate::harness::broker::{Lack, LocalCluster};
use std::net::TcpListener;
use std::process::Command;
use tempfile::TempDir;

/// Of the user `app`, who needs ACLs, and of `root`, who does not.
pub const PASSWORD: &str = "hunter2";

#[derive(Clone, Copy)]
pub enum Port {
    Sasl,
    MutualTls,
}

pub struct GuardedBroker {
    cluster: LocalCluster,
    addresses: [String; 2],
    files: TempDir,
}

impl GuardedBroker {
    pub fn start() -> Result<GuardedBroker, Lack> {
        let (files, authority) = (tempfile::tempdir().unwrap(), Pair::new("authority", None));
        let write = |name: &str, text: String| std::fs::write(files.path().join(name), text).unwrap();
        write("authority.pem", authority.certificate_pem());
        write("stranger.pem", Pair::new("stranger", None).certificate_pem());
        write("password", format!("{PASSWORD}\n"));
        for name in ["broker", "client"] {
            let pair = Pair::new(name, Some(&authority));
            write(&format!("{name}.pem"), pair.key_pem() + &pair.certificate_pem());
        }
        // Below the ports that the system hands out, and those of the other tests' brokers.
        let mut free = std::iter::repeat_with(|| TcpListener::bind(("127.0.0.1", fastrand::u16(15_000..20_000))))
            .take(100)
            .flatten();
        let addresses = [free.next(), free.next()].map(|listener| listener.unwrap().local_addr().unwrap().to_string());
        let ([sasl, mutual], folder) = (&addresses, files.path().display());
        let (module, listener) = ("org.apache.kafka.common.security", "listener.name.sasl_ssl");
        let settings = format!(
            "--add-scram=SCRAM-SHA-512=[name=app,password={PASSWORD}]
            listeners=PLAINTEXT://@BROKER,CONTROLLER://@CONTROLLER,SASL_SSL://{sasl},SSL://{mutual}
            advertised.listeners=PLAINTEXT://@BROKER,SASL_SSL://{sasl},SSL://{mutual}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
            {listener}.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_root=\"{PASSWORD}\";
            {listener}.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;
            {listener}.oauthbearer.sasl.jaas.config={module}.oauthbearer.OAuthBearerLoginModule required;
            {listener}.oauthbearer.connections.max.reauth.ms=60000
            listener.name.ssl.ssl.client.auth=required
            ssl.keystore.type=PEM
            ssl.keystore.location={folder}/broker.pem
            ssl.truststore.type=PEM
            ssl.truststore.location={folder}/authority.pem
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS;User:root;User:CN=client"
        );
        let cluster = LocalCluster::start(1, &Vec::from_iter(settings.lines().map(str::trim)))?;
        Ok(GuardedBroker { cluster, addresses, files })
    }

    pub fn open_address(&self) -> &str {
        &self.cluster.address
    }

    pub fn address(&self, port: Port) -> &str {
        &self.addresses[port as usize]
    }

    pub fn file(&self, name: &str) -> String {
        self.files.path().join(name).display().to_string()
    }

    /// It trusts the broker, and has no credentials yet.
    pub fn command(&self, pipeline: &Pipeline, port: Port, arguments: &[&str]) -> Command {
        let mut command = pipeline.command("first", arguments);
        command.env("TIDEPANE_KAFKA_BROKERS", self.address(port)).env("TIDEPANE_RUNTIME_WORKERS", "1");
        command.env("TIDEPANE_KAFKA_TLS_CA_FILE", self.file("authority.pem"));
        command
    }
}
