//! A marketplace: one static JSON file that lists packages and their checksums.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use indicatif::ProgressBar;
use plugd_package::Staged;
use plugd_protocol::manifest::is_valid_id;
use plugd_protocol::{Json, RpcError};
use semver::{Version, VersionReq};
use serde::Deserialize;
use url::Url;

use super::{address, download, source};

const FORMAT: u32 = 1;
const SOURCE_PREFIX: &str = "marketplace:";
const MAX_INDEX_BYTES: u64 = 32 << 20;

/// `NAME[@VERSION]`.
pub struct PackageSpec<'a> {
    pub id: &'a str,
    versions: VersionReq,
}

#[derive(Deserialize)]
struct Index {
    /// Each is parsed only if it is requested, so that an invalid entry affects no other.
    plugins: BTreeMap<String, Json>,
}

#[derive(Deserialize)]
struct Listing {
    versions: BTreeMap<String, Release>,
}

#[derive(Deserialize)]
struct Release {
    url: String,
    sha256: String,
}

impl<'a> PackageSpec<'a> {
    /// Returns `None` if `text` does not start with a valid plugin id.
    pub fn parse(text: &'a str) -> anyhow::Result<Option<Self>> {
        let (id, versions) = text.split_once('@').unwrap_or((text, "*"));
        if !is_valid_id(id) || id.ends_with(".tgz") {
            return Ok(None);
        }
        let operator = if Version::parse(versions).is_ok() { "=" } else { "" };
        let versions = VersionReq::parse(&format!("{operator}{versions}"));
        Ok(Some(Self {
            id,
            versions: versions.context("expected, after @, a version such as 1.2.0, or a range such as ^1.2")?,
        }))
    }
}

/// Returns the index that a plugin with this `source` was installed from.
pub fn get_index_of_source(source: &str) -> Option<&str> {
    source.strip_prefix(SOURCE_PREFIX)
}

/// Saves the newest matching package as `download_path`, and unpacks it into the empty `output_directory`.
pub async fn fetch(
    index: &str,
    spec: &PackageSpec<'_>,
    download_path: &Path,
    output_directory: &Path,
) -> anyhow::Result<Staged> {
    let index = parse_index_url(index)?;
    let display_url = address::strip_secrets(index.as_str());
    let mut text = Vec::new();
    let outcome = download::download(&index, &mut text, MAX_INDEX_BYTES, &ProgressBar::hidden()).await;
    let (version, release) = outcome.and_then(|()| select_release(&text, spec)).with_context(|| display_url.clone())?;

    let url = index.join(&release.url).with_context(|| format!("{display_url}: {:?} is not a URL", release.url))?;
    ensure!(url.scheme() != "file" || index.scheme() == "file", "{display_url} points at a file on this computer");
    let expected = format!("{} {version}", spec.id);
    download::download_package(&url, download_path, &expected).await?;
    plugd_package::verify_checksum(download_path, &expected, &release.sha256)?;
    let staged = source::stage(download_path, output_directory)?;
    let actual = format!("{} {}", staged.manifest.id, staged.manifest.version);
    ensure!(actual == expected, "the package that is listed as {expected} contains {actual}");
    Ok(Staged { source: format!("{SOURCE_PREFIX}{}", address::strip_credentials(index.as_str())), ..staged })
}

fn parse_index_url(index: &str) -> anyhow::Result<Url> {
    if index.contains("://") {
        return Url::parse(index).context("the marketplace's address is not a valid URL");
    }
    let path = Path::new(index).canonicalize().with_context(|| index.to_owned())?;
    Url::from_file_path(path).map_err(|()| anyhow!("{index} is not a usable path"))
}

fn select_release(index: &[u8], PackageSpec { id, versions }: &PackageSpec<'_>) -> anyhow::Result<(Version, Release)> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let text = str::from_utf8(index).context("the index is not UTF-8")?.trim_start_matches('\u{feff}');
    let Header { format } = serde_json::from_str(text).context("invalid marketplace index")?;
    ensure!(format == FORMAT, "the index has format {format}, and this plugd reads format {FORMAT}; upgrade plugd");
    let Index { plugins } = serde_json::from_str(text).context("invalid marketplace index")?;
    let listing = plugins.get(*id).ok_or_else(|| RpcError::not_found("plugin", id))?;
    let listing: Listing =
        serde_json::from_str(listing.text()).with_context(|| format!("invalid index entry for {id}"))?;

    let mut releases = BTreeMap::new();
    for (version, release) in listing.versions {
        releases.insert(Version::parse(&version).with_context(|| format!("{version:?} is not a version"))?, release);
    }
    let listed = releases.keys().rev().take(10).map(Version::to_string).collect::<Vec<_>>().join(", ");
    let newest = releases.into_iter().rfind(|(version, _)| versions.matches(version));
    newest.with_context(|| format!("no version of {id} matches {versions}; the newest are: {listed}"))
}
