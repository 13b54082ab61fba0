//! The protocol as one message in each WebSocket text message.

use std::io;
use std::sync::Arc;

use futures_util::io::{BufReader, BufWriter};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use soketto::connection::{Error, Receiver, Sender};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use crate::client_api::dispatcher::ClientApi;
use crate::client_api::inbound_queue::InboundQueue;
use crate::http::{Body, create_empty_response};
use crate::wire::{MESSAGES_PER_YIELD, Outbox, Outgoing};

pub type Socket = BufReader<BufWriter<Compat<TokioIo<Upgraded>>>>;

const BUFFER_BYTES: usize = 32 << 10;

pub fn accept(api: Arc<ClientApi>, request: Request<Incoming>) -> Response<Body> {
    upgrade(request, api.limits.message_bytes(), move |sender, receiver| async move {
        let queue = InboundQueue::new(api);
        let responses = queue.connection.responses.clone();
        let write_responses = async move { write_lines(&responses.outbox, sender).await };
        queue.run_transport(read_messages(&queue, receiver), write_responses).await;
    })
}

/// Returns the response to the handshake, and runs `serve` in a new task once that has been sent.
pub fn upgrade<F: Future<Output = ()> + Send>(
    request: Request<Incoming>,
    max_message_bytes: usize,
    serve: impl FnOnce(Sender<Socket>, Receiver<Socket>) -> F + Send + 'static,
) -> Response<Body> {
    let mut server = soketto::handshake::http::Server::new();
    let Ok(response) = server.receive_request(&request) else { return create_empty_response(StatusCode::BAD_REQUEST) };
    tokio::spawn(async move {
        let Ok(upgraded) = hyper::upgrade::on(request).await else { return };
        let socket = BufWriter::with_capacity(BUFFER_BYTES, TokioIo::new(upgraded).compat());
        let mut builder = server.into_builder(BufReader::with_capacity(BUFFER_BYTES, socket));
        builder.set_max_message_size(max_message_bytes);
        let (sender, receiver) = builder.finish();
        serve(sender, receiver).await;
    });
    response.map(|()| Body::default())
}

async fn read_messages(queue: &Arc<InboundQueue>, mut receiver: Receiver<Socket>) -> io::Result<()> {
    loop {
        for _ in 0..MESSAGES_PER_YIELD {
            let mut message = Vec::new();
            match receiver.receive_data(&mut message).await {
                Ok(_) => queue.accept(&message).await,
                Err(Error::MessageTooLarge { .. }) => queue.connection.responses.reject_oversized_message(),
                Err(error) => return Err(io::Error::other(error)),
            }
        }
        tokio::task::yield_now().await;
    }
}

/// Sends each line as one message, until `outbox` is closed.
pub async fn write_lines(outbox: &Outbox, mut sender: Sender<Socket>) -> io::Result<()> {
    let mut outgoing = Outgoing::default();
    while outbox.next(&mut outgoing).await {
        for line in str::from_utf8(&outgoing.bytes).map_err(io::Error::other)?.split_terminator('\n') {
            sender.send_text(line).await.map_err(io::Error::other)?;
        }
        sender.flush().await.map_err(io::Error::other)?;
    }
    sender.close().await.map_err(io::Error::other)
}
