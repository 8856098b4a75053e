"""The gRPC API of Foldline: stubs, protobuf conversion, the object store and the Python client."""
