// A gRPC service whose messages are plain text.
const codecs = {
  requestSerialize: Buffer.from,
  requestDeserialize: String,
  responseSerialize: Buffer.from,
  responseDeserialize: String,
};

export const ECHO_SERVICE = {
  say: { ...codecs, path: "/Echo/Say", requestStream: false, responseStream: false },
  chat: { ...codecs, path: "/Echo/Chat", requestStream: true, responseStream: true },
};
