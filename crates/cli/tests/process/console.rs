//! The commands that serve the console. `crates/console` tests the rest.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use klamm_security::fixtures::Authority;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::server::{KLAMM, Server, serve};

/// The status and the body of the reply.
pub(crate) fn call(console: SocketAddr, token: &Value, name: &str, body: Value) -> (u16, Value) {
    let (body, token) = (body.to_string(), token.as_str().unwrap_or_default());
    let request = format!(
        "POST /api/{name} HTTP/1.1\r\nHost: {console}\r\nContent-Type: application/json\r\n\
         Klamm-Session: {token}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut socket, mut reply) = (TcpStream::connect(console).unwrap(), String::new());
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    let body = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    (reply[9..12].parse().unwrap(), body)
}

#[test]
fn serve_has_a_console_only_if_it_can_listen_and_stops_with_it() {
    let (data, taken) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let settings = tempfile::NamedTempFile::new().unwrap();
    let start = |address: &str| {
        let mut command = serve(Command::new(KLAMM), data.path(), &[]);
        command.args(["--console", address, "--console-read-only", "--console-config"]);
        command.arg(settings.path());
        Server::spawn(command)
    };
    let (_, said) = start(&taken.local_addr().unwrap().to_string()).err().unwrap();
    assert!(said.contains("the console cannot listen"), "{said}");
    assert!(said.contains("the port is already in use"), "{said}");
    assert_eq!(data.path().read_dir().unwrap().count(), 0);

    let mut server = start(":0").unwrap();
    let console = server.console();
    assert!(console.ip().is_loopback());
    assert_eq!(call(console, &Value::Null, "overview", json!({})).1["brokers"], 1);
    assert_eq!(call(console, &Value::Null, "create-topic", json!({ "topic": "t" })).0, 403);
    assert!(server.end(Signal::TERM).success());

    fs::write(&settings, "security.protocl=SSL").unwrap();
    let mut server = start(":0").unwrap();
    assert_eq!(server.wait().code(), Some(1));
    assert!(server.log().contains("security.protocl"), "{}", server.log());
}

/// The node's certificate is a super user's, and its plain listener would need no sign-in.
#[test]
fn under_mutual_tls_a_visitor_is_neither_the_node_nor_the_command() {
    let (home, authority) = (tempfile::tempdir().unwrap(), Authority::new("authority"));
    let write = |name: &str, content: String| {
        fs::write(home.path().join(name), content).unwrap();
        home.path().join(name).display().to_string()
    };
    let node = write("node.pem", authority.issue("node", &["127.0.0.1"]).pem());
    let trust = write("authority.pem", authority.pem());
    let stores = format!("ssl.keystore.location={node}\nssl.truststore.location={trust}\n");
    let settings = "listeners=SSL://127.0.0.1:0,PLAINTEXT://127.0.0.1:0\n\
        inter.broker.listener.name=PLAINTEXT\n\
        ssl.client.auth=requested\n\
        ssl.principal.mapping.rules=RULE:^.*CN=([^,]*).*$/$1/,DEFAULT\n\
        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\n\
        super.users=User:node;User:root\n";
    let mut command = Command::new(KLAMM);
    command.env_clear().arg("serve").arg(write("node.properties", format!("{stores}{settings}")));
    command.args(["--console", ":0", "--data-dir"]).arg(home.path().join("data"));
    let mut server = Server::spawn(command).unwrap();

    let mut command = Command::new(KLAMM);
    let client = write("client.properties", format!("{stores}security.protocol=SSL"));
    command.args(["console", "--listen", ":0", "--command-config", &client]).args(crate::PATIENT);
    command.args(["--bootstrap-server", &server.address.to_string()]);
    let mut tool = Server::spawn(command).unwrap();

    for (topic, console) in [("a", server.console()), ("b", tool.address)] {
        let create =
            |token: &Value| call(console, token, "create-topic", json!({ "topic": topic }));
        let sign_in =
            |pem: &str| call(console, &Value::Null, "sign-in", json!({ "certificate": pem }));
        let create_as = |pem: &str| create(&sign_in(pem).1["token"]).0;
        assert_eq!(create(&Value::Null).0, 401);
        assert_eq!(sign_in(&node).0, 400, "a path is not read");
        assert_eq!(create_as(""), 403);
        assert_eq!(create_as(&authority.issue("ann", &[]).pem()), 403);
        assert_eq!(create_as(&authority.issue("root", &[]).pem()), 200);
    }
    assert!(tool.end(Signal::INT).success());
}
