//! One request, and the redirects that it leads to. Each of those is checked like the first.

use std::sync::Arc;

use bytes::Bytes;
use plugd_protocol::network::{FetchParams, FetchResult, Redirect};
use plugd_protocol::{ErrorCode, RpcError};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, LOCATION, RANGE};
use reqwest::{Method, Response};
use url::Url;

use super::NetworkAccess;
use super::client_cache::{ClientCache, OriginClient};
use super::guard::ConnectionGuard;
use crate::Result;
use crate::grants::Destination;

const MAX_REDIRECTS: usize = 20;
const MAX_HEADERS: usize = 1024;
const IDENTITY: &str = "identity";
/// These would let a plugin frame a second request, or address a host other than the checked one.
const FORBIDDEN_HEADERS: &[&str] =
    &["connection", "content-length", "expect", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];
const BODY_HEADERS: &[&str] =
    &["content-encoding", "content-language", "content-length", "content-location", "content-type"];
/// Any other header may be a credential, whatever its name.
const CROSS_ORIGIN_SAFE_HEADERS: &[&str] =
    &["accept", "accept-encoding", "accept-language", "cache-control", "if-range", "range", "user-agent"];

pub enum RequestBody {
    Complete(Bytes),
    /// `None` once it has been sent.
    Streamed(Option<reqwest::Body>),
}

pub struct FetchRequest {
    url: Url,
    method: Method,
    headers: Vec<(HeaderName, HeaderValue)>,
    body: RequestBody,
    redirect: Redirect,
}

pub struct FetchResponse {
    pub response: Response,
    pub guard: Arc<ConnectionGuard>,
    is_redirected: bool,
}

impl FetchRequest {
    pub fn new(
        FetchParams { url, method, headers, redirect, is_streamed, .. }: FetchParams,
        body: RequestBody,
    ) -> Result<Self> {
        let url = Url::parse(&url).map_err(|error| RpcError::invalid_params(format_args!("url: {error}")))?;
        let is_allowed = !["CONNECT", "TRACE", "TRACK"].iter().any(|name| name.eq_ignore_ascii_case(&method));
        let parsed = method.parse().ok().filter(|_| is_allowed);
        let method =
            parsed.ok_or_else(|| RpcError::invalid_params(format_args!("fetch cannot use the method {method:.40}")))?;
        if headers.len() > MAX_HEADERS {
            return Err(RpcError::new(
                ErrorCode::LimitExceeded,
                format_args!("a request has at most {MAX_HEADERS} headers"),
            ));
        }
        let mut headers = headers.iter().map(|(name, value)| parse_header(name, value)).collect::<Result<Vec<_>>>()?;
        // Only the plugin knows a stream's length. hyper sends no more than that, and fails if the stream is shorter.
        let get_length = |(_, value): &(HeaderName, HeaderValue)| value.to_str().ok()?.parse::<u64>().ok();
        let stream_length = headers.iter().find(|(name, _)| is_streamed && name == CONTENT_LENGTH).and_then(get_length);
        headers.retain(|(name, _)| !FORBIDDEN_HEADERS.contains(&name.as_str()) && !name.as_str().starts_with("proxy-"));
        headers.extend(stream_length.map(|length| (CONTENT_LENGTH, length.into())));
        // Only gzip can be decoded, and not a range of it. Without this header, reqwest requests gzip.
        let needs_identity =
            headers.iter().any(|(name, value)| name == RANGE || name == ACCEPT_ENCODING && value == IDENTITY);
        headers.retain(|(name, _)| name != ACCEPT_ENCODING);
        headers.extend(needs_identity.then(|| (ACCEPT_ENCODING, HeaderValue::from_static(IDENTITY))));
        Ok(Self { url, method, headers, body, redirect })
    }

    pub fn check_destination(&self, access: &NetworkAccess) -> Result<Destination> {
        let destination = access.context.get_grants().check_url(&self.url, &access.network.listeners.list_ports())?;
        if !self.url.username().is_empty() || self.url.password().is_some() {
            return Err(RpcError::invalid_params("url contains credentials; use an Authorization header"));
        }
        Ok(destination)
    }

    pub async fn send(mut self, access: &NetworkAccess, clients: &ClientCache) -> Result<FetchResponse> {
        for redirect_count in 0..=MAX_REDIRECTS {
            let OriginClient { client, guard } =
                clients.get_or_create(self.check_destination(access)?, &self.url).await?;
            let request = self.build_request()?;
            let exchange = async { client.execute(request).await.map_err(|error| guard.describe_fetch_error(error)) };
            let response = guard.run_while_granted(exchange).await?;

            let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            match (response.headers().get(LOCATION), self.redirect) {
                (Some(location), Redirect::Follow) if is_redirect => self.follow_redirect(&response, location)?,
                (_, Redirect::Error) if is_redirect => {
                    return Err(create_fetch_error("the response is a redirect, and redirect is \"error\""));
                }
                _ => return Ok(FetchResponse { response, guard, is_redirected: redirect_count > 0 }),
            }
        }
        Err(create_fetch_error(format_args!("more than {MAX_REDIRECTS} redirects")))
    }

    fn build_request(&mut self) -> Result<reqwest::Request> {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = HeaderMap::from_iter(self.headers.iter().cloned());
        match &mut self.body {
            RequestBody::Streamed(stream) => {
                let already_sent =
                    || create_fetch_error("a streamed request body cannot be sent again after a redirect");
                *request.body_mut() = Some(stream.take().ok_or_else(already_sent)?);
            }
            RequestBody::Complete(bytes) if !bytes.is_empty() => *request.body_mut() = Some(bytes.clone().into()),
            _ if [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) => {
                request.headers_mut().insert(CONTENT_LENGTH, 0.into());
            }
            _ => {}
        }
        Ok(request)
    }

    fn follow_redirect(&mut self, response: &Response, location: &HeaderValue) -> Result<()> {
        if response.headers().get_all(LOCATION).iter().any(|other| other != location) {
            return Err(create_fetch_error("the redirect has several Location headers"));
        }
        let next = self.url.join(&String::from_utf8_lossy(location.as_bytes()));
        let next =
            next.map_err(|error| create_fetch_error(format_args!("the redirect has an invalid Location: {error}")))?;
        let becomes_get = match response.status().as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => ![Method::GET, Method::HEAD].contains(&self.method),
            _ => false,
        };
        let is_same_origin = next.origin() == self.url.origin();
        self.headers.retain(|(name, _)| match name.as_str() {
            name if BODY_HEADERS.contains(&name) => !becomes_get,
            name => is_same_origin || CROSS_ORIGIN_SAFE_HEADERS.contains(&name),
        });
        if becomes_get {
            self.method = Method::GET;
            self.body = RequestBody::Complete(Bytes::new());
        }
        self.url = next;
        Ok(())
    }
}

impl FetchResponse {
    pub fn describe_head(&self) -> FetchResult {
        let (status, mut url) = (self.response.status(), self.response.url().clone());
        url.set_fragment(None);
        let decode_latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
        let headers =
            self.response.headers().iter().map(|(name, value)| (name.to_string(), decode_latin1(value.as_bytes())));
        let reason = self.response.extensions().get::<hyper::ext::ReasonPhrase>().map(|reason| reason.as_bytes());
        FetchResult {
            status: status.as_u16(),
            status_text: decode_latin1(reason.unwrap_or(status.canonical_reason().unwrap_or_default().as_bytes())),
            headers: headers.collect(),
            url: url.into(),
            redirected: self.is_redirected,
            done: false,
        }
    }
}

/// As on the web, each character of a value stands for one byte. An error never shows the value.
fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let bytes: Option<Vec<u8>> = value.chars().map(|character| u8::try_from(character).ok()).collect();
    let header = name.parse().ok().zip(bytes.and_then(|bytes| HeaderValue::from_bytes(&bytes).ok()));
    header.ok_or_else(|| RpcError::invalid_params(format_args!("the header {name:.80} contains an invalid character")))
}

fn create_fetch_error(cause: impl std::fmt::Display) -> RpcError {
    RpcError::new(ErrorCode::SystemError, format_args!("fetch failed: {cause}"))
}
