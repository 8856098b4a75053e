"""The pipeline: job specs, the stage order, the operations behind each stage, and running them in this process."""
