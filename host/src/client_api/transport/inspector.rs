//! The loopback server on which a debugger reaches a plugin's [`Inspector`].

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::{Request, Response, StatusCode};
use plugd_protocol::client::InspectorAddress;
use plugd_protocol::{ErrorCode, RpcError, VERSION};
use serde_json::json;
use soketto::connection::Receiver;
use tokio::net::TcpListener;

use super::web_auth::Authenticator;
use super::websocket::{self, Socket};
use crate::helper::Inspector;
use crate::http::{self, Body};
use crate::system::listeners::Listeners;
use crate::wire::Outbox;
use crate::{Result, generate_random_hex};

/// The origin of the DevTools that are built into Chrome and Edge. No web page can have it.
const DEVTOOLS_ORIGIN: &str = "devtools://devtools";

struct InspectorServer {
    inspector: Arc<Inspector>,
    authenticator: Authenticator,
    address: InspectorAddress,
    host_header: HeaderValue,
}

/// Serves `inspector` until it is closed. If `port` is 0, the system chooses one.
pub async fn listen(inspector: Arc<Inspector>, port: u16, listeners: Arc<Listeners>) -> Result<InspectorAddress> {
    let requested_address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let listener = TcpListener::bind(requested_address).await.map_err(|error| {
        RpcError::new(
            ErrorCode::SystemError,
            format_args!("the inspector cannot listen on {requested_address}: {error}"),
        )
    })?;
    let (bound_address, token) = (listener.local_addr()?, generate_random_hex::<24>());
    let address = InspectorAddress {
        url: format!("ws://{bound_address}/{token}"),
        devtools_url: format!("{DEVTOOLS_ORIGIN}/bundled/js_app.html?v8only=true&ws={bound_address}/{token}"),
    };
    let closed = inspector.closed.clone();
    let server = Arc::new(InspectorServer {
        inspector,
        authenticator: Authenticator::new(token, bound_address, vec![DEVTOOLS_ORIGIN.to_owned()]),
        address: address.clone(),
        host_header: bound_address.to_string().parse().expect("a socket address is a valid header value"),
    });
    listeners.add_port(bound_address.port());
    http::serve(listener, &closed, move |request| std::future::ready(server.route(request)));
    tokio::spawn(async move {
        closed.cancelled().await;
        listeners.remove_port(bound_address.port());
    });
    Ok(address)
}

impl InspectorServer {
    fn route(&self, mut request: Request<Incoming>) -> Response<Body> {
        // Visual Studio Code sends this host name without a port.
        if let Some(host) = request.headers_mut().get_mut(header::HOST).filter(|host| **host == "localhost") {
            host.clone_from(&self.host_header);
        }
        if let Err(status) = self.authenticator.check(&request) {
            return http::create_empty_response(status);
        }
        if soketto::handshake::http::is_upgrade_request(&request) {
            return self.accept_debugger(request);
        }
        let path = request.uri().path().trim_matches('/');
        let description = match path.strip_prefix(&self.authenticator.token).unwrap_or(path).trim_start_matches('/') {
            "json/version" => json!({"Browser": format!("plugd/{VERSION}"), "Protocol-Version": "1.3"}),
            "json" | "json/list" => json!([{
                "id": self.authenticator.token,
                "type": "node",
                "title": "plugd",
                "url": "file://",
                "webSocketDebuggerUrl": self.address.url,
                "devtoolsFrontendUrl": self.address.devtools_url,
            }]),
            _ => return http::create_empty_response(StatusCode::NOT_FOUND),
        };
        let mut response = Response::new(Body::from(description.to_string()));
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }

    fn accept_debugger(&self, request: Request<Incoming>) -> Response<Body> {
        let inspector = self.inspector.clone();
        websocket::upgrade(request, inspector.limits.message_bytes(), move |sender, receiver| async move {
            let outbox = inspector.connect_debugger();
            tokio::select! {
                _ = read_commands(&inspector, &outbox, receiver) => {}
                _ = websocket::write_lines(&outbox, sender) => {}
                () = inspector.closed.cancelled() => {}
            }
            inspector.disconnect_debugger(&outbox);
        })
    }
}

async fn read_commands(inspector: &Inspector, outbox: &Arc<Outbox>, mut receiver: Receiver<Socket>) -> io::Result<()> {
    loop {
        outbox.wait_until_queued_below(inspector.limits.queue_bytes()).await;
        let mut message = Vec::new();
        receiver.receive_data(&mut message).await.map_err(io::Error::other)?;
        inspector.receive_command(outbox, String::from_utf8_lossy_owned(message));
    }
}
