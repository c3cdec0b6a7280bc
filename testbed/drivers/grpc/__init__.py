"""gRPC, on grpcio."""

import os

# Otherwise it starts its threads again in each forked child, where they can abort `protoc` before it begins.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
