//! The loopback endpoint at which a session's agent finds the offered tools, and its hook scripts reach the provider.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use parking_lot::Mutex;
use plugd_mcp::{Server, ToolCaller, ToolProvider};
use plugd_protocol::content::OfferedTool;
use plugd_protocol::permission::Permission;
use plugd_protocol::provider::{LoopbackEndpoint, ProviderCallbackParams};
use plugd_protocol::{Json, RpcError};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::{OnceCell, watch};
use tokio_util::sync::DropGuard;

use super::SessionManager;
use super::provider_session::ProviderSession;
use super::scopes::Scope;
use crate::plugins::Instance;
use crate::system::listeners::Listeners;
use crate::{Result, generate_random_hex, http};

pub const MCP_PATH: &str = "/mcp";
pub const CALLBACK_PATH: &str = "/callback";

type McpService = StreamableHttpService<Server<SessionTools>, LocalSessionManager>;
type ServedSession = (McpService, Arc<ProviderSession>);
type HttpResponse = Response<BoxBody<Bytes, !>>;

/// One listener for all sessions, which is bound when the first one needs it.
pub struct Endpoint {
    listeners: Arc<Listeners>,
    address: OnceCell<SocketAddr>,
    /// Keyed by the token's digest, so that the time of a lookup reveals nothing about the token.
    sessions: Mutex<HashMap<[u8; 32], ServedSession>>,
}

/// A token for one session. It is valid until this is dropped or the provider stops.
pub struct Access {
    address: SocketAddr,
    token: String,
    _revocation: DropGuard,
}

impl Endpoint {
    pub fn new(listeners: Arc<Listeners>) -> Self {
        Self { listeners, address: OnceCell::new(), sessions: Mutex::default() }
    }
}

impl Access {
    /// Returns `None` for a provider without `tools.call`.
    pub async fn open(provider: &Arc<ProviderSession>, instance: &Instance) -> Result<Option<Self>> {
        if instance.context.get_grants().require(&Permission::TOOLS_CALL).is_err() {
            return Ok(None);
        }
        let manager = provider.session.manager.clone();
        let address = *manager.mcp.address.get_or_try_init(|| listen(&manager)).await?;
        let (token, revoked) = (generate_random_hex::<24>(), instance.context.ended.child_token());

        // No web page is a client, so a request with an `Origin` header is refused.
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts([address.to_string(), format!("localhost:{}", address.port())])
            .enforce_origin_validation()
            .with_sse_retry(None)
            .with_max_request_body_bytes(manager.limits.message_bytes())
            .with_cancellation_token(revoked.clone());
        let mut clients = LocalSessionManager::default();
        // An agent may be idle for any length of time.
        clients.session_config.keep_alive = None;
        let tools = Arc::new(SessionTools(Scope { provider: provider.clone(), turn: None }));
        let service = McpService::new(move || Ok(Server::new(tools.clone())), Arc::new(clients), config);

        let (key, revocation) = (digest_token(&token), revoked.clone().cancelled_owned());
        manager.mcp.sessions.lock().insert(key, (service, provider.clone()));
        tokio::spawn(async move {
            revocation.await;
            manager.mcp.sessions.lock().remove(&key);
        });
        Ok(Some(Self { address, token, _revocation: revoked.drop_guard() }))
    }

    /// Returns the `mcp` or the `callback` of a provider's `open`.
    pub fn describe(&self, path: &str) -> LoopbackEndpoint {
        let headers = [("Authorization".to_owned(), format!("Bearer {}", self.token))].into();
        LoopbackEndpoint { url: format!("http://{}{path}", self.address), headers }
    }
}

async fn listen(manager: &Arc<SessionManager>) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let (address, owned_manager) = (listener.local_addr()?, manager.clone());
    manager.mcp.listeners.add_port(address.port());
    http::serve(listener, &manager.stopping, move |request| handle_request(owned_manager.clone(), request));
    Ok(address)
}

async fn handle_request(manager: Arc<SessionManager>, request: Request<Incoming>) -> HttpResponse {
    let authorization = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token = authorization.and_then(|value| value.strip_prefix("Bearer "));
    match token.and_then(|token| manager.mcp.sessions.lock().get(&digest_token(token)).cloned()) {
        Some((_, provider)) if request.uri().path() == CALLBACK_PATH => handle_callback(&provider, request).await,
        Some((service, _)) => service.handle(request).await,
        None => http::create_empty_response(StatusCode::UNAUTHORIZED),
    }
}

/// It has no timeout, since the provider may wait for the user.
async fn handle_callback(provider: &ProviderSession, request: Request<Incoming>) -> HttpResponse {
    if request.method() != Method::POST || request.headers().contains_key(header::ORIGIN) {
        return http::create_empty_response(StatusCode::FORBIDDEN);
    }
    let session = &provider.session;
    let body = Limited::new(request.into_body(), session.manager.limits.message_bytes() / 2).collect().await.ok();
    let Some(body) = body.and_then(|body| serde_json::from_slice(&body.to_bytes()).ok()) else {
        return http::create_empty_response(StatusCode::BAD_REQUEST);
    };
    let params = ProviderCallbackParams { session_id: session.id.clone(), body };
    let result = provider.closing.run_until_cancelled(provider.call_without_timeout("callback", &params)).await;
    let (status, body) = match result {
        Some(Ok(result)) => (StatusCode::OK, result),
        Some(Err(RpcError { message, .. })) => {
            (StatusCode::INTERNAL_SERVER_ERROR, Json::from_value(&json!({"error": message})))
        }
        None => return http::create_empty_response(StatusCode::SERVICE_UNAVAILABLE),
    };
    let mut response = Response::new(Full::from(body.text().to_owned()).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn digest_token(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

struct SessionTools(Scope);

impl ToolProvider for SessionTools {
    async fn list_tools(&self) -> Result<Vec<OfferedTool>> {
        self.0.provider.list_tools().await
    }

    /// A tool's questions go to the session's clients directly, so they work with every agent.
    async fn call_tool(&self, name: &str, input: Option<Json>, caller: ToolCaller) -> Result<Json> {
        self.0.call_tool(name, input, Some(Box::new(move |report| caller.report_progress(report)))).await
    }

    fn watch_changes(&self) -> watch::Receiver<()> {
        self.0.get_session().manager.plugins.subscribe_to_changes()
    }
}
