//! Incremental deflate, Brotli and Zstandard. Flush modes and parameters have the numbers of `zlib.constants`.

use brotli::enc::StandardAlloc;
use brotli::enc::encode::{BrotliEncoderOperation, BrotliEncoderParameter, BrotliEncoderStateStruct};
use brotli::{BrotliResult, BrotliState};
use libdeflater::{CompressionLvl, Compressor};
use zlib_rs::{Deflate, DeflateConfig, Inflate, InflateError, InflateFlush, Status};
use zstd::stream::raw::{self, CParameter, DParameter, InBuffer, Operation, OutBuffer};

use crate::{Error, Result, allocate_zeroed};

pub trait Codec {
    /// Stops when `input` is consumed and flushed, when `output` is full, or at the end of the stream.
    fn process(&mut self, input: &[u8], output: &mut [u8], flush_mode: i32) -> Result<Progress>;

    fn set_level(&mut self, _level: i32) {}
}

pub struct Progress {
    pub read_count: usize,
    pub write_count: usize,
    pub has_ended: bool,
}

/// Runs `codec` once, and returns at most `max_output_bytes`.
pub fn run_codec(
    codec: &mut dyn Codec,
    input: &[u8],
    flush_mode: i32,
    max_output_bytes: usize,
) -> Result<(Vec<u8>, Progress)> {
    let mut output = allocate_zeroed(max_output_bytes)?;
    let progress = codec.process(input, &mut output, flush_mode)?;
    output.truncate(progress.write_count);
    Ok((output, progress))
}

/// Compresses all of `input` with libdeflate, which cannot stream and is about three times as fast as zlib.
/// `window_bits` selects the container as in zlib, and the window is always 32 KiB.
pub fn deflate_whole(input: &[u8], window_bits: i32, level: i32) -> Result<Vec<u8>> {
    let mut compressor = Compressor::new(CompressionLvl::new(level).unwrap_or_default());
    let mut output = allocate_zeroed(compressor.gzip_compress_bound(input.len()))?;
    let length = match window_bits {
        ..0 => compressor.deflate_compress(input, &mut output),
        0..=15 => compressor.zlib_compress(input, &mut output),
        _ => compressor.gzip_compress(input, &mut output),
    };
    output.truncate(length.map_err(|error| Error::new("Z_BUF_ERROR", error))?);
    output.shrink_to_fit();
    Ok(output)
}

pub fn update_crc32(checksum: u32, data: &[u8]) -> u32 {
    zlib_rs::crc32::crc32(checksum, data)
}

/// `parameters` are zlib's `windowBits`, `level`, `memLevel` and `strategy` for deflate and inflate, and pairs of a
/// key and a value otherwise.
pub fn create_codec(name: &str, parameters: &[i32], dictionary: &[u8]) -> Result<Box<dyn Codec>> {
    let pairs = parameters.as_chunks::<2>().0;
    let codec = match (name, parameters) {
        ("deflate", &[window_bits, level, mem_level, strategy]) => {
            let is_valid = matches!(window_bits, -15..=-9 | 9..=15 | 25..=31)
                && (-1..=9).contains(&level)
                && (1..=9).contains(&mem_level);
            strategy.try_into().ok().filter(|_| is_valid).and_then(|strategy| {
                create_deflate(
                    DeflateConfig { window_bits, level, mem_level, strategy, ..Default::default() },
                    dictionary,
                )
            })
        }
        ("inflate", &[window_bits, ..]) => create_inflate(window_bits, dictionary),
        ("brotliCompress", _) => create_brotli_encoder(pairs),
        ("brotliDecompress", _) => {
            let allocator = StandardAlloc::default();
            Some(Box::new(BrotliState::new_strict(allocator, allocator, allocator)) as _)
        }
        ("zstdCompress", _) => create_zstd_encoder(pairs, dictionary),
        ("zstdDecompress", _) => create_zstd_decoder(pairs, dictionary),
        _ => None,
    };
    codec.ok_or_else(|| Error::new("ERR_ZLIB_INITIALIZATION_FAILED", format_args!("invalid options for {name}")))
}

fn create_deflate(config: DeflateConfig, dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    let mut deflate = Deflate::new_with_config(config);
    // gzip has no dictionary, and Node ignores the option there.
    if !dictionary.is_empty() && config.window_bits <= 15 {
        deflate.set_dictionary(dictionary).ok()?;
    }
    Some(Box::new(deflate))
}

impl Codec for Deflate {
    fn process(&mut self, input: &[u8], output: &mut [u8], flush_mode: i32) -> Result<Progress> {
        let (total_in, total_out) = (self.total_in(), self.total_out());
        let status = self.compress(input, output, flush_mode.try_into().unwrap_or_default());
        Ok(Progress {
            has_ended: status.map_err(|error| Error::new("Z_STREAM_ERROR", error.as_str()))? == Status::StreamEnd,
            read_count: (self.total_in() - total_in) as usize,
            write_count: (self.total_out() - total_out) as usize,
        })
    }

    fn set_level(&mut self, level: i32) {
        // This fails only with unflushed input, and the stream then stays valid at its old level.
        let _ = Deflate::set_level(self, level);
    }
}

struct Inflater {
    inflate: Inflate,
    dictionary: Vec<u8>,
}

fn create_inflate(window_bits: i32, dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    if !matches!(window_bits, -15..=-8 | 8..=15 | 24..=31 | 40..=47) {
        return None;
    }
    let mut inflate = Inflate::new(window_bits > 0, window_bits.unsigned_abs() as u8);
    // A raw stream has no header that would request the dictionary.
    if window_bits < 0 && !dictionary.is_empty() {
        inflate.set_dictionary(dictionary).ok()?;
    }
    Some(Box::new(Inflater { inflate, dictionary: dictionary.to_vec() }))
}

impl Codec for Inflater {
    fn process(&mut self, input: &[u8], output: &mut [u8], _flush_mode: i32) -> Result<Progress> {
        let Self { inflate, dictionary } = self;
        let (total_in, total_out) = (inflate.total_in(), inflate.total_out());
        let has_ended = match inflate.decompress(input, output, InflateFlush::SyncFlush) {
            Ok(status) => status == Status::StreamEnd,
            Err(InflateError::NeedDict { .. }) if dictionary.is_empty() => {
                return Err(Error::new("Z_NEED_DICT", "Missing dictionary"));
            }
            Err(InflateError::NeedDict { .. }) => {
                inflate.set_dictionary(dictionary).map_err(|_| Error::new("Z_NEED_DICT", "Bad dictionary"))?;
                false
            }
            Err(error) => return Err(Error::new("Z_DATA_ERROR", inflate.error_message().unwrap_or(error.as_str()))),
        };
        let read_count = (inflate.total_in() - total_in) as usize;
        Ok(Progress { read_count, write_count: (inflate.total_out() - total_out) as usize, has_ended })
    }
}

fn create_brotli_encoder(parameters: &[[i32; 2]]) -> Option<Box<dyn Codec>> {
    use BrotliEncoderParameter::*;
    const KEYS: [BrotliEncoderParameter; 7] = [
        BROTLI_PARAM_MODE,
        BROTLI_PARAM_QUALITY,
        BROTLI_PARAM_LGWIN,
        BROTLI_PARAM_LGBLOCK,
        BROTLI_PARAM_DISABLE_LITERAL_CONTEXT_MODELING,
        BROTLI_PARAM_SIZE_HINT,
        BROTLI_PARAM_LARGE_WINDOW,
    ];
    let mut encoder = BrotliEncoderStateStruct::new(StandardAlloc::default());
    for &[key, value] in parameters {
        encoder.set_parameter(*KEYS.get(key as usize)?, value as u32).then_some(())?;
    }
    Some(Box::new(encoder))
}

impl Codec for BrotliEncoderStateStruct<StandardAlloc> {
    fn process(&mut self, input: &[u8], output: &mut [u8], flush_mode: i32) -> Result<Progress> {
        let operation = match flush_mode {
            0 => BrotliEncoderOperation::BROTLI_OPERATION_PROCESS,
            2 => BrotliEncoderOperation::BROTLI_OPERATION_FINISH,
            _ => BrotliEncoderOperation::BROTLI_OPERATION_FLUSH,
        };
        let (mut read_count, mut write_count) = (0, 0);
        let succeeded = self.compress_stream(
            operation,
            &mut input.len(),
            input,
            &mut read_count,
            &mut output.len(),
            output,
            &mut write_count,
            &mut None,
            &mut |_, _, _, _| {},
        );
        let progress = Progress { read_count, write_count, has_ended: self.is_finished() };
        succeeded.then_some(progress).ok_or_else(|| Error::new("ERR_BROTLI_COMPRESSION_FAILED", "Compression failed"))
    }
}

impl Codec for BrotliState<StandardAlloc, StandardAlloc, StandardAlloc> {
    fn process(&mut self, input: &[u8], output: &mut [u8], _flush_mode: i32) -> Result<Progress> {
        let (mut read_count, mut write_count) = (0, 0);
        let result = brotli::BrotliDecompressStream(
            &mut input.len(),
            &mut read_count,
            input,
            &mut output.len(),
            &mut write_count,
            output,
            &mut 0,
            self,
        );
        match result {
            BrotliResult::ResultFailure => Err(Error::new("ERR_BROTLI_DECOMPRESSION_FAILED", "Decompression failed")),
            _ => Ok(Progress { read_count, write_count, has_ended: matches!(result, BrotliResult::ResultSuccess) }),
        }
    }
}

fn create_zstd_encoder(parameters: &[[i32; 2]], dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    let mut encoder = raw::Encoder::with_dictionary(zstd::DEFAULT_COMPRESSION_LEVEL, dictionary).ok()?;
    for &[key, value] in parameters {
        let parameter = match key {
            100 => CParameter::CompressionLevel(value),
            101 => CParameter::WindowLog(value as u32),
            200 => CParameter::ContentSizeFlag(value != 0),
            201 => CParameter::ChecksumFlag(value != 0),
            // The other keys tune the search or start threads. Without them the output is still valid.
            _ => continue,
        };
        encoder.set_parameter(parameter).ok()?;
    }
    Some(Box::new(encoder))
}

fn create_zstd_decoder(parameters: &[[i32; 2]], dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    let mut decoder = raw::Decoder::with_dictionary(dictionary).ok()?;
    for &[key, value] in parameters {
        decoder.set_parameter((key == 100).then_some(DParameter::WindowLogMax(value as u32))?).ok()?;
    }
    Some(Box::new(decoder))
}

impl Codec for raw::Encoder<'static> {
    fn process(&mut self, input: &[u8], output: &mut [u8], flush_mode: i32) -> Result<Progress> {
        let (mut source, mut target) = (InBuffer::around(input), OutBuffer::around(output));
        self.run(&mut source, &mut target).map_err(zstd_error)?;
        let mut has_ended = false;
        match flush_mode {
            _ if source.pos() < input.len() => {}
            0 => {}
            2 => has_ended = self.finish(&mut target, true).map_err(zstd_error)? == 0,
            _ => _ = self.flush(&mut target).map_err(zstd_error)?,
        }
        Ok(Progress { read_count: source.pos(), write_count: target.pos(), has_ended })
    }
}

impl Codec for raw::Decoder<'static> {
    fn process(&mut self, input: &[u8], output: &mut [u8], _flush_mode: i32) -> Result<Progress> {
        let status = self.run_on_buffers(input, output).map_err(zstd_error)?;
        Ok(Progress {
            read_count: status.bytes_read,
            write_count: status.bytes_written,
            has_ended: status.remaining == 0,
        })
    }
}

fn zstd_error(cause: std::io::Error) -> Error {
    Error::new("ZSTD_error_GENERIC", cause)
}
