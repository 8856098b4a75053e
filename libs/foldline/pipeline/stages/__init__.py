"""The implementation of each operation: decode the artifacts, call the algorithm, and encode its result."""
