"""The long-running process: it only wires tailing, pipelines, state, delivery and HTTP."""
