//! Standard input and output, and Unix sockets.

use std::fs;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Arc;

use tokio::net::UnixListener;
use tokio_util::sync::CancellationToken;

use crate::StartError;
use crate::client_api::dispatcher::ClientApi;
use crate::http::back_off_after_accept_error;

impl ClientApi {
    /// Serves the client that started this process, until it closes standard input.
    pub async fn serve_stdio(self: Arc<Self>) -> io::Result<()> {
        let (input, output) = (plugd_os::stdio::open_input()?, plugd_os::stdio::open_output()?);
        // A spawned task is woken without a system call, unlike the future that `block_on` runs.
        Ok(tokio::spawn(self.serve(input, output)).await?)
    }

    /// Accepts this user's connections on a Unix socket at `path`, until `stopping` is cancelled.
    pub fn listen_on_socket(self: Arc<Self>, path: &Path, stopping: CancellationToken) -> Result<(), StartError> {
        let listener = bind(path).map_err(|cause| StartError::Listen { address: path.display().to_string(), cause })?;
        tokio::spawn(stopping.run_until_cancelled_owned(async move {
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    back_off_after_accept_error().await;
                    continue;
                };
                if stream.peer_cred().is_ok_and(|peer| peer.uid() == nix::unistd::geteuid().as_raw()) {
                    let (input, output) = stream.into_split();
                    tokio::spawn(self.clone().serve(input, output));
                }
            }
        }));
        Ok(())
    }
}

fn bind(path: &Path) -> io::Result<UnixListener> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if !metadata.file_type().is_socket() => {
            return Err(io::Error::other("the path exists and is not a socket"));
        }
        Ok(_) if plugd_os::socket::connect(path).is_ok() => {
            return Err(io::Error::other("another process is listening on the socket"));
        }
        Ok(_) => fs::remove_file(path)?,
        Err(_) => {}
    }
    UnixListener::from_std(plugd_os::socket::listen_privately(path)?)
}
