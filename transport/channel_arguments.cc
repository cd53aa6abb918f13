#include "transport/channel_arguments.h"

#include <cstdint>

#include "grpc/impl/channel_arg_names.h"

namespace tributary {
namespace {

// The answer to a ping waits behind all the data that a relay has buffered, and gRPC ends the
// connection when it is late even while that data arrives. So pings get a long time, and a worker's
// stream has heartbeats of its own.
constexpr int kAnswerMilliseconds = 20 * 60'000;

// Pings keep a silent connection open through firewalls. gRPC also gives the keepalive time-out to
// TCP, which then notices a machine that has vanished within a minute.
constexpr std::pair<const char*, int> kBothSides[] = {
    {GRPC_ARG_KEEPALIVE_TIME_MS, 30'000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000},
    {"grpc.http2.ping_timeout_ms", kAnswerMilliseconds},
    {"grpc.http2.settings_timeout", kAnswerMilliseconds},
    {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxMessageBytes},
    // Left to itself, gRPC starts with a window of 64 kB, and widens it to tens of megabytes when
    // the receiver is short of cores. This is twice what Linux lets TCP have in flight by default.
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 1 << 20},
    // Handing bytes to another thread costs more than ciphering them.
    {"grpc.secure_endpoint.decryption_offload_threshold", INT32_MAX},
    {"grpc.secure_endpoint.encryption_offload_threshold", INT32_MAX},
};

}  // namespace

std::span<const std::pair<const char*, int>> SharedChannelArguments() { return kBothSides; }

}  // namespace tributary
