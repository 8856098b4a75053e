"""The gRPC services of Foldline, and its command line."""
